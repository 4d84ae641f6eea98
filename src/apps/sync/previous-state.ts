import { z } from 'zod';
import { sameSources, summarise } from '../../tracking/app.ts';
import type { Application, OperationState, Sources } from '../../tracking/application.ts';
import { autoSyncWork } from '../../tracking/auto-sync.ts';
import { TOOL } from '../../tracking/id.ts';
import { isOurOperation, isRunning, tagIn } from '../../tracking/leftover.ts';

const NOTE = ' replaces ';

const noteSchema = z
  .looseObject({
    phase: z.string(),
    operation: z.looseObject({ sync: z.looseObject({ from: z.string().optional() }) }),
    syncResult: z.looseObject({ from: z.string().optional() }).optional(),
  })
  .nullable();

/**
 * A sync replaces the app's `status.operationState`, which auto-sync reads. This note describes the old state and is
 * appended to our operation's `info` entry, so that a later run can restore it if this one is killed. The note appears
 * in Argo CD's logs and notifications, so it leaves out whatever may hold a secret: messages, info, manifests and
 * sources. For a source it says only where to find a copy, in our own operation or in the last history entry.
 */
export function noteOf({ status }: Application): string {
  const state = status?.operationState;
  if (!state) return `${NOTE}null`;
  const { phase, startedAt, finishedAt, operation, syncResult } = state;
  const places = Object.entries({ ours: status.sync?.comparedTo, history: status.history?.at(-1) });
  const byPlace = <T extends Sources>({ source, sources, ...rest }: T) => ({
    ...rest,
    from: (source ?? sources) && places.find(([, place]) => place && sameSources(place, { source, sources }))?.[0],
  });
  const { manifests, ...sync } = operation.sync ?? {};
  const { revision, revisions, source, sources } = syncResult ?? {};
  const note = {
    phase,
    startedAt,
    finishedAt,
    operation: { initiatedBy: operation.initiatedBy, retry: operation.retry, sync: byPlace(sync) },
    syncResult: syncResult && byPlace({ revision, revisions, source, sources }),
  };
  return NOTE + JSON.stringify(note);
}

/**
 * The `operationState` to write in place of our own, which an earlier run left behind. It is the state before it, taken
 * from the note or, if ours did not succeed, from the history. If that state is unknown, or restoring it would start an
 * auto-sync that was not due, our record stays with its request emptied.
 */
export function repairedState(application: Application): OperationState | undefined {
  const { operation, status } = application;
  const state = status?.operationState;
  const noted = notedState(application, tagIn(isOurOperation(operation) ? operation : state?.operation));
  // If our operation is unfinished or failed, it alone keeps auto-sync from running, so restore the old state anyway.
  if (!state || isRunning(state)) return noted ? noted.state : stateFromHistory(application);
  if (state.phase !== 'Succeeded' && noted) return noted.state;
  const earlier = noted ?? (state.phase === 'Succeeded' ? undefined : { state: stateFromHistory(application) });
  return earlier && !startsAutoSync(application, earlier.state) ? earlier.state : blanked(state);
}

/**
 * Our record with its request emptied. Auto-sync reads only the phase, the times and the result's revision and source.
 */
export function blanked(state: OperationState): OperationState {
  const { resources, ...syncResult } = state.syncResult ?? {};
  return { ...state, operation: { initiatedBy: {}, sync: {} }, syncResult: state.syncResult && syncResult };
}

/** The record of someone else's operation, without the fields that our syncs set. */
export function withoutOurs(state: OperationState): OperationState {
  const { info, initiatedBy = {}, sync = {}, ...operation } = state.operation;
  const { revision, revisions, source, sources, resources, syncOptions, syncStrategy, ...theirs } = sync;
  const { username, ...anonymous } = initiatedBy;
  const notes = info?.filter(({ name }) => name !== TOOL);
  return {
    ...state,
    operation: {
      ...operation,
      ...(notes?.length && { info: notes }),
      initiatedBy: username === TOOL ? anonymous : initiatedBy,
      sync: { ...theirs, ...(syncStrategy?.hook && { syncStrategy: { hook: syncStrategy.hook } }) },
    },
  };
}

/** Undefined for a tag of version 0.1.0, which has no note, and for one that cannot be read. */
function notedState(application: Application, tag = ''): { state?: OperationState } | undefined {
  const at = tag.indexOf(NOTE);
  if (at < 0) return undefined;
  let note;
  try {
    note = noteSchema.parse(JSON.parse(tag.slice(at + NOTE.length)));
  } catch {
    return undefined;
  }
  if (!note) return {};
  const { spec, status } = application;
  const ours = status?.operationState?.syncResult ?? spec;
  // A source that was found in neither place differs from the spec's, which is all that auto-sync asks about it.
  const withSources = ({ from, ...rest }: { from?: string }): Sources => {
    const { source, sources } =
      (from === 'ours' ? ours : from === 'history' ? status?.history?.at(-1) : undefined) ?? {};
    return { ...rest, ...(sources?.length ? { sources } : source && { source }) };
  };
  const operation = { ...note.operation, sync: withSources(note.operation.sync) };
  const syncResult = note.syncResult && { syncResult: withSources(note.syncResult) };
  return { state: { ...(note as OperationState), operation, ...syncResult } };
}

/** Rebuilds the state before our sync. That state was a success, or we would not have synced, and we add no history. */
function stateFromHistory({ status }: Application): OperationState | undefined {
  const last = status?.history?.at(-1);
  if (!last) return undefined;
  const { revision = '', revisions, source, sources, deployedAt, deployStartedAt } = last;
  return {
    operation: { initiatedBy: {}, sync: {} },
    phase: 'Succeeded',
    message: 'successfully synced',
    startedAt: deployStartedAt ?? deployedAt,
    finishedAt: deployedAt,
    syncResult: { revision, revisions, source, sources },
  };
}

function startsAutoSync(application: Application, operationState: OperationState | undefined): boolean {
  const acts = (candidate: Application): boolean => {
    const app = summarise(candidate, '', '');
    const { atThisRevision, failed } = app.lastOperation ?? {};
    return (
      autoSyncWork(app).length > 0 && (app.busy || !atThisRevision || (!failed && Boolean(app.automated?.selfHeal)))
    );
  };
  return !acts(application) && acts({ ...application, status: { ...application.status, operationState } });
}
