import { isDeepStrictEqual } from 'node:util';
import {
  revisionsOf,
  type Application,
  type Operation,
  type OperationState,
  type ResourceName,
} from './application.ts';
import { TOOL } from './id.ts';

export const APPLICATION_SETS = 'applicationset-controller';

/**
 * What one of our syncs has left in `status.operationState`. The controller merge-patches that field, and reads an
 * operation back from it after the first wave or hook. So an operation that is written without clearing the field, as
 * kubectl and an ApplicationSet write theirs, takes over every part of the last one that it does not set itself.
 *
 * - `own`: the record of our operation.
 * - `inherited`: the record of a later operation that has taken parts of ours, and has skipped nothing.
 * - `narrowed`: the same, of an operation that went on with our list of objects in place of the whole app.
 */
export type Leftover = 'own' | 'inherited' | 'narrowed';

/** The value of the `info` entry by which we recognise our own operations. */
export function tagIn(operation: Operation | undefined): string | undefined {
  return operation?.info?.find(({ name }) => name === TOOL)?.value;
}

export function isRunning(state: OperationState | undefined): boolean {
  return state?.phase === 'Running' || state?.phase === 'Terminating';
}

/** Whether a sync window is stopping the operation. Only the controller's message tells. */
export function isBlocked(state: OperationState | undefined): boolean {
  return /blocked by sync window/i.test(state?.message ?? '');
}

/** Whether an operation has our tag, and nothing that someone else's patch has added. */
export function isOurOperation(operation: Operation | undefined): boolean {
  const { prune, dryRun, syncStrategy } = operation?.sync ?? {};
  const added =
    prune || dryRun || syncStrategy?.hook || syncStrategy?.apply?.force || operation?.initiatedBy?.automated;
  return tagIn(operation) !== undefined && !added;
}

export function leftoverIn(application: Application): Leftover | undefined {
  const { operation, status } = application;
  const state = status?.operationState;
  if (isOurOperation(operation)) return 'own';
  if (!state) return undefined;
  if (tagIn(state.operation) === undefined && !hasInheritedList(application, state)) return undefined;
  const requestedByOthers = operation !== undefined && isRunning(state);
  if (isOurOperation(state.operation) && !requestedByOthers && !isAtOtherRevision(state) && !appliedUnlisted(state)) {
    return 'own';
  }
  const whole = isInHistory(application, state) || appliedAll(application, state) || state.operation.sync?.dryRun;
  return whole ? 'inherited' : 'narrowed';
}

/**
 * Whether someone else's operation inherited our list of objects although its own `info` replaced our tag. It must have
 * the shape of our syncs: a list of objects, a pinned revision and the `apply` strategy. A person can ask for that too,
 * so there must also be a sign that two requests were merged, such as a second strategy or a result beyond the list.
 */
function hasInheritedList(application: Application, state: OperationState): boolean {
  const { sync = {}, initiatedBy, retry } = state.operation;
  const pins = revisionsOf(sync);
  if (!sync.resources?.length || !sync.syncStrategy?.apply || pins.length === 0) return false;
  // Only a commit SHA must equal the result's revision: a branch or tag is resolved, and a retry may take a newer
  // commit.
  const isFixed = pins.every((pin) => /^[\da-f]{40}$/.test(pin)) && !retry?.refresh;
  return (
    initiatedBy?.username === APPLICATION_SETS ||
    initiatedBy?.username === TOOL ||
    sync.syncStrategy.hook !== undefined ||
    (isFixed && isAtOtherRevision(state)) ||
    appliedUnlisted(state) ||
    isInHistory(application, state)
  );
}

function isAtOtherRevision({ operation, syncResult }: OperationState): boolean {
  const reached = revisionsOf(syncResult);
  return reached.length > 0 && !isDeepStrictEqual(reached, revisionsOf(operation.sync));
}

/** The namespace is left out, because a sync result gives one even for a cluster-scoped object. */
const key = ({ group = '', kind, name }: ResourceName): string => `${group}/${kind}/${name}`;

function appliedAll({ status }: Application, { syncResult }: OperationState): boolean {
  const [applied, wanted] = [syncResult?.resources ?? [], status?.resources ?? []];
  const keys = new Set(applied.map(key));
  return wanted.length > 0 && applied.length >= wanted.length && wanted.every((resource) => keys.has(key(resource)));
}

/** Whether the sync applied an object that was not on its list. `CreateNamespace` adds a Namespace to any sync. */
function appliedUnlisted({ operation, syncResult }: OperationState): boolean {
  const listed = new Set(operation.sync?.resources?.map(key));
  return (syncResult?.resources ?? []).some((result) => result.kind !== 'Namespace' && !listed.has(key(result)));
}

/** Only a sync of the whole app enters the history. */
function isInHistory({ status }: Application, { startedAt, syncResult = {} }: OperationState): boolean {
  const last = status?.history?.at(-1);
  return (
    last?.deployStartedAt !== undefined &&
    last.deployStartedAt === startedAt &&
    isDeepStrictEqual(revisionsOf(last), revisionsOf(syncResult))
  );
}

/** Our tag less what it says of the app. */
export function withoutNote(tag: string): string {
  return tag.split(/ (?:after|replaces) /)[0] ?? tag;
}
