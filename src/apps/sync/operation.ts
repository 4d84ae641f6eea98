import { isDeepStrictEqual } from 'node:util';
import { RetrackError, tolerate } from '../../common/errors.ts';
import type { ObjectRef } from '../../common/kube-object.ts';
import { appTarget, readApplication, toApp } from '../../installation/apps.ts';
import type { ControlPlane } from '../../installation/control-plane.ts';
import type { Stock } from '../../installation/inventory/inventory.ts';
import { repeatRefresh } from '../../installation/refresh.ts';
import type { RunRecord } from '../../state/record.ts';
import { sameSources, type App } from '../../tracking/app.ts';
import { revisionsOf, type Application, type Operation, type OperationState } from '../../tracking/application.ts';
import { digest, mergeDiff } from '../../tracking/difference.ts';
import { TOOL } from '../../tracking/id.ts';
import { isBlocked, isOurOperation, isRunning, leftoverIn, tagIn, type Leftover } from '../../tracking/leftover.ts';
import { APPLY_OPTIONS } from '../../tracking/understood.ts';
import { blanked, noteOf, repairedState, withoutOurs } from './previous-state.ts';
import { deployedInPart, readRequesters, requestFindings } from './requests.ts';

/** What a sync works on, with as much of the run's record as it may use. */
export interface Syncing extends Stock {
  record: Pick<RunRecord, 'aim' | 'note' | 'noteLostRequests'>;
}

/** An operation that this invocation has asked for, with the reading of the app that it was started on. */
export interface Requested {
  operation: Operation;
  replaced: Application;
}

/**
 * `gone` means that the app was deleted, or that someone's later operation has replaced the record of ours. `met` means
 * that someone's request has merged into ours or inherited from it.
 */
export type OperationEnd = { ended: 'succeeded' | 'gone' | 'blocked' | 'met' } | { ended: 'failed'; why: string };

/** Just after a window has gone, the controller may not have seen that. */
const BLOCKED_MS = 3000;
const NUDGE_MS = 10_000;
/**
 * A later operation can inherit from ours between its end and our next look, so the looks are under a second apart. A
 * slow operation means a busy controller, which each look slows further, so the pause is a share of the wait so far.
 */
const PAUSE = { leastMs: 100, share: 0.25, mostMs: 900 };
/** How long someone else's operation is waited for. */
export const BUSY_MS = 30_000;

/**
 * A sync of this object alone, from the sources and revisions of this very reading of the app. Naming the sources is
 * what pins a `ref` source before 3.2 (util/argo, GetRefSources). The tag has the reading's version, from which a later
 * invocation can look for requests that met this one.
 */
export function operationFor(runId: string, application: Application, ref: ObjectRef): Operation {
  const { metadata, spec, status } = application;
  const { revision, revisions } = status?.sync ?? {};
  const { group, kind, namespace, name } = ref;
  const tag = `run ${runId} after ${metadata.resourceVersion}${noteOf(application)}`;
  const options = spec.syncPolicy?.syncOptions?.filter((option) => Object.hasOwn(APPLY_OPTIONS, option)) ?? [];
  return {
    initiatedBy: { username: TOOL },
    info: [{ name: TOOL, value: tag }],
    sync: {
      ...(spec.sources?.length ? { revisions, sources: spec.sources } : { revision, source: spec.source }),
      resources: [{ ...(group && { group }), kind, ...(namespace && { namespace }), name }],
      // The manifest has been seen to equal the live object. Validating it would be half of the controller's work.
      syncOptions: [...options, 'Validate=false'],
      syncStrategy: { apply: {} },
    },
  };
}

/** The old state is cleared, or the controller's merge patch would mix its prune flag and resources into ours. */
export async function startOperation(
  { kube }: ControlPlane,
  app: App,
  { operation, replaced }: Requested,
): Promise<void> {
  const metadata = { resourceVersion: replaced.metadata.resourceVersion };
  const patch = { metadata, operation, status: { operationState: null } };
  await kube.patch(appTarget(app), patch, { metadataOnly: true, before: replaced });
}

