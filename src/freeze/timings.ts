import type { ControlPlane } from '../installation/control-plane.ts';
import { readCachedManifests } from '../installation/manifests.ts';
import { controllerSilent, refreshApps } from '../installation/refresh.ts';
import { isWorkedOn } from '../installation/repo-server.ts';
import type { Migration } from '../inventory/inventory.ts';
import { catchUp } from '../inventory/scan.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import type { Session } from '../session/session.ts';
import type { App } from '../tracking/app.ts';

/** Enough apps to keep all of the controller's workers busy for a moment. */
const BATCH = 48;
/**
 * The stamp has the controller compare every app again, which would slow all that the freeze waits for. It is at rest
 * once it answers this promptly. One that is always busy is waited for no longer than the stamp can explain.
 */
const PROMPT_MS = 700;
const BACKLOG_MS_PER_APP = 60;

/** How long the parts of a freeze take on an installation, in milliseconds. */
export interface Timings {
  /** One app's refresh, from the request to the answer. */
  refresh: number;
  /** What each further app adds to that. */
  perApp: number;
  catchUp: number;
  manifests: number;
}

export interface Timed {
  timings: Timings;
  answering: App[];
  silentClusters: Set<string>;
}

/**
 * Does what the freeze will wait for, while apps still sync, and times it. It also finds the clusters for which the
 * controller does not answer, so that nobody waits for those under the freeze.
 */
export async function timeController(migration: Migration): Promise<Timed> {
  const { installation } = migration;
  const { session, controlPlane } = installation;
  session.progress.begin('timing the controller');
  const { answered, silentClusters } = await probeClusters(migration);
  await awaitBacklog(migration, answered);

  const catchUpMs = await timed(session, () => catchUp(migration));
  const answering = quietApps(migration).filter(({ cluster }) => !silentClusters.has(cluster));
  const [first] = answering;
  const patience = { leavesStragglers: true, witnesses: answering.slice(0, 1) };
  const refresh = await timed(session, () => refreshApps(controlPlane, answering.slice(0, 1), patience));
  const automated = answering.filter((app) => app.automated);
  const batch = automated.filter((_, index) => index % Math.ceil(automated.length / BATCH) === 0);
  // A few apps take no longer than one.
  const whole = batch.length < 8 ? 0 : await timed(session, () => refreshApps(controlPlane, batch, patience));
  const manifests = first ? await timeManifests(migration, first) : 0;
  return {
    timings: { refresh, perApp: whole / Math.max(batch.length, 1), catchUp: catchUpMs, manifests },
    answering,
    silentClusters,
  };
}

async function timed({ ports: { clock } }: Session, work: () => Promise<unknown>): Promise<number> {
  const began = clock.now();
  await work();
  return clock.now() - began;
}

/** Refreshes one app on each cluster, and resolves with the apps that answered and the clusters that stay silent. */
async function probeClusters(migration: Migration): Promise<{ answered: App[]; silentClusters: Set<string> }> {
  const { installation } = migration;
  const best = new Map(
    quietApps(migration)
      .toReversed()
      .map((app) => [app.cluster, app]),
  );
  const probes = [...best.values()];
  const silent = await refreshApps(installation.controlPlane, probes, { leavesStragglers: true });
  if (silent.length > 0 && silent.length === probes.length) throw controllerSilent(silent);
  return {
    answered: probes.filter((app) => !silent.includes(app)),
    silentClusters: new Set(silent.map(({ cluster }) => cluster)),
  };
}

async function awaitBacklog({ installation, inventory }: Migration, answering: App[]): Promise<void> {
  const { session, controlPlane } = installation;
  let promptInARow = 0;
  const isAtRest = async (): Promise<true | undefined> => {
    const took = await timed(session, () => refreshApps(controlPlane, answering.slice(0, 1)));
    promptInARow = took < PROMPT_MS ? promptInARow + 1 : 0;
    return promptInARow >= 2 || undefined;
  };
  const backlogMs = Math.min(inventory.apps.length * BACKLOG_MS_PER_APP, session.timeoutMs);
  if (backlogMs > PROMPT_MS * 4) await session.poll(isAtRest, backlogMs);
}

async function timeManifests(migration: Migration, app: App): Promise<number> {
  const { installation } = migration;
  const { clock } = installation.session.ports;
  const began = clock.now();
  const reading = await readCachedManifests(installation, app);
  const took = clock.now() - began;
  // A cache that stays away is waited for only once, and that is better done here than in the review.
  if (reading.is === 'not-yet') await readOrRefillManifests(migration, app);
  return took;
}

// The controller watches Applications, AppProjects and argocd-cm separately. After an outage of the API server each
// watch comes back in its own time, so the controller can answer refreshes and see the flip, and still not see the
// freeze. Nothing that it writes shows which windows it has seen.

/** A watch pauses for up to a minute before it tries again, and once more if it then has to list anew. */
const RECONNECTS_WITHIN_MS = 120_000;

/** If this invocation has just seen Argo CD's cluster go away, waits until the controller must be watching it again. */
export async function awaitReconnection({ session, context }: ControlPlane): Promise<void> {
  const { clock } = session.ports;
  const left = (): number =>
    (session.recoveredAt.get(context) ?? -Infinity) + Math.min(RECONNECTS_WITHIN_MS, session.timeoutMs) - clock.now();
  while (left() > 0) {
    const doing = `waiting for Argo CD to reconnect to its API server, for ${Math.ceil(left() / 1000)} s`;
    session.ui.detail(doing);
    session.progress.begin(doing);
    await clock.sleep(left(), session.signal);
  }
}

/** The apps that can be refreshed without a freeze, because that cannot start a sync which was lying dormant. */
function quietApps({ installation, inventory }: Migration): App[] {
  return inventory.apps.filter(
    (app) =>
      app.compared && isWorkedOn(installation.controlPlane, app) && (!app.automated || app.syncStatus === 'Synced'),
  );
}
