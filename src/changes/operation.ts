import { hasFault, RetrackError } from '../common/errors.ts';
import { appTarget, readApplication } from '../installation/apps.ts';
import { repeatRefresh } from '../installation/refresh.ts';
import type { Installation } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import type { Application, Operation, OperationState, ResourceName } from '../tracking/application.ts';
import { digest, mergeDiff } from '../tracking/compare.ts';
import { TOOL } from '../tracking/id.ts';
import { blanked, noteOf, repairedState, withoutNote } from '../tracking/previous-state.ts';
import { atLeast } from '../tracking/settings.ts';
import { isBlocked, isOurs, isRunning, leftoverIn, tagIn } from '../tracking/sync-record.ts';
import { APPLY_OUT_OF_SYNC_ONLY } from '../tracking/sync-rules.ts';
import { reportNarrowed } from './sync-records.ts';

export interface Request {
  wave: number;
  resources: ResourceName[];
  /** It is the only operation that this app needs. */
  alone: boolean;
}

/** An operation that this invocation has asked for, with the reading of the app that it was started on. */
export interface Started {
  request: Request;
  replaced: Application;
}

/** `gone` means that the app was deleted, or that someone's later operation has replaced the record of ours. */
export type Outcome = { ended: 'succeeded' | 'gone' | 'blocked' } | { ended: 'failed'; why: string };

const NUDGE_MS = 10_000;
/**
 * A later operation can inherit from ours between its end and our next look, so the looks are under a second apart. A
 * slow operation means a busy controller, which each look slows further, so the pause is a share of the wait so far.
 */
const PAUSE = { leastMs: 100, share: 0.25, mostMs: 900 };
/** How long someone else's operation is waited for. */
export const BUSY_MS = 30_000;
const LONGEST_CLI_TAG = 8192;

const tagOf = (record: RunRecord, wave: number): string => `run ${record.checkpoint.runId} wave ${wave}`;

/** Whether the app's present or last operation is the one that this run asked for. */
export function hasLanded(record: RunRecord, { operation, status }: Application, { wave }: Request): boolean {
  const tags = [tagIn(operation), tagIn(status?.operationState?.operation)];
  return tags.some((tag) => tag !== undefined && withoutNote(tag) === tagOf(record, wave));
}