/** Whether the app's present or last operation is the one that we asked for. */
export function hasLanded({ operation, status }: Application, started: Requested): boolean {
  return [operation, status?.operationState?.operation].some(
    (one) => tagIn(one) === tagIn(started.operation) || hasOurList(one, started),
  );
}

/** A request that is merged into ours can replace the tag, and still have our object for its whole list. */
function hasOurList(operation: Operation | undefined, started: Requested | undefined): boolean {
  const { resources, syncStrategy } = operation?.sync ?? {};
  return !!started && !!syncStrategy?.apply && isDeepStrictEqual(resources, started.operation.sync?.resources);
}

/**
 * Waits for our operation, ends it if it hangs or is blocked, takes its record off the app, and reports the requests
 * that have met it. Without `started`, it is one that an earlier invocation left.
 */
export async function finishOperation(syncing: Syncing, app: App, started?: Requested): Promise<OperationEnd> {
  const { installation, record } = syncing;
  const { application, outcome } = await awaitEnd(installation, app, started);
  if (!application) return outcome;
  const tag =
    tagIn(started?.operation ?? application.operation) ?? tagIn(application.status?.operationState?.operation);
  const [, since] = /^run \S+ after (\S+)/.exec(tag ?? '') ?? [];
  const reportUpTo = async (latest: Application): Promise<boolean> => {
    if (since === undefined) return false;
    const requesters = await readRequesters(installation, latest, since);
    // Kubernetes keeps old versions for minutes only. By then an app that is Synced has lost no commit.
    if (requesters.is === 'known' || started || app.syncStatus !== 'Synced') {
      await record.noteLostRequests(toApp(installation, latest), requestFindings(app, requesters));
    }
    return requesters.is === 'known' && requesters.value.length > 0;
  };
  // After a kill, only our record leads a later invocation to look, so it stays until the requests are reported.
  const met = await reportUpTo(application);
  const latest = await removeRecord(syncing, app, application, started);
  return (latest === application ? met : await reportUpTo(latest)) ? { ended: 'met' } : outcome;
}

async function awaitEnd(
  controlPlane: ControlPlane,
  app: App,
  started?: Requested,
): Promise<{ application?: Application; outcome: OperationEnd }> {
  const { session } = controlPlane;
  const began = session.now();
  let nudgeAt = began + NUDGE_MS;
  for (let blockedAt: number | undefined; ;) {
    const application = await readApplication(controlPlane, app);
    const state = application?.status?.operationState;
    const operation = application?.operation;
    // Until the controller has recorded an operation, it may have read ours before another replaced it.
    if (!isOurOperation(operation) && !hasOurList(operation, started) && !(started && operation && !state)) {
      return {
        application,
        outcome: application && leftoverIn(application) === 'own' ? outcomeOf(state) : { ended: 'gone' },
      };
    }
    if (isBlocked(state) && (!started || session.now() >= (blockedAt ??= session.now()) + BLOCKED_MS)) {
      return { application, outcome: { ended: 'blocked' } };
    }
    if (session.now() >= began + session.timeoutMs) {
      const why = `its operation did not finish in ${session.timeoutMs / 1000} s`;
      return { application, outcome: { ended: 'failed', why } };
    }
    // The controller looks at an operation that is blocked, or that arrived during a refresh, when the app next changes.
    if (isBlocked(state) || (!state && session.now() >= nudgeAt)) {
      await repeatRefresh(controlPlane, [app]);
      nudgeAt = session.now() + NUDGE_MS;
    }
    const pause = Math.max(PAUSE.leastMs, (session.now() - began) * PAUSE.share);
    await session.sleep(Math.min(pause, PAUSE.mostMs));
  }
}

