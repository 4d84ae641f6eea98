import { isDeepStrictEqual } from 'node:util';
import { withoutEmpty } from './app.ts';
import type { Application, Operation } from './application.ts';
import { isArgoManager, owns } from './compare.ts';
import { TOOL } from './id.ts';
import { tagIn } from './sync-record.ts';

/**
 * Who asked for a sync that met ours, given every version of the app from the one that our request was written on.
 *
 * Argo CD's API refuses a request while an operation is on the app, but a patch of `operation` is taken. If ours has not
 * started, the two run as one, on our object alone. If it has, the controller ends both when ours is done, and the last
 * version shows no trace of theirs. A request that comes just after ours has ended inherits from its record.
 */
export function requestersThatMet([before, first, ...later]: Application[]): string[] {
  const ours = first?.operation;
  if (!ours || tagIn(ours) === undefined) return [];
  const running = later.findIndex(({ operation }) => !operation);
  const [during, [ended, ...after]] = running < 0 ? [later, []] : [later.slice(0, running), later.slice(running)];
  const met = during.filter(({ operation }) => !isDeepStrictEqual(gist(operation), gist(ours)));
  let asking: Application | undefined;
  for (const version of after) {
    const state = version.status?.operationState;
    if (!state || isDeepStrictEqual(state, before?.status?.operationState)) break;
    if (version.operation) asking = version;
    if (asking && !isDeepStrictEqual(state, ended?.status?.operationState)) met.push(asking);
  }
  return [...new Set(met.map(requesterOf))];
}

/** Argo CD adds and drops empty fields in these parts of an operation when it rewrites the app, as for an edit. */
function gist({ retry, sync: { source, sources, syncOptions, ...sync } = {}, ...rest }: Operation = {}): unknown {
  return [rest, sync, withoutEmpty({ retry, source, sources, syncOptions })];
}

function requesterOf({ operation, metadata }: Application): string {
  const { username = TOOL } = operation?.initiatedBy ?? {};
  if (username !== TOOL) return username;
  const writer = metadata.managedFields?.findLast(
    (entry) => entry.manager !== TOOL && !isArgoManager(entry.manager) && owns(entry, ['operation']),
  );
  return writer ? `Someone using ${writer.manager}` : 'Someone';
}
