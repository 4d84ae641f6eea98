import pLimit from 'p-limit';
import type { PagingOptions } from '../cluster/paging.ts';
import { APPLICATION, type Kind } from '../cluster/ports.ts';
import type { AppList } from '../installation/apps.ts';
import type { Cluster } from '../installation/control-plane.ts';
import { BROKEN_API_BUDGET_MS, type Gap, ServedApis, unlessBroken } from '../installation/discovery.ts';
import type { Installation } from '../installation/installation.ts';
import { keyOf, type KubeObject } from '../kube/object.ts';
import type { ResourceName } from '../tracking/application.ts';
import type { Migration } from './inventory.ts';
import type { Collector, LiveObject } from './items.ts';
import { readKind, readKinds, type Unread } from './read-kinds.ts';
import { beginScan, LONG_PAGES, type Part, partsOf, type Scan, scanViaArgoCd } from './scan.ts';

/** Longer than in a whole scan: fewer kinds are read, and each round trip is spent inside the freeze. */
const FIRST_PAGE = 100;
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
  const parts = partsOf(found.clusters, list);
  const options = {
    metadataOnly: true,
    withLabel: installation.settings.method === 'label' ? installation.settings.labelKey : undefined,
    pages: { first: FIRST_PAGE, inTurn: pLimit(LONG_PAGES.inAll) },
  };
  // The clusters that were scanned last still have their connections.
  await session.forEach(parts.toReversed(), async (part) => {
    const { cluster, apps } = part;
    if (cluster.context !== undefined) {
      const apis = ServedApis.of(session, session.ports.kube(cluster.context));
      part.gaps = await catchUpCluster(apis, part, options, inventory, collector);
    } else if (cluster.connected) {
      part.gaps = await scanViaArgoCd(installation, apps, (kind, object) => collector.add(cluster, kind, object));
    }
  });
  let items = collector.items();
  const settled = new Set(appless(inventory.items));
  if (appless(items).some((key) => !settled.has(key))) {
    await readApplications(installation, found.clusters, inventory.gaps, collector);
    items = collector.items();
  }
  Object.assign(inventory, { ...found, items, gaps: parts.flatMap(({ gaps }) => gaps) } satisfies Partial<Scan>);
}

const appless = (items: LiveObject[]): string[] =>
  items.filter(({ state, app }) => state === 'orphan' && !app).map(({ ref }) => keyOf(ref));

async function catchUpCluster(
  apis: ServedApis,
  { cluster, named }: Part,
  options: PagingOptions,
  earlier: Scan,
  collector: Collector,
): Promise<Gap[]> {
  const { session } = apis;
  const items = earlier.items.filter(({ ref }) => ref.cluster === cluster.name);
  // What an app tracked and lists no more may have been deleted, with the app or without.
  const wanted = new Map<string, ResourceName[]>();
  for (const one of [...named, ...items.filter(({ tracked }) => tracked).map(({ ref }) => ref)]) {
    if (!wanted.get(kindKey(one))?.push(one)) wanted.set(kindKey(one), [one]);
  }
  for (const { ref, tracked } of items) if (!tracked) wanted.get(kindKey(ref))?.push(ref);

  const discovered = await apis.discover(cluster.name, named);
  const kinds = discovered.kinds.filter((kind) => wanted.has(kindKey(kind)) && !isBroken(earlier.gaps, cluster, kind));
  const gaps = await readKinds(apis, cluster, { ...discovered, kinds }, (kind) =>
    readExpected(apis, kind, options, wanted.get(kindKey(kind)) ?? [], (object) => {
      session.progress.advance();
      collector.add(cluster, kind, object);
    }),
  );

  const read = new Set(kinds.map(kindKey));
  for (const item of items) if (!read.has(kindKey(item.ref))) collector.carry(cluster, item);
  const standing = earlier.gaps.filter(
    ({ cluster: where, group, kind }) => where === cluster.name && kind && !read.has(kindKey({ group, kind })),
  );
  return [...gaps, ...standing];
}

function isBroken(gaps: Gap[], { name }: Cluster, { group, kind }: Kind): boolean {
  return gaps.some((gap) => gap.cluster === name && gap.group === group && gap.kind === kind && !gap.partial);
}

/** Lists the objects that have the label, and then reads each expected object that was not among them. */
async function readExpected(
  apis: ServedApis,
  kind: Kind,
  { withLabel, ...options }: PagingOptions,
  expected: ResourceName[],
  visit: (object: KubeObject) => void,
): Promise<Unread> {
  const { kube } = apis;
  const place = (namespace = ''): string => (kind.namespaced ? namespace : '');
  const unseen = new Map(expected.map((one) => [`${place(one.namespace)}/${one.name}`, one]));
  const see = (object: KubeObject): void => {
    unseen.delete(`${place(object.metadata.namespace)}/${object.metadata.name}`);
    visit(object);
  };
  const gap = await readKind(apis, kind, { ...options, withLabel }, expected, see);
  if (withLabel === undefined || unseen.size === 0 || gap === 'gone' || (gap && !gap.partial)) return gap;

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
  return readKind(apis, kind, options, expected, visit);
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
    const apis = ServedApis.of(session, session.ports.kube(cluster.context));
    await readKind(apis, APPLICATION, { metadataOnly: true }, [], (object) =>
      collector.noteApplication(cluster, object),
    );
  });
}
