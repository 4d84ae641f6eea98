import { chooseApps } from '../src/approval/stage.ts';
import { probeFindings } from '../src/apps/probe/leftovers.ts';
import { dropAnsweredRequests } from '../src/apps/sync/requests.ts';
import { installationFindings } from '../src/audit/installation.ts';
import { hasFault, RetrackError } from '../src/common/errors.ts';
import { listSome } from '../src/common/text.ts';
import { dig } from '../src/common/values.ts';
import { isAccepted } from '../src/findings/accept.ts';
import { finding } from '../src/findings/catalogue.ts';
import { findApp, listApps, readApplication, type AppList } from '../src/installation/apps.ts';
import { clusterNamed, usedClusters } from '../src/installation/clusters.ts';
import { findControlPlane, type ControlPlane } from '../src/installation/control-plane.ts';
import { readInstallation, type Installation, type Run } from '../src/installation/installation.ts';
import { heldBy, leaseHolder } from '../src/installation/lease.ts';
import { readSubscribed } from '../src/installation/notifications.ts';
import {
  missingInArgo,
  missingToRead,
  missingToStamp,
  missingToWrite,
  requireAll,
} from '../src/installation/permissions.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Session } from '../src/installation/session.ts';
import { nextMove, noteRung } from '../src/setting/climb.ts';
import { hasOldFreeze, oldWindowFindings } from '../src/setting/old-windows.ts';
import { findOwner } from '../src/setting/owner.ts';
import type { Checkpoint } from '../src/state/checkpoint.ts';
import { choicesOf } from '../src/state/options/run-options.ts';
import { isFlipped, isUnfinished } from '../src/state/phases.ts';
import { continues, loadCheckpoint, resumed, started } from '../src/state/reconcile.ts';
import { RunRecord } from '../src/state/record.ts';
import type { App } from '../src/tracking/app.ts';
import type { Resource } from '../src/tracking/application.ts';
import { rungOf } from '../src/tracking/ladder.ts';
import { atLeast, hasRule, needsFlip, type Goal } from '../src/tracking/settings.ts';
import type { Project } from '../src/tracking/windows.ts';
import type { Step } from './step.ts';

interface Found extends Run {
  listed: AppList;
}

