import { isCrd, keyOf, refOf, type KubeObject, type Metadata, type ObjectRef } from '../common/kube-object.ts';
import { someLeaf } from '../common/values.ts';
import {
  revisionsOf,
  sourcesOf,
  type Application,
  type Destination,
  type IgnoreRule,
  type OperationState,
  type Resource,
  type ResourceName,
  type Sources,
} from './application.ts';
import { askedBy, type AskedBy } from './asked-by.ts';
import { digest } from './difference.ts';
import { isBlocked, isRunning, leftoverIn, type Leftover } from './leftover.ts';
import { doubtAboutFields } from './understood.ts';

/** An Application cut down to what decisions need, so that thousands fit in memory. It holds no source values. */
export interface App {
  /** `namespace/name`, as the argocd CLI takes it. */
  name: string;
  namespace: string;
  shortName: string;
  /** The name in labels and tracking ids. */
  instance: string;
  project: string;
  cluster: string;
  destination: Destination;
  /** Something can sync it unasked: its own auto-sync, or its ApplicationSet if that has a RollingSync. */
  automated?: { prune: boolean; selfHeal: boolean };
  /** Its sources have a null, as in Helm values, so Argo CD never finds them equal to those that it has recorded. */
  hasNull?: true;
  /** The ApplicationSet that owns it, as `namespace/name`. */
  set?: string;
  /** argocd-agent copies it to or from another cluster. */
  mirrored: boolean;
  syncOptions: string[];
  /** The field manager whose fields a server-side apply takes over first, unless the app has that switched off. */
  migratedManager?: string;
  ignoreRules: IgnoreRule[];
  /** It has managedNamespaceMetadata. */
  managesNamespace: boolean;
  /** It has manifest-generate-paths, so Argo CD skips commits that change nothing in those paths. */
  skipsCommits: boolean;
  /** Whether its compare options ask for a server-side diff or refuse one. `hasServerSideDiff` says what follows. */
  serverSideDiff?: boolean;
  /** Its spec has `sources`, even if only one, so that its revisions are given by position. */
  severalSources?: true;
  /** It is absent where the status shows that a new render gives the same objects. */
  renderDoubt?: RenderDoubt;
  notifies: boolean;
  helmRelease?: string;
  /** It has the skip-reconcile annotation. */
  paused: boolean;
  deleting: boolean;
  syncStatus: string;
  healthy: boolean;
  /** False when Argo CD could not render or compare it; `resources` is unreliable then. */
  compared: boolean;
  /** Its status is about other sources or another destination than its spec has now. */
  stale: boolean;
  /** The first thing about it that is not known to be harmless to our sync. */
  unfamiliar?: string;
  resources: Resource[];
  revision: string;
  specDigest: string;
  busy: boolean;
  /** Its operation waits for a sync window or a retry, or was abandoned, and will not end soon. */
  stalled: boolean;
  /** A window has stopped its operation, whose record lists objects as applied or has lost a null. */
  parked?: { by: string; startedAt: string };
  /**
   * Its present or last operation. `mark` changes whenever that starts, ends or applies more objects. One that has been
   * asked for and not begun has no `startedAt`.
   */
  operation?: { startedAt?: string; mark: string };
  lastOperation?: LastOperation;
  /** The number in its history of the last sync of the whole app, or -1. */
  lastDeploy: number;
  /** What one of our syncs has left in its `status.operationState`. */
  leftover?: Leftover;
}

interface LastOperation {
  askedBy: AskedBy;
  failed: boolean;
  /** It has succeeded, and was no dry run. */
  deployed: boolean;
  /** It came from the sources that the spec has now. */
  fromSpec: boolean;
  /** It did, and from the revision at which the app was last compared. */
  atThisRevision: boolean;
  /** It was at another revision, and the app may not have been compared since. */
  aheadOfStatus: boolean;
  /** It was `argocd app sync --local`. Argo CD then compares with those manifests, and renders none. */
  local: boolean;
}

interface RenderDoubt {
  /** For how long after its last sync it has stayed Synced. */
  syncedForMs: number;
  /** A Secret that its last operation, a self-heal, wrote again. */
  healedSecret?: string;
}

const GENERATE_PATHS = 'argocd.argoproj.io/manifest-generate-paths';
export const COMPARE_OPTIONS = 'argocd.argoproj.io/compare-options';

function asksForServerSideDiff(annotations: Record<string, string>): boolean | undefined {
  const answer = /ServerSideDiff=(true|false)/.exec(annotations[COMPARE_OPTIONS] ?? '')?.[1];
  return answer === undefined ? undefined : answer === 'true';
}

