import { hasFault, RetrackError, tolerate, type Fault } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { dig } from '../common/values.ts';
import { TOOL } from '../tracking/id.ts';
import { AGGREGATED, isWatchable, readAggregated } from './aggregated-discovery.ts';
import { PageLengths } from './paging.ts';
import { apiVersionOf, type Kind, type Kube, type ReadOptions, type Target } from './ports.ts';
import { scrub } from './processes.ts';
import type { KubectlProxy, Request, Response } from './proxy.ts';

const JSON_TYPE = 'application/json';

interface Discovery {
  groups?: { preferredVersion?: { groupVersion: string }; versions: { groupVersion: string }[] }[];
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[] | null;
}

type ListPage = { items?: KubeObject[] | null; metadata?: { continue?: string } };

/** The Kubernetes API of one context, through its kubectl proxy. */
export function proxiedKube(proxy: Pick<KubectlProxy, 'send' | 'lastComplaint'>, context: string): Kube {
  const send = async (request: Request): Promise<Response> => {
    let response = await proxy.send(request);
    // client-go asks its credential plugin for a new token only after it has handed on a 401.
    if (response.status === 401) response = await proxy.send(request);
    if (response.status >= 300) throw failure(response, context, proxy.lastComplaint());
    return response;
  };
  const json = async <T>(request: Request, onText?: (text: string) => void): Promise<T> => {
    const { text } = await send(request);
    onText?.(text);
    try {
      return JSON.parse(text) as T;
    } catch (error) {
      throw new RetrackError(`Context ${context} sent an answer that is not JSON.`, CHECK_CLUSTER, 'transient').because(
        error,
      );
    }
  };
  /** Rejects an answer that lacks the list, as a gateway may send, so that it is not mistaken for an empty list. */
  const listing = async <T>(request: Request, field: string, onText?: (text: string) => void): Promise<T> => {
    const answer = await json<T>(request, onText);
    if (dig(answer, field) !== undefined || /List$/.test(String(dig(answer, 'kind')))) return answer;
    throw new RetrackError(`Context ${context} sent an answer that is not a list.`, CHECK_CLUSTER, 'transient');
  };
  const lengths = new PageLengths();
  const post = { 'content-type': JSON_TYPE };
  return {
    async time({ signal } = {}) {
      return Date.parse((await send({ method: 'GET', path: '/api', signal })).headers.date ?? '') || Date.now();
    },
    async groupVersions({ signal } = {}) {
      const { groups = [] } = await listing<Discovery>({ method: 'GET', path: '/apis', signal }, 'groups');
      const versions = groups.flatMap((group) => [group.preferredVersion ?? [], group.versions].flat());
      return ['v1', ...new Set(versions.map((version) => version.groupVersion))];
    },
    async kinds(groupVersion, { signal } = {}) {
      const [version = '', group = ''] = groupVersion.split('/').reverse();
      const path = basePath({ group, version });
      const { resources } = await listing<Discovery>({ method: 'GET', path, signal }, 'resources');
      return (resources ?? [])
        .filter(({ name, verbs }) => !name.includes('/') && isWatchable(verbs))
        .map(({ name, kind, namespaced }) => ({ group, version, kind, resource: name, namespaced }));
    },
    async allKinds({ signal } = {}) {
      const headers = { accept: AGGREGATED };
      try {
        return readAggregated(
          await Promise.all(['/api', '/apis'].map((path) => json({ method: 'GET', path, headers, signal }))),
        );
      } catch (error) {
        // A gateway may not know this form. If anything else is wrong, the older way of asking meets it too.
        const isRefusal = hasFault(error, 'transient', 'forbidden', 'missing', 'refused');
        if (!isRefusal || error.retryAfterMs !== undefined || signal?.aborted) throw error;
        return undefined;
      }
    },
    async can({ verb, kind: { group, resource }, namespace, name }, { signal } = {}) {
      const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
      const body = { spec: { resourceAttributes: { verb, group, resource, namespace, name } } };
      return dig(await json({ method: 'POST', path, headers: post, body, signal }), 'status', 'allowed') === true;
    },
    list: (kind, options = {}) =>
      lengths.read(kind, options, async (length) => {
        const { namespace = '', name, cursor, before, metadataOnly, signal } = options;
        const query = new URLSearchParams({ limit: String(length) });
        if (cursor) query.set('continue', cursor);
        if (name) query.set('fieldSelector', `metadata.name=${name}`);
        if (before) {
          query.set('resourceVersion', String(BigInt(before) - 1n));
          query.set('resourceVersionMatch', 'Exact');
        }
        let characters = 0;
        const path = `${pathOf({ kind, namespace, name: '' })}?${query.toString()}`;
        const request = { method: 'GET', path, headers: accept({ metadataOnly }, 'List'), signal };
        const page = await listing<ListPage>(request, 'items', (text) => (characters = text.length));
        const items = (page.items ?? []).map((item) => typed(item, kind));
        return { items, cursor: page.metadata?.continue || undefined, characters };
      }),
    async get(target, options = {}) {
      const request = { method: 'GET', path: pathOf(target), headers: accept(options), signal: options.signal };
      return json<KubeObject>(request).then((object) => typed(object, target.kind), tolerate('missing'));
    },
    async patch(target, body, options = {}) {
      const path = `${pathOf(target)}?fieldManager=${TOOL}${options.dryRun ? '&dryRun=All' : ''}`;
      const headers = { ...accept(options), 'content-type': 'application/merge-patch+json' };
      return typed(await json({ method: 'PATCH', path, headers, body, signal: options.signal }), target.kind);
    },
    create: (target, body) =>
      json({ method: 'POST', path: `${pathOf({ ...target, name: '' })}?fieldManager=${TOOL}`, headers: post, body }),
    async remove(target, resourceVersion) {
      const body = { preconditions: { resourceVersion } };
      await send({ method: 'DELETE', path: pathOf(target), headers: post, body });
    },
  };
}

