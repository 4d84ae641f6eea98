import type { Reading } from './find.ts';
import { kindsOf } from './scopes.ts';
import type { Selector } from './selector.ts';

const SOURCE = /^(k8s|any):/;
const NAMESPACE_LABEL = 'io.cilium.k8s.namespace.labels.';
const POD_NAMESPACE = 'io.kubernetes.pod.namespace';

/** One Cilium selector tests both a pod's labels and, under a prefix, those of its Namespace. */
export function ciliumReadings({ selector, target }: Reading): Reading[] {
  const own: Selector = [];
  const ofNamespace: Selector = [];
  for (const requirement of selector) {
    const key = requirement.key.replace(SOURCE, '');
    if (key === POD_NAMESPACE) ofNamespace.push({ ...requirement, key: 'kubernetes.io/metadata.name' });
    else if (key.startsWith(NAMESPACE_LABEL)) {
      ofNamespace.push({ ...requirement, key: key.slice(NAMESPACE_LABEL.length) });
    }
    // Cilium's other labels, such as the service account, are on no object. Leaving them out can only match more.
    else if (!key.startsWith('io.cilium.k8s.')) own.push({ ...requirement, key });
  }
  return [
    { selector: own, target: target && { namespaceSelector: ofNamespace, ...target } },
    { selector: ofNamespace, target: { kinds: kindsOf('', 'Namespace'), namespaces: target?.namespaces } },
  ];
}
