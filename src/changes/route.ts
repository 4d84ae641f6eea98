import { listSome } from '../common/text.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { keyOf, nameOf } from '../kube/object.ts';
import type { Route } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import { appObstacle, objectObstacle, rankOfKind } from '../tracking/sync-rules.ts';
import type { Project } from '../tracking/windows.ts';
import { circumstances } from './sync-windows.ts';
import { reactionObstacle } from './verdicts.ts';

function obstacleOf(migration: Migration, app: App, item: LiveObject): string | undefined {
  return objectObstacle(item, app, migration.installation.settings) ?? reactionObstacle(migration, item);
}

/** The objects of which one may be synced, as far as their metadata shows, the emptiest kind first. */
export function candidates(migration: Migration, app: App, items: LiveObject[]): LiveObject[] {
  return items
    .filter((item) => rankOfKind(item.ref) >= 0 && !obstacleOf(migration, app, item))
    .sort((one, other) => rankOfKind(one.ref) - rankOfKind(other.ref));
}

/** The object that is expected to be synced, or why none is. Its manifest may yet rule it out. */
export function planRoute(migration: Migration, app: App, items: LiveObject[], projects: Project[]): Route {
  const obstacle = appObstacle(app, circumstances(migration, app, projects));
  if (obstacle) return { obstacle };
  const [first] = candidates(migration, app, items);
  return first ? { object: first.ref } : withoutObject(migration, app, items);
}

/** The route of an app in which no object may be synced. */
export function withoutObject(migration: Migration, app: App, items: LiveObject[], passed?: Route['passed']): Route {
  const reasons = items
    .filter(({ ref }) => rankOfKind(ref) >= 0)
    .map(
      (item) =>
        `${nameOf(item.ref)} (${passed?.get(keyOf(item.ref)) ?? obstacleOf(migration, app, item) ?? 'not tried'})`,
    );
  return { obstacle: listSome(reasons, 2) || 'it has no ServiceAccount, Service, role, binding or ConfigMap', passed };
}

/** Why the sync passes over an object. It is undefined for the one that it takes, and where no route was chosen. */
export function whyPassedOver(migration: Migration, item: LiveObject): string | undefined {
  const route = item.tracked && item.app && migration.record.routes.get(item.app.name);
  if (!route || !item.app || (route.object && keyOf(route.object) === keyOf(item.ref))) return undefined;
  const own = obstacleOf(migration, item.app, item) ?? route.passed?.get(keyOf(item.ref));
  return own ?? route.obstacle ?? 'one object of each app is enough';
}
