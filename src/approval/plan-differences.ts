import type { Finding } from '../common/result.ts';
import { acceptRule, isAccepted } from '../findings/accept.ts';
import { finding } from '../findings/catalogue.ts';
import { clusterNamed } from '../installation/clusters.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp } from '../installation/inventory/items.ts';
import { unmarked } from '../marks/marks.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import type { ChangePlan } from '../state/options/plan-format.ts';
import { isFlipped } from '../state/phases.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import { movesLeft } from '../tracking/ladder.ts';
import { needsFlip } from '../tracking/settings.ts';

/** A rehearsal may not show these as the run will, so each stops the run unless a rule in the plan accepts it. */
const UNFORESEEABLE = [
  'renders-at-random',
  'probe-failed',
  'exported-manifest',
  'flip-starts-sync',
  'operator-reacted',
  'reaction-unobserved',
  'stayed-unhealthy',
];

const WRITES = {
  probe: 'make copies of Applications, as probes',
  stamp: 'add tracking ids',
  flip: 'change the tracking method in argocd-cm',
  'ignore-rule': 'change the ignore rules in argocd-cm',
  sync: 'sync apps',
  relabel: 'change tracking labels',
};
type PlannedWrite = keyof typeof WRITES;

/** The sorts of write that the run may make from here on. A deploy around any flip may leave an object to stamp. */
export function writesAhead(migration: Migration): PlannedWrite[] {
  const { settings, owner } = migration.installation;
  const { goal } = migration.record.checkpoint;
  const flips = needsFlip(settings, goal);
  const ahead: (PlannedWrite | false)[] = [
    flips && 'probe',
    (flips || unmarked(migration).length > 0) && 'stamp',
    flips && !owner && 'flip',
    !owner && movesLeft(settings, goal).some(({ data }) => IGNORE_KEY in data) && 'ignore-rule',
    'sync',
    'relabel',
  ];
  return ahead.filter((sort) => sort !== false);
}

/** The findings that an approval has to have seen: the blockers, and the orphans that would be given back to an app. */
export function forApproval(record: RunRecord, findings: Finding[]): Finding[] {
  return findings.filter(
    (found) =>
      (found.severity === 'blocker' || (found.code === 'orphan' && record.accepts(found))) &&
      ![...UNFORESEEABLE, 'plan-differs'].includes(found.code),
  );
}

export const nameInPlan = (found: Finding): string => acceptRule(found, true) ?? found.code;

/** The findings that an invocation which begins past the flip has looked for again. The others are history. */
export function foundAgain(record: RunRecord): Finding[] {
  return record.checkpoint.stage === 'flipped' && !record.isRollback ? record.under('foreseen') : [];
}

/** Names can be given to other clusters, and the clusters that no app uses depend on the kubeconfig. */
export function clustersInUse({ installation }: Run, apps: App[]): string[] {
  const names = new Set(apps.map(({ cluster }) => cluster));
  return [...names].map((name) => clusterNamed(installation.controlPlane, name).server || name).sort();
}

export function otherInstallation({ installation: planned }: ChangePlan, { identity }: ControlPlane): Finding[] {
  if (planned.uid === identity.uid && planned.namespace === identity.namespace) return [];
  const place = ({ namespace, server, uid }: typeof identity): string => `${namespace} on ${server} (UID ${uid})`;
  return [
    finding('plan-differs', `The plan is for the Argo CD in ${place(planned)}, but this is ${place(identity)}.`, {
      fix: 'Aim --context and -n at the installation of the plan, or make a plan for this one.',
    }),
  ];
}

/** Reports how the installation differs from the approved plan, if there is one, and returns in how many ways. */
export function reportPlanDifferences(migration: Migration): number {
  const { installation, record } = migration;
  const { plan } = record.checkpoint;
  if (!plan) return 0;
  const foreign = otherInstallation(plan, installation.controlPlane);
  const differences =
    foreign.length > 0
      ? foreign
      : [...otherSettings(migration, plan), ...unplannedWork(migration, plan), ...unplannedBlockers(record, plan)];
  record.report('plan', differences);
  return differences.length;
}

/** Whether the gate has to refuse for that. Like a no, it leaves the saved checkpoint and its plan as they were. */
export function departsFromPlan(migration: Migration): boolean {
  const { record } = migration;
  reportPlanDifferences(migration);
  record.declined = record.blockers(record.under('plan')).length > 0;
  return record.declined;
}

