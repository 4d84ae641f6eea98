import { load } from 'js-yaml';
import { dig, isKind, isRecord, type KubeObject, type ObjectRef } from '../tracking/object.ts';
import { ciliumReadings } from './cilium.ts';
import { scopeOf } from './known-kinds.ts';
import { parseSelector } from './parse.ts';
import { bodyOf, fieldsOf, valueAt, walk, type Path } from './path.ts';
import { fromLabelSelector, fromMap, isStringMap, type Selector } from './selector.ts';
import type { Target } from './target.ts';

/** A selector in plain Kubernetes terms, with what it chooses from where that is known. */
export interface Reading {
  selector: Selector;
  target?: Target;
}

export interface Site {
  path: Path;
  /** As written. */
  selector: Selector;
  readings: Reading[];
  /** The fields that make up the selector. */
  parts: Path[];
  /** The fields that its target was read from. */
  scopeFields: Path[];
}

const SELECTOR_FIELD = /(?<!field)selectors?$|^match\w*labels$/i;
const FREE_TEXT_FIELDS = new Set(['env', 'args', 'command']);
const GLOBAL_PROJECTS = ['data', 'globalProjects'];

/** Every label selector in an object, whatever keys it names. */
export function findSelectors(holder: ObjectRef, object: KubeObject): Site[] {
  return isFreeText(holder) ? [] : sitesIn(holder, bodyOf(object));
}

/** The selectors in argocd-cm's `globalProjects`, which is YAML in a string. */
export function findGlobalProjects(holder: ObjectRef, object: KubeObject): Site[] {
  const text = dig(object, ...GLOBAL_PROJECTS);
  if (!isArgoCdConfig(holder) || typeof text !== 'string') return [];
  let projects: unknown;
  try {
    projects = load(text);
  } catch {
    // Text that Argo CD cannot read either is still reported, as a mention.
    return [];
  }
  if (!Array.isArray(projects)) return [];
  const globalProjects = projects.map((project) => ({ labelSelector: dig(project, 'labelSelector') }));
  return sitesIn(holder, { data: { globalProjects } }).map((site) => ({ ...site, parts: [GLOBAL_PROJECTS] }));
}

export const isArgoCdConfig = (ref: ObjectRef): boolean => isKind(ref, '', 'ConfigMap') && ref.name === 'argocd-cm';

/** Places that hold anything at all, secrets included: a field there is no selector, whatever its name. */
export function isFreeText(holder: ObjectRef, path: Path = []): boolean {
  if (isKind(holder, '', 'ConfigMap') || isKind(holder, '', 'Secret')) return true;
  return path.some((step) => typeof step === 'string' && FREE_TEXT_FIELDS.has(step));
}

export function isSelectorField(path: Path): boolean {
  const [parent = '', field = ''] = ['', '', ...fieldsOf(path)].slice(-2);
  return SELECTOR_FIELD.test(field) || (field === 'labels' && SELECTOR_FIELD.test(parent));
}

function sitesIn(holder: ObjectRef, body: unknown): Site[] {
  const sites: Site[] = [];
  const taken = new Set<unknown>();
  walk(body, (value, path) => {
    if (taken.has(value) || FREE_TEXT_FIELDS.has(String(path.at(-1)))) return false;
    if (isRecord(value) && (value.matchLabels || value.matchExpressions)) {
      const selector = fromLabelSelector(value);
      const parts = ['matchLabels', 'matchExpressions'].filter((field) => value[field]);
      for (const field of parts) taken.add(value[field]);
      const partPaths = parts.map((field) => [...path, field]);
      if (selector) sites.push(siteAt(holder, body, path, selector, partPaths));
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

function siteAt(holder: ObjectRef, body: unknown, path: Path, selector: Selector, parts: Path[]): Site {
  const fieldIndex = path.findLastIndex((step) => typeof step === 'string');
  const scopeFields: Path[] = [];
  const target = scopeOf(
    holder,
    fieldsOf(path),
  )?.({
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
