import { z } from 'zod';
import { compareText } from './text.ts';

export const objectRef = z.object({
  cluster: z.string(),
  group: z.string(),
  kind: z.string(),
  namespace: z.string(),
  name: z.string(),
});

/** Where an object lives. `cluster` is Argo CD's name for the destination; `group` and `namespace` may be empty. */
export type ObjectRef = z.infer<typeof objectRef>;

export type StringMap = Record<string, string>;

export interface ManagedFields {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid?: string;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function refOf(cluster: string, { apiVersion, kind, metadata }: KubeObject): ObjectRef {
  return { cluster, group: groupOf(apiVersion), kind, namespace: metadata.namespace ?? '', name: metadata.name };
}

/** A map key for an object. Only the cluster's name may hold a slash, so the key is unambiguous. */
export function keyOf({ cluster, group, kind, namespace, name }: ObjectRef): string {
  return `${cluster}/${group}/${kind}/${namespace}/${name}`;
}

/** How people name an object, in messages and in `--accept`: `Service/shop/web`, `ClusterRole/reader`. */
export function nameOf({ kind, namespace, name }: ObjectRef): string {
  return namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}`;
}

export function isKind(ref: { group: string; kind: string }, group: string, kind: string): boolean {
  return ref.group === group && ref.kind === kind;
}

export const isSecret = (ref: { group: string; kind: string }): boolean => isKind(ref, '', 'Secret');

export const isCrd = (ref: { group: string; kind: string }): boolean =>
  isKind(ref, 'apiextensions.k8s.io', 'CustomResourceDefinition');

export type GroupKind = Pick<ObjectRef, 'group' | 'kind'>;

/** Other groups under k8s.io, such as the Gateway API's, are served by operators. */
const BUILT_IN =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

export const isBuiltIn = ({ group }: GroupKind): boolean => BUILT_IN.test(group);

/** Argo CD's controllers make nothing from the tracking label or id of these. */
const ARGO_KINDS = ['Application', 'ApplicationSet', 'AppProject'];

/** Whether an operator, and not Kubernetes or Argo CD, looks after this kind. */
export function isCustom(ref: GroupKind): boolean {
  return !isBuiltIn(ref) && !(ref.group === 'argoproj.io' && ARGO_KINDS.includes(ref.kind));
}

/** `Deployment.apps`, `Secret`. */
export const kindName = ({ group, kind }: GroupKind): string => (group ? `${kind}.${group}` : kind);

export function compareRefs(one: ObjectRef, other: ObjectRef): number {
  const differing = (['cluster', 'group', 'kind', 'namespace', 'name'] as const).find(
    (field) => one[field] !== other[field],
  );
  return differing ? compareText(one[differing], other[differing]) : 0;
}

export const isApplication = (ref: { group: string; kind: string }): boolean =>
  isKind(ref, 'argoproj.io', 'Application');

/** What a map by `keyOf` has for an object. Most such maps are empty, and then no key is built. */
export const lookUp = <T>(map: Map<string, T>, ref: ObjectRef): T | undefined =>
  map.size > 0 ? map.get(keyOf(ref)) : undefined;
