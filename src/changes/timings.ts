import { controllerSilent, listApps, refreshApps } from '../installation/apps.ts';
import { readCachedManifests } from '../installation/manifests.ts';
import { catchUp } from '../inventory/catch-up.ts';
import type { Migration } from '../inventory/inventory.ts';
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
  const { installation, record, inventory } = migration;
  const { session, controlPlane } = installation;
  const { clock } = session.ports;
  const timed = async (work: () => Promise<unknown>): Promise<number> => {
    const began = clock.now();
    await work();
    return clock.now() - began;
  };
  session.progress.begin('timing the controller');
  // These answers wait behind what the stamp has given the controller to do, so they are not timed.
  const probes = [
    ...new Map(
      quietApps(migration)
        .toReversed()
        .map((app) => [app.cluster, app]),
    ).values(),
  ];
  const silent = await refreshApps(controlPlane, probes, { leavesStragglers: true });
  if (silent.length > 0 && silent.length === probes.length) throw controllerSilent(silent);
  record.silentClusters = new Set(silent.map(({ cluster }) => cluster));

  const sample = probes.filter((app) => !silent.includes(app)).slice(0, 1);
  let promptInARow = 0;
  const isAtRest = async (): Promise<true | undefined> => {
    const took = await timed(() => refreshApps(controlPlane, sample));
    promptInARow = took < PROMPT_MS ? promptInARow + 1 : 0;
    return promptInARow >= 2 || undefined;
  };
  const backlogMs = Math.min(inventory.apps.length * BACKLOG_MS_PER_APP, session.timeoutMs);
  if (backlogMs > PROMPT_MS * 4) await session.poll(isAtRest, backlogMs);

  const catchUpMs = await timed(async () => catchUp(migration, await listApps(controlPlane)));
  const answering = quietApps(migration).filter(({ cluster }) => !record.silentClusters.has(cluster));
  const [first] = answering;
  const patience = { leavesStragglers: true, witness: first };
  const refresh = await timed(() => refreshApps(controlPlane, answering.slice(0, 1), patience));
  const automated = answering.filter((app) => app.automated);
  const batch = automated.filter((_, index) => index % Math.ceil(automated.length / BATCH) === 0);
  // A few apps take no longer than one.
  const whole = batch.length < 8 ? 0 : await timed(() => refreshApps(controlPlane, batch, patience));
  const began = clock.now();
  const reading = first && (await readCachedManifests(installation, first));
  const manifests = clock.now() - began;
  // A cache that stays away is waited for only once, and that is better done here than in the review.
  if (first && reading?.is === 'not-yet') await readRendered(migration, first);
  return { timings: { refresh, perApp: whole / Math.max(batch.length, 1), catchUp: catchUpMs, manifests }, answering };
}
