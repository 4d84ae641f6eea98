import { visitAll } from '../../cluster/paging.ts';
import { apiVersionOf, CONFIG_MAP, type Kind, type Kube } from '../../cluster/ports.ts';
import { hasFault } from '../../common/errors.ts';
import { isCustom, isKind, keyOf, kindName, refOf, type KubeObject, type Metadata } from '../../common/kube-object.ts';
import { known, unknown, type Reading } from '../../common/reading.ts';
import { groupBy } from '../../common/values.ts';
import { BROKEN_API_BUDGET_MS, unlessBroken } from '../../installation/discovery.ts';
import type { Stock } from '../../installation/inventory/inventory.ts';
import { targetOf, type LiveObject } from '../../installation/inventory/items.ts';
import { reachOf } from '../../installation/inventory/objects.ts';
import { USUALLY_OWNED } from '../../installation/inventory/owners.ts';
import { rollingTemplateOf } from '../../installation/operators/evidence.ts';
import { operatorOf } from '../../installation/operators/known-operators.ts';
import { TRACKING_ID } from '../../tracking/id.ts';
import { expectedId } from '../../tracking/ownership.ts';
import { fingerprint, isWorkload, type Family, type Fingerprint, type Parent } from './fingerprint.ts';

/** `pods` follows a workload down to its pods. `workloads` ends there, which costs far less for a whole fleet. */
export type Depth = 'pods' | 'workloads';

const POD: Kind = { ...CONFIG_MAP, kind: 'Pod', resource: 'pods' };
/** These follow from other objects, and change all the time. */
const IGNORED = ['Endpoints', 'EndpointSlice.discovery.k8s.io', 'ControllerRevision.apps', 'CiliumEndpoint.cilium.io'];
/** Beyond this many namespaces, one list of the whole cluster is cheaper than one of each. */
const MOST_NAMESPACES = 25;

export const ONLY_ARGO = 'only Argo CD reaches its cluster';

/** What each of these objects owns now. The value is undefined for one that has been deleted. */
export async function readFamilies(
  stock: Stock,
  items: LiveObject[],
  depth: Depth,
): Promise<Map<LiveObject, Reading<Family | undefined>>> {
  const { session } = stock.installation;
  const families = new Map<LiveObject, Reading<Family | undefined>>();
  await session.map([...groupBy(items, ({ ref }) => ref.cluster)], async ([cluster, here]) => {
    const kube = reachOf(stock.installation, cluster).api?.kube;
    if (!kube) return here.forEach((item) => families.set(item, unknown(ONLY_ARGO)));
    const { children, failures } = await listOwned(stock, kube, here, depth);
    const loose = depth === 'pods' ? await readLoose(stock, kube, cluster) : [];
    await session.map(here, async (item) => {
      const failure = kindsUnder(stock, item, depth)
        .map((kind) => failures.get(placeOf(kind, item)) ?? failures.get(placeOf(kind)))
        .find(Boolean);
      families.set(item, failure ? unknown(failure) : await readFamily(stock, kube, item, { children, loose }, depth));
    });
  });
  return families;
}

/** Whether an operator that sets no owner references may have made workloads for this object, and nothing else. */
export function mayHaveLoose({ inventory }: Stock, { ref }: LiveObject): boolean {
  const ownsNothing = inventory.owners.kindsOwnedBy(ref.cluster, ref).length === 0;
  return isCustom(ref) && ownsNothing && inventory.loose.has(ref.cluster) && !operatorOf(ref);
}

/** The scan has read these, so one that cannot be read now is a failure like any other. */
async function readLoose({ installation, inventory }: Stock, kube: Kube, cluster: string): Promise<KubeObject[]> {
  const found = await installation.session.map(inventory.loose.get(cluster) ?? [], async (ref) => {
    const kind = USUALLY_OWNED.find((usual) => isKind(usual, ref.group, ref.kind));
    return kind && kube.get({ kind, namespace: ref.namespace, name: ref.name });
  });
  return found.filter((workload) => workload !== undefined);
}

const placeOf = (kind: Kind, item?: LiveObject): string => `${kindName(kind)}/${item?.ref.namespace ?? ''}`;

function kindsUnder({ inventory }: Stock, { ref }: LiveObject, depth: Depth): Kind[] {
  const kinds = new Map([...USUALLY_OWNED, ...(depth === 'pods' ? [POD] : [])].map((kind) => [kindName(kind), kind]));
  const followed = new Set<string>();
  const follow = (owner: Pick<Kind, 'group' | 'kind'>): void => {
    if (followed.has(kindName(owner)) || (depth === 'workloads' && isWorkload(kindName(owner)))) return;
    followed.add(kindName(owner));
    for (const kind of inventory.owners.kindsOwnedBy(ref.cluster, owner)) {
      if ([...IGNORED, ...(operatorOf(owner)?.harmlessKinds ?? [])].includes(kindName(kind))) continue;
      kinds.set(kindName(kind), kind);
      follow(kind);
    }
  };
  follow(ref);
  return [...kinds.values()];
}