export const preflight: Step<{ session: Session; onFound: (controlPlane: ControlPlane) => void }, never, Found> = {
  about:
    'Find the installation, and check the tools, the logins and the permissions. Load the checkpoint, and correct its stage to what the cluster shows.',
  writes: [],
  outcomes: {},
  async perform({ session, onFound }) {
    const { options } = session;
    const writes = ['run', 'resume', 'rollback'].includes(options.intent);
    const controlPlane = await findControlPlane(session);
    onFound(controlPlane);
    const { identity } = controlPlane;
    const [unreadable, unwritable] = await Promise.all([
      missingToRead(controlPlane),
      writes ? missingToWrite(controlPlane, false) : [],
    ]);
    if (unreadable.length > 0) requireAll([...unreadable, ...unwritable]);

    const holder = writes && unwritable.length === 0 ? await leaseHolder(controlPlane) : undefined;
    if (holder) throw heldBy(holder);
    const store = writes ? session.openStore(identity) : undefined;
    const saved = store && loadCheckpoint(store, identity);
    const previous = saved && continues(options, saved) ? saved : undefined;
    const projects = await listProjects(controlPlane);
    const oldFreeze = hasOldFreeze(projects);

    const { clusterContexts } = choicesOf(options, previous?.choices);
    const installation = await readInstallation(controlPlane, clusterContexts);
    const { versionText, settings } = installation;
    if (options.intent === 'resume' && !saved && !oldFreeze && !hasRule(settings)) {
      throw new RetrackError(
        `There is no run to resume: ${store?.folder} has no checkpoint.`,
        'Use `argocd-retrack run`, which also finishes a job that someone else began, or name the folder with --state-dir.',
      );
    }
    const [listed] = await Promise.all([listApps(controlPlane), requireSameInstallation(installation, projects)]);
    const { apps } = listed;
    refuseAgents(controlPlane, apps);
    if (options.intent !== 'verify') installation.subscribed = await readSubscribed(controlPlane, apps);
    await checkContexts(installation, apps, Object.values(clusterContexts));
    const situation = { options, identity, settings, now: session.ports.clock.now() };
    const checkpoint = previous ? resumed(situation, previous) : started(situation, saved);
    requireInstallationIds(installation, checkpoint.goal);
    resolveChoices(controlPlane, checkpoint, apps, previous);
    checkpoint.chosen = await chooseApps(controlPlane, checkpoint, apps);
    if (needsFlip(settings, checkpoint.goal)) requireCanaryInStage(checkpoint, apps);
    const record = new RunRecord(checkpoint, {
      premise: { rung: rungOf(settings), oldFreeze },
      store,
      supersedes: !previous && saved !== undefined && isUnfinished(saved),
      rehearsing: Boolean(options.rehearsing),
    });
    const run = { installation, record };
    const hasMoves = options.intent !== 'verify' && nextMove(run) !== undefined;
    if (hasMoves) installation.owner = await findOwner(run, apps);

    const gapsAccepted = isAccepted(checkpoint.choices.accepted, { code: 'unreadable-objects' });
    const missing = await Promise.all([
      writes && hasMoves && !installation.owner ? missingToWrite(controlPlane, true) : [],
      writes ? missingToStamp(installation, apps, gapsAccepted) : [],
      missingInArgo(installation, apps, actionsNeeded(controlPlane, apps, writes ? checkpoint : undefined)),
    ]);
    // Until this step returns there is no record that could be saved, so bad input leaves the checkpoint as it was.
    requireAll([...unwritable, ...missing.flat()]);

    if (store) session.journalTo(store, checkpoint.runId);
    noteRung(run);
    record.report('installation', await installationFindings(run, apps));
    record.report('old-windows', oldWindowFindings(projects));
    record.report('probes', probeFindings(listed.probes));
    dropAnsweredRequests(record, apps);
    const reverted = previous !== undefined && isFlipped(previous) && !isFlipped(checkpoint);
    const message = `argocd-cm says ${settings.method} again, so the run starts over.`;
    record.report('settings', reverted ? [finding('settings-reverted', message)] : []);

    const summary = `Argo CD ${versionText} in ${controlPlane.context}/${controlPlane.namespace} tracks by ${settings.method}, key ${settings.labelKey}`;
    return { summary, installation, record, listed };
  },
};

async function requireSameInstallation(installation: Installation, projects: Project[]): Promise<void> {
  const { controlPlane } = installation;
  const theirs = await installation.argo.projectUids();
  if (projects.some(({ metadata }) => theirs.includes(metadata.uid ?? ''))) return;
  if (theirs.length === 0) requireAll(['get projects in Argo CD']);
  throw new RetrackError(
    `kubectl and argocd point at different installations: argocd has no project of ${controlPlane.context}/${controlPlane.namespace}.`,
    'Aim --context and -n, or `argocd context` and ARGOCD_SERVER, at the same Argo CD.',
  );
}

/** The agent gives a hub's app the status that another controller wrote. */
function refuseAgents(controlPlane: ControlPlane, apps: App[]): void {
  const copied = apps.filter(
    ({ mirrored, cluster }) => mirrored || clusterNamed(controlPlane, cluster).server.includes('?agentName='),
  );
  if (copied.length === 0) return;
  throw new RetrackError(
    `argocd-agent copies ${listSome(copied.map(({ name }) => name))} between clusters, so no one argocd-cm decides how they are tracked.`,
    'Installations that use argocd-agent are not supported. Nothing was written.',
  );
}

/** A context that was only matched by its address and does not work gives way to Argo CD. One that was named must work. */
async function checkContexts(installation: Installation, apps: App[], named: string[]): Promise<void> {
  const { session, controlPlane } = installation;
  await session.forEach(usedClusters(controlPlane, apps), async (cluster) => {
    try {
      if (cluster.context !== undefined) return void (await session.ports.kube(cluster.context).time());
    } catch (error) {
      const chosen = [controlPlane.context, ...named].includes(cluster.context ?? '');
      if (chosen || !hasFault(error, 'transient', 'terminal')) throw error;
      session.ui.detail(error.message);
      cluster.context = undefined;
    }
    const here = apps.filter((app) => app.cluster === cluster.name && !app.paused);
    cluster.connected &&= await argoReaches(installation, here);
  });
}

