import { reportLeftovers } from '../src/apps/sync/leftovers.ts';
import { chooseRoute, notificationFindings } from '../src/apps/sync/route.ts';
import { isDiagnosing } from '../src/audit/damage.ts';
import { foresee } from '../src/audit/operators.ts';
import { selfSyncFindings } from '../src/audit/self-syncs.ts';
import { nameOf } from '../src/common/kube-object.ts';
import type { Finding } from '../src/common/result.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import type { Run } from '../src/installation/installation.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../src/installation/inventory/items.ts';
import { objectFinding } from '../src/installation/inventory/objects.ts';
import { listProjects } from '../src/installation/projects.ts';
import { renderFindings } from '../src/installation/render-cache.ts';
import type { App } from '../src/tracking/app.ts';
import { otherLabels } from '../src/tracking/marks.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import type { Step } from './step.ts';

const APPLY_OUT_OF_SYNC_ONLY = 'ApplyOutOfSyncOnly=true';

export const syncScan: Step<Migration> = {
  about:
    'Find where a plain sync would fail or do harm, which apps could sync themselves and what operators will do, and choose the one object of each app that is to be synced.',
  writes: [],
  outcomes: {},
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { controlPlane } = installation;
    const projects = await listProjects(controlPlane);
    const items = itemsByApp(trackedItems(inventory));
    const found: Finding[] = [];
    let syncable = 0;
    for (const app of inventory.apps) {
      const { name } = app;
      const own = items.get(name) ?? [];
      const route = chooseRoute(migration, app, own, projects);
      record.routes.set(name, route);
      if (route.object) syncable++;
      else if (own.length > 0 && record.checkpoint.choices.sync !== 'none') {
        found.push(finding('sync-passed-over', `${name}: ${route.obstacle}.`, { app: name }));
      }
      found.push(...appFindings(app), ...own.flatMap((item) => wipeFindings(migration, item)));
    }
    record.report('routes', [...found, ...selfSyncFindings(migration), ...notificationFindings(migration, projects)]);
    record.report(
      'renders',
      needsFlip(installation.settings, record.checkpoint.goal) ? await renderFindings(migration) : [],
    );
    reportLeftovers(record, inventory.apps);
    await foresee(migration);
    const selective = found.filter(({ code }) => code === 'apply-out-of-sync-only').length;
    return {
      summary: `${syncable} of ${pluralise(inventory.apps.length, 'app')} can be synced safely, ${selective} with ApplyOutOfSyncOnly`,
    };
  },
};

function appFindings({ name, syncOptions }: App): Finding[] {
  if (!syncOptions.includes(APPLY_OUT_OF_SYNC_ONLY)) return [];
  return [finding('apply-out-of-sync-only', `${name} has ${APPLY_OUT_OF_SYNC_ONLY}.`, { app: name })];
}

function wipeFindings({ installation, record }: Run, item: LiveObject): Finding[] {
  const others = otherLabels(item, installation.settings.labelKey);
  if (isDiagnosing(installation) && installation.settings.method === 'annotation' && !item.lastAppliedLocked) return [];
  if (!item.wipePending || others.length === 0 || record.checkpoint.goal.method !== 'annotation') return [];
  const code = item.lastAppliedLocked
    ? 'wipe-not-defused'
    : item.app?.compared === false
      ? 'wipe-unchecked'
      : 'label-wipe';
  return [
    objectFinding(
      item,
      code,
      `${nameOf(item.ref)} ${code === 'wipe-unchecked' ? 'may' : 'would'} lose ${listSome(others)}.`,
    ),
  ];
}
