import { RetrackError } from '../../src/common/errors.ts';
import { memoryStore } from '../../src/state/store.ts';

// Outages for the in-memory installation. Each imitates what test/e2e/outages.test.ts sees on a real Argo CD.
// `strike()` begins it, `intercept` goes to the run, and `felt()` says whether the run met it.

export const wait = (site, seconds) => site.ports.clock.sleep(seconds * 1000, new AbortController().signal);

/** What the controller would store for an app: it changes with the method and with any write to one of its objects. */
function cacheEntry(site, app) {
  const { world } = site;
  const { spec, status } = world.get(world.applicationRef(app));
  const cluster = spec.destination.name ?? world.hub;
  const versions = status.resources.map(
    ({ group = '', kind, namespace = '', name }) =>
      world.get({ cluster, group, kind, namespace, name })?.metadata.resourceVersion,
  );
  return JSON.stringify([site.method(), versions]);
}

/**
 * Redis loses its data. The controller stores an app again only once the entry would differ, so a refresh is no help.
 * With `silent`, the CLI prints nothing and exits 0, as it does against 3.3. With `lasting`, nothing is stored again.
 */
export function cacheLoss(site, { silent = false, lasting = false } = {}) {
  const lost = new Map();
  let felt = false;
  return {
    felt: () => felt,
    end: () => lost.clear(),
    strike() {
      // A probe that has yet to be compared has nothing in the cache.
      for (const { metadata } of site.world.applications().filter(({ status }) => status?.resources)) {
        lost.set(`argocd/${metadata.name}`, cacheEntry(site, `argocd/${metadata.name}`));
      }
    },
    async intercept({ name, args: [app] }, proceed) {
      if (name !== 'manifests' || !lost.has(app) || (!lasting && lost.get(app) !== cacheEntry(site, app))) {
        return proceed();
      }
      felt = true;
      if (silent) return [];
      throw new RetrackError('error getting cached app managed resources: cache: key is missing', 'Wait.', 'missing');
    },
  };
}

const UNAVAILABLE = 'Failed to load target state: rpc error: code = Unavailable desc = connection error';

/** The repo server goes for a while. An app that is compared meanwhile stays unrendered until its next refresh. */
export function repoServerOutage(site, { seconds = 20, message = UNAVAILABLE, only = undefined } = {}) {
  const { repositories } = site.world.state;
  const kept = new Map();
  const affected = new Set();
  let backAt = Infinity;
  let felt = false;
  const end = () => {
    for (const [app, manifests] of kept) repositories[app].manifests = manifests;
    kept.clear();
  };
  const reword = (object) => {
    const conditions = object?.kind === 'Application' && object.status?.conditions;
    if (!conditions?.length || !affected.has(`argocd/${object.metadata.name}`)) return object;
    felt = true;
    return { ...object, status: { ...object.status, conditions: [{ type: 'ComparisonError', message }] } };
  };
  return {
    felt: () => felt,
    end,
    strike() {
      backAt = site.ports.clock.now() + seconds * 1000;
      for (const [app, repository] of Object.entries(repositories)) {
        if (!repository.manifests || (only && app !== only)) continue;
        affected.add(app);
        kept.set(app, repository.manifests);
        repository.manifests = undefined;
      }
    },
    async intercept({ name }, proceed) {
      if (site.ports.clock.now() >= backAt) end();
      const answer = await proceed();
      return name === 'list'
        ? { ...answer, items: answer.items.map(reword) }
        : name === 'get'
          ? reword(answer)
          : answer;
    },
  };
}

const REFRESH = 'argocd.argoproj.io/refresh';
export const refreshIn = ({ name, args }) => (name === 'patch' ? args[1].metadata?.annotations?.[REFRESH] : undefined);

/** The controller drops the next request to refresh. It stays on the app, unanswered, until its value changes. */
export function droppedRefresh() {
  let [armed, dropped, pending] = [false, false, undefined];
  const show = (object) =>
    object?.kind === 'Application' && object.metadata.name === pending?.name
      ? {
          ...object,
          metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, [REFRESH]: pending.value } },
        }
      : object;
  return {
    felt: () => dropped,
    strike: () => (armed = true),
    async intercept(call, proceed) {
      const [value, { name } = {}] = [refreshIn(call), call.args[0] ?? undefined];
      if (value && armed && !dropped) [dropped, pending] = [true, { name, value }];
      else if (value && name === pending?.name && value !== pending.value) pending = undefined;
      const answer = await proceed();
      if (call.name === 'list') return { ...answer, items: answer.items.map(show) };
      return call.name === 'get' ? show(answer) : answer;
    },
  };
}

/** The API server is away for 10 s. With `hangs`, a call is not refused, and fails only when the server is back. */
export function apiServerRestart(site, { hangs = false } = {}) {
  const { clock } = site.ports;
  let [backAt, felt] = [-Infinity, false];
  return {
    felt: () => felt,
    strike: () => (backAt = clock.now() + 10_000),
    async intercept(_call, proceed) {
      if (clock.now() >= backAt) return proceed();
      felt = true;
      if (hangs) await wait(site, (backAt - clock.now()) / 1000);
      throw new RetrackError('connection refused', 'Check the cluster.', 'transient');
    },
  };
}

/**
 * The run is suspended for longer than its Lease lasts, and `meanwhile` is what a colleague does. Calls that were under
 * way wait too. `late` collects the writes that the run begins afterwards and that get through.
 */
export function suspension(site, meanwhile) {
  let asleep;
  let awake = false;
  const late = [];
  return {
    late,
    felt: () => awake,
    strike() {
      asleep = wait(site, 62)
        .then(() => meanwhile({ store: memoryStore() }))
        .then(() => (awake = true));
    },
    async intercept({ name, args, writes }, proceed) {
      const begunAwake = awake;
      await asleep;
      const answer = await proceed();
      if (writes && begunAwake) late.push(`${name} ${args[0].name ?? args[0]}`);
      return answer;
    },
  };
}

/** An intercept that begins the outage at the first call that `fits`. */
export function striking(outage, fits) {
  let struck = false;
  let seen = 0;
  return (call, proceed) => {
    if (!struck && fits(call, seen++)) {
      struck = true;
      outage.strike();
    }
    return outage.intercept(call, proceed);
  };
}
