import { keyOf, nameOf, type ObjectRef } from '../../common/kube-object.ts';
import { listSome, pluralise } from '../../common/text.ts';
import type { Finding } from '../../findings/finding.ts';
import { byServerClock, isBehindWindow, type Installation } from '../../installation/installation.ts';
import type { Stock } from '../../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../../installation/inventory/items.ts';
import { hasBegunSince, isSubscription, type App } from '../../tracking/app.ts';
import { rankOfKind } from '../../tracking/apply.ts';
import type { Project } from '../../tracking/project.ts';
import type { Settings } from '../../tracking/settings.ts';
import { finding } from '../codes.ts';
import { appObstacle, objectObstacle, type Circumstances } from './rules.ts';

/** The one object of an app that is synced, or why none is. */
export interface Route {
  object?: ObjectRef;
  obstacle?: string;
  /** Someone's own sync since the flip has shown all that ours would. */
  isProved?: true;
  /** The objects that their manifests ruled out, by `keyOf`, with the reason. */
  passed?: Map<string, string>;
}

const APPLY_OUT_OF_SYNC_ONLY = 'ApplyOutOfSyncOnly=true';
const PROVED = 'someone else has synced it since the flip';

/** The objects of which one may be synced, as far as their metadata shows, the emptiest kind first. */
export function candidates({ installation }: Stock, app: App, items: LiveObject[]): LiveObject[] {
  return items
    .filter((item) => rankOfKind(item.ref) >= 0 && !objectObstacle(item, app, installation.settings))
    .sort((one, other) => rankOfKind(one.ref) - rankOfKind(other.ref));
}

/** The object that is expected to be synced, or why none is. Its manifest may yet rule it out. */
export function chooseRoute(stock: Stock, app: App, items: LiveObject[], projects: Project[]): Route {
  const around = circumstances(stock, app, projects);
  if (!around.declinedBy && isProved(stock, app)) return { obstacle: PROVED, isProved: true };
  const obstacle = appObstacle(app, around);
  if (obstacle) return { obstacle };
  const [first] = candidates(stock, app, items);
  return first ? { object: first.ref } : withoutObject(stock, app, items);
}

/** The route of an app in which no object may be synced. */
export function withoutObject(stock: Stock, app: App, items: LiveObject[], passed?: Route['passed']): Route {
  const why = (item: LiveObject) =>
    passed?.get(keyOf(item.ref)) ?? objectObstacle(item, app, stock.installation.settings);
  const harmless = items.filter(({ ref }) => rankOfKind(ref) >= 0);
  const reasons = harmless.map((item) => `${nameOf(item.ref)} (${why(item) ?? 'not tried'})`);
  return {
    obstacle:
      listSome(reasons, 2) ||
      'it has no ServiceAccount, Service, role, binding or ConfigMap, which alone are safe to sync',
    passed,
  };
}

/** Why the sync passes over an object. It is undefined for the one that it takes, and where no route was chosen. */
export function whyPassedOver(item: LiveObject, route: Route | undefined, settings: Settings): string | undefined {
  if (!route || !item.tracked || !item.app || (route.object && keyOf(route.object) === keyOf(item.ref))) {
    return undefined;
  }
  const own = objectObstacle(item, item.app, settings) ?? route.passed?.get(keyOf(item.ref));
  return own ?? route.obstacle ?? 'one object of each app is enough';
}

/** What the operator should know of an app's route. */
export function routeFindings({ name, syncOptions }: App, { obstacle }: Route, wouldSync: boolean): Finding[] {
  const [details, isSelective] = [{ app: name }, syncOptions.includes(APPLY_OUT_OF_SYNC_ONLY)];
  return [
    ...(obstacle && wouldSync ? [finding('sync-passed-over', `${name}: ${obstacle}.`, details)] : []),
    ...(isSelective ? [finding('apply-out-of-sync-only', `${name} has ${APPLY_OUT_OF_SYNC_ONLY}.`, details)] : []),
  ];
}

/** What an app's project and the operator's flags say about syncing it. `projects` must hold the global ones too. */
function circumstances({ installation, record }: Stock, app: App, projects: Project[]): Circumstances {
  const { version } = installation;
  const { choices, startedAt, firstStartedAt = startedAt } = record.aim;
  const { sync, excluded } = choices;
  const project = projects.find(({ metadata }) => metadata.name === app.project);
  return {
    declinedBy: sync === 'none' ? '--sync none' : excluded.includes(app.name) ? '--exclude' : undefined,
    closed: isBehindWindow(installation, app, projects),
    notifies: notifies(installation, app, project),
    inUse: hasBegunSince(app, byServerClock(installation, firstStartedAt)),
    mayBeUpgraded: record.aim.origin.method !== 'label',
    version,
  };
}

/** A repair has seen no flip, and counts from its own beginning. */
function isProved(stock: Stock, app: App): boolean {
  const { rung, goal, origin, startedAt } = stock.record.aim;
  const since = origin.method === goal.method ? byServerClock(stock.installation, startedAt) : rung?.switchedAt;
  const isDeployed = app.lastOperation?.deployed && !app.busy && !app.leftover;
  return Boolean(isDeployed) && rung?.method === goal.method && hasBegunSince(app, since ?? Infinity);
}

/** Whether anyone is subscribed to an app: on the app, on its project, or in the notifications' own ConfigMap. */
function notifies({ subscribed, namespace }: Installation, app: App, project: Project | undefined): boolean {
  const onProject = Object.keys(project?.metadata.annotations ?? {}).some(isSubscription);
  return app.notifies || onProject || subscribed.has(namespace) || subscribed.has(app.namespace);
}

/** Says how many of the apps that this invocation expects to sync have subscribers, if any has. */
export function notificationFindings(stock: Stock, due: App[], projects: Project[]): Finding[] {
  const { record, inventory } = stock;
  const subscribed = due.filter((app) => circumstances(stock, app, projects).notifies);
  const items = itemsByApp(subscribed.length > 0 ? trackedItems(inventory) : []);
  const names = subscribed
    .filter((app) => chooseRoute(stock, atItsTurn(app), items.get(app.name) ?? [], projects).object)
    .map(({ name }) => name)
    .sort();
  if (names.length === 0) return [];
  const [count, among] = record.aim.choices.sync === 'canary' ? [1, 'at most one of '] : [names.length, ''];
  const message = `The syncs can notify the subscribers of ${pluralise(count, 'app')} (${among}${listSome(names)}). With --sync none, nobody is notified.`;
  return [finding('notifications-fire', message)];
}

/** A sync that is running or about to start will have ended by then. */
function atItsTurn(app: App): App {
  const settles = app.busy || (app.automated && app.syncStatus === 'OutOfSync');
  return settles ? { ...app, busy: false, syncStatus: 'Synced', lastOperation: undefined } : app;
}