export function summarise(application: Application, controlNamespace: string, cluster: string): App {
  const { metadata, spec, status = {} } = application;
  const namespace = metadata.namespace ?? '';
  const annotations = metadata.annotations ?? {};
  const automated = spec.syncPolicy?.automated;
  const set = metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
  const conditions = new Set(status.conditions?.map((condition) => condition.type));
  const state = status.operationState;
  const syncStatus = status.sync?.status ?? 'Unknown';
  // The record of a sync loses a null in the sources. Auto-sync then never sees them as deployed, and so answers any
  // drift with a sync, as if the app had self-heal.
  const hasNull = someLeaf(sourcesOf(spec), (leaf) => leaf === null);
  const helm = (status.sourceTypes ?? [status.sourceType]).indexOf('Helm');
  return {
    name: `${namespace}/${metadata.name}`,
    namespace,
    shortName: metadata.name,
    instance: instanceName(application, controlNamespace),
    project: spec.project || 'default',
    cluster,
    destination: spec.destination ?? {},
    automated:
      automated && automated.enabled !== false
        ? { prune: Boolean(automated.prune), selfHeal: Boolean(automated.selfHeal) || hasNull }
        : undefined,
    hasNull: hasNull || undefined,
    set: set && `${namespace}/${set.name}`,
    mirrored: 'argocd.argoproj.io/source-uid' in annotations,
    syncOptions: spec.syncPolicy?.syncOptions ?? [],
    migratedManager: spec.syncPolicy?.syncOptions?.includes('ClientSideApplyMigration=false')
      ? undefined
      : annotations['argocd.argoproj.io/client-side-apply-migration-manager'] || 'kubectl-client-side-apply',
    ignoreRules: spec.ignoreDifferences ?? [],
    managesNamespace: Boolean(spec.syncPolicy?.managedNamespaceMetadata),
    skipsCommits: GENERATE_PATHS in annotations,
    severalSources: Boolean(spec.sources?.length) || undefined,
    serverSideDiff: asksForServerSideDiff(annotations),
    renderDoubt: renderDoubtOf(application),
    notifies: Object.keys(annotations).some(isSubscription),
    helmRelease: helm < 0 ? undefined : (spec.sources?.[helm] ?? spec.source)?.helm?.releaseName || metadata.name,
    paused: /^(1|t|true)$/i.test(annotations['argocd.argoproj.io/skip-reconcile'] ?? ''),
    deleting: Boolean(metadata.deletionTimestamp),
    syncStatus,
    healthy: status.health?.status === 'Healthy',
    compared: syncStatus !== 'Unknown' && !conditions.has('ComparisonError') && !conditions.has('InvalidSpecError'),
    stale: isStale(application),
    unfamiliar: doubtAboutFields(application),
    resources: status.resources ?? [],
    revision: revisionsOf(status.sync).join(),
    specDigest: digest(spec),
    busy: isBusy(application),
    stalled:
      !application.operation ||
      state?.phase === 'Terminating' ||
      isBlocked(state) ||
      /Retrying attempt/i.test(state?.message ?? ''),
    parked:
      application.operation && isBlocked(state) && (hasNull || state?.syncResult?.resources?.length)
        ? { by: application.operation.initiatedBy?.username ?? 'Someone', startedAt: state?.startedAt ?? '' }
        : undefined,
    operation: operationOf(application),
    lastOperation: state && lastOperationOf(application, state),
    lastDeploy: status.history?.at(-1)?.id ?? -1,
    leftover: leftoverIn(application),
  };
}

function operationOf({ operation, status }: Application): App['operation'] {
  const state = status?.operationState;
  if (!operation && !state) return undefined;
  const { phase, startedAt, finishedAt, retryCount, syncResult } = state ?? {};
  const applied = syncResult?.resources?.map(({ kind, namespace, name, status: how }) => [kind, namespace, name, how]);
  const deploy = status?.history?.at(-1)?.id;
  return {
    startedAt: operation && !isRunning(state) ? undefined : startedAt,
    mark: digest([Boolean(operation), phase, startedAt, finishedAt, retryCount, deploy, applied]),
  };
}

/**
 * Plain manifests are steady. So is a source that is Synced at a revision which no sync has deployed, since a second
 * render then gave what the first had. With manifest-generate-paths, a new revision may have kept the old render.
 */
function renderDoubtOf(application: Application): RenderDoubt | undefined {
  const { metadata, spec, status = {} } = application;
  const { operationState: state, history = [], resources = [] } = status;
  const annotations = metadata.annotations ?? {};
  if (spec.sourceHydrator || state?.operation.sync?.manifests?.length) return undefined;
  const isCurrent = !isStale(application);
  const isSynced =
    isCurrent &&
    !isBusy(application) &&
    (status.sync?.status ?? 'Unknown') !== 'Unknown' &&
    resources.every((resource) => resource.status !== 'OutOfSync' || resource.requiresPruning);
  const last = isSynced && !(GENERATE_PATHS in annotations) ? state?.syncResult : undefined;
  const isSteady = sourcesOf(spec).every((source, index) => {
    const type = isCurrent && sourceTypeOf(application, index);
    const isPlain = type ? type === 'Directory' : withoutEmpty(source?.directory) !== undefined;
    if (isPlain || (source?.ref && !source.path && !source.chart)) return true;
    const revision = revisionsOf(status.sync)[index];
    if (!last || !revision || !revisionsOf(last)[index]) return false;
    return [last, ...history].every((sync) => !revisionsOf(sync).includes(revision));
  });
  if (isSteady) return undefined;
  const healed = state?.operation.initiatedBy?.automated ? state.operation.sync?.resources : undefined;
  return {
    syncedForMs: (last && Date.parse(status.reconciledAt ?? '') - Date.parse(state?.finishedAt ?? '')) || 0,
    healedSecret: healed?.find(({ group, kind }) => !group && kind === 'Secret')?.name,
  };
}