type Children = Map<string, { kind: Kind; metadata: Metadata }[]>;

/** The owned objects near these, by their owner's UID. It reads metadata alone, so no stranger's Secret is fetched. */
async function listOwned(stock: Stock, kube: Kube, items: LiveObject[], depth: Depth) {
  const namespaces = new Set(items.map(({ ref }) => ref.namespace));
  const everywhere = namespaces.has('') || namespaces.size > MOST_NAMESPACES;
  const lists = new Map<string, { kind: Kind; namespace?: string }>();
  for (const item of items) {
    for (const kind of kindsUnder(stock, item, depth)) {
      if (everywhere || !kind.namespaced) lists.set(placeOf(kind), { kind });
      else lists.set(placeOf(kind, item), { kind, namespace: item.ref.namespace });
    }
  }
  const children: Children = new Map();
  const failures = new Map<string, string>();
  await stock.installation.session.map([...lists], async ([place, { kind, namespace }]) => {
    const note = ({
      metadata: { ownerReferences = [], annotations, labels, managedFields, ...metadata },
    }: KubeObject) => {
      for (const { uid } of ownerReferences) {
        if (uid) children.set(uid, (children.get(uid) ?? []).concat({ kind, metadata }));
      }
    };
    const options = { namespace, metadataOnly: true, retryBudgetMs: BROKEN_API_BUDGET_MS };
    const failure = await unlessBroken(kube, () => visitAll(kube, kind, options, note));
    if (failure && failure.fault !== 'missing') {
      failures.set(place, `${kind.resource} cannot be listed (${failure.message.replace(/\.$/, '')})`);
    }
  });
  return { children, failures };
}

async function readFamily(
  { installation, inventory }: Stock,
  kube: Kube,
  item: LiveObject,
  { children, loose }: { children: Children; loose: KubeObject[] },
  depth: Depth,
): Promise<Reading<Family | undefined>> {
  const { labelKey } = installation.settings;
  const owned: Fingerprint[] = [];
  const visited = new Set<string | undefined>();
  const descend = async (parent: Parent): Promise<void> => {
    const harmless = operatorOf(item.ref)?.harmlessKinds ?? [];
    const own = (children.get(parent.object.metadata.uid ?? '') ?? []).filter(
      ({ kind }) => !harmless.includes(kindName(kind)),
    );
    const below = own.map(async ({ kind, metadata }) => {
      if (visited.has(metadata.uid)) return;
      visited.add(metadata.uid);
      const listed = { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata };
      // Where the body may not be read, the version still shows whether it has been written.
      const object = await kube
        .get({ kind, namespace: metadata.namespace ?? '', name: metadata.name })
        .catch((error: unknown) => (hasFault(error, 'forbidden') ? listed : Promise.reject(error as Error)));
      if (!object) return;
      const print = fingerprint(object, object !== listed, labelKey, parent);
      owned.push(print);
      if (depth === 'pods' || !isWorkload(kindName(kind))) await descend({ object, print });
    });
    await Promise.all(below);
  };
  try {
    const object = await kube.get(targetOf(item));
    if (!object) return known(undefined);
    visited.add(object.metadata.uid);
    const owner = fingerprint(object, true, labelKey);
    await descend({ object, print: owner });
    const { id, label } = inventory.foreseen.get(keyOf(item.ref)) ?? {};
    const named = new Set((id ?? label)?.workloads?.map(keyOf));
    for (const workload of loose) {
      const { labels, annotations } = rollingTemplateOf(workload) ?? {};
      const marks = [
        labels?.[labelKey] === item.app?.instance,
        item.app && annotations?.[TRACKING_ID] === expectedId(item.ref, item.app),
      ];
      if (!marks.some(Boolean) && !named.has(keyOf(refOf(item.ref.cluster, workload)))) continue;
      // Of all that may be done to it, only a change of these marks is known to come from this object.
      const { parts, uid, ...print } = fingerprint(workload, true, labelKey);
      owned.push({ ...print, uid: `${uid} ${marks.join()}`, version: '', loose: true });
    }
    return known({ owner, owned: owned.sort((one, other) => (one.name < other.name ? -1 : 1)) });
  } catch (error) {
    if (!hasFault(error, 'forbidden', 'refused')) throw error;
    return unknown(error.message.replace(/\.$/, ''));
  }
}
