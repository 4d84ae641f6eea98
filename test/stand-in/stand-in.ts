import { readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import { dump, loadAll } from 'js-yaml';
import { IN_CLUSTER } from '../../src/cluster/ports.ts';
import { memoryArgo } from '../../src/rehearsal/memory-argo.ts';
import { Controller } from '../../src/rehearsal/model/controller.ts';
import { World } from '../../src/rehearsal/world.ts';
import { idOf } from '../lab/api.ts';
import { listen, LOOPBACK } from '../lab/processes.ts';

const KINDS = ['Namespace', 'ConfigMap', 'Service', 'Deployment', 'AppProject', 'Application'];
const TICK_MS = 100;

/**
 * Lets the rehearsal's model play the controller and the argocd CLI against a real API server, where there is no
 * Argo CD. It knows plain directories of a few kinds. It proves nothing about Argo CD: the recorded fixtures do that.
 */
export async function startStandIn({ bin, apis: { lab: api } }) {
  rmSync(join(bin, 'argocd'), { force: true });
  symlinkSync(join(import.meta.dirname, 'argocd.js'), join(bin, 'argocd'));

  let queue = Promise.resolve();
  const inTurn = (work) => {
    const result = queue.then(() => mirrored(api, work));
    queue = result.catch(() => {});
    return result;
  };
  const server = createServer((request, response) =>
    json(request)
      .then((words) => inTurn((controller) => answer(controller, words)))
      .then(
        (text) => response.end(text),
        (error) => response.writeHead(500).end(error.status === 409 ? 'the object has been modified' : error.message),
      ),
  );
  let running = true;
  const loop = (async () => {
    // A tick that loses a race, or finds the API server away, is made good by the next.
    while (running)
      await inTurn((controller) => controller.refreshAll()).then(
        () => sleep(TICK_MS),
        () => sleep(TICK_MS),
      );
  })();
  return {
    env: { ARGOCD_SERVER: `${LOOPBACK}:${await listen(server)}` },
    async stop() {
      running = false;
      server.close();
      await loop;
    },
  };
}

/** Copies the cluster into a world, lets the model work, and writes back what it changed. */
async function mirrored(api, work) {
  const objects = (await Promise.all(KINDS.map((kind) => api.list(kind)))).flat();
  const apps = objects.filter(({ kind }) => kind === 'Application');
  const world = new World({
    ...{
      takenAt: '',
      context: 'lab',
      server: '',
      namespace: 'argocd',
      argoVersion: 'v3.5.1',
      core: false,
      observed: {},
    },
    clusters: [{ ...IN_CLUSTER, connected: true, kinds: [], gaps: [], objects }],
    repositories: Object.fromEntries(apps.map((app) => [`argocd/${app.metadata.name}`, readRepository(app)])),
  });
  const result = await work(new Controller(world, Date.now));
  await writeBack(api, objects, world.all(world.hub));
  return result;
}

const plain = ({ metadata: { resourceVersion, managedFields, ...metadata }, ...rest }) =>
  JSON.parse(JSON.stringify({ ...rest, metadata }));

/** A write that loses a race holds back only its own app: the next tick would not record another's auto-sync again. */
async function writeBack(api, objectsBefore, objects) {
  const before = new Map(objectsBefore.map((object) => [idOf(object), object]));
  const remaining = new Set(objects.map(idOf));
  for (const id of before.keys()) if (!remaining.has(id)) await api.remove(id);

  const failures = new Map();
  async function write(object, status?) {
    const id = idOf(object);
    const old = before.get(id);
    if (old && isDeepStrictEqual(plain(old), plain(object))) return;
    const body = plain(object);
    if (status) Object.assign(body.status, status);
    Object.assign(body.metadata, { resourceVersion: old?.metadata.resourceVersion, uid: old?.metadata.uid });
    const path = await api.pathOf(old ? id : id.replace(/[^/]*$/, ''));
    await api
      .send(old ? 'PUT' : 'POST', `${path}?fieldManager=argocd-controller`, body)
      .catch((error) => failures.set(id, error));
  }

  for (const object of objects.filter(({ kind }) => kind !== 'Application')) await write(object);
  // Applications go last, so that no operation is reported done before its objects are written.
  for (const app of objects.filter(({ kind }) => kind === 'Application')) {
    const unwritten = app.status?.resources?.some(({ kind, ...metadata }) => failures.has(idOf({ kind, metadata })));
    if (!unwritten) await write(app, { controllerNamespace: 'argocd', sourceType: 'Directory' });
  }
  if (failures.size > 0) throw [...failures.values()][0];
}

function readRepository({ spec: { source, destination } }) {
  const root = new URL(source.repoURL).pathname;
  const folder = join(root, source.path);
  const documents = readdirSync(folder).flatMap((file) => loadAll(readFileSync(join(folder, file), 'utf8')));
  const manifests = documents.map((object) => ({
    ...object,
    metadata: { namespace: destination.namespace, ...object.metadata },
  }));
  return { manifests, hooks: [], revision: readFileSync(join(root, '.git/refs/heads/main'), 'utf8').trim() };
}

async function answer(controller, args) {
  const argo = memoryArgo(controller, async () => Date.now());
  const { values, positionals } = parseArgs({
    args,
    strict: false,
    options: { resource: { type: 'string', multiple: true } },
  });
  const [group, verb, app] = positionals;
  if (group === 'version') return JSON.stringify({ server: { Version: await argo.version() } });
  if (group === 'proj') return JSON.stringify((await argo.projectUids()).map((uid) => ({ metadata: { uid } })));
  if (group === 'cluster') return JSON.stringify(await argo.clusters());
  if (group === 'account') return 'yes';
  if (verb === 'manifests') return (await argo.manifests(app, 'git')).map((object) => `---\n${dump(object)}`).join('');
  if (verb !== 'sync') throw new Error(`The stand-in does not know: argocd ${args.join(' ')}`);
  const resources = values.resource
    .map((text) => text.split(/[:/]/))
    .map(([group, kind, namespace, name]) => ({ group, kind, namespace, name }));
  const [name, value] = values.info.split('=');
  await argo.sync(app, { revision: values.revision, resources, info: { name, value } });
  return '';
}
