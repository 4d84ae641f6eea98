import type { KubeObject } from '../common/kube-object.ts';
import { isRecord, someLeaf } from '../common/values.ts';
import { revisionsOf, sourcesOf, type Application } from './application.ts';
import { syncOptionsOf } from './marks.ts';

/**
 * What is known of a field, option or annotation: `true` if it is harmless to our sync, or the reason why it is not, or
 * the same for each of its own fields. Whatever is in no table here keeps its app or object from being synced.
 */
export type Classified = true | string | { [name: string]: Classified };
type Table<T extends Classified = Classified> = Record<string, T>;

const harmless = (names: string): Table<true> => Object.fromEntries(names.split(/\s+/).map((name) => [name, true]));

const NAMED = harmless('name value');
const RETRY = { ...harmless('limit refresh'), backoff: harmless('duration factor maxDuration') };
const PLUGIN = 'a plugin renders it, from inputs that no revision pins';

/** Our operation carries a copy of each source, so a field that only steers the rendering is pinned with it. */
const SOURCE = {
  ...harmless('repoURL path chart targetRevision ref name'),
  directory: { ...harmless('recurse include exclude disableExtensionFilter'), jsonnet: harmless('extVars tlas libs') },
  helm: harmless(`apiVersions fileParameters ignoreMissingValueFiles kubeVersion namespace parameters passCredentials
    releaseName skipCrds skipSchemaValidation skipTests valueFiles values valuesObject version`),
  kustomize: harmless(`apiVersions commonAnnotations commonAnnotationsEnvsubst commonLabels components
    forceCommonAnnotations forceCommonLabels ignoreMissingComponents images kubeVersion labelIncludeTemplates
    labelWithoutSelector namePrefix nameSuffix namespace patches replicas version`),
  plugin: PLUGIN,
  tagPrefix: 'its tagPrefix changes how Argo CD reads a revision',
};

/** Our operation clears the last one's record, so it inherits none of this. */
const OPERATION = {
  info: NAMED,
  initiatedBy: harmless('username automated'),
  retry: RETRY,
  sync: {
    ...harmless('autoHealAttemptsCount prune resources revision revisions source sources syncOptions'),
    syncStrategy: { apply: harmless('force'), hook: harmless('force') },
    dryRun: 'its last sync was a dry run, which hides how it was deployed',
    manifests: 'it was last synced from local manifests, so it keeps the label until it is synced from Git',
  },
};

export const APPLICATION_FIELDS: Table = {
  ...harmless('apiVersion kind metadata'),
  operation: OPERATION,
  spec: {
    ...harmless('project revisionHistoryLimit'),
    destination: harmless('name namespace server'),
    ignoreDifferences: harmless('group kind name namespace jqPathExpressions jsonPointers managedFieldsManagers'),
    info: NAMED,
    source: SOURCE,
    sources: SOURCE,
    sourceHydrator: 'its source is hydrated, and cannot be pinned',
    syncPolicy: {
      automated: harmless('allowEmpty enabled prune selfHeal'),
      retry: RETRY,
      syncOptions: true,
      managedNamespaceMetadata: 'a sync would reapply managedNamespaceMetadata',
    },
  },
  status: {
    ...harmless(`conditions controllerNamespace health history observedAt reconciledAt resourceHealthSource resources
      sourceHydrator sourceType sourceTypes summary sync`),
    operationState: {
      ...harmless('finishedAt message phase retryCount startedAt'),
      operation: OPERATION,
      syncResult: harmless('managedNamespaceMetadata resources revision revisions source sources'),
    },
  },
};

/** The options that decide how an object is applied. They are the only ones that our operation takes from the app. */
export const APPLY_OPTIONS = harmless(`ServerSideApply=true ServerSideApply=false
  ClientSideApplyMigration=true ClientSideApplyMigration=false`);

