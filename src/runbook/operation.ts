import { hasFault, RetrackError } from '../errors.ts';
import { type App, isBusy } from '../tracking/app.ts';
import type { Application, Operation, OperationState, ResourceName } from '../tracking/application.ts';
import { mergeDiff } from '../tracking/compare.ts';
import { TOOL } from '../tracking/id.ts';
import { APPLY_OUT_OF_SYNC_ONLY } from '../tracking/routes.ts';
import { atLeast } from '../tracking/settings.ts';
import { appTarget, readApplication, requestRefresh } from './apps.ts';
import type { Run } from './run.ts';

export interface Request {
  wave: number;
  resources: ResourceName[];
  /** It is the only operation that this app needs. */
  alone: boolean;
}

/** `gone` means that the app was deleted, or that someone's later operation has replaced the record of ours. */
export type Outcome = { ended: 'succeeded' | 'gone' | 'blocked' } | { ended: 'failed'; why: string };

const NUDGE_MS = 10_000;

const tagOf = (run: Run, wave: number): string => `run ${run.checkpoint.runId} wave ${wave}`;

/** The tag on the app's present or last operation, if that is one of ours. */
export function ourTag({ operation, status }: Application): string | undefined {
  return (operation ?? status?.operationState?.operation)?.info?.find(({ name }) => name === TOOL)?.value;
}

/** The wave of the app's present or last operation, if this run started it. */
export function ourWave(run: Run, application: Application): number | undefined {
  const [, runId, wave] = /^run (\S+) wave (-?\d+)$/.exec(ourTag(application) ?? '') ?? [];
  return runId === run.checkpoint.runId ? Number(wave) : undefined;
}

/** Starts a sync of these resources alone, at the revision and source of this very reading of the app. */
export async function startOperation(run: Run, app: App, application: Application, request: Request): Promise<void> {
  const { revision, revisions, comparedTo } = application.status?.sync ?? {};
  const info = { name: TOOL, value: tagOf(run, request.wave) };
  if (revision && cliCanSay(run, app, application, request)) {
    return run.site.argo.sync(app.name, { revision, resources: request.resources, info });
  }
  const several = Boolean(application.spec.sources?.length);
  // 2.12 takes an operation that names its source for a rollback.
  const source =
    atLeast(run.site.version, 2, 13) && (several ? { sources: comparedTo?.sources } : { source: comparedTo?.source });
  const operation: Operation = {
    initiatedBy: { username: TOOL },
    info: [info],
    sync: {
      ...(several ? { revisions } : { revision }),
      ...source,
      resources: request.resources,
      syncOptions: optionsFor(app, request),
      syncStrategy: { apply: {} },
    },
  };
  // The old state is cleared, or the controller's merge patch would mix its prune flag and resources into ours.
  const patch = {
    metadata: { resourceVersion: application.metadata.resourceVersion },
    operation,
    status: { operationState: null },
  };
  await run.hub.kube.patch(appTarget(app), patch, { metadataOnly: true });
}

/** The app's own options, less the one that would skip every object, and one that could create a missing namespace. */
function optionsFor({ syncOptions, destination }: App, { resources }: Request): string[] {
  const namespaceExists = resources.some(({ namespace }) => namespace && namespace === destination.namespace);
  return syncOptions.filter(
    (option) => option !== APPLY_OUT_OF_SYNC_ONLY && (namespaceExists || option !== 'CreateNamespace=true'),
  );
}

/**
 * `argocd app sync` cannot pin a source, drop one option, switch off a retry or be made conditional. So it serves a
 * manual app of plain manifests, which has no parameter that could change under it, and needs one operation only.
 */
function cliCanSay(run: Run, app: App, { spec, status }: Application, request: Request): boolean {
  const { resources, alone } = request;
  return (
    alone &&
    !run.site.argo.core &&
    !run.site.settings.revisionNeedsOverride &&
    !app.automated &&
    !spec.syncPolicy?.retry &&
    !spec.sources?.length &&
    !spec.source?.directory &&
    status?.sourceType === 'Directory' &&
    optionsFor(app, request).length === app.syncOptions.length &&
    resources.length <= 200 &&
    resources.every(({ name }) => /^[\w.-]+$/.test(name))
  );
}

