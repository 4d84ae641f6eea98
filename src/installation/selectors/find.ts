import { loadAll } from 'js-yaml';
import { isKind, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { fromLabelSelector, fromMalformed, fromMap, isStringMap, type Selector } from '../../common/label-selector.ts';
import { parseSelector } from '../../common/parse-selector.ts';
import { dig, isRecord } from '../../common/values.ts';
import { inAnyCase } from '../../tracking/go-yaml.ts';
import { NOTIFICATIONS_NAME, subscriptionsIn } from '../notifications.ts';
import { ciliumReadings } from './cilium.ts';
import { scopeOf, SELECTOR_ANNOTATIONS } from './known-kinds.ts';
import { bodyOf, fieldsOf, valueAt, walk, type Path } from './path.ts';
import type { PlainSelector } from './target.ts';

interface FoundSelector {
  path: Path;
  /** The selector as it is written in the object. */
  selector: Selector;
  readings: PlainSelector[];
  /** The fields that make up the selector. */
  parts: Path[];
  /** The fields that its target was read from. */
  scopeFields: Path[];
}

const SELECTOR_FIELD = /(?<!field)selectors?$|^match\w*labels$/i;
const FREE_TEXT_FIELDS = new Set(['env', 'args', 'command']);
const GLOBAL_PROJECTS = ['data', 'globalProjects'];
const SUBSCRIPTIONS = ['data', 'subscriptions'];

/** Every label selector in an object, whatever keys it names. */
export function findSelectors(holder: ObjectRef, object: KubeObject): FoundSelector[] {
  return isFreeText(holder) ? [] : sitesIn(holder, bodyOf(object));
}

/** The selectors in those annotations that are known to hold one. */
export function findAnnotated(holder: ObjectRef, object: KubeObject): FoundSelector[] {
  return SELECTOR_ANNOTATIONS.flatMap((name) => {
    const path = ['metadata', 'annotations', name];
    const text = dig(object, ...path);
    const selector = typeof text === 'string' ? parseSelector(text) : undefined;
    return selector ? siteAt(holder, object, path, selector, [path]) : [];
  });
}

/** The selectors in argocd-cm's `globalProjects`, which is YAML in a string. */
export function findGlobalProjects(holder: ObjectRef, object: KubeObject): FoundSelector[] {
  const text = dig(object, ...GLOBAL_PROJECTS);
  if (!isArgoCdConfig(holder) || typeof text !== 'string') return [];
  let projects: unknown;
  try {
    [projects] = loadAll(text, null, { json: true });
  } catch {
    // Text that cannot be read is still reported, as a mention.
    return [];
  }
  if (!Array.isArray(projects)) return [];
  const globalProjects = projects.map((project) => {
    const selector = inAnyCase(project, 'labelSelector');
    const [matchLabels, matchExpressions] = ['matchLabels', 'matchExpressions'].map((f) => inAnyCase(selector, f));
    return { labelSelector: { matchLabels, matchExpressions } };
  });
  return sitesIn(holder, { data: { globalProjects } }).map((site) => ({ ...site, parts: [GLOBAL_PROJECTS] }));
}

/** The selectors by which the notifications controller subscribes someone to apps. */
export function findSubscriptions(holder: ObjectRef, object: KubeObject): FoundSelector[] {
  const text = dig(object, ...SUBSCRIPTIONS);
  if (!isKind(holder, '', 'ConfigMap') || holder.name !== NOTIFICATIONS_NAME || typeof text !== 'string') return [];
  const sites = sitesIn(holder, { data: { subscriptions: subscriptionsIn(text) } });
  return sites.map((site) => ({ ...site, parts: [SUBSCRIPTIONS] }));
}

export const isArgoCdConfig = (ref: ObjectRef): boolean => isKind(ref, '', 'ConfigMap') && ref.name === 'argocd-cm';

/**
 * Whether a place holds arbitrary data, possibly secret. A field there is never read as a selector, whatever its name.
 */
export function isFreeText(holder: ObjectRef, path: Path = []): boolean {
  if (isKind(holder, '', 'ConfigMap') || isKind(holder, '', 'Secret')) return true;
  return path.some((step) => typeof step === 'string' && FREE_TEXT_FIELDS.has(step));
}

export function isSelectorField(path: Path): boolean {
  const [parent = '', field = ''] = ['', '', ...fieldsOf(path)].slice(-2);
  return SELECTOR_FIELD.test(field) || (field === 'labels' && SELECTOR_FIELD.test(parent));
}

/**
 * Walks an object and collects what has the shape of a selector: a map with `matchLabels` or `matchExpressions`, or a
 * string or map of strings in a field that is named like a selector. This also finds those of unknown kinds. The table
 * of known kinds then says which objects each one chooses from.
 */
function sitesIn(holder: ObjectRef, body: unknown): FoundSelector[] {
  const sites: FoundSelector[] = [];
  const taken = new Set<unknown>();
  walk(body, (value, path) => {
    if (taken.has(value) || FREE_TEXT_FIELDS.has(String(path.at(-1)))) return false;
    if (isRecord(value) && (value.matchLabels || value.matchExpressions)) {
      const selector = fromLabelSelector(value) ?? fromMalformed(value);
      const parts = ['matchLabels', 'matchExpressions'].filter((field) => value[field]);
      for (const field of parts) taken.add(value[field]);
      const partPaths = parts.map((field) => [...path, field]);
      if (selector.length > 0) sites.push(siteAt(holder, body, path, selector, partPaths));
      return true;
    }
    const selector = plainSelector(holder, value, path);
    if (selector?.length) sites.push(siteAt(holder, body, path, selector, [path]));
    return !selector;
  });
  return sites;
}

function plainSelector(holder: ObjectRef, value: unknown, path: Path): Selector | undefined {
  if (typeof value === 'string') return isSelectorField(path) ? parseSelector(value) : undefined;
  if (!isStringMap(value)) return undefined;
  const fields = fieldsOf(path);
  const known = /labels$/i.test(fields.at(-1) ?? '') && scopeOf(holder, fields);
  return known || isSelectorField(path) ? fromMap(value) : undefined;
}

function siteAt(holder: ObjectRef, body: unknown, path: Path, selector: Selector, parts: Path[]): FoundSelector {
  const fieldIndex = path.findLastIndex((step) => typeof step === 'string');
  const scopeFields: Path[] = [];
  const scope = scopeOf(holder, fieldsOf(path));
  const target = scope?.({
    namespace: holder.namespace,
    field: String(path[fieldIndex]),
    sibling(field) {
      const siblingPath = [...path.slice(0, fieldIndex), field];
      scopeFields.push(siblingPath);
      return valueAt(body, siblingPath);
    },
  });
  const readings = holder.group === 'cilium.io' ? ciliumReadings({ selector, target }) : [{ selector, target }];
  return { path, selector, readings, parts, scopeFields };
}
