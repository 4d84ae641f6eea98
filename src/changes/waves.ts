import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { keyOf } from '../kube/object.ts';
import { type App, isInGit, resourceRef } from '../tracking/app.ts';
import type { Settings } from '../tracking/settings.ts';
import { objectObstacle } from '../tracking/sync-rules.ts';
import { reactionObstacle } from './verdicts.ts';

/** How an app's objects are to be synced, as far as their metadata and the app's status show. */
export interface WavePlan {
  /** The objects that may be synced, by sync wave, the lowest first. */
  waves: [number, LiveObject[]][];
  /** Why each object is passed over, by `keyOf`. It is undefined for one that is not. */
  obstacles: Map<string, string | undefined>;
}

export function planWaves(app: App, items: LiveObject[], settings: Settings): WavePlan {
  const resources = new Map(app.resources.map((resource) => [keyOf(resourceRef(app.cluster, resource)), resource]));
  const waves = new Map<number, LiveObject[]>();
  const obstacles: WavePlan['obstacles'] = new Map();
  for (const item of items) {
    const key = keyOf(item.ref);
    const resource = resources.get(key);
    const obstacle = objectObstacle({ ...item, resource, inGit: !!resource && isInGit(app, resource) }, app, settings);
    obstacles.set(key, obstacle);
    const wave = resource?.syncWave ?? 0;
    if (!obstacle && !waves.get(wave)?.push(item)) waves.set(wave, [item]);
  }
  return { waves: [...waves].sort(([one], [other]) => one - other), obstacles };
}

/** Plans an app's waves, and records for the result why each other object is passed over. */
export function routeObjects(migration: Migration, app: App, items: LiveObject[]): WavePlan['waves'] {
  const { installation, record } = migration;
  const reacting = new Map(items.map((item) => [item, reactionObstacle(migration, item)]));
  const calm = items.filter((item) => !reacting.get(item));
  const { waves, obstacles } = planWaves(app, calm, installation.settings);
  for (const [{ ref }, obstacle] of reacting) if (obstacle) obstacles.set(keyOf(ref), obstacle);
  for (const [key, obstacle] of obstacles) {
    if (obstacle) record.routes.set(key, obstacle);
    else record.routes.delete(key);
  }
  return waves;
}
