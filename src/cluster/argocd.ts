import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { z } from 'zod';
import { hasFault, RetrackError } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { dig, isRecord } from '../common/values.ts';
import { SKIP_RECONCILE } from '../tracking/settings.ts';
import { argocdFailure, isFromArgo, isFromDestination } from './argocd-failure.ts';
import { patchResourceArguments, resourceArguments } from './commands.ts';
import type { Argo, CallOptions } from './ports.ts';
import { runProgram } from './processes.ts';

export interface ArgocdOptions {
  core: boolean;
  env: Record<string, string | undefined>;
  timeoutMs: number;
}

const SKIP_RECONCILE_VALUES = /^(1|t|T|true|True|TRUE)$/;

const versions = z.object({ server: z.object({ Version: z.string() }) });
const projects = z.array(z.object({ metadata: z.object({ uid: z.string().default('') }) })).nullable();
const annotations = z.record(z.string(), z.string()).nullish();
const scope = { namespaces: z.array(z.string()).optional(), clusterResources: z.boolean().optional() };
const clusters = z
  .array(z.looseObject({ name: z.string().default(''), server: z.string(), annotations, ...scope }))
  .nullable();

/** Argo CD, through its CLI and that CLI's own login. */
export function argocdCli({ core, env, timeoutMs }: ArgocdOptions): Argo {
  const run = async (words: string[], { signal }: CallOptions = {}): Promise<string> => {
    const result = await runProgram('argocd', core ? [...words, '--core'] : words, { env, timeoutMs, signal });
    if (result.failed) throw argocdFailure(words, result.stderr);
    return result.stdout;
  };
  const parse = async <T>(words: string[], read: (text: string) => T, options?: CallOptions): Promise<T> => {
    const text = await run(words, options);
    try {
      return read(text);
    } catch (error) {
      throw new RetrackError(
        `\`argocd ${words.join(' ')}\` printed something that cannot be read.`,
        'Use an argocd CLI of the same version as the server.',
        'refused',
      ).because(error);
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
        namespaces: cluster.namespaces,
        clusterResources: cluster.clusterResources,
        connected: dig(cluster, 'info', 'connectionState', 'status') !== 'Failed',
        paused: SKIP_RECONCILE_VALUES.test(cluster.annotations?.[SKIP_RECONCILE] ?? ''),
      })),
    can: async (action, scope, options) =>
      (await run(['account', 'can-i', action, 'applications', scope], options)).trim() === 'yes',
    manifests: (app, source, options) =>
      parse(['app', 'manifests', app, ...sourceArguments(source)], objectsIn, options),
    async reaches(app, resource, options) {
      try {
        // This is the only read-only command that fetches a live object in every version of Argo CD.
        await run(['app', 'actions', 'list', app, ...resourceArguments(resource)], options);
        return true;
      } catch (error) {
        if (hasFault(error, 'transient', 'forbidden', 'refused') && isFromDestination(error)) return false;
        // If the cluster drops packets, the call times out. A failure of Argo CD itself has a different message.
        if (hasFault(error, 'transient') && !isFromArgo(error)) return false;
        // The remaining faults concern only this object or app, so the cluster counts as reachable.
        if (hasFault(error, 'missing', 'forbidden', 'refused')) return true;
        throw error;
      }
    },
    patchResource: async (app, resource, patch) =>
      void (await run(patchResourceArguments(app, resource, JSON.stringify(patch)))),
  };
}

function objectsIn(text: string): KubeObject[] {
  const documents = loadAll(text, null, { schema: CORE_SCHEMA }).filter((document) => document !== null);
  if (documents.every(isObject)) return documents;
  throw new Error('A document is no Kubernetes object.');
}

function isObject(document: unknown): document is KubeObject {
  return isRecord(document) && typeof document.apiVersion === 'string' && isRecord(document.metadata);
}

/** Argo CD passes over `--revision` in silence where an app has `sources`. */
function sourceArguments(source: Parameters<Argo['manifests']>[1]): string[] {
  if (typeof source === 'string') return source === 'live' ? ['--source=live'] : [];
  if ('revision' in source) return [`--revision=${source.revision}`];
  return source.revisions.flatMap((revision, index) => [`--revisions=${revision}`, `--source-positions=${index + 1}`]);
}
