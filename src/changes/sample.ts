import { isWorkedOn } from '../installation/comparison.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp, type LiveObject, trackedItems } from '../inventory/items.ts';
import { isCrd } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import { lastApplied, otherLabels } from '../tracking/marks.ts';

/** The apps that Argo CD compares with Git and that have objects there, the smallest first, with those objects. */
function readable({ installation, record, inventory }: Migration): [App, LiveObject[]][] {
  const items = itemsByApp(trackedItems(inventory).filter(({ inGit }) => inGit));
  return inventory.apps
    .filter(
      (app) => app.compared && isWorkedOn(installation.controlPlane, app) && !record.silentClusters.has(app.cluster),
    )
    .filter((app) => !app.lastOperation?.local)
    .flatMap((app): [App, LiveObject[]][] => (items.has(app.name) ? [[app, items.get(app.name) ?? []]] : []))
    .sort(([one], [other]) => one.resources.length - other.resources.length);
}

/**
 * The apps whose manifests show whether Argo CD has switched, and makes ids as we do. There is one for each cluster,
 * since each may have a controller of its own, and one for each way in which an id is put together.
 */
export function idSample(migration: Migration): App[] {
  const { controlPlane, argo } = migration.installation;
  const sample = new Map<string, App>();
  for (const [app, items] of readable(migration)) {
    const isElsewhere = app.namespace !== controlPlane.namespace;
    const traits = [
      ...(isElsewhere ? ['an app in another namespace'] : []),
      // Core mode cannot show such an app, so it must not stand for anything else.
      ...(isElsewhere && argo.core ? [] : [`cluster ${app.cluster}`, ...items.map(scopeOf)]),
    ];
    for (const trait of traits) if (!sample.has(trait)) sample.set(trait, app);
  }
  return [...new Set(sample.values())];
}

const scopeOf = ({ ref }: LiveObject): string =>
  isCrd(ref) ? 'a CRD' : ref.namespace ? 'namespaced' : 'cluster-scoped';

/**
 * The apps with an object that has labels from elsewhere and was last applied with none of its own. Its manifest may
 * say `labels: null`, which would wipe them, and Argo CD shows that only after the flip.
 */
export function mayNullLabels(migration: Migration): App[] {
  const { installation, record } = migration;
  const { labelKey } = installation.settings;
  const isExposed = (item: LiveObject): boolean => {
    if (!item.hasLastApplied || otherLabels(item, labelKey).length === 0) return false;
    // Only a run that holds the Lease keeps readings.
    if (!item.reading) return item.wipePending;
    return Object.keys(lastApplied(item.reading)?.metadata?.labels ?? {}).every((key) => key === labelKey);
  };
  if (record.checkpoint.goal.method !== 'annotation') return [];
  return readable(migration).flatMap(([app, items]) => (items.some(isExposed) ? app : []));
}

/** The apps that can be refreshed without a freeze, because that cannot start a sync which was lying dormant. */
export function quietApps({ installation, inventory }: Migration): App[] {
  return inventory.apps.filter(
    (app) =>
      app.compared && isWorkedOn(installation.controlPlane, app) && (!app.automated || app.syncStatus === 'Synced'),
  );
}
