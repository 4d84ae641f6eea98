import { CONFIG_MAP, DEPLOYMENT, SECRET, STATEFUL_SET, type Kind } from '../../cluster/ports.ts';
import {
  groupOf,
  isCustom,
  isKind,
  keyOf,
  kindName,
  type GroupKind,
  type KubeObject,
  type ObjectRef,
} from '../../common/kube-object.ts';
import type { Gap } from '../discovery.ts';
import type { LiveObject } from './items.ts';

const REVISIONS = ['ReplicaSet.apps', 'ControllerRevision.apps'];

interface KindEntry {
  /** The scan saw an object of this kind. */
  seen?: boolean;
  owns: Map<string, Kind>;
  /** For a custom kind, the names of the objects that own something, in whichever namespace. */
  owners: Set<string>;
}

/** What a scan shows of who owns what. It keeps no owned object, only enough to know where to look for them. */
export class OwnerIndex {
  readonly #kinds = new Map<string, KindEntry>();
  /** When each workload last got a new revision, by `keyOf`. */
  readonly #rolledAt = new Map<string, number>();

  add(cluster: string, kind: Kind, { metadata }: KubeObject): void {
    this.#entry(cluster, kind).seen = true;
    for (const { apiVersion, kind: ownerKind, name } of metadata.ownerReferences ?? []) {
      const owner = { cluster, group: groupOf(apiVersion), kind: ownerKind, namespace: metadata.namespace ?? '', name };
      const entry = this.#entry(cluster, owner);
      entry.owns.set(kindName(kind), kind);
      if (isCustom(owner)) entry.owners.add(name);
      else if (REVISIONS.includes(kindName(kind)) && metadata.creationTimestamp) {
        this.#rolledAt.set(keyOf(owner), Math.max(this.rolledAt(owner), Date.parse(metadata.creationTimestamp)));
      }
    }
  }

  hasSeen(cluster: string, kind: GroupKind): boolean {
    return this.#entry(cluster, kind).seen === true;
  }

  /** Whether a custom object, or a namesake in another namespace, owned something. */
  isOwner(ref: ObjectRef): boolean {
    return this.#entry(ref.cluster, ref).owners.has(ref.name);
  }

  kindsOwnedBy(cluster: string, kind: GroupKind): Kind[] {
    return [...this.#entry(cluster, kind).owns.values()];
  }

  /** When a Deployment, StatefulSet or DaemonSet last got a new pod template, or 0. */
  rolledAt(ref: ObjectRef): number {
    return this.#rolledAt.get(keyOf(ref)) ?? 0;
  }

  #entry(cluster: string, kind: GroupKind): KindEntry {
    const key = `${cluster}/${kindName(kind)}`;
    const entry = this.#kinds.get(key) ?? { owns: new Map(), owners: new Set() };
    this.#kinds.set(key, entry);
    return entry;
  }
}

/** What an operator is most likely to make, so these are looked at even where the scan saw it own none. */
export const USUALLY_OWNED: Kind[] = [
  SECRET,
  CONFIG_MAP,
  DEPLOYMENT,
  STATEFUL_SET,
  { ...DEPLOYMENT, kind: 'DaemonSet', resource: 'daemonsets' },
  { ...DEPLOYMENT, group: 'batch', kind: 'Job', resource: 'jobs' },
];

/** False only where the scan shows that an object is not a custom one, or owns nothing. */
export function mayOwn(
  { owners, gaps }: { owners: OwnerIndex; gaps: Gap[] },
  { ref }: LiveObject,
  isReached: boolean,
): boolean {
  const hidesOwned = ({ cluster, group, kind = '' }: Gap): boolean =>
    cluster === ref.cluster && USUALLY_OWNED.some((usual) => isKind(usual, group, kind));
  return (
    isCustom(ref) && (!isReached || owners.isOwner(ref) || !owners.hasSeen(ref.cluster, ref) || gaps.some(hidesOwned))
  );
}