/** How Argo CD last rendered a source, such as `Helm`. It says nothing after a render that failed. */
export function sourceTypeOf({ spec, status }: Application, index: number): string | undefined {
  return (spec.sources?.length ? status?.sourceTypes?.[index] : status?.sourceType) || undefined;
}

function lastOperationOf({ spec, status }: Application, state: OperationState): LastOperation {
  const { phase, operation, syncResult, finishedAt = '' } = state;
  const fromSpec = syncResult !== undefined && sameSources(syncResult, spec);
  const sameRevision = revisionsOf(syncResult).join() === revisionsOf(status?.sync).join();
  return {
    askedBy: askedBy(state),
    failed: phase === 'Failed' || phase === 'Error',
    deployed: phase === 'Succeeded' && !operation.sync?.dryRun,
    fromSpec,
    atThisRevision: !syncResult || (sameRevision && fromSpec),
    aheadOfStatus: !sameRevision && Date.parse(status?.reconciledAt ?? '') <= Date.parse(finishedAt),
    local: Boolean(operation.sync?.manifests?.length),
  };
}

/** The namespace of the Argo CD that an app belongs to. */
export function controllerOf({ status, metadata }: Application): string {
  return status?.controllerNamespace || (metadata.namespace ?? '');
}

export function instanceName({ metadata }: Application, controlNamespace: string): string {
  return metadata.namespace === controlNamespace ? metadata.name : `${metadata.namespace}_${metadata.name}`;
}

export function isSubscription(annotation: string): boolean {
  return annotation.startsWith('notifications.argoproj.io/subscri');
}

export function isBusy({ operation, status }: Application): boolean {
  return Boolean(operation) || isRunning(status?.operationState);
}

function isStale({ spec, status }: Application): boolean {
  const compared = status?.sync?.comparedTo;
  if (!compared) return false;
  const moved = (['name', 'server', 'namespace'] as const).some(
    (field) => spec.destination?.[field] && spec.destination[field] !== compared.destination?.[field],
  );
  // Under a source hydrator the spec has no source to compare.
  return moved || (!spec.sourceHydrator && !sameSources(compared, spec));
}

/** Argo CD drops empty options such as `directory: {recurse: false}` when it records a source. */
export function sameSources(one: Sources, other: Sources): boolean {
  return digest(withoutEmpty(sourcesOf(one))) === digest(withoutEmpty(sourcesOf(other)));
}

export function resourceRef(cluster: string, { group = '', kind, namespace = '', name }: ResourceName): ObjectRef {
  return { cluster, group, kind, namespace, name };
}

/** Where Argo CD puts a manifest as Git has it, which may lack its namespace, or have one that its kind does not take. */
export function placesIn(app: App): (manifest: KubeObject) => ObjectRef {
  const listed = new Set(app.resources.map((resource) => keyOf(resourceRef(app.cluster, resource))));
  return (manifest) => {
    const ref = refOf(app.cluster, manifest);
    const unscoped = { ...ref, namespace: '' };
    if (listed.has(keyOf(unscoped))) return unscoped;
    return { ...ref, namespace: ref.namespace || (app.destination.namespace ?? '') };
  };
}

/**
 * The metadata of those of an app's manifests that show the tracking method. Argo CD marks neither an ordinary CRD nor
 * the Namespace that it makes up for managedNamespaceMetadata, and local manifests keep the marks that they came with.
 */
export function markedMetadata(app: App, manifests: KubeObject[]): Metadata[] {
  return (app.lastOperation?.local ? [] : manifests)
    .filter((manifest) => !isCrd(refOf('', manifest)) && !(app.managesNamespace && manifest.kind === 'Namespace'))
    .map(({ metadata }) => metadata);
}

/** Whether Argo CD compares the app with Git, and so will show what Git declares under the new method. */
export const showsGit = (app: App): boolean => app.compared && !app.paused && !app.lastOperation?.local;

/** Whether Git has this resource, as an ordinary object that a sync applies. */
export function isInGit(app: App, resource: Resource): boolean {
  return app.compared && Boolean(resource.status) && !resource.hook && !resource.requiresPruning;
}

export function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpty) : undefined;
  if (typeof value !== 'object' || value === null) return value || undefined;
  const entries = Object.entries(value).map(([field, inner]) => [field, withoutEmpty(inner)] as const);
  const kept = entries.filter(([, inner]) => inner !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** Argo CD dates an operation by its own clock, in whole seconds. */
const CLOCK_SLACK_MS = 2000;

/** Whether the app's present or last operation has surely begun after this time, which is by the API server's clock. */
export const hasBegunSince = ({ operation }: App, time: number): boolean =>
  Date.parse(operation?.startedAt ?? '') > time + CLOCK_SLACK_MS;
