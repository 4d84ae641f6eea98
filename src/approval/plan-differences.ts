import { acceptRule, isAccepted } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import { clusterNamed } from '../installation/clusters.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { itemsByApp } from '../installation/inventory/items.ts';
import { unmarked } from '../installation/inventory/work.ts';
import { isFlipped, type Checkpoint } from '../state/checkpoint.ts';
import type { ChangePlan } from '../state/options/run-options.ts';
import type { Aim } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import { movesLeft } from '../tracking/ladder.ts';
import { finding } from './codes.ts';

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

/** A run as it is compared with its plan. */
export interface Standing {
  checkpoint: Readonly<Checkpoint>;
  controlPlane: Pick<ControlPlane, 'identity' | 'clusters'>;
  hasOwner: boolean;
  isResume: boolean;
  isPlanned: (app: App) => boolean;
  /** The findings that this invocation has looked for. */
  findings: Finding[];
}

/** The sorts of write that the run may make from here on. A deploy around any flip may leave an object to stamp. */
export function writesAhead(facts: Facts, hasOwner: boolean): PlannedWrite[] {
  const { settings, goal, flips } = facts;
  const ahead: (PlannedWrite | false)[] = [
    flips && 'probe',
    (flips || unmarked(facts).length > 0) && 'stamp',
    flips && !hasOwner && 'flip',
    !hasOwner && movesLeft(settings, goal).some(({ data }) => IGNORE_KEY in data) && 'ignore-rule',
    'sync',
    'relabel',
  ];
  return ahead.filter((sort) => sort !== false);
}

/** The findings that an approval has to have seen: the blockers, and the orphans that would be given back to an app. */
export function forApproval({ accepts }: Aim, findings: Finding[]): Finding[] {
  return findings.filter(
    (found) =>
      (found.severity === 'blocker' || (found.code === 'orphan' && accepts(found))) &&
      ![...UNFORESEEABLE, 'plan-differs'].includes(found.code),
  );
}

export const nameInPlan = (found: Finding): string => acceptRule(found, true) ?? found.code;

/** Names can be given to other clusters, and the clusters that no app uses depend on the kubeconfig. */
export function clustersInUse(controlPlane: Pick<ControlPlane, 'clusters'>, apps: App[]): string[] {
  const names = new Set(apps.map(({ cluster }) => cluster));
  return [...names].map((name) => clusterNamed(controlPlane, name).server || name).sort();
}

export function otherInstallation(
  { installation: planned }: ChangePlan,
  { identity }: Pick<ControlPlane, 'identity'>,
): Finding[] {
  if (planned.uid === identity.uid && planned.namespace === identity.namespace) return [];
  const place = ({ namespace, server, uid }: typeof identity): string => `${namespace} on ${server} (UID ${uid})`;
  return [
    finding('plan-differs', `The plan is for the Argo CD in ${place(planned)}, but this is ${place(identity)}.`, {
      fix: 'Aim --context and -n at the installation of the plan, or make a plan for this one.',
    }),
  ];
}

/** How the installation differs from the approved plan. */
export function planDifferences(facts: Facts, plan: ChangePlan, standing: Standing): Finding[] {
  const foreign = otherInstallation(plan, standing.controlPlane);
  if (foreign.length > 0) return foreign;
  const { checkpoint, isResume } = standing;
  const isReviewed = checkpoint.steps.some(
    ({ name, status }) => ['review', 'sync'].includes(name) && status === 'done',
  );
  // Nothing new is a reason to leave a run half done. A new app is then left as it is.
  const awaitsReview = checkpoint.stage === 'flipped' && !isReviewed;
  return [
    ...otherSettings(facts, plan, checkpoint),
    ...unplannedWrites(facts, plan, standing),
    ...(awaitsReview || (isFlipped(checkpoint) && isResume) ? [] : unplannedApps(facts, plan, standing)),
    ...(awaitsReview ? [] : unplannedBlockers(facts, plan, standing.findings)),
  ];
}

const differs = (message: string, app?: string): Finding => finding('plan-differs', message, app ? { app } : {});

function otherSettings({ settings }: Facts, { installation: before, options }: ChangePlan, run: Checkpoint): Finding[] {
  const tracking = ({ method, installationId }: Pick<typeof before, 'method' | 'installationId'>): string =>
    installationId === undefined ? method : `${method} with the installation id ${installationId}`;
  const [now, from, to] = [settings, before, { ...options, method: options.to }].map(tracking);
  // Every flip passes through annotation+label, and a fall-back ends there.
  const isOnTheWay = (from !== to || run.labelKept) && now === tracking({ ...options, method: 'annotation+label' });
  return [
    settings.labelKey !== before.labelKey && `The label key is ${settings.labelKey}; the plan has ${before.labelKey}.`,
    now !== from && now !== to && !isOnTheWay && `Argo CD tracks by ${now}; the plan goes from ${from} to ${to}.`,
  ].flatMap((message) => (message ? differs(message) : []));
}

function unplannedWrites(facts: Facts, plan: ChangePlan, { checkpoint, hasOwner }: Standing): Finding[] {
  const isOlder = plan.version < 3;
  if (isOlder && !isFlipped(checkpoint) && facts.flips) {
    const message =
      'The plan is from an earlier release, which flipped under sync windows. This one makes probes and an ignore rule instead.';
    return [differs(message)];
  }
  // A flip that has been made is not left half done for want of the rule, or of a fall-back.
  const isOwed = (sort: PlannedWrite): boolean => (isOlder && sort === 'ignore-rule') || Boolean(checkpoint.labelKept);
  return writesAhead(facts, hasOwner)
    .filter((sort) => !plan.writes.includes(sort) && !isOwed(sort))
    .map((sort) => differs(`The run would ${WRITES[sort]}, which the plan does not.`));
}

function unplannedApps(facts: Facts, plan: ChangePlan, { checkpoint, controlPlane, isPlanned }: Standing): Finding[] {
  const [known, chosen, approved] = [
    new Set(plan.apps),
    new Set(checkpoint.chosen),
    plan.chosen && new Set(plan.chosen),
  ];
  // An app that was made after the flip has its ids from Argo CD, so nothing is written to it.
  const lacking = itemsByApp(unmarked(facts));
  const concerned = facts.apps.filter((app) => isPlanned(app) || facts.flips || lacking.has(app.name));
  const apps = concerned.flatMap((app) => {
    const { name } = app;
    if (!isPlanned(app)) return differs(`The app ${name} is not in the plan.`, name);
    const joined = known.has(name) && chosen.has(name) && approved?.has(name) === false;
    return joined ? differs(`The app ${name} is in this stage now, but not in the plan's.`, name) : [];
  });
  const clusters = clustersInUse(controlPlane, concerned)
    .filter((server) => !plan.clusters.includes(server))
    .map((server) => differs(`Apps deploy to the cluster ${server}, which is not in the plan.`));
  return [...clusters, ...apps];
}

function unplannedBlockers(aim: Aim, plan: ChangePlan, findings: Finding[]): Finding[] {
  const shown = new Set(plan.blockers);
  return forApproval(aim, findings).flatMap((found) => {
    const name = nameInPlan(found);
    if (!shown.has(name)) return differs(`The plan does not show ${name}. ${found.message}`, found.app);
    const isOnlyOurs = aim.accepts(found) && !isAccepted(plan.options.accepted, found);
    return isOnlyOurs ? differs(`An earlier invocation accepted ${name}, but the plan does not.`, found.app) : [];
  });
}
