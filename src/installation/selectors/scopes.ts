import { fitsAny, fromLabelSelector, stringsIn } from '../../common/label-selector.ts';
import { dig } from '../../common/values.ts';
import type { KindPattern, SelectorScope } from './target.ts';

/** Where a selector sits. Snapshots keep every field that is read through it, and no other. */
export interface SelectorPlace {
  /** The holder's namespace; empty if it has none. */
  namespace: string;
  /** The name of the selector's field. */
  field: string;
  /** A field of the map that holds the selector. */
  sibling(field: string): unknown;
}

export type Scope = (around: SelectorPlace) => SelectorScope;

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
    const chosen = around.sibling(sibling);
    return chosen ? { kinds, namespaceSelector: fromLabelSelector(chosen) } : ownNamespace(kinds)(around);
  };

/** Prometheus Operator's `namespaceSelector`, which holds names and no labels. */
export const monitoredNamespaces =
  (kinds: KindPattern[]): Scope =>
  (around) => {
    const chosen = around.sibling('namespaceSelector');
    if (dig(chosen, 'any') === true) return { kinds };
    const namespaces = dig(chosen, 'matchNames');
    return listed(namespaces) ? { kinds, namespaces: names(namespaces) } : ownNamespace(kinds)(around);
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
  const namespaces = around.sibling('namespaces');
  if (!listed(namespaces)) return chosenNamespaces(kinds)(around);
  return around.sibling('namespaceSelector') ? { kinds } : { kinds, namespaces: names(namespaces) };
};

/** A binding without rules uses those of its policy, so it may apply to any kind. */
export const admissionRules: Scope = (around) => ({
  kinds: entries(around.sibling('rules') ?? around.sibling('resourceRules'))?.map((rule) => ({
    groups: names(dig(rule, 'apiGroups')),
    resources: names(dig(rule, 'resources')),
  })),
  namespaceSelector: fromLabelSelector(around.sibling('namespaceSelector')),
});

/** Kyverno writes a kind as `Kind`, `version/Kind` or `group/version/Kind`, with a subresource or without. */
export const kyvernoResources: Scope = (around) => {
  const kinds = names(around.sibling('kinds'))?.map(
    (kind) => kind.split(/[/.]/).find((part) => /^[A-Z]/.test(part)) ?? '*',
  );
  const namespaceSelector = fromLabelSelector(around.sibling('namespaceSelector'));
  return {
    kinds: kinds && [{ kinds }],
    namespaces: names(around.sibling('namespaces')),
    // Kyverno does not apply it to a Namespace itself.
    namespaceSelector: kinds && !fitsAny(kinds, 'Namespace') ? namespaceSelector : undefined,
  };
};

/** A namespaced policy acts in its own namespace. A PolicyException has a namespace too, and acts in all. */
export const kyvernoOwnResources: Scope = (around) => ({ ...kyvernoResources(around), namespaces: [around.namespace] });

export const gatekeeperMatch: Scope = (around) => ({
  kinds: entries(around.sibling('kinds'))?.map((entry) => ({
    groups: names(dig(entry, 'apiGroups')),
    kinds: names(dig(entry, 'kinds')),
  })),
  namespaces: names(around.sibling('namespaces')),
  // With `processes`, the exclusion holds for only some of what Gatekeeper does.
  exceptNamespaces: around.sibling('processes') ? undefined : listed(around.sibling('excludedNamespaces')),
  namespaceSelector: fromLabelSelector(around.sibling('namespaceSelector')),
  clusterScopedToo: true,
});

/** `includedResources` may use short names, which only a server can resolve, so every kind counts. */
export const veleroContents: Scope = (around) => ({
  namespaces: names(around.sibling('includedNamespaces')),
  exceptNamespaces: listed(around.sibling('excludedNamespaces')),
  clusterScopedToo: [
    around.sibling('includeClusterResources') === true,
    listed(around.sibling('includedClusterScopedResources')),
    listed(around.sibling('excludedClusterScopedResources')),
  ].some(Boolean),
});

/** A list that limits a scope. With an entry that is not understood, such as a variable, it limits nothing. */
function names(value: unknown): string[] | undefined {
  const strings = listed(value);
  return strings?.every((each) => /^[\w./*?-]*$/.test(each)) ? strings : undefined;
}

function listed(value: unknown): string[] | undefined {
  const strings = stringsIn(value);
  return strings.length > 0 ? strings : undefined;
}

function entries(value: unknown): unknown[] | undefined {
  return Array.isArray(value) && value.length > 0 ? value : undefined;
}
