import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { stringifyChunked } from '@discoveryjs/json-ext';
import type { KubeObject, ManagedFields } from '../common/kube-object.ts';
import { dig, isRecord } from '../common/values.ts';
import { INSTALLATION_ID, LAST_APPLIED, TOOL, TRACKING_ID } from './id.ts';

type Path = string[];

/** The controller's field manager is `argocd-controller`, except with Replace, where it is its executable's name. */
export function isArgoManager(manager: string | undefined): boolean {
  return /^argocd(-controller|-application-controller)?$/.test(manager ?? '');
}

export function digest(value: unknown): string {
  const sorted = (_: string, inner: unknown): unknown =>
    isRecord(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner;
  const hash = createHash('sha256');
  // In parts, since the plan of a large installation has tens of megabytes.
  for (const part of stringifyChunked(value ?? null, sorted)) hash.update(part);
  return hash.digest('hex').slice(0, 16);
}

/** An object without its status, server-set fields and tracking metadata: what a migration must not change. */
export function withoutTrackingMetadata(object: KubeObject, labelKey: string): Record<string, unknown> {
  const { status, metadata, ...body } = object;
  const { resourceVersion, generation, managedFields, ...rest } = metadata as typeof metadata & { generation?: number };
  const { [labelKey]: label, ...labels } = metadata.labels ?? {};
  const marks = [TRACKING_ID, INSTALLATION_ID, LAST_APPLIED];
  const annotations = Object.fromEntries(
    Object.entries(metadata.annotations ?? {}).filter(([key]) => !marks.includes(key)),
  );
  return { ...body, metadata: { ...rest, labels, annotations } };
}

/** The paths at which two readings of an object differ in more than their tracking metadata. */
export function changedContent(before: KubeObject, after: KubeObject, labelKey: string): Path[] {
  const unlabelled = { ...after, metadata: { ...after.metadata, labels: {} } };
  const defaulted = isLabelledByDefault(before, after, labelKey);
  const content = (object: KubeObject): unknown => withoutTrackingMetadata(object, labelKey);
  return changedPaths(content(before), content(defaulted ? unlabelled : after));
}

/** The API server gives a Job or ReplicationController that loses its last label the labels of its pods. */
function isLabelledByDefault(before: KubeObject, after: KubeObject, labelKey: string): boolean {
  return (
    ['batch/v1 Job', 'v1 ReplicationController'].includes(`${after.apiVersion} ${after.kind}`) &&
    Object.keys(before.metadata.labels ?? {}).every((key) => key === labelKey) &&
    isDeepStrictEqual(after.metadata.labels, dig(after, 'spec', 'template', 'metadata', 'labels'))
  );
}

/** The paths at which two values differ. A list counts as one value. */
export function changedPaths(before: unknown, after: unknown, path: Path = []): Path[] {
  if (!isRecord(before) || !isRecord(after)) return isDeepStrictEqual(before, after) ? [] : [path];
  const fields = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...fields].flatMap((field) => changedPaths(before[field], after[field], [...path, field]));
}

/** Whether applying `wanted` would leave `live` as it is. In doubt, as with `0.5` against `500m`, it says no. */
export function isSatisfied(wanted: unknown, live: unknown): boolean {
  if (wanted === null || wanted === undefined) return live === null || live === undefined;
  if (Array.isArray(wanted)) {
    const present = live ?? [];
    return (
      Array.isArray(present) &&
      present.length === wanted.length &&
      wanted.every((item, index) => isSatisfied(item, present[index]))
    );
  }
  if (isRecord(wanted)) {
    const present = live ?? {};
    return (
      isRecord(present) &&
      Object.entries(wanted).every(([field, inner]) =>
        isDeletion(field, inner) ? present[field] === undefined : isSatisfied(inner, present[field]),
      )
    );
  }
  return wanted === live || (live === undefined && !wanted) || (typeof wanted === 'number' && `${wanted}` === live);
}

/**
 * An apply takes null as an order to remove the field, even one that holds null, as Helm values may.
 * Kubernetes before 1.34 prints a template's `creationTimestamp` as null whatever is applied.
 */
export function isDeletion(field: string, value: unknown): boolean {
  return value === null && field !== 'creationTimestamp';
}

/** Whether an apply would delete a field: one that was applied before and is still live, but is not wanted now. */
export function dropsFields(applied: unknown, wanted: unknown, live: unknown): boolean {
  if (live === undefined || live === null || applied === undefined || applied === null) return false;
  if (Array.isArray(applied) && Array.isArray(wanted) && Array.isArray(live)) {
    return applied.some((item, index) => dropsFields(item, wanted[index], live[index]));
  }
  if (!isRecord(applied) || !isRecord(wanted) || !isRecord(live)) return wanted === undefined;
  return Object.keys(applied).some((field) => dropsFields(applied[field], wanted[field], live[field]));
}

/**
 * The fields that changed between two readings of an object, and that no other field manager accounts for. Another
 * manager accounts for a removed field if it has written since the first reading, for a list if it also owns the list,
 * and for any other value if it owns it. What remains is attributed to Argo CD's sync.
 */
export function changesByArgo(before: KubeObject, after: KubeObject, labelKey: string): string[] {
  const earlier = (entry: ManagedFields): ManagedFields | undefined =>
    before.metadata.managedFields?.find((old) => isSameWriter(old, entry));
  const others = (after.metadata.managedFields ?? []).filter(
    ({ manager }) => !isArgoManager(manager) && manager !== TOOL,
  );
  const explained = (path: Path): boolean =>
    others.some((entry) => {
      const wroteSince = entry.time !== earlier(entry)?.time;
      if (dig(after, ...path) === undefined) return wroteSince && entry.subresource !== 'status';
      // Times have whole seconds only, but a manager that holds a plain value is the one that last set it.
      return owns(entry, path) && (wroteSince || !Array.isArray(dig(after, ...path)));
    });
  return changedContent(before, after, labelKey)
    .filter((path) => !explained(path))
    .map((path) => path.join('.'));
}

export function owns(entry: ManagedFields, path: Path): boolean {
  return dig(entry.fieldsV1, ...path.map((field) => `f:${field}`)) !== undefined;
}

/** The JSON merge patch that turns `from` into exactly `to`. */
export function mergeDiff(from: unknown, to: unknown): unknown {
  if (!isRecord(from) || !isRecord(to)) return to ?? null;
  const fields = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  const changed = fields.filter((field) => !isDeepStrictEqual(from[field], to[field]));
  return Object.fromEntries(changed.map((field) => [field, mergeDiff(from[field], to[field])]));
}

export const isSameWriter = (one: ManagedFields, other: ManagedFields): boolean =>
  one.manager === other.manager && one.operation === other.operation && one.subresource === other.subresource;
