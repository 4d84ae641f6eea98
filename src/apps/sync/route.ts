import { keyOf, nameOf } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { listSome, pluralise } from '../../common/text.ts';
import { finding } from '../../findings/catalogue.ts';
import { serverTime, type Installation, type Run } from '../../installation/installation.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../../installation/inventory/items.ts';
import { reactionObstacle } from '../../marks/reactions/verdicts.ts';
import type { Route } from '../../state/record.ts';
import { isSubscription, type App } from '../../tracking/app.ts';
import { rankOfKind } from '../../tracking/apply.ts';
import { isClosed, withGlobalWindows, type Project } from '../../tracking/windows.ts';
import { appObstacle, objectObstacle, type Circumstances } from './rules.ts';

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
export function chooseRoute(migration: Migration, app: App, items: LiveObject[], projects: Project[]): Route {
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

/** What an app's project and the operator's flags say about syncing it. `projects` must hold the global ones too. */
export function circumstances({ installation, record }: Run, app: App, projects: Project[]): Circumstances {
  const { version } = installation;
  const { sync, excluded } = record.checkpoint.choices;
  const project = projects.find(({ metadata }) => metadata.name === app.project);
  const now = serverTime(installation);
  return {
    declinedBy: sync === 'none' ? '--sync none' : excluded.includes(app.name) ? '--exclude' : undefined,
    closed: isClosed(withGlobalWindows(app.project, projects, installation.settings), app, now),
    notifies: notifies(installation, app, project),
    version,
  };
}

/** Whether anyone is subscribed to an app: on the app, on its project, or in the notifications' own ConfigMap. */
function notifies({ subscribed, controlPlane }: Installation, app: App, project: Project | undefined): boolean {
  const onProject = Object.keys(project?.metadata.annotations ?? {}).some(isSubscription);
  return app.notifies || onProject || subscribed.has(controlPlane.namespace) || subscribed.has(app.namespace);
}

/** Says how many of the apps that this invocation expects to sync have subscribers, if any has. */
export function notificationFindings(migration: Migration, projects: Project[]): Finding[] {
  const { record, inventory } = migration;
  const subscribed = record.progress
    .due(inventory.apps)
    .filter((app) => circumstances(migration, app, projects).notifies);
  const items = itemsByApp(subscribed.length > 0 ? trackedItems(inventory) : []);
  const names = subscribed
    .filter((app) => chooseRoute(migration, atItsTurn(app), items.get(app.name) ?? [], projects).object)
    .map(({ name }) => name)
    .sort();
  if (names.length === 0) return [];
  const [count, among] = record.checkpoint.choices.sync === 'canary' ? [1, 'at most one of '] : [names.length, ''];
  const message = `The syncs can notify the subscribers of ${pluralise(count, 'app')} (${among}${listSome(names)}). With --sync none, nobody is notified.`;
  return [finding('notifications-fire', message)];
}

/** A sync that is running or about to start will have ended by then. */
function atItsTurn(app: App): App {
  const settles = app.busy || (app.automated && app.syncStatus === 'OutOfSync');
  return settles ? { ...app, busy: false, syncStatus: 'Synced', lastOperation: undefined } : app;
}
