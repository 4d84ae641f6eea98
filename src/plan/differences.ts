import type { Finding } from '../common/result.ts';
import { acceptRule, isAccepted } from '../findings/accept.ts';
import { finding } from '../findings/catalogue.ts';
import { clusterNamed } from '../installation/clusters.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp } from '../inventory/items.ts';
import { unmarked } from '../marks/marks.ts';
import type { ChangePlan } from '../options/plan-format.ts';
import { isPastThaw } from '../state/phases.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import { needsFlip } from '../tracking/settings.ts';

/** No rehearsal can show these as the run will, so each stops the run unless a rule in the plan accepts it. */
const UNFORESEEABLE = [
  'freeze-too-long',
  'operator-reacted',
  'reaction-unobserved',
  'stayed-unhealthy',
  'argocd-not-ready',
];

const WRITES: Record<ChangePlan['writes'][number], string> = {
  stamp: 'add tracking ids',
  freeze: 'freeze projects',
  flip: 'change argocd-cm',
  sync: 'sync apps',
  relabel: 'change tracking labels',
};

/** The sorts of write that the run may make from here on. Any freeze may find an object to stamp. */
export function writesAhead(migration: Migration): ChangePlan['writes'] {
  const { installation, record } = migration;
  return [
    ...(record.estimate || unmarked(migration).length > 0 ? (['stamp'] as const) : []),
    ...(record.estimate ? (['freeze'] as const) : []),
    ...(needsFlip(installation.settings, record.checkpoint.goal) ? (['flip'] as const) : []),
    'sync',
    'relabel',
  ];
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

/** The findings that an invocation which begins past the thaw has looked for again. The others are history. */
export function foundAgain(record: RunRecord): Finding[] {
  return record.checkpoint.stage === 'thawed' && !record.isRollback ? record.under('selectors', 'foreseen') : [];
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

function otherSettings({ installation }: Migration, { installation: before, options }: ChangePlan): Finding[] {
  const { settings } = installation;
  const tracking = ({ method, installationId }: Pick<typeof before, 'method' | 'installationId'>): string =>
    installationId === undefined ? method : `${method} with the installation id ${installationId}`;
  const [now, from, to] = [settings, before, { ...options, method: options.to }].map(tracking);
  return [
    settings.labelKey !== before.labelKey && `The label key is ${settings.labelKey}; the plan has ${before.labelKey}.`,
    now !== from && now !== to && `Argo CD tracks by ${now}; the plan goes from ${from} to ${to}.`,
  ].flatMap((message) => (message ? differs(message) : []));
}

function unplannedWork(migration: Migration, plan: ChangePlan): Finding[] {
  const { installation, record, inventory } = migration;
  const { checkpoint } = record;
  const writes = writesAhead(migration)
    .filter((sort) => !plan.writes.includes(sort))
    .map((sort) => differs(`The run would ${WRITES[sort]}, which the plan does not.`));
  // A new app is no reason to keep the fleet frozen, or to leave a run half done. It is then left as it is.
  const resumes = isPastThaw(checkpoint) && installation.session.options.intent === 'resume';
  if (checkpoint.stage === 'flipped' || resumes) return writes;

  const [chosen, approved] = [new Set(checkpoint.chosen), plan.chosen && new Set(plan.chosen)];
  // An app that was made after the flip has its ids from Argo CD, so nothing is written to it.
  const [lacking, isFlipped] = [itemsByApp(unmarked(migration)), !needsFlip(installation.settings, checkpoint.goal)];
  const concerned = inventory.apps.filter(
    (app) => record.progress.isPlanned(app) || !isFlipped || lacking.has(app.name),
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
  if (record.checkpoint.stage === 'flipped') return [];
  const shown = new Set(plan.blockers);
  return forApproval(record, isPastThaw(record.checkpoint) ? foundAgain(record) : record.findings).flatMap((found) => {
    const name = nameInPlan(found);
    if (!shown.has(name)) return differs(`The plan does not show ${name}. ${found.message}`, found.app);
    const isOnlyOurs = record.accepts(found) && !isAccepted(plan.options.accepted, found);
    return isOnlyOurs ? differs(`An earlier invocation accepted ${name}, but the plan does not.`, found.app) : [];
  });
}
