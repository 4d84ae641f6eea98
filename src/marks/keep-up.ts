import { listNames, pluralise } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import { byName, listApps } from '../installation/apps.ts';
import { isWorkedOn } from '../installation/refresh.ts';
import { hasBegunSince, type App } from '../tracking/app.ts';
import { finding } from './codes.ts';
import type { Marker } from './marker.ts';

/** Looking for deploys takes at most a quarter of the time, however many apps there are. */
const PAUSE = { leastMs: 500, timesTheLook: 3 };

const standing = (app?: App): string => `${app?.operation?.mark} ${app?.busy} ${app?.stalled}`;

/**
 * Marks what has been deployed since the last scan. Until the controller has switched, a sync writes the old mark alone,
 * takes ours off with `Replace=true`, and arms a label wipe again. Whatever waits around the flip calls this often.
 */
export async function keepUp(marker: Marker, when: 'now' | 'if-due' = 'if-due'): Promise<void> {
  const { installation, inventory } = marker;
  const { session } = installation;
  const began = session.now();
  if (when === 'if-due' && began < marker.nextLookAt) return;

  const list = await listApps(installation);
  const lookedFor = session.now() - began;
  const earlier = byName(inventory.apps);
  const hasMoved =
    list.apps.length !== earlier.size || list.apps.some((app) => standing(app) !== standing(earlier.get(app.name)));
  await (hasMoved ? marker.catchUpAndMark(list) : marker.markScanned());
  marker.nextLookAt = session.now() + Math.max(PAUSE.leastMs, PAUSE.timesTheLook * lookedFor);
}

const LULL_MS = 60_000;

/**
 * Keeps up until none of the `exposed` apps is being deployed, or has been since its objects were marked. Where they never
 * rest, it gives up after a minute.
 */
export async function awaitLull(marker: Marker, isExposed: (app: App) => boolean): Promise<void> {
  const { installation, inventory } = marker;
  const { session } = installation;
  if (!inventory.apps.some(isExposed)) return;
  await session.poll(
    async () => {
      const [list, earlier] = [await listApps(installation), byName(inventory.apps)];
      const hasMoved = (app: App): boolean => standing(app) !== standing(earlier.get(app.name));
      const restless = list.apps.filter((app) => isExposed(app) && (hasMoved(app) || (app.busy && !app.stalled)));
      if (restless.length === 0) return true;
      session.progress.begin(`waiting for the sync of ${listNames(restless)}`);
      if (restless.some(hasMoved)) await marker.catchUpAndMark(list);
      return undefined;
    },
    Math.min(LULL_MS, session.timeoutMs),
  );
}

/**
 * Keeps up until every operation has ended that began before the controller had switched, since such a one can still
 * write the old mark. It resolves with a finding for each that outlasts `--timeout`.
 */
export async function outwaitOperations(marker: Marker, switchedAt = -Infinity): Promise<Finding[]> {
  const { installation, inventory } = marker;
  const { session, silentClusters } = installation;
  // A stalled operation applies nothing now, and renders its manifests anew when it goes on.
  const isStraddling = (app: App): boolean =>
    app.busy &&
    !app.stalled &&
    app.operation?.startedAt !== undefined &&
    !hasBegunSince(app, switchedAt) &&
    isWorkedOn(installation, app) &&
    !silentClusters.has(app.cluster);

  await session.poll(async () => {
    await keepUp(marker, 'now');
    const running = inventory.apps.filter(isStraddling).length;
    if (running > 0) session.progress.begin(`waiting for ${pluralise(running, 'operation')}`);
    return running === 0 || undefined;
  });
  return inventory.apps
    .filter(isStraddling)
    .map(({ name: app }) =>
      finding('operation-outlasts', `A sync of ${app} began before the method changed, and has not ended.`, { app }),
    );
}