function basePath(kind: Pick<Kind, 'group' | 'version'>): string {
  return `${kind.group ? '/apis' : '/api'}/${apiVersionOf(kind)}`;
}

function pathOf({ kind, namespace, name }: Target): string {
  const parts = [...(kind.namespaced && namespace ? ['namespaces', namespace] : []), kind.resource, name];
  return `${basePath(kind)}/${parts.filter(Boolean).map(encodeURIComponent).join('/')}`;
}

/** Plain JSON is always accepted too, because some aggregated APIs cannot send metadata alone. */
function accept({ metadataOnly }: ReadOptions, suffix = ''): Record<string, string> {
  const partial = `${JSON_TYPE};as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1,`;
  return { accept: `${metadataOnly ? partial : ''}${JSON_TYPE}` };
}

/** Sets `apiVersion` and `kind`, which list items and metadata-only answers do not carry. */
function typed(object: KubeObject, kind: Kind): KubeObject {
  object.apiVersion = apiVersionOf(kind);
  object.kind = kind.kind;
  return object;
}

const CHECK_CLUSTER = 'Check that the cluster is up and the context is right, then try again.';

function failure({ status, headers, text }: Response, context: string, complaint: string): RetrackError {
  const said =
    scrub(statusMessage(text) || complaint || text)
      .slice(0, 1000)
      .trim() || `HTTP ${status}`;
  const error = (remedy: string, fault: Fault, retryAfterMs?: number): RetrackError =>
    new RetrackError(`Context ${context}: ${said}`, remedy, fault, retryAfterMs);
  if (status === 401 || /getting credentials/.test(said)) {
    return new RetrackError(`kubectl is not logged in to context ${context}: ${said}`, 'Log in to the cluster again.');
  }
  if (/admission webhook|AdmissionPolicy|failed calling webhook/.test(said) && status < 500) {
    return error('Exempt the object from that policy for the migration, or correct the object.', 'refused');
  }
  if (status === 403 && / cannot \w+ /.test(said)) {
    return error('Grant that permission; see docs/permissions.md.', 'forbidden');
  }
  if (status === 404) return error('Check the name, the namespace and the context.', 'missing');
  if (status === 409) return error('Something keeps changing this object. Try again when it is quiet.', 'conflict');
  if (status === 410) return error('The list took too long to read. Try again.', 'expired');
  if (status === 429) {
    const seconds = Number(headers['retry-after']) || 1;
    return error('The API server is overloaded. Try again with a lower --concurrency.', 'transient', seconds * 1000);
  }
  return status >= 500 ? error(CHECK_CLUSTER, 'transient') : error('Correct what the server names.', 'refused');
}

function statusMessage(text: string): string | undefined {
  try {
    const message = dig(JSON.parse(text), 'message');
    return typeof message === 'string' ? message : undefined;
  } catch {
    return undefined;
  }
}