/** Whether Argo CD reaches the cluster of these apps, as far as they can show. Its own connection state lags behind. */
async function argoReaches(installation: Installation, apps: App[]): Promise<boolean> {
  const { controlPlane } = installation;
  const isSynced = ({ status }: Resource): boolean => status === 'Synced';
  // Core mode sees no app in another namespace.
  const visible = apps.filter(({ namespace }) => !installation.argo.core || namespace === controlPlane.namespace);
  const witness = visible.find((app) => app.compared && app.resources.some(isSynced));
  const resource = witness?.resources.find(isSynced);
  if (witness && resource) return installation.argo.reaches(witness.name, resource);

  const failing = apps.find((app) => !app.compared);
  const conditions = failing && (await readApplication(controlPlane, failing))?.status?.conditions;
  return !conditions?.some((condition) =>
    /failed to get cluster (info|version)/i.test(String(dig(condition, 'message'))),
  );
}

/** An Argo CD that knows no installation id never renders one, so the run would wait for it in vain. */
function requireInstallationIds(installation: Installation, goal: Goal): void {
  const { version, versionText, versionAssumed, settings } = installation;
  if (goal.installationId === undefined || goal.method === 'label' || atLeast(version, 2, 12, 7)) return;
  const isSet = settings.installationId !== undefined;
  if (versionAssumed) {
    if (isSet) return;
    throw new RetrackError(
      '--installation-id needs Argo CD 2.12.7 or later, and in core mode the server does not tell its version.',
      'Log in to its API server with `argocd login SERVER`, and leave out --core.',
    );
  }
  throw new RetrackError(
    `${isSet ? 'The installationID in argocd-cm' : '--installation-id'} needs Argo CD 2.12.7 or later, and this is ${versionText}.`,
    isSet
      ? 'Take installationID out of argocd-cm, since this version ignores it. Or upgrade to a later 2.x while it tracks by label.'
      : 'Upgrade to a later 2.x first. If no other Argo CD deploys to these clusters, leave out --installation-id.',
  );
}

function resolveChoices(
  { session, namespace }: ControlPlane,
  { choices, plan }: Checkpoint,
  apps: App[],
  previous: Checkpoint | undefined,
): void {
  const resolve = (flag: string, text: string): string => {
    // A plan has its apps' full names, and stays good when one of them is deleted.
    const app =
      findApp(apps, text, namespace) ??
      findApp(
        (plan?.apps ?? []).map((name) => ({ name })),
        text,
        namespace,
      );
    if (!app) throw new RetrackError(`${flag}: there is no app "${text}".`, 'See `argocd app list -o name`.');
    return app.name;
  };
  const { excluded = [], canary } = session.options;
  choices.excluded = [
    ...new Set([...(previous?.choices.excluded ?? []), ...excluded.map((text) => resolve('--exclude', text))]),
  ];
  // Under a plan, --sync none and --exclude may leave out its canary.
  if (plan) return void (choices.canary = plan.options.canary);
  if (canary !== undefined && choices.sync === 'none') {
    throw new RetrackError('With --sync none there is no canary.', 'Leave out --canary, or use --sync canary.');
  }
  if (canary !== undefined) choices.canary = resolve('--canary', canary);
  if (canary !== undefined && choices.excluded.includes(choices.canary ?? '')) {
    throw new RetrackError(`${canary} is both the canary and excluded.`, 'Leave out one of --canary and --exclude.');
  }
}

function requireCanaryInStage({ choices: { canary }, chosen }: Checkpoint, apps: App[]): void {
  if (canary === undefined || !chosen || chosen.includes(canary) || !apps.some(({ name }) => name === canary)) return;
  throw new RetrackError(
    `The canary ${canary} is not in this stage, so another app would be synced first.`,
    'Begin with the stage that has it, or name another canary.',
  );
}

/**
 * What Argo CD's own RBAC must allow. A command that only reads has no run. We sync through kubectl, but only for
 * someone whom Argo CD would let sync.
 */
function actionsNeeded(controlPlane: ControlPlane, apps: App[], run: Checkpoint | undefined): string[] {
  const viaArgoCd = usedClusters(controlPlane, apps).some(
    ({ context, connected }) => context === undefined && connected,
  );
  const syncs = run && run.goal.method !== 'label' && run.choices.sync !== 'none';
  return ['get', ...(syncs ? ['sync'] : []), ...(run && viaArgoCd ? ['update'] : [])];
}
