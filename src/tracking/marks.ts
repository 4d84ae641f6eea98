import { isArgoManager, owns } from './compare.ts';
import { INSTALLATION_ID, LAST_APPLIED, TOOL, TRACKING_ID } from './id.ts';
import {
  isKind,
  isRecord,
  type KubeObject,
  type ManagedFields,
  type ObjectRef,
  refOf,
  type StringMap,
} from './object.ts';

/** The tracking metadata of a live object. It keeps nothing of the last-applied annotation, which can hold secrets. */
export interface Marks {
  ref: ObjectRef;
  labels: StringMap;
  id?: string;
  /** The field manager that holds the id. */
  idWriter?: string;
  installationId?: string;
  owned: boolean;
  writtenByArgo: boolean;
  /** Whether Argo CD has applied it with a tracking id. */
  appliedWithId: boolean;
  hasLastApplied: boolean;
  /** Last-applied lists the tracking label and no other, so a later apply would remove every label. */
  wipePending: boolean;
  syncOptions?: string[];
}

const ID_PATH = ['metadata', 'annotations', TRACKING_ID];

export function readMarks(cluster: string, object: KubeObject, labelKey: string): Marks {
  const { labels = {}, annotations = {}, managedFields = [] } = object.metadata;
  const ref = refOf(cluster, object);
  const applied = lastApplied(object)?.metadata;
  const appliedLabels = Object.keys(applied?.labels ?? {});
  const idHolders = managedFields.filter((entry) => owns(entry, ID_PATH)).map((entry) => entry.manager);
  return {
    ref,
    labels,
    id: annotations[TRACKING_ID],
    idWriter: idHolders.find(isArgoManager) ?? idHolders[0],
    installationId: annotations[INSTALLATION_ID] || undefined,
    owned: Boolean(object.metadata.ownerReferences?.length) || hasImplicitOwner(ref, annotations),
    writtenByArgo: managedFields.some((entry) => isArgoManager(entry.manager) && isApply(entry, ref, labelKey)),
    appliedWithId: applied?.annotations?.[TRACKING_ID] !== undefined || idHolders.some(isArgoManager),
    hasLastApplied: LAST_APPLIED in annotations,
    wipePending: appliedLabels.length === 1 && appliedLabels[0] === labelKey,
    syncOptions: syncOptionsOf(object),
  };
}

/** The controller writes the status of every Application, under the name that it also has with Replace. */
function isApply(entry: ManagedFields, ref: ObjectRef, labelKey: string): boolean {
  if (!isKind(ref, 'argoproj.io', 'Application') || entry.manager === 'argocd-controller') return true;
  return owns(entry, ID_PATH) || owns(entry, ['metadata', 'labels', labelKey]);
}

const KEPT_BYTES = 4096;

/** Just enough of an object to make a conditional patch of its marks, unless that is too much to keep for thousands. */
export function slimReading({ apiVersion, kind, metadata }: KubeObject): KubeObject | undefined {
  const { name, resourceVersion, labels, annotations = {} } = metadata;
  if ((annotations[LAST_APPLIED]?.length ?? 0) > KEPT_BYTES) return undefined;
  const marks = Object.entries(annotations).filter(([key]) =>
    [TRACKING_ID, INSTALLATION_ID, LAST_APPLIED].includes(key),
  );
  return { apiVersion, kind, metadata: { name, resourceVersion, labels, annotations: Object.fromEntries(marks) } };
}

/** The labels that a wipe would cost. The API server puts a Namespace's name label back by itself. */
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

export function lastApplied(object: KubeObject): KubeObject | undefined {
  const text = object.metadata.annotations?.[LAST_APPLIED];
  if (!text) return undefined;
  try {
    const parsed: unknown = JSON.parse(text);
    return isRecord(parsed) && isRecord(parsed.metadata) ? (parsed as KubeObject) : undefined;
  } catch {
    // No apply can use it either, so it wipes nothing.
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
