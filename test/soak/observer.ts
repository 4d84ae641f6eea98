import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { until } from '../lab/processes.ts';
import { KINDS } from './content.ts';

export const REFRESH = 'argocd.argoproj.io/refresh';
const QUIET_MS = 2500;
const PATIENCE_S = 180;

export const isParked = (app) => Boolean(app.operation) && /sync window/.test(app.status?.operationState?.message);
const isPaused = (app) => app.metadata.annotations?.['argocd.argoproj.io/skip-reconcile'];
const atRest = (app) => isPaused(app) || (!app.metadata.annotations?.[REFRESH] && (isIdle(app) || isParked(app)));

/** Watches every object of the installation, so that waiting costs the API server nothing. */
export async function observe(api) {
  const live = new Map();
  const listeners = new Set();
  const changedAt = new Map();
  for (const kind of [...KINDS, 'Application', 'AppProject']) {
    await api.watch(kind, ({ type, object }) => {
      if (type === 'DELETED') live.delete(idOf(object));
      else live.set(idOf(object), object);
      // A RollingSync that waits for an app rewrites its own status without end.
      if (kind !== 'ApplicationSet') changedAt.set(idOf(object), Date.now());
      for (const listener of listeners) listener(object);
    });
  }
  const apps = () => [...live.values()].filter(({ kind }) => kind === 'Application');
  let asked = 0;
  const refresh = (id) => api.patch(id, { metadata: { annotations: { [REFRESH]: `normal-${asked++}` } } });

  /** The controller can miss an operation or a refresh, and the lab has no periodic refresh to make up for that. */
  async function wake(id) {
    if (!live.has(id) || Date.now() - changedAt.get(id) < 10_000) return;
    changedAt.set(id, Date.now());
    await refresh(id);
  }

  /** Waits until the Application, as it is now or later, is at rest and passes the test. */
  async function rested(id, test = () => true) {
    const since = Number((await api.get(id))?.metadata.resourceVersion ?? 0);
    const probe = async () => {
      const app = live.get(id);
      if (Number(app?.metadata.resourceVersion) >= since && atRest(app) && test(app)) return app;
      await wake(id);
      throw new Error(JSON.stringify([app?.status?.conditions, app?.status?.operationState?.message]));
    };
    return until(`${id} to come to rest`, probe, PATIENCE_S);
  }

  /** Waits until every app is at rest, and nothing has changed for a while. */
  function rest() {
    const probe = async () => {
      const busy = apps().filter((app) => !atRest(app));
      await Promise.all(busy.map((app) => wake(idOf(app))));
      const moving = [...changedAt].filter(([, at]) => Date.now() - at < QUIET_MS).map(([id]) => id);
      if (busy.length + moving.length > 0) throw new Error([...busy.map(idOf), ...moving].join(', '));
      return true;
    };
    return until('the installation to come to rest', probe, PATIENCE_S);
  }

  async function refreshAll() {
    await Promise.all(apps().map((app) => isPaused(app) || refresh(idOf(app))));
    await rest();
  }

  return { live, listeners, refresh, rested, rest, refreshAll };
}
