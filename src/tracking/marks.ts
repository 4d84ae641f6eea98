import {
  isApplication,
  isKind,
  refOf,
  type KubeObject,
  type ManagedFields,
  type Metadata,
  type ObjectRef,
  type StringMap,
} from '../common/kube-object.ts';
import { dig, isRecord } from '../common/values.ts';
import { isArgoManager, owns } from './difference.ts';
import { INSTALLATION_ID, LAST_APPLIED, namesObject, parseId, SHARED_KEY, TOOL, TRACKING_ID } from './id.ts';

/** The tracking metadata of a live object. It keeps nothing of the last-applied annotation, which can hold secrets. */
export interface Marks {
  ref: ObjectRef;
  labels: StringMap;
  id?: string;
  /** The field manager that holds the id. */
  idWriter?: string;
  installationId?: string;
  /** It has an owner reference, or Argo CD treats it as if it had one. */
  owned: boolean;
  /** Argo CD wrote this very object, and not just the one that it is a copy of. */
  writtenByArgo: boolean;
  /** Argo CD's last write is dated before the object was created, as on one that is restored from a backup. */
  predated: boolean;
  /** The API version in which Argo CD wrote it. */
  appliedVersion?: string;
  /** It is a hook of Argo CD's or of Helm's, which no sync prunes. */
  hook: boolean;
  /** An annotation asks Argo CD or Helm never to delete it. */
  kept: boolean;
  /** Whether Argo CD has applied it with a tracking id. */
  appliedWithId: boolean;
  hasLastApplied: boolean;
  /** When Argo CD last wrote it, in milliseconds by the API server's clock. */
  writtenAt?: number;
  /** When it was made, and when the field manager that holds its id last wrote it. Each is NaN if it is not known. */
  createdAt: number;
  idWrittenAt: number;
  /** Last-applied lists no label but the tracking label, if that. */
  appliedBare: boolean;
  /** Last-applied has `labels: null`, so Argo CD takes any label for drift. */
  appliedNull: boolean;
  /** Last-applied lists the tracking label and no other, so a later apply would remove every label. */
  wipePending: boolean;
  /** Argo CD has applied it again, with its id and with no label at all, which may have been such a removal. */
  mayBeWiped: boolean;
  syncOptions?: string[];
}

const ID_PATH = ['metadata', 'annotations', TRACKING_ID];

export function readMarks(cluster: string, object: KubeObject, labelKey: string): Marks {
  const { labels = {}, annotations = {}, managedFields = [] } = object.metadata;
  const ref = refOf(cluster, object);
  const applied = lastApplied(object)?.metadata;
  const appliedLabels = Object.keys(applied?.labels ?? {});
  const idHolders = managedFields.filter((entry) => owns(entry, ID_PATH));
  const idHolder = idHolders.find(({ manager }) => isArgoManager(manager)) ?? idHolders[0];
  const writes = managedFields.filter((entry) => isArgoManager(entry.manager) && isApply(entry, ref, labelKey));
  const [createdAt, writtenAt] = [Date.parse(object.metadata.creationTimestamp ?? ''), lastWrite(writes)];
  // How many seconds before the object's creation the last write was made, or 0 where a date is missing.
  const lead = (createdAt - (writtenAt ?? NaN)) / 1000 || 0;
  const copied = applied?.name ? namesAnother(applied, ref) : lead >= CREATION_SECONDS;
  const syncOptions = syncOptionsOf(object);
  return {
    ref,
    labels,
    id: annotations[TRACKING_ID],
    idWriter: idHolder?.manager,
    installationId: annotations[INSTALLATION_ID] || undefined,
    owned: Boolean(object.metadata.ownerReferences?.length) || hasImplicitOwner(ref, annotations),
    writtenByArgo: writes.length > 0 && !copied,
    predated: lead > 0,
    appliedVersion: writes.at(-1)?.apiVersion?.split('/').at(-1),
    hook: isHook(object),
    kept:
      annotations['helm.sh/resource-policy'] === 'keep' ||
      (syncOptions?.some((option) => /^(Prune|Delete)=false$/.test(option)) ?? false),
    appliedWithId: applied?.annotations?.[TRACKING_ID] !== undefined || isArgoManager(idHolder?.manager),
    hasLastApplied: LAST_APPLIED in annotations,
    writtenAt,
    createdAt,
    idWrittenAt: Date.parse(idHolder?.time ?? ''),
    appliedBare: applied !== undefined && appliedLabels.every((key) => key === labelKey),
    appliedNull: dig(applied, 'labels') === null,
    wipePending: appliedLabels.length === 1 && appliedLabels[0] === labelKey,
    mayBeWiped: lead < 0 && appliedLabels.length === 0 && applied?.annotations?.[TRACKING_ID] !== undefined,
    syncOptions,
  };
}

/**
 * The API server dates a write before admission runs and the creation after it, both in whole seconds. So the write
 * that created an object can seem a second older than the object.
 */
export const CREATION_SECONDS = 2;

const lastWrite = (writes: ManagedFields[]): number | undefined =>
  writes.length > 0 ? Math.max(...writes.map(({ time }) => Date.parse(time ?? ''))) : undefined;

