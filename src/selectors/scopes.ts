import { dig } from '../tracking/object.ts';
import { fromLabelSelector, stringsIn } from './selector.ts';
import type { KindPattern, Target } from './target.ts';

/** Where a selector sits. Snapshots keep every field that is read through it, and no other. */
export interface Surroundings {
  /** The holder's namespace; empty if it has none. */
  namespace: string;
  /** The name of the selector's field. */
  field: string;
  /** A field of the map that holds the selector. */
  sibling(field: string): unknown;
}

export type Scope = (around: Surroundings) => Target;

export const kindsOf = (group: string, ...kinds: string[]): KindPattern[] => [{ groups: [group], kinds }];

export const anywhere =
  (kinds?: KindPattern[]): Scope =>
  () => ({ kinds });

export const ownNamespace =
  (kinds?: KindPattern[]): Scope =>
  ({ namespace }) => ({ kinds, namespaces: namespace ? [namespace] : undefined });

/** The namespaces that a sibling selector chooses, or without one the holder's own. */
export const chosenNamespaces =
  (kinds: KindPattern[], sibling = 'namespaceSelector'): Scope =>
  (around) => {
    const namespaceSelector = fromLabelSelector(around.sibling(sibling));
    return namespaceSelector ? { kinds, namespaceSelector } : ownNamespace(kinds)(around);
  };

/** Prometheus Operator's `namespaceSelector`, which holds names and no labels. */
export const monitoredNamespaces =
  (kinds: KindPattern[]): Scope =>
  (around) => {
    const chosen = around.sibling('namespaceSelector');
    if (dig(chosen, 'any') === true) return { kinds };
    const namespaces = listed(dig(chosen, 'matchNames'));
    return namespaces ? { kinds, namespaces } : ownNamespace(kinds)(around);
  };

/** `ruleSelector` goes with `ruleNamespaceSelector`, and so on. */
export const prometheusResource: Scope = (around) => {
  const subject = around.field.replace(/Selector$/, '');
  const kind = subject === 'rule' ? 'PrometheusRule' : subject.charAt(0).toUpperCase() + subject.slice(1);
  return chosenNamespaces(kindsOf('monitoring.coreos.com', kind), `${subject}NamespaceSelector`)(around);
};

/** A term's `namespaces` and `namespaceSelector` add up, so with both any namespace may count. */
export const affinityTerm: Scope = (around) => {
  const kinds = kindsOf('', 'Pod');
  const namespaces = listed(around.sibling('namespaces'));
  if (!namespaces) return chosenNamespaces(kinds)(around);
  return around.sibling('namespaceSelector') ? { kinds } : { kinds, namespaces };
};

/** Istio's resources in its root namespace apply to the whole mesh. */
export const meshWorkloads: Scope = (around) => {
  const kinds = [...kindsOf('', 'Pod'), ...kindsOf('networking.istio.io', 'WorkloadEntry')];
  return around.namespace === 'istio-system' ? { kinds } : ownNamespace(kinds)(around);
};

/** A binding without rules takes its policy's, and may so reach any kind. */
export const admissionRules: Scope = (around) => ({
  kinds: entries(around.sibling('rules') ?? around.sibling('resourceRules'))?.map((rule) => ({
    groups: listed(dig(rule, 'apiGroups')),
    resources: listed(dig(rule, 'resources')),
  })),
  namespaceSelector: fromLabelSelector(around.sibling('namespaceSelector')),
});

/** Kyverno writes a kind as `Kind`, `version/Kind` or `group/version/Kind`, with a subresource or without. */
export const kyvernoResources: Scope = (around) => {
  const kinds = listed(around.sibling('kinds'))?.map(
    (kind) => kind.split('/').find((part) => /^[A-Z]/.test(part)) ?? '*',
  );
  return {
    kinds: kinds && [{ kinds }],
    namespaces: around.namespace ? [around.namespace] : listed(around.sibling('namespaces')),
    namespaceSelector: fromLabelSelector(around.sibling('namespaceSelector')),
  };
};

export const gatekeeperMatch: Scope = (around) => ({
  kinds: entries(around.sibling('kinds'))?.map((entry) => ({
    groups: listed(dig(entry, 'apiGroups')),
    kinds: listed(dig(entry, 'kinds')),
  })),
  namespaces: listed(around.sibling('namespaces')),
  exceptNamespaces: listed(around.sibling('excludedNamespaces')),
  namespaceSelector: fromLabelSelector(around.sibling('namespaceSelector')),
  clusterScopedToo: true,
});

/** `includedResources` may use short names, which only a server can resolve, so every kind counts. */
export const veleroContents: Scope = (around) => ({
  namespaces: listed(around.sibling('includedNamespaces')),
  exceptNamespaces: listed(around.sibling('excludedNamespaces')),
  clusterScopedToo:
    around.sibling('includeClusterResources') === true || !!listed(around.sibling('includedClusterScopedResources')),
});

function listed(value: unknown): string[] | undefined {
  const strings = stringsIn(value);
  return strings.length > 0 ? strings : undefined;
}

function entries(value: unknown): unknown[] | undefined {
  return Array.isArray(value) && value.length > 0 ? value : undefined;
}