/** Starts a sync of these resources alone, at the revision and source of this very reading of the app. */
export async function startOperation(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  app: App,
  { request, replaced: application }: Started,
): Promise<void> {
  const { controlPlane } = installation;
  const { revision, revisions, comparedTo } = application.status?.sync ?? {};
  const info = { name: TOOL, value: tagOf(record, request.wave) + noteOf(application) };
  if (revision && info.value.length <= LONGEST_CLI_TAG && cliCanSay(installation, app, application, request)) {
    return installation.argo.sync(app.name, { revision, resources: request.resources, info });
  }
  const several = Boolean(application.spec.sources?.length);
  // 2.12 takes an operation that names its source for a rollback.
  const source =
    atLeast(installation.version, 2, 13) &&
    (several ? { sources: comparedTo?.sources } : { source: comparedTo?.source });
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
  await controlPlane.kube.patch(appTarget(app), patch, { metadataOnly: true, before: application });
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
function cliCanSay(installation: Installation, app: App, { spec, status }: Application, request: Request): boolean {
  const { resources, alone } = request;
  return (
    alone &&
    !installation.argo.core &&
    !installation.settings.revisionNeedsOverride &&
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

/**
 * Waits for our operation, ends it if it hangs or is blocked, and takes its record off the app. Without `started`, it
 * is one that an earlier invocation left.
 */
export async function finishOperation(
  migration: Pick<Migration, 'installation' | 'record'>,
  app: App,
  started?: Started,
): Promise<Outcome> {
  const { installation } = migration;
  const { session, controlPlane } = installation;
  const { clock } = session.ports;
  const began = clock.now();
  let nudgeAt = began + NUDGE_MS;
  let application: Application | undefined;
  const look = async (): Promise<Outcome | undefined> => {
    application = await readApplication(controlPlane, app);
    if (!application || leftoverIn(application) !== 'own') return { ended: 'gone' };
    const state = application.status?.operationState;
    const waiting = isOurs(application.operation);
    if (!state && clock.now() >= nudgeAt) {
      // 2.14 can miss an operation that arrives during a refresh, until the app next changes.
      await repeatRefresh(controlPlane, [app]);
      nudgeAt = clock.now() + NUDGE_MS;
    }
    if (state && started && !isAsRequested(state.operation, started.request)) {
      return { ended: 'failed', why: 'Argo CD recorded another operation than the one requested' };
    }
    if (waiting) return isBlocked(state) ? { ended: 'blocked' } : undefined;
    return state?.phase === 'Succeeded' ? { ended: 'succeeded' } : { ended: 'failed', why: failureOf(state) };
  };
  let outcome = await look();
  while (!outcome && clock.now() < began + session.timeoutMs) {
    const pause = Math.max(PAUSE.leastMs, (clock.now() - began) * PAUSE.share);
    await clock.sleep(Math.min(pause, PAUSE.mostMs), session.signal);
    outcome = await look();
  }
  if (application) await removeRecord(migration, app, application, started?.replaced);
  return outcome ?? { ended: 'failed', why: `its operation did not finish in ${session.timeoutMs / 1000} s` };
}

/**
 * Leaves nothing of ours on the app: a finished record would be inherited, a failed one turns self-heal off, and a
 * waiting operation would run later at a stale revision. Someone else's running operation is given a while, and is
 * never touched.
 */
async function removeRecord(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  app: App,
  seen: Application,
  replaced: Application | undefined,
): Promise<void> {
  const { session, controlPlane } = installation;
  const { clock } = session.ports;
  const patienceEnds = clock.now() + Math.min(BUSY_MS, session.timeoutMs / 2);
  let unused: Application | undefined = seen;
  const attempt = async (): Promise<true | undefined> => {
    let application = unused ?? (await readApplication(controlPlane, app));
    unused = undefined;
    // An ApplicationSet that keeps syncing an OutOfSync app leaves a fifth of a second between two operations.
    while (application && isHeirRunning(application)) {
      if (clock.now() >= patienceEnds) return true;
      await clock.sleep(PAUSE.leastMs, session.signal);
      application = await readApplication(controlPlane, app);
    }
    const leftover = application && leftoverIn(application);
    if (!application || !leftover) return true;
    const state = application.status?.operationState;
    const waiting = isOurs(application.operation);
    const applying = waiting && isRunning(state) && !isBlocked(state);
    if (applying && state?.phase === 'Terminating') return undefined;
    const next = replaced && leftover === 'own' ? stateBefore(application, replaced) : repairedState(application);
    const change = applying
      ? { status: { operationState: { phase: 'Terminating' } } }
      : { ...(waiting && { operation: null }), status: { operationState: mergeDiff(state, next) } };
    if (leftover === 'narrowed') reportNarrowed(record, app);
    const metadata = { resourceVersion: application.metadata.resourceVersion };
    await controlPlane.kube.patch(appTarget(app), { metadata, ...change }, { metadataOnly: true, before: application });
    return applying ? undefined : true;
  };
  try {
    if (await session.poll(() => session.retryOnConflict(attempt))) return;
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

/** Whether someone else's operation, which has inherited from one of ours, is running. */
function isHeirRunning(application: Application): boolean {
  const leftover = leftoverIn(application);
  return leftover !== undefined && leftover !== 'own' && isRunning(application.status?.operationState);
}

/** The state that our operation replaced, unless the history shows that a whole sync has come after that one. */
function stateBefore(application: Application, replaced: Application): OperationState | undefined {
  const state = application.status?.operationState;
  const overtaken = digest(application.status?.history?.at(-1)) !== digest(replaced.status?.history?.at(-1));
  return overtaken && state?.phase === 'Succeeded' ? blanked(application, state) : replaced.status?.operationState;
}

function isAsRequested({ sync = {}, retry }: Operation, { resources }: Request): boolean {
  return !retry?.limit && sync.resources?.length === resources.length;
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
