import { isKind, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import type { Selector } from '../../common/label-selector.ts';
import { dig } from '../../common/values.ts';
import { kindsOf } from './scopes.ts';
import type { PlainSelector } from './target.ts';

const SOURCE = /^(k8s|any):/;
const NAMESPACE_LABEL = 'io.cilium.k8s.namespace.labels.';
const POD_NAMESPACE = 'io.kubernetes.pod.namespace';
const CLUSTER = 'io.cilium.k8s.policy.cluster';
/** Keys that Cilium adds to an object's labels, and the part of its name that each holds. */
const NAME_PARTS = new Map([
  [POD_NAMESPACE, 'namespace'],
  ['io.kubernetes.service.namespace', 'namespace'],
  ['io.kubernetes.service.name', 'name'],
]);
/**
 * Cilium's other keys, such as the service account, are not labels of any object. Ignoring them can only match more.
 */
const ON_NO_OBJECT = /^io\.(cilium|kubernetes)\.|:/;

/** One Cilium selector tests an object's labels, its name and, under a prefix, the labels of its Namespace. */
export function ciliumReadings({ selector, target }: PlainSelector): PlainSelector[] {
  const [own, ofNamespace, nameSelector]: [Selector, Selector, Selector] = [[], [], []];
  let anyCluster = false;
  for (const requirement of selector) {
    const key = requirement.key.replace(SOURCE, '');
    const part = NAME_PARTS.get(key);
    anyCluster ||= key === CLUSTER;
    if (part) nameSelector.push({ ...requirement, key: part });
    else if (key.startsWith(NAMESPACE_LABEL)) {
      ofNamespace.push({ ...requirement, key: key.slice(NAMESPACE_LABEL.length) });
    } else if (!ON_NO_OBJECT.test(key)) own.push({ ...requirement, key });
  }
  return [
    { selector: own, target: target && { namespaceSelector: ofNamespace, nameSelector, anyCluster, ...target } },
    {
      selector: ofNamespace,
      target: {
        kinds: kindsOf('', 'Namespace'),
        namespaces: target?.namespaces,
        nameSelector: nameSelector.filter(({ key }) => key === 'namespace'),
        anyCluster,
      },
    },
  ];
}

export const isIdentity = (ref: ObjectRef): boolean => isKind(ref, 'cilium.io', 'CiliumIdentity');

export const IDENTITY_NAMESPACE = ['security-labels', `k8s:${POD_NAMESPACE}`];

/** The name of the Namespace whose tracking label is part of a CiliumIdentity, if one is. */
export function namespaceIn(identity: KubeObject, labelKey: string): string | undefined {
  if (dig(identity, 'security-labels', `k8s:${NAMESPACE_LABEL}${labelKey}`) === undefined) return undefined;
  const namespace = identity.metadata.labels?.[POD_NAMESPACE] ?? dig(identity, ...IDENTITY_NAMESPACE);
  return typeof namespace === 'string' ? namespace : undefined;
}
