import { refOf, type KubeObject, type ManagedFields, type StringMap } from '../../common/kube-object.ts';
import { isRecord } from '../../common/values.ts';
import { isIgnored } from '../../tracking/apply.ts';
import { isArgoManager, isDeletion, isSatisfied } from '../../tracking/difference.ts';
import { LAST_APPLIED, TRACKING_ID } from '../../tracking/id.ts';
import { lastApplied } from '../../tracking/marks.ts';
import { atLeast, type Version } from '../../tracking/settings.ts';
import { ID_FIELDS } from '../redact.ts';
import { hiddenBy, type Comparison } from './diff.ts';

const CONTROLLER = 'argocd-controller';

/** An object after Argo CD has applied its manifest with these sync options. */
export function apply(
  manifest: KubeObject,
  live: KubeObject | undefined,
  options: string[],
  how: Comparison,
): KubeObject {
  const has = (option: string): boolean => options.includes(`${option}=true`);
  const target = live && has('RespectIgnoreDifferences') ? respectIgnored(manifest, live, how) : manifest;
  const uid = has('Force') ? undefined : live?.metadata.uid;
  if (has('Replace')) return written({ ...target, metadata: { ...target.metadata, uid } }, target);
  // A server-side apply removes what Argo CD set last time, and takes over what `kubectl apply` set.
  const labels = live && reconcilers(live).length > 0 ? {} : { [how.settings.labelKey]: '' };
  const owned = { metadata: { labels, annotations: { [TRACKING_ID]: '' } } };
  const serverSide = has('ServerSideApply');
  const keepMaps = { ...target, metadata: { labels: {}, annotations: {}, ...target.metadata } };
  let result = merge(live && lastApplied(live), serverSide ? keepMaps : withAnnotations(target), live) as KubeObject;
  if (serverSide) result = merge(owned, keepMaps, result) as KubeObject;
  else result = withAnnotations(result, { [LAST_APPLIED]: JSON.stringify(withAnnotations(target)) });
  return written(result, target);
}

/**
 * Argo CD runs `kubectl auth reconcile` before it applies a role or a binding, under the name of its executable. That
 * field manager then holds the labels too, so a server-side apply cannot remove one.
 */
function reconcilers(object: KubeObject): ManagedFields[] {
  if (refOf('', object).group !== 'rbac.authorization.k8s.io') return [];
  return (object.metadata.managedFields ?? []).filter(
    ({ manager }) => isArgoManager(manager) && manager !== CONTROLLER,
  );
}

/** The three-way merge of `kubectl apply`: what was applied before and is gone now is deleted, a whole map included. */
function merge(before: unknown, target: unknown, live: unknown): unknown {
  if (Array.isArray(target) && Array.isArray(live) && target.length === live.length) {
    return target.map((item, index) => merge(Array.isArray(before) ? before[index] : undefined, item, live[index]));
  }
  if (!isRecord(target) || !isRecord(live)) return isSatisfied(target, live) ? live : target;
  const earlier = isRecord(before) ? before : {};
  const kept = Object.entries(live).filter(
    ([field]) => field in target || !(field in earlier) || field === 'namespace',
  );
  const set = Object.entries(target).map(
    ([field, value]) =>
      [field, isDeletion(field, value) ? undefined : merge(earlier[field], value, live[field])] as const,
  );
  const merged = new Map([...kept, ...set]);
  return Object.fromEntries([...merged].filter(([, value]) => value !== undefined));
}

/** This option copies back whatever the diff leaves out of the live object, the tracking label included. */
function respectIgnored(manifest: KubeObject, live: KubeObject, { app, settings, version }: Comparison): KubeObject {
  const ref = refOf(app.cluster, live);
  const label = live.metadata.labels?.[settings.labelKey];
  const metadata = { ...manifest.metadata };
  if (label !== undefined && settings.method !== 'label') {
    metadata.labels = { [settings.labelKey]: label, ...metadata.labels };
    const isCustom = ref.group.includes('.') && !ref.group.endsWith('.k8s.io');
    if (isCustom && stripsId(version) && !live.metadata.annotations?.[TRACKING_ID]) {
      const { [TRACKING_ID]: stripped, ...rest } = metadata.annotations ?? {};
      metadata.annotations = rest;
    }
  }
  const hidden = hiddenBy(settings);
  if (hidden) {
    const marks = (map: StringMap | undefined, wanted: boolean) =>
      Object.entries(map ?? {}).filter(([key]) => hidden.keys.includes(key) === wanted);
    const kept = [...marks(metadata[hidden.map], false), ...marks(live.metadata[hidden.map], true)];
    if (kept.length > 0) metadata[hidden.map] = Object.fromEntries(kept);
    else delete metadata[hidden.map];
  }
  const { status, ...body } = isIgnored(ref, app, settings) ? live : manifest;
  return { ...body, metadata };
}

/** The fault was mended in 3.3.13, 3.4.5 and 3.5.0. */
function stripsId(version: Version): boolean {
  const mendedAt = new Map([
    [3, 13],
    [4, 5],
  ]).get(version.minor);
  return !atLeast(version, 3, 5) && !(version.major === 3 && mendedAt !== undefined && version.patch >= mendedAt);
}

function withAnnotations(object: KubeObject, more: Record<string, string> = {}): KubeObject {
  return { ...object, metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...more } } };
}

function written(object: KubeObject, target: KubeObject): KubeObject {
  const setsId = target.metadata.annotations?.[TRACKING_ID] !== undefined;
  const others = (object.metadata.managedFields ?? []).filter(({ manager }) => !isArgoManager(manager));
  const entry: ManagedFields = { manager: CONTROLLER, operation: 'Update', ...(setsId && { fieldsV1: ID_FIELDS }) };
  // The API server stores no `labels: null`.
  const { labels, ...metadata } = object.metadata;
  const managedFields = [...others, ...reconcilers(object), entry];
  return { ...object, metadata: { ...metadata, ...(labels && { labels }), managedFields } };
}
