import type { PagingOptions } from '../../cluster/paging.ts';
import type { Kind } from '../../cluster/ports.ts';
import type { KubeObject } from '../../common/kube-object.ts';
import { groupBy } from '../../common/values.ts';
import type { ResourceName } from '../../tracking/application.ts';
import type { Cluster } from '../control-plane.ts';
import { BROKEN_API_BUDGET_MS, unlessBroken, type Gap, type ServedApis } from '../discovery.ts';
import { trackedItems } from './items.ts';
import type { CatchingUp, Part } from './reach.ts';
import { readKind, readKinds, type Unread } from './read-kinds.ts';

/** Longer than in a whole scan: fewer kinds are read, and what was just deployed waits for its mark meanwhile. */
const FIRST_PAGE = 100;
/** Beyond this many objects that the label does not find, one list of their whole kind is quicker than a request each. */
const MOST_GETS = 8;

const kindKey = ({ group = '', kind }: Pick<ResourceName, 'group' | 'kind'>): string => `${group}/${kind}`;

/** Reads the metadata of the kinds that apps list, applied last or tracked at the last scan, in a few round trips. */
export async function catchUpDirectly(
  apis: ServedApis,
  { cluster, named }: Part,
  { earlier, visit, carry, inTurn }: CatchingUp,
  withLabel: string | undefined,
): Promise<Gap[]> {
  const options = { metadataOnly: true, withLabel, pages: { first: FIRST_PAGE, inTurn } };
  const items = earlier.items.filter(({ ref }) => ref.cluster === cluster.name);
  // What an app tracked and lists no more may have been deleted, with the app or without.
  const wanted = groupBy<ResourceName, string>([...named, ...trackedItems({ items }).map(({ ref }) => ref)], kindKey);
  for (const { ref, tracked } of items) if (!tracked) wanted.get(kindKey(ref))?.push(ref);

  const discovered = await apis.discover(cluster.name, named);
  const kinds = discovered.kinds.filter((kind) => wanted.has(kindKey(kind)) && !isBroken(earlier.gaps, cluster, kind));
  const gaps = await readKinds(apis, cluster, { ...discovered, kinds }, (kind) =>
    readExpected(apis, kind, options, wanted.get(kindKey(kind)) ?? [], (object) => visit(kind, object)),
  );

  const read = new Set(kinds.map(kindKey));
  for (const item of items) if (!read.has(kindKey(item.ref))) carry(item);
  const standing = earlier.gaps.filter(
    ({ cluster: where, group, kind }) => where === cluster.name && kind && !read.has(kindKey({ group, kind })),
  );
  return [...gaps, ...standing];
}

export function isBroken(gaps: Gap[], { name }: Cluster, { group, kind }: Kind): boolean {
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
