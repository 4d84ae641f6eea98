import { setTimeout as sleep } from 'node:timers/promises';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { subjectOf } from './changes.ts';
import { KINDS } from './content.ts';
import { isForeign } from './surroundings.ts';

export const REFRESH = 'argocd.argoproj.io/refresh';
const QUIET_MS = 2500;
const POLL_MS = 200;
const PATIENCE_MS = 40_000;

export const isParked = (app) => Boolean(app.operation) && /sync window/.test(app.status?.operationState?.message);
export const isProbe = (app) => 'argocd-retrack/probe' in (app.metadata.labels ?? {});
const isPaused = (app) => app.metadata.annotations?.['argocd.argoproj.io/skip-reconcile'];
const atRest = (app) => isPaused(app) || (!app.metadata.annotations?.[REFRESH] && (isIdle(app) || isParked(app)));

/** Watches every object of the installation, so that waiting costs the API server nothing. */
export async function observe(api) {
  const live = new Map();
  const listeners = new Set();
  const changedAt = new Map();
  const restless = new Set();
  /** Who has `asked` for what, by a commit or for a sync, and the operations that Argo CD has begun. */
  const log = [];
  async function follow(kind) {
    const response = await api.watch(kind, ({ type, object }) => {
      if (isForeign(idOf(object))) return;
      if (type === 'DELETED') live.delete(idOf(object));
      else live.set(idOf(object), object);
      // A RollingSync that waits for an app rewrites its own status without end.
      if (kind !== 'ApplicationSet' && !isProbe(object)) changedAt.set(idOf(object), Date.now());
      for (const listener of listeners) listener(object);
    });
    // The API server ends a watch that falls behind.
    response.on('end', () => follow(kind));
  }
  for (const kind of [...KINDS, 'Application', 'AppProject']) await follow(kind);
  const apps = () => [...live.values()].filter((one) => one.kind === 'Application' && !isProbe(one));
  let asked = 0;
  const refresh = (id) => api.patch(id, { metadata: { annotations: { [REFRESH]: `normal-${asked++}` } } });

  /** The controller can miss an operation or a refresh, and the lab has no periodic refresh to make up for that. */
  async function wake(id) {
    if (!live.has(id) || Date.now() - changedAt.get(id) < 10_000) return;
    changedAt.set(id, Date.now());
    await refresh(id);
  }

  const nameOf = (id) => subjectOf(id) ?? id.split('/').at(-1);
  const moving = () => [...changedAt].filter(([, at]) => Date.now() - at < QUIET_MS).map(([id]) => nameOf(id));

  /**
   * Waits until `pending` names no app. The wait does not count while many apps are busy, since they share the
   * controller. One that outlasts its own share of it is noted as restless, and nobody waits for it again.
   */
  async function outwait(pending) {
    for (const waitedMs = new Map(); ; await sleep(POLL_MS)) {
      const names = new Set((await pending()).filter((name) => !restless.has(name)));
      if (names.size === 0) return;
      const countedMs = new Set(moving()).size > 4 ? POLL_MS / 8 : POLL_MS;
      for (const name of names) {
        waitedMs.set(name, (waitedMs.get(name) ?? 0) + countedMs);
        if (waitedMs.get(name) > PATIENCE_MS) restless.add(name);
      }
    }
  }

  /** Waits until the Application, as it is now or later, is at rest and passes the test. */
  async function rested(id, test = () => true) {
    const since = Number((await api.get(id))?.metadata.resourceVersion ?? 0);
    let app;
    await outwait(async () => {
      app = live.get(id);
      if (Number(app?.metadata.resourceVersion) >= since && atRest(app) && test(app)) return [];
      await wake(id);
      return [nameOf(id)];
    });
    return app;
  }

  /** Waits until every app is at rest, and nothing has changed for a while. */
  const rest = () =>
    outwait(async () => {
      const busy = apps().filter((app) => !atRest(app));
      await Promise.all(busy.map((app) => wake(idOf(app))));
      return [...busy.map((app) => nameOf(idOf(app))), ...moving()];
    });

  async function refreshAll() {
    await Promise.all(apps().map((app) => isPaused(app) || refresh(idOf(app))));
    await rest();
  }

  return { live, log, restless, listeners, refresh, outwait, rested, rest, refreshAll };
}