const OPTIONS: Table<true | string> = {
  ...APPLY_OPTIONS,
  ...harmless(`ApplyOutOfSyncOnly=true ApplyOutOfSyncOnly=false CreateNamespace=true CreateNamespace=false
    FailOnSharedResource=true FailOnSharedResource=false RespectIgnoreDifferences=true RespectIgnoreDifferences=false
    SkipDryRunOnMissingResource=true SkipDryRunOnMissingResource=false Prune=true Prune=false Prune=confirm
    PruneLast=true PruneLast=false PrunePropagationPolicy=foreground PrunePropagationPolicy=background
    PrunePropagationPolicy=orphan Delete=false Delete=confirm Replace=false Force=false Validate=true Validate=false`),
  'Replace=true': 'Replace=true: a sync would rewrite or recreate it',
  'Force=true': 'Force=true: a sync could recreate it',
};

const COMPARE_OPTIONS = harmless(`IgnoreExtraneous ServerSideDiff=true ServerSideDiff=false
  IncludeMutationWebhook=true IncludeMutationWebhook=false`);

const PREFIX = 'argocd.argoproj.io/';
const ANNOTATIONS = harmless(`client-side-apply-migration-manager compare-options deletion-approved hook-delete-policy
  hydrate hydrate-timestamp ignore-default-links ignore-healthcheck ignore-resource-updates installation-id
  managed-by-url manifest-generate-paths refresh refresh-timestamp skip-reconcile sync-options sync-wave tracking-id`);

/** The first thing about an app, its last sync included, that is not known to be harmless. */
export function doubtAboutFields(application: Application): string | undefined {
  const { spec, status = {} } = application;
  const state = status.operationState;
  const sources = sourcesOf(spec);
  return (
    firstDoubt(application, APPLICATION_FIELDS, '') ??
    doubtAboutOptions([...(spec.syncPolicy?.syncOptions ?? []), ...(state?.operation.sync?.syncOptions ?? [])]) ??
    doubtAboutAnnotations(application) ??
    ([status.sourceType, status.sourceTypes].flat().includes('Plugin') ? PLUGIN : undefined) ??
    (survivesPatch([sources, state])
      ? undefined
      : 'its values have a null or a huge number, which a patch would lose') ??
    (revisionsOf(status.sync).filter(Boolean).length === sources.length ? undefined : 'a source has no revision to pin')
  );
}

export function doubtAboutOptions(options: string[] = []): string | undefined {
  return doubtAmong(options, OPTIONS, 'sync option');
}

export function doubtAboutAnnotations(object: KubeObject): string | undefined {
  const { annotations = {} } = object.metadata;
  const names = Object.keys(annotations).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
  const compareOptions = annotations[`${PREFIX}compare-options`]?.split(',').map((option) => option.trim());
  return (
    doubtAmong(names, ANNOTATIONS, 'Argo CD annotation') ??
    doubtAmong(compareOptions ?? [], COMPARE_OPTIONS, 'compare option') ??
    doubtAboutOptions(syncOptionsOf(object))
  );
}

const entryOf = <T extends Classified>(table: Table<T>, name: string, what: string): T | string =>
  (Object.hasOwn(table, name) && table[name]) || `the ${what}${name} is not known to be harmless`;

function doubtAmong(names: string[], table: Table<true | string>, sort: string): string | undefined {
  return names.flatMap((name) => (name ? entryOf(table, name, `${sort} `) : [])).find((entry) => entry !== true);
}

function firstDoubt(value: unknown, classified: Classified, path: string): string | undefined {
  if (classified === true || value === undefined || value === null) return undefined;
  if (Array.isArray(value)) return value.map((item) => firstDoubt(item, classified, path)).find(Boolean);
  if (typeof classified === 'string') return classified;
  return Object.entries(isRecord(value) ? value : {})
    .map(([name, inner]) => firstDoubt(inner, entryOf(classified, name, `field ${path}`), `${path}${name}.`))
    .find(Boolean);
}

/** A merge patch drops a null, and JavaScript has already rounded an integer above 2^53. */
function survivesPatch(value: unknown): boolean {
  return !someLeaf(
    value,
    (leaf) => leaf === null || (typeof leaf === 'number' && Math.abs(leaf) > Number.MAX_SAFE_INTEGER),
  );
}
