import { refOf, type KubeObject } from '../../common/kube-object.ts';
import { isLabelValue } from '../../common/parse-selector.ts';
import { groupBy } from '../../common/values.ts';
import { IDENTITY_NAMESPACE, isIdentity } from './cilium.ts';
import { findConditions } from './conditions.ts';
import { findAnnotated, findSelectors, isFreeText, isSelectorField } from './find.ts';
import { formatPath, valueAt, type Path } from './path.ts';
import { hitsIn, type Hit } from './scripts.ts';
import { LINE_END } from './spelling.ts';

/** Tells which of an object's strings the audit must read as they are: selectors, their scope, and label values. */
export function neededVerbatim(object: KubeObject): (path: readonly (string | number)[]) => boolean {
  const ref = refOf('', object);
  const kept = findSelectors(ref, object).flatMap(({ parts, scopeFields }) => [...parts, ...scopeFields]);
  kept.push(...findConditions(ref, object).flatMap(({ scopeFields }) => scopeFields));
  if (isIdentity(ref)) kept.push(IDENTITY_NAMESPACE);
  const annotated = findAnnotated(ref, object).map(({ path }) => path.at(-1));
  const roots = new Set(kept.map(formatPath));
  const tops = new Set(kept.map((path) => path[0]));

  return (path) => {
    if (path[0] === 'metadata' && path[1] === 'annotations') return annotated.includes(path[2]);
    if (path[0] === 'status' || isFreeText(ref, path)) return false;
    if (tops.has(path[0]) && path.some((_, index) => roots.has(formatPath(path.slice(0, index + 1))))) return true;
    // An invalid selector is kept too, because `mentionSkeleton` would cut it to a bare key, which is a valid selector.
    return isLabel(object, path) || isSelectorField(path);
  };
}

/**
 * Reduces a text to its spellings of the label key, each on its original line, and within a bare command where it selects
 * by the key. Undefined if it has none.
 */
export function mentionSkeleton(text: string, labelKey: string, lead?: string): string | undefined {
  const hits = groupBy(hitsIn(text, labelKey, lead), ({ line }) => line);
  if (hits.size === 0) return undefined;
  const wordOf = ({ spelling, selectsApps, types, value }: Hit): string =>
    selectsApps
      ? `${types ? `kubectl get ${types}` : 'argocd app list'} -l ${spelling}${value ? `=${value}` : ''};`
      : spelling;
  return text
    .split(LINE_END)
    .map((_, index) => (hits.get(index + 1) ?? []).map(wordOf).join(' '))
    .join('\n');
}

function isLabel(object: KubeObject, path: Path): boolean {
  if (path.at(-2) !== 'labels' || path.at(-3) !== 'metadata') return false;
  const value = valueAt(object, path);
  return typeof value === 'string' && isLabelValue(value);
}
