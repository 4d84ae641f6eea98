import type { GroupKind, KubeObject } from '../common/kube-object.ts';
import type { ResourceName } from '../tracking/application.ts';
import type { Limit } from '../tracking/neighbour.ts';

/** Everything outside the process that a step can reach. There is a live set and an in-memory one. */
export interface Ports {
  kubeconfig(): Promise<Kubeconfig>;
  kube(context: string): Kube;
  /** Where permission checks and dry runs go. A rehearsal sends them to the real cluster, if it has one. */
  dryRun(context: string): Kube;
  /** The argocd CLI, for the installation in this context and namespace. */
  argo(context: string, namespace: string): Argo;
  clock: Clock;
}

export interface Kubeconfig {
  current?: string;
  contexts: { name: string; server: string; namespace?: string }[];
}

export interface Clock {
  now(): number;
  sleep(milliseconds: number, signal: AbortSignal): Promise<void>;
  /** Calls `tick` at this interval, until the returned function is called. It does not keep the process alive. */
  every(milliseconds: number, tick: () => void): () => void;
}

export interface Kind extends GroupKind {
  version: string;
  /** The plural in URLs and RBAC rules. */
  resource: string;
  namespaced: boolean;
  /** Every version that is served, where discovery has found several. */
  versions?: string[];
}

export interface Target {
  kind: Kind;
  namespace: string;
  name: string;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** Give up on transient errors sooner than `--timeout`, where the caller has a way to do without. */
  retryBudgetMs?: number;
  /** So many tries are made even if a slow failure has used up that budget. */
  leastTries?: number;
}

export interface ReadOptions extends CallOptions {
  metadataOnly?: boolean;
}

export interface ListOptions extends ReadOptions {
  namespace?: string;
  name?: string;
  cursor?: string;
  /** A shorter page than the usual one. */
  limit?: number;
  /** As things stood just before this resourceVersion. Kubernetes keeps that for some minutes, then says `expired`. */
  before?: string;
}

export interface PatchOptions extends ReadOptions {
  /** The app whose object this is, for the journal. */
  of?: string;
  dryRun?: boolean;
  /** The reading that the patch was made from. The journal takes the values that it replaces from there. */
  before?: object;
}

export interface Access {
  verb: string;
  kind: Kind;
  namespace?: string;
  name?: string;
}

/** In the order of `groupVersions`. Where the kinds are undefined, that group version has to be asked for them. */
export type KindsByVersion = Map<string, Kind[] | undefined>;

export interface Kube {
  /** The API server's clock. */
  time(options?: CallOptions): Promise<number>;
  /** Every `group/version`, with each group's preferred version first. */
  groupVersions(options?: CallOptions): Promise<string[]>;
  /** The kinds of one group version that can be listed and watched. Argo CD can track no others. */
  kinds(groupVersion: string, options?: CallOptions): Promise<Kind[]>;
  /** Both of those in one round trip, or undefined if the server cannot do that. */
  allKinds?(options?: CallOptions): Promise<KindsByVersion | undefined>;
  can(access: Access, options?: CallOptions): Promise<boolean>;
  /** One page. */
  list(kind: Kind, options?: ListOptions): Promise<{ items: KubeObject[]; cursor?: string }>;
  /** Undefined only when the server says that there is no such object. */
  get(target: Target, options?: ReadOptions): Promise<KubeObject | undefined>;
  /** A JSON merge patch. With `metadata.resourceVersion` in it, a newer object is a conflict. */
  patch(target: Target, patch: object, options?: PatchOptions): Promise<KubeObject>;
  create(target: Target, object: KubeObject): Promise<KubeObject>;
  remove(target: Target, resourceVersion: string): Promise<void>;
}

export interface ArgoCluster extends Limit {
  name: string;
  server: string;
  /** False when Argo CD reports that it cannot connect. */
  connected: boolean;
  /** Its Secret has the annotation skip-reconcile, on which 3.4 and later leave all its apps alone. */
  paused?: boolean;
}

/** The revision of an app's one `source`, or of each of its `sources`. */
export type Revisions = { revision: string } | { revisions: string[] };

export interface Argo {
  /** True in core mode, where it sees only the apps in its own namespace and reports the CLI's version. */
  readonly core: boolean;
  version(options?: CallOptions): Promise<string>;
  projectUids(options?: CallOptions): Promise<string[]>;
  clusters(options?: CallOptions): Promise<ArgoCluster[]>;
  can(action: string, scope: string, options?: CallOptions): Promise<boolean>;
  /**
   * What the controller last compared, with no hooks. Given revisions, it is what the repo server renders now, with no
   * namespace filled in. Secret values are masked.
   */
  manifests(app: string, source: 'git' | 'live' | Revisions, options?: CallOptions): Promise<KubeObject[]>;
  /** Whether Argo CD can read this object from its cluster right now. Its own connection state comes from a cache. */
  reaches(app: string, resource: ResourceName, options?: CallOptions): Promise<boolean>;
  patchResource(app: string, resource: ResourceName, patch: object, before?: object): Promise<void>;
}

function builtIn(apiVersion: string, kind: string, resource: string, namespaced = true): Kind {
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  return { group, version, kind, resource, namespaced };
}

export const APPLICATION = builtIn('argoproj.io/v1alpha1', 'Application', 'applications');
export const APPLICATION_SET = builtIn('argoproj.io/v1alpha1', 'ApplicationSet', 'applicationsets');
export const APP_PROJECT = builtIn('argoproj.io/v1alpha1', 'AppProject', 'appprojects');
export const CONFIG_MAP = builtIn('v1', 'ConfigMap', 'configmaps');
export const SECRET = builtIn('v1', 'Secret', 'secrets');
export const NAMESPACE = builtIn('v1', 'Namespace', 'namespaces', false);
export const LEASE = builtIn('coordination.k8s.io/v1', 'Lease', 'leases');
export const STATEFUL_SET = builtIn('apps/v1', 'StatefulSet', 'statefulsets');
export const DEPLOYMENT = builtIn('apps/v1', 'Deployment', 'deployments');
export const CRD = builtIn('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions', false);

export const IN_CLUSTER = { name: 'in-cluster', server: 'https://kubernetes.default.svc' };

/** What we call a pod's own access to its cluster. No kubeconfig has it, so kubectl is given no context for it. */
export const POD_CONTEXT = '(in-cluster)';

export function apiVersionOf({ group, version }: Pick<Kind, 'group' | 'version'>): string {
  return group ? `${group}/${version}` : version;
}

/** The kind as kubectl takes it, such as `deployments.apps`. */
export function resourceName({ resource, group }: Kind): string {
  return group ? `${resource}.${group}` : resource;
}
