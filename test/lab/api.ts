import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { until } from './processes.ts';

/** Kinds that change by themselves and belong to no app. */
const UNLISTED = new Set(['Event', 'Lease', 'ComponentStatus', 'IPAddress', 'Endpoints', 'EndpointSlice']);

/** A small client of one API server. An object is named `Kind/namespace/name`, or `Kind//name` without a namespace. */
export function createApi(server, token) {
  // The lab's API servers make up their own certificates. They close a connection that has been idle for 90 s, and a
  // request that meets that is lost, so this side closes it sooner.
  const agent = new Agent({ keepAlive: true, timeout: 30_000, maxSockets: 16, rejectUnauthorized: false });
  // A watch keeps its connection, so it must not count against the others.
  const watcher = new Agent({ rejectUnauthorized: false });
  let kinds = new Map();

  const open = (method, path, body?, headers = {}) =>
    new Promise<import('node:http').IncomingMessage>((resolve, reject) => {
      const all = { authorization: `Bearer ${token}`, 'user-agent': 'lab', 'content-type': 'application/json' };
      request(
        server + path,
        { method, agent: path.includes('watch=1') ? watcher : agent, headers: { ...all, ...headers } },
        resolve,
      )
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });

  async function send(method, path, body?, headers?) {
    const response = await open(method, path, body, headers);
    const content = await text(response);
    if (response.statusCode >= 300) {
      throw Object.assign(new Error(`${method} ${path}: ${content}`), { status: response.statusCode });
    }
    return content.startsWith('{') ? JSON.parse(content) : content;
  }

  const unlessMissing = (promise) =>
    promise.catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));

  async function discover() {
    const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
    const lists = await Promise.all(['/api', '/apis'].map((path) => send('GET', path, undefined, { accept })));
    const found = new Map();
    for (const { metadata, versions } of lists.flatMap((list) => list.items)) {
      // The preferred version is listed first and must win, but it need not serve every kind of its group.
      for (const { version, resources = [] } of versions.toReversed()) {
        const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
        const root = metadata.name ? `/apis/${apiVersion}` : `/api/${version}`;
        for (const { resource, responseKind, verbs } of resources) {
          if (verbs.includes('list')) found.set(responseKind.kind, { apiVersion, root, resource });
        }
      }
    }
    kinds = found;
  }

  async function pathOf(id) {
    const [kind, namespace, name] = id.split('/');
    if (!kinds.has(kind)) await until(`the kind ${kind}`, () => discover().then(() => kinds.has(kind)), 30);
    const { root, resource } = kinds.get(kind);
    return [root, namespace && `namespaces/${namespace}`, resource, name].filter(Boolean).join('/');
  }

  async function list(kind, namespace = '') {
    const found = await unlessMissing(send('GET', await pathOf(`${kind}/${namespace}`)));
    return (found?.items ?? []).map((item) => ({ apiVersion: found.apiVersion, kind, ...item }));
  }

  /** Hands each event of a watch to `listener`. Resolves with the response, which can be destroyed to end it. */
  async function watch(collection, listener, query = '') {
    // Without a resourceVersion the watch needs progress reports, which an old etcd does not send.
    const path = `${await pathOf(collection)}?watch=1&resourceVersion=0${query}`;
    // The API server answers 429 until it has filled its cache of a new kind.
    const response = await until(`a watch of ${collection}`, async () => {
      const answer = await open('GET', path);
      if (answer.statusCode !== 200) throw new Error(await text(answer));
      return answer;
    });
    createInterface({ input: response })
      .on('line', (line) => listener(JSON.parse(line)))
      .on('error', () => {});
    return response;
  }

  const create = async (object) =>
    send('POST', await pathOf(`${object.kind}/${object.metadata.namespace ?? ''}`), object);

  /** Creates a CRD and waits for its schema. A controller that reads the schemas too soon cannot diff that kind on the server. */
  async function define(definition) {
    await create(definition);
    const { group, names } = definition.spec;
    const isIt = (one) => one.group === group && one.kind === names.kind;
    await until(`the schema of ${names.kind}`, async () => {
      const { definitions } = await send('GET', '/openapi/v2');
      return Object.values(definitions).some((schema) => schema['x-kubernetes-group-version-kind']?.some(isIt));
    });
  }

  return {
    server,
    send,
    pathOf,
    kinds: () => [...kinds.keys()].filter((kind) => !UNLISTED.has(kind)),
    list,
    create,
    define,
    watch,
    close: () => [agent, watcher].forEach((one) => one.destroy()),
    /** The object, or undefined if there is none. */
    get: async (id) => unlessMissing(send('GET', await pathOf(id))),
    /** Creates the object unless it exists. */
    ensure: (object) => create(object).catch((error) => (error.status === 409 ? undefined : Promise.reject(error))),
    remove: async (id) => unlessMissing(send('DELETE', await pathOf(id))),
    /** A merge patch, under the field manager `lab`. */
    patch: async (id, body, subresource = '') =>
      send('PATCH', (await pathOf(id)) + subresource, body, { 'content-type': 'application/merge-patch+json' }),

    async everything() {
      await discover();
      const lists = await Promise.all(
        [...kinds.keys()].filter((kind) => !UNLISTED.has(kind)).map((kind) => list(kind)),
      );
      return lists.flat();
    },

    /** Collects every version of one object from now on. The returned function stops and hands them over. */
    async record(id) {
      const [kind, namespace, name] = id.split('/');
      const events = [];
      const query = `&fieldSelector=metadata.name=${name}`;
      const response = await watch(`${kind}/${namespace}`, (event) => events.push(event), query);
      await until(`the watch on ${id}`, () => events[0]?.type === 'ADDED', 10);
      return async () => {
        const latest = (await unlessMissing(send('GET', await pathOf(id))))?.metadata.resourceVersion;
        const isLast = ({ type, object }) => (latest ? object.metadata.resourceVersion === latest : type === 'DELETED');
        await until(`the watch on ${id} to catch up`, () => events.some(isLast), 30);
        response.destroy();
        return events;
      };
    },
  };
}

export const idOf = ({ kind, metadata }) => `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;
