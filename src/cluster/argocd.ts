import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { z } from 'zod';
import { type Fault, hasFault, RetrackError } from '../errors.ts';
import { dig, isRecord, type KubeObject } from '../tracking/object.ts';
import { patchResourceArguments, resourceArguments, syncArguments } from './commands.ts';
import type { Argo, CallOptions } from './ports.ts';
import { runProgram } from './processes.ts';

export interface ArgocdOptions {
  core: boolean;
  env: Record<string, string | undefined>;
  timeoutMs: number;
}

const LOG_IN = 'Log in with `argocd login`, set ARGOCD_SERVER and ARGOCD_AUTH_TOKEN, or use --core.';
const TRY_AGAIN = 'Check that Argo CD is up and that `argocd app list` works, then try again.';

/** The CLI has the same exit code for nearly every failure, so its words decide. The first match wins. */
const FAILURES: [RegExp, Fault, string][] = [
  [
    /Unauthenticated|token is expired|invalid session|no session information|address unspecified|oauth2:/i,
    'terminal',
    LOG_IN,
  ],
  [
    /another operation is already|has been modified|blocked by sync window|auto-sync currently|is deleting|failed to patch Secret/i,
    'conflict',
    TRY_AGAIN,
  ],
  [/admission webhook|AdmissionPolicy/, 'refused', 'Exempt the object from that policy, or correct the object.'],
  [/message larger than max/, 'refused', 'Raise ARGOCD_GRPC_MAX_SIZE_MB, for the CLI and the server.'],
  [/PermissionDenied|permission denied/i, 'forbidden', "Grant it in Argo CD's RBAC; see docs/permissions.md."],
  [/key is missing|no matching resource|not found as part of|code = NotFound/i, 'missing', TRY_AGAIN],
  [
    /Unavailable|DeadlineExceeded|ResourceExhausted|connection (refused|reset)|EOF|timeout|\b(429|50[0234])\b|dial /i,
    'transient',
    TRY_AGAIN,
  ],
];

const versions = z.object({ server: z.object({ Version: z.string() }) });
const projects = z.array(z.object({ metadata: z.object({ uid: z.string().default('') }) })).nullable();
const clusters = z.array(z.looseObject({ name: z.string().default(''), server: z.string() })).nullable();

/** Argo CD, through its CLI and that CLI's own login. */
export function argocdCli({ core, env, timeoutMs }: ArgocdOptions): Argo {
  const run = async (words: string[], { signal }: CallOptions = {}): Promise<string> => {
    const result = await runProgram('argocd', core ? [...words, '--core'] : words, { env, timeoutMs, signal });
    if (!result.failed) return result.stdout;
    const said = lastMessage(result.stderr);
    const [, fault = 'refused', remedy = TRY_AGAIN] = FAILURES.find(([pattern]) => pattern.test(said)) ?? [];
    const what = remedy === LOG_IN ? 'argocd is not logged in' : `\`argocd ${words.slice(0, 3).join(' ')}\` failed`;
    throw new RetrackError(`${what}: ${said}`, remedy, fault);
  };
  const parse = async <T>(words: string[], read: (text: string) => T, options?: CallOptions): Promise<T> => {
    const text = await run(words, options);
    try {
      return read(text);
    } catch {
      throw new RetrackError(
        `\`argocd ${words.join(' ')}\` printed something that cannot be read.`,
        'Use an argocd CLI of the same version as the server.',
        'refused',
      );
    }
  };
  const json = <T>(words: string[], schema: z.ZodType<T>, options?: CallOptions): Promise<T> =>
    parse([...words, '-o', 'json'], (text) => schema.parse(JSON.parse(text)), options);
  return {
    core,
    version: async (options) => (await json(['version'], versions, options)).server.Version,
    projectUids: async (options) =>
      (await json(['proj', 'list'], projects, options))?.map(({ metadata }) => metadata.uid) ?? [],
    clusters: async (options) =>
      ((await json(['cluster', 'list'], clusters, options)) ?? []).map((cluster) => ({
        name: cluster.name || cluster.server,
        server: cluster.server,
        connected: dig(cluster, 'info', 'connectionState', 'status') !== 'Failed',
      })),
    can: async (action, scope, options) =>
      (await run(['account', 'can-i', action, 'applications', scope], options)).trim() === 'yes',
    manifests: (app, source, options) =>
      parse(
        ['app', 'manifests', app, ...(source === 'live' ? ['--source=live'] : [])],
        (text) => loadAll(text, null, { schema: CORE_SCHEMA }).filter(isObject),
        options,
      ),
    async reaches(app, resource, options) {
      try {
        // The one command that fetches a live object in every version, and changes nothing.
        await run(['app', 'actions', 'list', app, ...resourceArguments(resource)], options);
        return true;
      } catch (error) {
        // "Unavailable" is about the way to Argo CD itself; any other failure to connect is about the way beyond it.
        if (hasFault(error, 'transient') && !error.message.includes('code = Unavailable')) return false;
        if (hasFault(error, 'missing', 'forbidden', 'refused')) return true;
        throw error;
      }
    },
    sync: async (app, request) => void (await run(syncArguments(app, request))),
    patchResource: async (app, resource, patch) =>
      void (await run(patchResourceArguments(app, resource, JSON.stringify(patch)))),
  };
}

function isObject(document: unknown): document is KubeObject {
  return isRecord(document) && typeof document.apiVersion === 'string' && isRecord(document.metadata);
}

/** Logs are JSON from 3.0 on, and `key="value"` text before. */
function lastMessage(stderr: string): string {
  const line = stderr.trim().split('\n').at(-1) ?? '';
  const quoted = /(?:"msg":|\bmsg=)("(?:[^"\\]|\\.)*")/.exec(line)?.[1];
  return (quoted?.slice(1, -1).replace(/\\(["\\])/g, '$1') ?? line).slice(0, 1000) || 'it gave no reason';
}
