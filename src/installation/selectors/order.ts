import type { ObjectRef } from '../../common/kube-object.ts';

/** By code unit, so that the order is the same in every locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export function compareRefs(a: ObjectRef, b: ObjectRef): number {
  return (
    compareText(a.cluster, b.cluster) ||
    compareText(a.group, b.group) ||
    compareText(a.kind, b.kind) ||
    compareText(a.namespace, b.namespace) ||
    compareText(a.name, b.name)
  );
}