/** A backup tool copies `managedFields`, but leaves the original's name and namespace in last-applied. */
function namesAnother({ name, namespace }: Metadata, ref: ObjectRef): boolean {
  return name !== ref.name || Boolean(namespace && ref.namespace && namespace !== ref.namespace);
}

const HOOK = 'argocd.argoproj.io/hook';

/** As Argo CD reads it: its own annotation outranks Helm's, and neither `Skip` nor `crd-install` makes a hook. */
export function isHook(object: KubeObject): boolean {
  const { annotations = {} } = object.metadata;
  if (HOOK in annotations) return !isSkipped(object);
  return 'helm.sh/hook' in annotations && annotations['helm.sh/hook'] !== 'crd-install';
}

/** Argo CD lists such a manifest with no status, and never applies it. */
export function isSkipped({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[HOOK]?.trim() === 'Skip';
}

/** Whether a Namespace's metadata comes from managedNamespaceMetadata, to which Argo CD adds exactly this option. */
export function isFromSpec({ syncOptions }: Pick<Marks, 'syncOptions'>): boolean {
  return syncOptions?.join() === 'ServerSideApply=true';
}

const CHART_LABELS = ['app.kubernetes.io/name', 'app.kubernetes.io/managed-by', 'helm.sh/chart'];

/** Whether it is labelled as charts do it, in which case Git most likely declares `app.kubernetes.io/instance` too. */
export function hasChartLabels(labels: StringMap = {}): boolean {
  return CHART_LABELS.some((key) => labels[key] !== undefined);
}

/**
 * Whether Argo CD wrote a CRD's label. It marks no CRD, except that 3.x marks one whose manifest has a namespace. The
 * live CRD has no namespace, so the label is the only sign, and it counts only if a chart is unlikely to have set it.
 */
export function hasArgoLabel(labels: StringMap | undefined, labelKey: string, instance: string): boolean {
  return labels?.[labelKey] === instance && !(labelKey === SHARED_KEY && hasChartLabels(labels));
}

/**
 * Whether a managedFields entry comes from a sync. The controller also writes the status of every Application, under
 * the manager name that it uses for Replace, so on an Application that name counts only if it owns the label or the id.
 */
function isApply(entry: ManagedFields, ref: ObjectRef, labelKey: string): boolean {
  if (!isApplication(ref) || entry.manager === 'argocd-controller') return true;
  return owns(entry, ID_PATH) || owns(entry, ['metadata', 'labels', labelKey]);
}

const KEPT_BYTES = 4096;

/**
 * The fields needed for a conditional patch of the tracking metadata. Undefined if they are too large to keep in
 * memory.
 */
export function slimReading({ apiVersion, kind, metadata }: KubeObject): KubeObject | undefined {
  const { name, resourceVersion, labels, annotations = {} } = metadata;
  if ((annotations[LAST_APPLIED]?.length ?? 0) > KEPT_BYTES) return undefined;
  const marks = Object.entries(annotations).filter(([key]) =>
    [TRACKING_ID, INSTALLATION_ID, LAST_APPLIED].includes(key),
  );
  return { apiVersion, kind, metadata: { name, resourceVersion, labels, annotations: Object.fromEntries(marks) } };
}

/**
 * The labels that would be lost if a sync deleted them all. The API server restores a Namespace's name label itself.
 */
export function otherLabels({ labels }: Marks, labelKey: string): string[] {
  return Object.keys(labels).filter((key) => key !== labelKey && key !== 'kubernetes.io/metadata.name');
}

export function syncOptionsOf(object: KubeObject): string[] | undefined {
  return object.metadata.annotations?.['argocd.argoproj.io/sync-options']?.split(',').map((option) => option.trim());
}

/** Whether the id comes from Argo CD or from us, and not from a person or another controller. */
export function hasTrustedId({ idWriter }: Marks): boolean {
  return idWriter === TOOL || idWriter === 'argocd-server' || isArgoManager(idWriter);
}

/** The object whose id a controller has written onto this one. People who paste an id do not come back to do it again. */
export function idCopiedFrom(marks: Marks): ObjectRef | undefined {
  const { id, idWriter, ref } = marks;
  if (!idWriter || hasTrustedId(marks) || /^(kubectl|oc$|before-first-apply$)/.test(idWriter)) return undefined;
  const source = parseId(id ?? '');
  if (!source?.name || namesObject(source, ref)) return undefined;
  const { group, kind, namespace, name } = source;
  return { cluster: ref.cluster, group, kind, namespace, name };
}

export function lastApplied(object: KubeObject): KubeObject | undefined {
  const text = object.metadata.annotations?.[LAST_APPLIED];
  if (!text) return undefined;
  try {
    const parsed: unknown = JSON.parse(text);
    return isRecord(parsed) && isRecord(parsed.metadata) ? (parsed as KubeObject) : undefined;
  } catch {
    // An apply cannot read it either, so it causes no label to be deleted.
    return undefined;
  }
}

/** Objects that Argo CD treats as owned although they have no owner reference. */
function hasImplicitOwner(ref: ObjectRef, annotations: StringMap): boolean {
  return (
    isKind(ref, '', 'Endpoints') ||
    (isKind(ref, '', 'Secret') && 'kubernetes.io/service-account.uid' in annotations) ||
    (ref.kind === 'ClusterServiceVersion' && 'olm.operatorGroup' in annotations)
  );
}
