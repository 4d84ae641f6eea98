import type { Kind } from '../cluster/ports.ts';
import { groupOf, keyOf, type KubeObject, type ObjectRef } from '../kube/object.ts';

type KindName = Pick<ObjectRef, 'group' | 'kind'>;

/** Other groups under k8s.io, such as the Gateway API's, are served by operators. */
const BUILT_IN =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;
/** Argo CD's controllers make nothing from the tracking label or id of these. */
const ARGO_KINDS = ['Application', 'ApplicationSet', 'AppProject'];
const REVISIONS = ['ReplicaSet.apps', 'ControllerRevision.apps'];

/** Whether an operator, and not Kubernetes or Argo CD, looks after this kind. */
export function isCustom({ group, kind }: KindName): boolean {
  return !BUILT_IN.test(group) && !(group === 'argoproj.io' && ARGO_KINDS.includes(kind));
}

/** `Deployment.apps`, `Secret`. */
export const kindName = ({ group, kind }: KindName): string => (group ? `${kind}.${group}` : kind);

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

  hasSeen(cluster: string, kind: KindName): boolean {
    return this.#entry(cluster, kind).seen === true;
  }

  /** Whether a custom object, or a namesake in another namespace, owned something. */
  isOwner(ref: ObjectRef): boolean {
    return this.#entry(ref.cluster, ref).owners.has(ref.name);
  }

  kindsOwnedBy(cluster: string, kind: KindName): Kind[] {
    return [...this.#entry(cluster, kind).owns.values()];
  }

  /** When a Deployment, StatefulSet or DaemonSet last got a new pod template, or 0. */
  rolledAt(ref: ObjectRef): number {
    return this.#rolledAt.get(keyOf(ref)) ?? 0;
  }

  #entry(cluster: string, kind: KindName): KindEntry {
    const key = `${cluster}/${kindName(kind)}`;
    const entry = this.#kinds.get(key) ?? { owns: new Map(), owners: new Set() };
    this.#kinds.set(key, entry);
    return entry;
  }
}
