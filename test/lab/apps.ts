import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { application, namespace } from '../scenarios/manifests.ts';
import { createRepository } from './git.ts';
import { until } from './processes.ts';

const REFRESH = 'argocd.argoproj.io/refresh';

export const isIdle = (app) =>
  !app.operation && !['Running', 'Terminating'].includes(app.status?.operationState?.phase);

/** What a user of Argo CD does with one Application, named `name` or `namespace/name`. */
export function appHandle(api, name) {
  const qualified = name.includes('/') ? name : `argocd/${name}`;
  const id = `Application/${qualified}`;
  const get = () => api.get(id);
  const patch = (body) => api.patch(id, body);

  const waitFor = (what, test) =>
    until(`${qualified} to be ${what}`, async () => {
      const app = await get();
      if (await test(app)) return app;
      const { sync, conditions, operationState } = app.status ?? {};
      throw new Error(JSON.stringify([sync?.status, conditions, operationState?.phase, operationState?.message]));
    });

  async function refresh(type = 'normal') {
    await patch({ metadata: { annotations: { [REFRESH]: type } } });
    let askedAt = Date.now();
    return waitFor('refreshed', async (app) => {
      if (!app.metadata.annotations?.[REFRESH]) return app.status?.sync;
      if (Date.now() - askedAt < 10_000) return false;
      // The controller can drop a request, and sees it only when it is made anew.
      for (const value of [null, type]) await patch({ metadata: { annotations: { [REFRESH]: value } } });
      askedAt = Date.now();
      return false;
    });
  }

  /** Starts a full sync of the newest commit, or what `request` narrows it to. Returns the operation's mark. */
  async function startSync(request = {}) {
    const { spec, status } = await refresh();
    const { revision, revisions } = status.sync;
    const mark = randomUUID();
    // It has the shape that the API server gives a request of the CLI, but a patch cannot carry a null in a source.
    const source = JSON.stringify([spec.source, spec.sources]).includes(':null') || {
      source: spec.source,
      sources: spec.sources,
    };
    const sync = {
      revision,
      revisions,
      ...source,
      syncOptions: spec.syncPolicy?.syncOptions,
      syncStrategy: { hook: {} },
      ...request,
    };
    const operation = { initiatedBy: { username: 'someone' }, info: [{ name: 'lab', value: mark }], sync };
    await patch({ operation, status: { operationState: null } });
    // The controller can miss an operation that is written just as it ends a refresh. Another refresh wakes it.
    await until(`the sync of ${qualified} to start`, () =>
      until('it', async () => (await get()).status.operationState, 5).catch(() => refresh().then(() => false)),
    );
    return mark;
  }

  async function sync(request = {}, expected = 'Succeeded') {
    const mark = await startSync(request);
    const isOurs = (app) => app.status.operationState?.operation.info?.[0].value === mark;
    const { phase, message } = (await waitFor('done syncing', (app) => isOurs(app) && isIdle(app))).status
      .operationState;
    if (phase !== expected) throw new Error(`The sync of ${qualified} ended ${phase}: ${message}`);
    return refresh();
  }

  /**
   * Awaits an `argocd app sync`. That command ends by waiting for a refresh, with no limit, and the controller can drop
   * the request. The lab has no periodic refresh to make up for it, so the app gets one every 15 s meanwhile.
   */
  async function refreshDuring(command) {
    const ended = Promise.allSettled([command]);
    while (!(await Promise.race([ended, sleep(15_000, false, { ref: false })]))) {
      await patch({ metadata: { annotations: { [REFRESH]: `again-${Date.now()}` } } });
    }
    return command;
  }

  const synced = () => waitFor('Synced', (app) => app.status?.sync?.status === 'Synced' && isIdle(app));

  return { name: qualified, id, get, patch, waitFor, refresh, refreshDuring, startSync, sync, synced };
}

/**
 * Puts `content` in a new repository, creates an Application for it, and by default waits until it is deployed.
 * The destination namespace has the app's name unless `options.into` gives another.
 */
export async function deploy(lab, name, content, options = {}) {
  const repository = await createRepository(lab, content);
  const manifest = application(name, repository.url, options);
  const { destination, syncPolicy } = manifest.spec;
  await lab.api.ensure(namespace(manifest.metadata.namespace));
  if (options.createNamespace !== false) {
    await (destination.name === 'remote' ? lab.remote : lab.api).ensure(namespace(destination.namespace));
  }
  await lab.api.create(manifest);

  const app = { ...appHandle(lab.api, `${manifest.metadata.namespace}/${name}`), ...repository };
  if (options.sync === false) await app.refresh();
  else if (syncPolicy?.automated)
    await app.waitFor('deployed', (live) => live.status?.operationState && isIdle(live)).then(app.synced);
  else await firstSync(app);
  return app;
}

/**
 * Argo CD learns of a new CRD a moment after the API server serves it, and until then its dry run of such an object
 * fails. That applies nothing, so the first sync waits for the dry run to pass.
 */
async function firstSync(app, deadline = Date.now() + 30_000) {
  try {
    await app.sync();
  } catch (error) {
    if (!error.message.includes('(dry run)') || Date.now() > deadline) throw error;
    await sleep(1000);
    await firstSync(app, deadline);
  }
}
