import { APPLICATION, apiVersionOf, type Kind, type Kube } from '../cluster/ports.ts';
import type { AppList } from '../installation/apps.ts';
import type { Cluster } from '../installation/control-plane.ts';
import { BROKEN_API_BUDGET_MS, type Gap, lookUp, unlessBroken } from '../installation/discovery.ts';
import type { Installation } from '../installation/installation.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Resource, ResourceName } from '../tracking/application.ts';
import type { Migration } from './inventory.ts';
import type { Collector } from './items.ts';
import { beginScan, readKind, type Scan, scanViaArgoCd } from './scan.ts';

/** Beyond this many objects that the label does not find, one list of their whole kind is quicker than a request each. */
const MOST_GETS = 8;

const kindKey = ({ group = '', kind }: Pick<ResourceName, 'group' | 'kind'>): string => `${group}/${kind}`;

/**
 * Brings the inventory's scan up to date with what apps have deployed since, in a few round trips. It reads the
 * metadata of the kinds that apps list, applied last or tracked at the last scan, and carries the rest over.
 */
export async function catchUp(migration: Migration, listed: AppList): Promise<void> {
  const { installation, inventory } = migration;
  const { session } = installation;
  const { collector, list, ...found } = await beginScan(migration, listed);
  const parts = new Map<Cluster, { gaps: Gap[]; kinds: number }>();
  await session.forEach(found.clusters, async (cluster) => {
    const apps = found.apps.filter((app) => app.cluster === cluster.name);
    if (cluster.context !== undefined) {
      const named = apps.flatMap((app) => [...app.resources, ...(list.applied.get(app.name) ?? [])]);
      const kube = session.ports.kube(cluster.context);
      parts.set(cluster, await catchUpCluster(installation, kube, cluster, named, inventory, collector));
    } else if (cluster.connected) {
      const gaps = await scanViaArgoCd(installation, apps, (kind, object) => collector.add(cluster, kind, object));
      parts.set(cluster, { gaps, kinds: 0 });
    }
  });
  let items = collector.items();
  if (items.some(({ state, app }) => state === 'orphan' && !app)) {
    await readApplications(installation, found.clusters, inventory.gaps, collector);
    items = collector.items();
  }
  const gaps = found.clusters.flatMap((cluster) => parts.get(cluster)?.gaps ?? []);
  Object.assign(inventory, { ...found, items, gaps } satisfies Partial<Scan>);
}

async function catchUpCluster(
  installation: Installation,
  kube: Kube,
  cluster: Cluster,
  named: Resource[],
  earlier: Scan,
  collector: Collector,
): Promise<{ gaps: Gap[]; kinds: number }> {
  const { session, settings } = installation;
  const items = earlier.items.filter(({ ref }) => ref.cluster === cluster.name);
  // What an app tracked and lists no more may have been deleted, with the app or without.
  const wanted = new Map<string, ResourceName[]>();
  for (const one of [...named, ...items.filter(({ tracked }) => tracked).map(({ ref }) => ref)]) {
    if (!wanted.get(kindKey(one))?.push(one)) wanted.set(kindKey(one), [one]);
  }
  for (const { ref, tracked } of items) if (!tracked) wanted.get(kindKey(ref))?.push(ref);

  const discovered = await withNewKinds(installation, kube, cluster.name, named);
  const kinds = discovered.kinds.filter((kind) => wanted.has(kindKey(kind)) && !isBroken(earlier.gaps, cluster, kind));
  const withLabel = settings.method === 'label' ? settings.labelKey : undefined;
  const failed = new Map<Kind, Gap>();
  await session.forEach(kinds, async (kind) => {
    const gap = await readExpected(kube, kind, withLabel, wanted.get(kindKey(kind)) ?? [], (object) => {
      session.progress.advance();
      collector.add(cluster, kind, object);
    });
    if (gap) failed.set(kind, { cluster: cluster.name, ...gap });
  });

  const read = new Set(kinds.map(kindKey));
  for (const item of items) if (!read.has(kindKey(item.ref))) collector.carry(cluster, item);
  const standing = earlier.gaps.filter(
    ({ cluster: where, group, kind }) => where === cluster.name && kind && !read.has(kindKey({ group, kind })),
  );
  return {
    gaps: [...discovered.gaps, ...standing, ...kinds.flatMap((kind) => failed.get(kind) ?? [])],
    kinds: read.size,
  };
}

/** The kinds that discovery found, and those that the apps name and that the server has gained since. */
async function withNewKinds({ session }: Installation, kube: Kube, cluster: string, named: Resource[]) {
  const { kinds } = await lookUp(session, kube, cluster, []);
  const served = new Set(
    kinds.flatMap((kind) => (kind.versions ?? [kind.version]).map((version) => `${kindKey(kind)}/${version}`)),
  );
  const unseen = named.flatMap(({ group = '', kind, version }) =>
    version && !served.has(`${group}/${kind}/${version}`) ? apiVersionOf({ group, version }) : [],
  );
  return lookUp(session, kube, cluster, [...new Set(unseen)]);
}

function isBroken(gaps: Gap[], { name }: Cluster, { group, kind }: Kind): boolean {
  return gaps.some((gap) => gap.cluster === name && gap.group === group && gap.kind === kind && !gap.partial);
}

/** Lists the objects that have the label, and then reads each expected object that was not among them. */
async function readExpected(
  kube: Kube,
  kind: Kind,
  withLabel: string | undefined,
  expected: ResourceName[],
  visit: (object: KubeObject) => void,
): Promise<Omit<Gap, 'cluster'> | undefined> {
  const place = (namespace = ''): string => (kind.namespaced ? namespace : '');
  const unseen = new Map(expected.map((one) => [`${place(one.namespace)}/${one.name}`, one]));
  const see = (object: KubeObject): void => {
    unseen.delete(`${place(object.metadata.namespace)}/${object.metadata.name}`);
    visit(object);
  };
  const gap = await readKind(kube, kind, { metadataOnly: true, withLabel }, expected, see);
  if (withLabel === undefined || unseen.size === 0 || (gap && !gap.partial)) return gap;

  if (unseen.size <= MOST_GETS) {
    const get = ({ namespace, name }: ResourceName) =>
      unlessBroken(kube, async () => {
        const target = { kind, namespace: place(namespace), name };
        const object = await kube.get(target, { metadataOnly: true, retryBudgetMs: BROKEN_API_BUDGET_MS });
        if (object) visit(object);
      });
    // A manifest with `generateName` is listed without a name, and one that cannot be applied without a namespace.
    const failures = await Promise.all(
      [...unseen.values()].filter(({ name, namespace }) => name && (namespace || !kind.namespaced)).map(get),
    );
    if (!failures.some(Boolean)) return gap;
  }
  return readKind(kube, kind, { metadataOnly: true }, expected, visit);
}

/** An object whose app is not ours is no orphan if some cluster has an Application of that name. */
async function readApplications(
  { session }: Installation,
  clusters: Cluster[],
  gaps: Gap[],
  collector: Collector,
): Promise<void> {
  await session.forEach(clusters, async (cluster) => {
    if (cluster.context === undefined || isBroken(gaps, cluster, APPLICATION)) return;
    await readKind(session.ports.kube(cluster.context), APPLICATION, { metadataOnly: true }, [], (object) =>
      collector.noteApplication(cluster, object),
    );
  });
}