const differs = (message: string, app?: string): Finding => finding('plan-differs', message, app ? { app } : {});

function otherSettings({ installation, record }: Migration, { installation: before, options }: ChangePlan): Finding[] {
  const { settings } = installation;
  const tracking = ({ method, installationId }: Pick<typeof before, 'method' | 'installationId'>): string =>
    installationId === undefined ? method : `${method} with the installation id ${installationId}`;
  const [now, from, to] = [settings, before, { ...options, method: options.to }].map(tracking);
  // Every flip passes through annotation+label, and a fall-back ends there.
  const isOnTheWay =
    (from !== to || record.checkpoint.labelKept) && now === tracking({ ...options, method: 'annotation+label' });
  return [
    settings.labelKey !== before.labelKey && `The label key is ${settings.labelKey}; the plan has ${before.labelKey}.`,
    now !== from && now !== to && !isOnTheWay && `Argo CD tracks by ${now}; the plan goes from ${from} to ${to}.`,
  ].flatMap((message) => (message ? differs(message) : []));
}

function unplannedWrites(migration: Migration, plan: ChangePlan): Finding[] {
  const { installation, record } = migration;
  const isOlder = plan.version < 3;
  if (isOlder && !isFlipped(record.checkpoint) && needsFlip(installation.settings, record.checkpoint.goal)) {
    return [
      differs(
        'The plan is from an earlier release, which flipped under sync windows. This one makes probes and an ignore rule instead.',
      ),
    ];
  }
  // A flip that has been made is not left half done for want of the rule, or of a fall-back.
  const isOwed = (sort: PlannedWrite): boolean =>
    (isOlder && sort === 'ignore-rule') || Boolean(record.checkpoint.labelKept);
  return writesAhead(migration)
    .filter((sort) => !plan.writes.includes(sort) && !isOwed(sort))
    .map((sort) => differs(`The run would ${WRITES[sort]}, which the plan does not.`));
}

const awaitsReview = ({ stage, steps }: Checkpoint): boolean =>
  stage === 'flipped' && !steps.some(({ name, status }) => ['review', 'sync'].includes(name) && status === 'done');

function unplannedWork(migration: Migration, plan: ChangePlan): Finding[] {
  const { installation, record, inventory } = migration;
  const { checkpoint } = record;
  const writes = unplannedWrites(migration, plan);
  // A new app is no reason to leave a run half done. It is then left as it is.
  if (awaitsReview(checkpoint) || (isFlipped(checkpoint) && installation.session.options.intent === 'resume')) {
    return writes;
  }

  const [chosen, approved] = [new Set(checkpoint.chosen), plan.chosen && new Set(plan.chosen)];
  // An app that was made after the flip has its ids from Argo CD, so nothing is written to it.
  const [lacking, hasMethod] = [itemsByApp(unmarked(migration)), !needsFlip(installation.settings, checkpoint.goal)];
  const concerned = inventory.apps.filter(
    (app) => record.progress.isPlanned(app) || !hasMethod || lacking.has(app.name),
  );
  const known = new Set(plan.apps);
  const apps = concerned.flatMap((app) => {
    const { name } = app;
    if (!record.progress.isPlanned(app)) return differs(`The app ${name} is not in the plan.`, name);
    const joined = known.has(name) && chosen.has(name) && approved?.has(name) === false;
    return joined ? differs(`The app ${name} is in this stage now, but not in the plan's.`, name) : [];
  });
  const clusters = clustersInUse(migration, concerned)
    .filter((server) => !plan.clusters.includes(server))
    .map((server) => differs(`Apps deploy to the cluster ${server}, which is not in the plan.`));
  return [...writes, ...clusters, ...apps];
}

function unplannedBlockers(record: RunRecord, plan: ChangePlan): Finding[] {
  if (awaitsReview(record.checkpoint)) return [];
  const shown = new Set(plan.blockers);
  return forApproval(record, isFlipped(record.checkpoint) ? foundAgain(record) : record.findings).flatMap((found) => {
    const name = nameInPlan(found);
    if (!shown.has(name)) return differs(`The plan does not show ${name}. ${found.message}`, found.app);
    const isOnlyOurs = record.accepts(found) && !isAccepted(plan.options.accepted, found);
    return isOnlyOurs ? differs(`An earlier invocation accepted ${name}, but the plan does not.`, found.app) : [];
  });
}