/** Waits for our operation. If it fails, hangs or is blocked, it is ended and `previous` is put back in its place. */
export async function finishOperation(
  run: Run,
  app: App,
  previous: OperationState | undefined,
  request?: Request,
): Promise<Outcome> {
  const { clock } = run.ports;
  let nudgeAt = clock.now() + NUDGE_MS;
  const look = async (): Promise<Outcome | undefined> => {
    const application = await readApplication(run, app);
    if (!application || ourTag(application) === undefined) return { ended: 'gone' };
    const state = application.status?.operationState;
    if (!state && clock.now() >= nudgeAt) {
      // 2.14 can miss an operation that arrives during a refresh, until the app next changes.
      await requestRefresh(run, [app]);
      nudgeAt = clock.now() + NUDGE_MS;
    }
    if (state && request && !isAsRequested(state.operation, request)) {
      return { ended: 'failed', why: 'Argo CD recorded another operation than the one requested' };
    }
    if (isBusy(application)) {
      return /blocked by sync window/.test(state?.message ?? '') ? { ended: 'blocked' } : undefined;
    }
    return state?.phase === 'Succeeded' ? { ended: 'succeeded' } : { ended: 'failed', why: failureOf(state) };
  };
  const outcome = (await run.waitFor(`operation ${app.name}`, look)) ?? {
    ended: 'failed',
    why: `its operation did not finish in ${run.timeoutMs / 1000} s`,
  };
  if (outcome.ended === 'failed' || outcome.ended === 'blocked') await withdraw(run, app, previous);
  return outcome;
}

/** A failed operation turns self-heal off, and a waiting one would run later at a stale revision. Only ours is touched. */
async function withdraw(run: Run, app: App, previous: OperationState | undefined): Promise<void> {
  const attempt = async (): Promise<true | undefined> => {
    const application = await readApplication(run, app);
    if (!application || ourTag(application) === undefined) return true;
    const state = application.status?.operationState;
    const applying = isBusy(application) && state !== undefined && !/blocked by sync window/.test(state.message ?? '');
    if (applying && state.phase === 'Terminating') return undefined;
    const change = applying
      ? { status: { operationState: { phase: 'Terminating' } } }
      : { operation: null, status: { operationState: mergeDiff(state, previous) } };
    const metadata = { resourceVersion: application.metadata.resourceVersion };
    await run.hub.kube.patch(appTarget(app), { metadata, ...change }, { metadataOnly: true });
    return applying ? undefined : true;
  };
  try {
    if (await run.waitFor(`withdraw ${app.name}`, () => run.despiteConflicts(attempt))) return;
  } catch (error) {
    if (hasFault(error, 'missing')) return;
    throw error;
  }
  throw new RetrackError(
    `Our operation on ${app.name} cannot be ended.`,
    'Check the controller, then resume.',
    'refused',
  );
}

/**
 * The state to put back when a killed run took the real one with it. Only apps whose last operation had succeeded are
 * synced, and our partial syncs add no history, so the last entry there describes it.
 */
export function stateFromHistory({ status }: Application): OperationState | undefined {
  const last = status?.history?.at(-1);
  if (!last) return undefined;
  const { revision = '', revisions, source, sources, deployedAt, deployStartedAt } = last;
  return {
    operation: { sync: { revision, revisions } },
    phase: 'Succeeded',
    message: 'successfully synced',
    startedAt: deployStartedAt ?? deployedAt,
    finishedAt: deployedAt,
    syncResult: { revision, revisions, source, sources },
  };
}

function isAsRequested({ sync = {}, retry }: Operation, { resources }: Request): boolean {
  const { apply, hook } = sync.syncStrategy ?? {};
  return !sync.prune && !retry?.limit && !hook && !apply?.force && sync.resources?.length === resources.length;
}

/** Argo CD's message can quote the object or the render command, so none is taken from a Secret or a failed render. */
function failureOf(state: OperationState | undefined): string {
  const failed = state?.syncResult?.resources?.find(({ status }) => status === 'SyncFailed');
  if (!failed) {
    return `its operation ended as ${state?.phase ?? 'nothing'}: ${state?.message?.split(':')[0] ?? 'no reason given'}`;
  }
  const reason = failed.kind === 'Secret' ? '' : `: ${failed.message?.split('\n').at(-1)?.slice(-300)}`;
  return `Argo CD could not apply ${failed.kind} ${failed.name}${reason}`;
}
