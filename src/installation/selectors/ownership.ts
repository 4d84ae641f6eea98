import { groupOf, keyOf, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { dig } from '../../common/values.ts';

/** Records owner references, at a few dozen bytes each. */
export class Ownership {
  /** Owners as `group/Kind/name`, one a line. */
  private readonly owners = new Map<string, string>();

  add(ref: ObjectRef, { metadata: { ownerReferences = [] } }: KubeObject): void {
    const lines = ownerReferences.map(({ apiVersion, kind, name }) => [groupOf(apiVersion), kind, name].join('/'));
    if (lines.length > 0) this.owners.set(keyOf(ref), lines.join('\n'));
  }

  /**
   * The keys of an object's owners and of theirs, nearest first. A reference does not say whether the owner has a
   * namespace, so both keys are given.
   */
  ancestorsOf(ref: ObjectRef): string[] {
    const found = new Map([[keyOf(ref), ref]]);
    for (const [key, owned] of found) {
      for (const line of this.owners.get(key)?.split('\n') ?? []) {
        const [group = '', kind = '', name = ''] = line.split('/');
        for (const namespace of [owned.namespace, '']) {
          const owner = { cluster: ref.cluster, group, kind, namespace, name };
          found.set(keyOf(owner), owner);
        }
      }
    }
    return [...found.keys()].slice(1);
  }
}

export function podTemplateOf(object: KubeObject): unknown {
  return dig(object, 'spec', 'template') ?? dig(object, 'spec', 'jobTemplate', 'spec', 'template');
}
