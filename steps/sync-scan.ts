import { reportLeftovers } from '../src/changes/sync-records.ts';
import { circumstances } from '../src/changes/sync-windows.ts';
import { routeObjects } from '../src/changes/waves.ts';
import { foresee } from '../src/checks/operators.ts';
import type { Finding } from '../src/common/result.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import type { Installation } from '../src/installation/installation.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { itemsByApp, type LiveObject, trackedItems } from '../src/inventory/items.ts';
import { objectFinding } from '../src/inventory/object-finding.ts';
import { keyOf, nameOf } from '../src/kube/object.ts';
import { type App, isSubscription } from '../src/tracking/app.ts';
import { isKeptBackByName } from '../src/tracking/holds.ts';
import { otherLabels } from '../src/tracking/marks.ts';
import { APPLY_OUT_OF_SYNC_ONLY, appObstacle } from '../src/tracking/sync-rules.ts';
import type { Project } from '../src/tracking/windows.ts';
import { NOTHING_WRITTEN, type Step } from './step.ts';

export const syncScan: Step<Migration> = {
  about:
    'Find where a plain sync would fail or do harm and what operators will do, and choose the route of each object.',
  writes: [],
  outcomes: {},
  ifKilled: NOTHING_WRITTEN,
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { controlPlane } = installation;
    const projects = await listProjects(controlPlane);
    const items = itemsByApp(trackedItems(inventory));
    const found: Finding[] = [];
    const syncable: App[] = [];
    record.plans.clear();
    for (const app of inventory.apps) {
      const own = items.get(app.name) ?? [];
      const obstacle = appObstacle(app, circumstances(migration, app, projects));
      const taken = routeObjects(migration, app, own).flatMap(([, members]) => members);
      const passed = own.filter((item) => record.routes.has(keyOf(item.ref)));
      const why = obstacle ?? listSome(passed.map(({ ref }) => `${nameOf(ref)} (${record.routes.get(keyOf(ref))})`));
      if (why && own.length > 0) found.push(finding('sync-passed-over', `${app.name}: ${why}.`, { app: app.name }));
      if (!obstacle && taken.length > 0) syncable.push(app);
      record.plans.set(
        app.name,
        obstacle
          ? `to be stamped and relabelled: ${obstacle}`
          : `${taken.length} of ${pluralise(own.length, 'object')} to be synced`,
      );
      found.push(...appFindings(installation, app), ...own.flatMap((item) => wipeFindings(migration, item)));
    }
    record.report('routes', [...found, ...notifications(syncable, projects)]);
    reportLeftovers(record, inventory.apps);
    await foresee(migration);
    const selective = found.filter(({ code }) => code === 'apply-out-of-sync-only').length;
    return {
      summary: `${syncable.length} of ${pluralise(inventory.apps.length, 'app')} can be synced safely, ${selective} with ApplyOutOfSyncOnly`,
    };
  },
};

function appFindings(installation: Installation, app: App): Finding[] {
  const found: Finding[] = [];
  if (app.syncOptions.includes(APPLY_OUT_OF_SYNC_ONLY)) {
    found.push(finding('apply-out-of-sync-only', `${app.name} has ${APPLY_OUT_OF_SYNC_ONLY}.`, { app: app.name }));
  }
  if (installation.settings.method === 'label' && isKeptBackByName(app)) {
    found.push(finding('hold-expected', `${app.name} has auto-sync and a name over 63 bytes.`, { app: app.name }));
  }
  return found;
}

function wipeFindings(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  item: LiveObject,
): Finding[] {
  const others = otherLabels(item, installation.settings.labelKey);
  if (!item.wipePending || others.length === 0 || record.checkpoint.goal.method !== 'annotation') return [];
  return [
    objectFinding(
      item,
      item.lastAppliedLocked ? 'wipe-not-defused' : 'label-wipe',
      `${nameOf(item.ref)} would lose ${listSome(others)}.`,
    ),
  ];
}

function notifications(apps: App[], projects: Project[]): Finding[] {
  const subscribed = projects.filter(({ metadata }) => Object.keys(metadata.annotations ?? {}).some(isSubscription));
  const names = new Set(subscribed.map(({ metadata }) => metadata.name));
  const noisy = apps.filter((app) => app.notifies || names.has(app.project)).map(({ name }) => name);
  if (noisy.length === 0) return [];
  return [
    finding(
      'notifications-fire',
      `The syncs will notify the subscribers of ${pluralise(noisy.length, 'app')}: ${listSome(noisy)}.`,
    ),
  ];
}
