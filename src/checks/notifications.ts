import { planRoute } from '../changes/route.ts';
import { circumstances } from '../changes/sync-windows.ts';
import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../inventory/items.ts';
import { isChosen, unfinishedApps } from '../state/stage-choice.ts';
import type { App } from '../tracking/app.ts';
import type { Project } from '../tracking/windows.ts';

/** Says how many of the apps that this invocation expects to sync have subscribers, if any has. */
export function notificationFindings(migration: Migration, projects: Project[]): Finding[] {
  const { record, inventory } = migration;
  const subscribed = unfinishedApps(record, inventory.apps).filter(
    (app) => isChosen(record, app) && circumstances(migration, app, projects).notifies,
  );
  const items = itemsByApp(subscribed.length > 0 ? trackedItems(inventory) : []);
  const names = subscribed
    .filter((app) => planRoute(migration, atItsTurn(app), items.get(app.name) ?? [], projects).object)
    .map(({ name }) => name);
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
