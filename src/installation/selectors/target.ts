import { isKind, type GroupKind, type ObjectRef } from '../../common/kube-object.ts';
import {
  fitsAny,
  formatSelector,
  hasWildcard,
  isPlain,
  type Requirement,
  type Selector,
} from '../../common/label-selector.ts';
import { spellingsIn } from './spelling.ts';

/** A part that is left out fits anything. All parts may hold wildcards. */
export interface KindPattern {
  groups?: string[];
  kinds?: string[];
  /** Plural names, as admission rules give them. */
  resources?: string[];
}

/** The objects that a selector chooses from, in its holder's cluster. A part that is left out restricts nothing. */
export interface SelectorScope {
  kinds?: KindPattern[];
  namespaces?: string[];
  exceptNamespaces?: string[];
  namespaceSelector?: Selector;
  /** A selector on the keys `namespace` and `name`. */
  nameSelector?: Selector;
  /** Objects in the other clusters are chosen from too. */
  anyCluster?: boolean;
  /** Objects outside any namespace are chosen from even where `namespaces` is given. */
  clusterScopedToo?: boolean;
}

export interface KindName extends GroupKind {
  /** The plural, where a server has told it. */
  resource?: string;
}

export function fitsKind(patterns: KindPattern[], { group, kind, resource }: KindName): boolean {
  return patterns.some(
    ({ groups, kinds, resources }) =>
      (!groups || fitsAny(groups, group)) &&
      (!kinds || fitsAny(kinds, kind)) &&
      (!resources || resources.some((each) => each.split('/')[0] === resource || isResourceOf(each, kind))),
  );
}

/** The namespace that an object counts as being in. For admission, policies and backups, a Namespace is in itself. */
export function homeOf(ref: ObjectRef): string {
  return isKind(ref, '', 'Namespace') ? ref.name : ref.namespace;
}

export function fitsNamespace(
  { namespaces, exceptNamespaces = [], clusterScopedToo }: SelectorScope,
  home: string,
): boolean {
  if (home === '' && clusterScopedToo) return true;
  return (!namespaces || fitsAny(namespaces, home)) && !fitsAny(exceptNamespaces, home);
}

// Plurals are unknown for a cluster that is read through Argo CD. They can be irregular, so compare stem and length.
function isResourceOf(resource: string, kind: string): boolean {
  const [plural = ''] = resource.split('/');
  const stem = kind.toLowerCase().slice(0, Math.max(3, kind.length - 2));
  const added = plural.length - kind.length;
  return plural === '*' || (plural.startsWith(stem) && added >= 0 && added <= 3);
}

/** A selector in plain Kubernetes terms, with what it chooses from where that is known. */
export interface PlainSelector {
  selector: Selector;
  target?: SelectorScope;
}

/**
 * The part of a selector that can be evaluated. Requirements that cannot be are dropped, so the result may report more
 * affected objects than the real selector has, but never fewer.
 */
export interface Understood extends PlainSelector {
  /** What it asks of the tracking label is not understood, so every change of that label counts. */
  anyChange?: boolean;
  /** The requirements that were not understood, in kubectl's syntax. */
  doubt?: string;
}

/** Undefined for a selector that cannot be about the tracking label. */
export function understand({ selector, target }: PlainSelector, labelKey: string): Understood | undefined {
  const mayBeOnKey = ({ key }: Requirement): boolean =>
    fitsAny([key], labelKey) || (!target && !hasWildcard(key) && spellingsIn(key, labelKey).length > 0);
  const asked = selector.filter(mayBeOnKey);
  if (asked.length === 0) return undefined;
  if (target && selector.every(isPlain)) return { selector, target };

  const onKey = asked.map((requirement) => ({ ...requirement, key: labelKey }));
  // Two keys with wildcards may match two different labels, so they cannot both be evaluated on the tracking label.
  const anyChange = !onKey.every(isPlain) || (asked.length > 1 && asked.some(({ key }) => key !== labelKey));
  // An unknown kind may give its other keys any meaning, such as the object's namespace.
  const others = target ? selector.filter((each) => isPlain(each) && !asked.includes(each)) : [];
  return {
    selector: anyChange ? others : [...onKey, ...others],
    target,
    ...(anyChange && { anyChange }),
    ...(target && { doubt: formatSelector(selector.filter((each) => !isPlain(each))) }),
  };
}
