import { expect, vi } from 'vitest';
import { index, TRACKING_ID, trackedObjects } from '../oracle/tracked.ts';

// Only the virtual clock's waits pass, so a run makes the same calls however busy the machine is.
vi.useFakeTimers({ toFake: ['Date'] });

/**
 * Returns a function that lists which of the apps' objects have lost the mark that Argo CD goes by. One that lacks it
 * now, as after a flip by hand, counts from the moment that it gets it.
 */
export function watchTracking(site) {
  const { labelKey } = site.world.settings;
  const tracked = trackedObjects(site.state(), { labelKey, namespace: 'argocd' });
  expect(tracked.size).toBeGreaterThan(0);
  const lacking = () => {
    const objects = index(site.state());
    const untracked = [...tracked].filter(([key, { instance, id }]) => {
      const { labels, annotations } = objects.get(key)?.object.metadata ?? {};
      if (!objects.has(key)) return false;
      return site.method() === 'label' ? labels?.[labelKey] !== instance : annotations?.[TRACKING_ID] !== id;
    });
    return untracked.map(([key]) => key);
  };
  let excused = lacking();
  return () => {
    const now = lacking();
    excused = excused.filter((key) => now.includes(key));
    return now.filter((key) => !excused.includes(key));
  };
}

/** All that a run leaves behind, less times, versions and run ids. */
export function endState(site, result) {
  const objects = [...index(site.state()).values()].map(({ name, object }) => {
    // A hold says when it was made.
    const timeless = JSON.stringify(object).replace(/(argocd-retrack:hold:[^"]*):\d+"/g, '$1"');
    const { metadata, status, operation, ...body } = JSON.parse(timeless);
    const sync =
      object.kind === 'Application' ? [status.sync.status, status.operationState?.phase, operation] : undefined;
    return [
      name,
      { ...body, uid: metadata.uid, labels: metadata.labels, annotations: { ...metadata.annotations }, sync },
    ];
  });
  const apps = result.apps.map(({ name, state }) => [name, state]);
  return { objects: Object.fromEntries(objects), apps: Object.fromEntries(apps), exitCode: result.exitCode };
}

/**
 * Runs a command unbroken, and returns its end state, its external calls, its number of writes to disk, and
 * each sort of write that it made, as `step: call`.
 */
export async function unbroken(start, intent) {
  const site = start.clone();
  const calls = [];
  let saves = 0;
  const store = { ...site.store };
  for (const name of ['save', 'append']) store[name] = (...args) => (saves++, site.store[name](...args));
  const reached = new Set();
  const intercept = (call, proceed) => {
    calls.push(call);
    if (call.writes) reached.add(`${call.run.step}: ${call.name}`);
    return proceed();
  };
  const result = await site.perform(intent, { store, intercept });
  site.argo.settle();
  return { end: endState(site, result), calls, saves, reached: [...reached] };
}

/** Goes on as an operator would: `resume`, or the command itself where it died before it had a checkpoint. */
export async function finish(site, intent, options = {}) {
  const result = await site.perform(site.store.load() ? 'resume' : intent, options);
  site.argo.settle();
  return result;
}