/**
 * Leaves nothing of ours on the app: a finished record would be inherited, a failed one turns self-heal off, and a
 * waiting operation would run later at a stale revision. Someone else's running operation is given a while, and is
 * never touched. Resolves with the app as it was last read.
 */
async function removeRecord(
  { installation, record }: Syncing,
  app: App,
  seen: Application,
  started: Requested | undefined,
): Promise<Application> {
  const { session, kube } = installation;
  const patienceEnds = session.now() + Math.min(BUSY_MS, session.timeoutMs / 2);
  const leftIn = (application: Application): Leftover | undefined =>
    leftoverIn(application) ??
    (hasOurList(application.status?.operationState?.operation, started) ? 'inherited' : undefined);
  let latest = seen;
  let looks = 0;
  const look = async (): Promise<Application | undefined> => {
    const application = looks++ === 0 ? seen : await readApplication(installation, app);
    latest = application ?? latest;
    return application;
  };
  const attempt = async (): Promise<true | undefined> => {
    let application = await look();
    // An ApplicationSet that keeps syncing an OutOfSync app leaves a fifth of a second between two operations.
    while (application && (leftIn(application) ?? 'own') !== 'own' && isRunning(application.status?.operationState)) {
      if (session.now() >= patienceEnds) return true;
      await session.sleep(PAUSE.leastMs);
      application = await look();
    }
    const leftover = application && leftIn(application);
    if (!application || !leftover) return true;
    const state = application.status?.operationState;
    const waiting = isOurOperation(application.operation);
    const applying = waiting && isRunning(state) && !isBlocked(state);
    if (applying && state?.phase === 'Terminating') return undefined;
    const own = started ? stateBefore(application, started.replaced) : repairedState(application);
    const next = state && leftover !== 'own' ? withoutOurs(state) : own;
    const change = applying
      ? { status: { operationState: { phase: 'Terminating' } } }
      : { ...(waiting && { operation: null }), status: { operationState: mergeDiff(state, next) } };
    if (leftover === 'narrowed') record.note('events', deployedInPart(app));
    const metadata = { resourceVersion: application.metadata.resourceVersion };
    await kube.patch(appTarget(app), { metadata, ...change }, { metadataOnly: true, before: application });
    return applying ? undefined : true;
  };
  const stuck = session.poll(() => session.retryOnConflict(attempt)).then((ended) => !ended, tolerate('missing'));
  if (!(await stuck)) return latest;
  throw new RetrackError(
    `Our operation on ${app.name} cannot be ended.`,
    'Check the controller, then resume.',
    'refused',
  );
}

/** The state that our operation replaced, unless the history shows that a whole sync has come after that one. */
function stateBefore(application: Application, replaced: Application): OperationState | undefined {
  const state = application.status?.operationState;
  const overtaken = digest(application.status?.history?.at(-1)) !== digest(replaced.status?.history?.at(-1));
  return overtaken && state?.phase === 'Succeeded' ? blanked(state) : replaced.status?.operationState;
}

function outcomeOf(state: OperationState | undefined): OperationEnd {
  if (state?.phase !== 'Succeeded') return { ended: 'failed', why: failureOf(state) };
  const [asked = {}, result = {}] = [state.operation.sync, state.syncResult];
  const isPinned = sameSources(asked, result) && isDeepStrictEqual(revisionsOf(asked), revisionsOf(result));
  return isPinned ? { ended: 'succeeded' } : { ended: 'failed', why: 'Argo CD synced another source than we named' };
}

/** Argo CD's message about a failed render can quote the command with its values, so only its first words are taken. */
function failureOf(state: OperationState | undefined): string {
  const failed = state?.syncResult?.resources?.find(({ status }) => status === 'SyncFailed');
  if (!failed) {
    return `its operation ended as ${state?.phase ?? 'nothing'}: ${state?.message?.split(':')[0] ?? 'no reason given'}`;
  }
  return `Argo CD could not apply ${failed.kind} ${failed.name}: ${failed.message?.split('\n').at(-1)?.slice(-300)}`;
}
