import { isDeepStrictEqual } from 'node:util';
import { APPLICATION } from '../../cluster/ports.ts';
import { hasFault } from '../../common/errors.ts';
import { known, unknown, type Reading } from '../../common/reading.ts';
import { commandLine } from '../../common/text.ts';
import type { Finding } from '../../findings/finding.ts';
import type { ControlPlane } from '../../installation/control-plane.ts';
import { withoutEmpty, type App } from '../../tracking/app.ts';
import type { Application, Operation } from '../../tracking/application.ts';
import { isArgoManager, owns } from '../../tracking/difference.ts';
import { TOOL } from '../../tracking/id.ts';
import { tagIn } from '../../tracking/leftover.ts';
import { finding } from '../codes.ts';

/** Who asked for a sync that met the one which we wrote on the version `since`. It needs the right to list, not to watch. */
export async function readRequesters(
  { kube }: ControlPlane,
  latest: Application,
  since: string,
): Promise<Reading<string[]>> {
  const { namespace, name } = latest.metadata;
  const versions = [latest];
  try {
    for (let before = latest.metadata.resourceVersion; before !== since;) {
      const [earlier] = (await kube.list(APPLICATION, { namespace, name, before })).items as Application[];
      if (!earlier || earlier.metadata.resourceVersion === before) return unknown('its earlier versions are gone');
      versions.push(earlier);
      before = earlier.metadata.resourceVersion;
    }
  } catch (error) {
    if (hasFault(error, 'expired', 'refused')) return unknown('the API server does not show its earlier versions');
    throw error;
  }
  return known(requestersThatMet(versions.reverse()));
}

export function requestFindings({ name }: App, requesters: Reading<string[]>): Finding[] {
  const messages =
    requesters.is === 'known'
      ? requesters.value.map((who) => `${who} asked for a sync of ${name} that met ours, and must sync again.`)
      : [`It is not known whether someone's request to sync ${name} met ours, because ${requesters.because}.`];
  return messages.map((message) => finding('sync-request-met', message, toSyncAgain(name)));
}

export function deployedInPart({ name }: App): Finding {
  const message = `${name} has been deploying only part of each commit, although its syncs report success.`;
  return finding('sync-deployed-part', message, toSyncAgain(name));
}

export const toSyncAgain = (app: string) => ({
  app,
  commands: ['diff', 'sync'].map((verb) => commandLine(['argocd', 'app', verb, app])),
});

/**
 * Who asked for a sync that met ours, given every version of the app from the one that our request was written on.
 *
 * Argo CD's API refuses a request while an operation is on the app, but a patch of `operation` is taken. If ours has not
 * started, the two run as one, on our object alone. If it has, the controller ends both when ours is done, and the last
 * version shows no trace of theirs. A request that comes just after ours has ended inherits from its record.
 */
function requestersThatMet([before, first, ...later]: Application[]): string[] {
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
