import { listApps } from '../installation/apps.ts';
import { controllerSilent, refreshApps } from '../installation/refresh.ts';
import { readCachedManifests } from '../installation/manifests.ts';
import { catchUp } from '../inventory/catch-up.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { Session } from '../session/session.ts';
import type { App } from '../tracking/app.ts';
import { readRendered } from './manifest-cache.ts';
import { quietApps } from './sample.ts';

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

/**
 * Does what the freeze will wait for, while apps still sync, and times it. It also finds the clusters for which the
 * controller does not answer, so that nobody waits for those under the freeze.
 */
export async function timeController(migration: Migration): Promise<{ timings: Timings; answering: App[] }> {
  const { installation, record } = migration;
  const { session, controlPlane } = installation;
  session.progress.begin('timing the controller');
  await awaitBacklog(migration, await probeClusters(migration));

  const catchUpMs = await timed(session, async () => catchUp(migration, await listApps(controlPlane)));
  const answering = quietApps(migration).filter(({ cluster }) => !record.silentClusters.has(cluster));
  const [first] = answering;
  const patience = { leavesStragglers: true, witnesses: answering.slice(0, 1) };
  const refresh = await timed(session, () => refreshApps(controlPlane, answering.slice(0, 1), patience));
  const automated = answering.filter((app) => app.automated);
  const batch = automated.filter((_, index) => index % Math.ceil(automated.length / BATCH) === 0);
  // A few apps take no longer than one.
  const whole = batch.length < 8 ? 0 : await timed(session, () => refreshApps(controlPlane, batch, patience));
  const manifests = first ? await timeManifests(migration, first) : 0;
  return { timings: { refresh, perApp: whole / Math.max(batch.length, 1), catchUp: catchUpMs, manifests }, answering };
}

async function timed({ ports: { clock } }: Session, work: () => Promise<unknown>): Promise<number> {
  const began = clock.now();
  await work();
  return clock.now() - began;
}

/** Refreshes one app on each cluster, notes the clusters that stay silent, and resolves with the apps that answered. */
async function probeClusters(migration: Migration): Promise<App[]> {
  const { installation, record } = migration;
  const best = new Map(
    quietApps(migration)
      .toReversed()
      .map((app) => [app.cluster, app]),
  );
  const probes = [...best.values()];
  const silent = await refreshApps(installation.controlPlane, probes, { leavesStragglers: true });
  if (silent.length > 0 && silent.length === probes.length) throw controllerSilent(silent);
  record.silentClusters = new Set(silent.map(({ cluster }) => cluster));
  return probes.filter((app) => !silent.includes(app));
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
  if (reading.is === 'not-yet') await readRendered(migration, app);
  return took;
}
