import type { KubeObject } from '../common/kube-object.ts';

/** The fields of Argo CD's Application resource that matter here. */
export interface Application extends KubeObject {
  spec: {
    project?: string;
    destination?: Destination;
    source?: Source;
    sources?: Source[];
    sourceHydrator?: unknown;
    ignoreDifferences?: IgnoreRule[];
    syncPolicy?: {
      automated?: { enabled?: boolean; prune?: boolean; selfHeal?: boolean } | null;
      syncOptions?: string[];
      retry?: unknown;
      managedNamespaceMetadata?: unknown;
    };
  };
  operation?: Operation;
  status?: {
    controllerNamespace?: string;
    sourceType?: string;
    sourceTypes?: string[];
    conditions?: { type: string; message?: string }[];
    health?: { status?: string };
    history?: (Revisions &
      Sources & {
        id?: number;
        deployedAt?: string;
        deployStartedAt?: string;
        initiatedBy?: Operation['initiatedBy'];
      })[];
    operationState?: OperationState;
    reconciledAt?: string;
    resources?: Resource[];
    sync?: Revisions & { status?: string; comparedTo?: Sources & { destination?: Destination } };
  };
}

export interface Destination {
  name?: string;
  server?: string;
  namespace?: string;
}

export interface Source {
  helm?: { releaseName?: string };
  [field: string]: unknown;
}

export interface Sources {
  source?: Source;
  sources?: Source[];
}

export interface Revisions {
  revision?: string;
  revisions?: string[];
}

export interface IgnoreRule {
  group?: string;
  kind?: string;
  name?: string;
  namespace?: string;
  jsonPointers?: string[];
}

export interface ResourceName {
  group?: string;
  kind: string;
  namespace?: string;
  name: string;
}

export interface Resource extends ResourceName {
  version?: string;
  status?: string;
  hook?: boolean;
  requiresPruning?: boolean;
  syncWave?: number;
}

export interface Operation {
  initiatedBy?: { username?: string; automated?: boolean };
  info?: { name: string; value: string }[];
  retry?: { limit?: number; refresh?: boolean };
  sync?: Revisions &
    Sources & {
      prune?: boolean;
      dryRun?: boolean;
      manifests?: string[];
      resources?: ResourceName[];
      syncOptions?: string[];
      syncStrategy?: { apply?: { force?: boolean }; hook?: { force?: boolean } };
    };
}

export interface OperationState {
  operation: Operation;
  phase: string;
  message?: string;
  startedAt?: string;
  finishedAt?: string;
  retryCount?: number;
  syncResult?: Revisions & Sources & { resources?: (ResourceName & { status?: string; message?: string })[] };
}

export function sourcesOf({ source, sources }: Sources): (Source | undefined)[] {
  return sources?.length ? sources : [source];
}

export function revisionsOf({ revision, revisions }: Revisions = {}): string[] {
  return revisions?.length ? revisions : revision ? [revision] : [];
}

/**
 * Why Argo CD could not compare an app.
 *
 * - `cluster`: the controller has failed to list the app's cluster, as it must again after each write of argocd-cm.
 * - `repo-server`: the controller got no answer from the repo server. That passes, and hits every app alike.
 * - `out-of-reach`: Git, a registry or the cluster did not answer, or refused the login. That can pass with no commit.
 * - `content`: what is in Git or in the spec does not render, which takes a commit or an edit to mend.
 */
export type RenderFailure = 'cluster' | 'repo-server' | 'out-of-reach' | 'content';

/** Argo CD gives the cause in words only. The first pattern that matches decides. */
const PASSING_FAILURES = [
  { failure: 'cluster', pattern: /error synchronizing cache state/ },
  { failure: 'repo-server', pattern: /code = (Unavailable|DeadlineExceeded|Canceled)/ },
  {
    failure: 'out-of-reach',
    pattern:
      /failed to list refs|authentication required|unauthorized|no such host|connection (refused|reset)|timeout|too many requests/i,
  },
] as const;

export function renderFailureOf({ status }: Application): RenderFailure {
  const said = (status?.conditions ?? []).flatMap(({ type, message = '' }) =>
    type === 'ComparisonError' ? message : [],
  );
  return PASSING_FAILURES.find(({ pattern }) => said.some((message) => pattern.test(message)))?.failure ?? 'content';
}

/** The words of a condition's message that show its cause to be one that may pass, if it has any. */
export function passingCause(message: string): string | undefined {
  return PASSING_FAILURES.map(({ pattern }) => pattern.exec(message)?.[0]).find(Boolean);
}
