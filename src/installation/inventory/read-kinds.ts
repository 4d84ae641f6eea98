import { visitAll, type PagingOptions } from '../../cluster/paging.ts';
import { resourceName, type Kind } from '../../cluster/ports.ts';
import { isKind, type KubeObject } from '../../common/kube-object.ts';
import { resourceRef } from '../../tracking/app.ts';
import type { ResourceName } from '../../tracking/application.ts';
import type { Cluster } from '../control-plane.ts';
import type { Discovered, Gap, ServedApis } from '../discovery.ts';

/** Why a kind was not read. It is `gone` if the server no longer serves it in that version. */
export type Unread = Omit<Gap, 'cluster'> | 'gone' | undefined;

/** Reads kinds side by side, and gives the gaps in the order of the kinds. */
export async function readKinds(
  apis: ServedApis,
  cluster: Cluster,
  { kinds, gaps }: Discovered,
  read: (kind: Kind) => Promise<Unread>,
): Promise<Gap[]> {
  const outcomes = new Map<string, Unread>(kinds.map((kind) => [resourceName(kind), undefined]));
  const readAll = (some: Kind[]) =>
    apis.session.map(some, async (kind) => outcomes.set(resourceName(kind), await read(kind)));
  await readAll(kinds);
  // Since discovery its CRD has been deleted with all its objects, or has moved on to another version.
  const isGone = (kind: Kind): boolean => outcomes.get(resourceName(kind)) === 'gone';
  if (kinds.some(isGone)) {
    const fresh = await apis.rediscover(cluster.name);
    await readAll(fresh.kinds.filter(isGone));
    gaps = fresh.gaps;
  }
  const unread = [...outcomes.values()].filter((outcome) => typeof outcome === 'object');
  return [...gaps, ...unread.map((gap) => ({ cluster: cluster.name, ...gap }))];
}

/** Lists one kind. Where that is forbidden, it tries the namespaces in which the `listed` objects of that kind are. */
export async function readKind(
  apis: ServedApis,
  kind: Kind,
  options: PagingOptions,
  listed: ResourceName[],
  visit: (object: KubeObject) => void,
): Promise<Unread> {
  const read = (namespace?: string) =>
    apis.read(`${resourceName(kind)} ${namespace ?? ''}`, (limits) =>
      visitAll(apis.kube, kind, { ...options, ...limits, namespace }, visit),
    );
  const failure = await read();
  if (!failure) return undefined;
  if (failure.fault === 'missing') return 'gone';
  let partial = failure.fault === 'forbidden' && kind.namespaced;
  if (partial) {
    const used = listed.filter((resource) => isKind(resourceRef('', resource), kind.group, kind.kind));
    const failures = await Promise.all([...new Set(used.map(({ namespace }) => namespace))].map(read));
    partial = !failures.some(Boolean);
  }
  return { group: kind.group, kind: kind.kind, reason: failure.message, partial };
}
