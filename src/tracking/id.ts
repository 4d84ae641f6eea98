import type { KubeObject, ObjectRef } from '../common/kube-object.ts';

export const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
export const INSTALLATION_ID = 'argocd.argoproj.io/installation-id';
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
export const REFRESH = 'argocd.argoproj.io/refresh';

/** Argo CD's default label key, which most charts declare themselves. */
export const SHARED_KEY = 'app.kubernetes.io/instance';
/** The one key that Argo CD also writes into pod templates. */
export const LEGACY_KEY = 'applications.argoproj.io/app-name';

/** Our name as a field manager, on the Lease and in operations. */
export const TOOL = 'argocd-retrack';
/** The label of a probe, which is a temporary copy of an Application. */
export const PROBE_LABEL = `${TOOL}/probe`;

export const isProbe = ({ metadata }: KubeObject): boolean => metadata.labels?.[PROBE_LABEL] !== undefined;

const LABEL_BYTES = 63;

export type TrackingId = Omit<ObjectRef, 'cluster'> & { instance: string };

/** A cluster-scoped object has no namespace of its own, so its id carries the app's destination namespace. */
export function buildId(instance: string, ref: ObjectRef, destinationNamespace: string): string {
  return `${instance}:${ref.group}/${ref.kind}:${ref.namespace || destinationNamespace}/${ref.name}`;
}

/** Splits at the first two colons only, since a name may contain more. Argo CD ignores an id that does not parse. */
export function parseId(text: string): TrackingId | undefined {
  const match = /^([^:]*):([^:/]*)\/([^:/]*):([^/]*)\/([^/]*)$/.exec(text);
  if (!match) return undefined;
  const [, instance = '', group = '', kind = '', namespace = '', name = ''] = match;
  return { instance, group, kind, namespace, name };
}

/** Whether an id is about the object that carries it, and not copied from another. */
export function namesObject(id: TrackingId, ref: ObjectRef): boolean {
  const sameNamespace = ref.namespace === '' || id.namespace === ref.namespace;
  return id.group === ref.group && id.kind === ref.kind && id.name === ref.name && sameNamespace;
}

export function fitsInLabel(instance: string): boolean {
  return Buffer.byteLength(instance) <= LABEL_BYTES;
}

/** The label's value under `annotation+label`. */
export function truncateLabel(instance: string): string {
  return fitsInLabel(instance) ? instance : instance.slice(0, LABEL_BYTES).replace(/[^a-z0-9]+$/i, '');
}
