import { expect } from 'vitest';
import { startsSync } from '../memory/harness.ts';
import { index, TRACKING_ID, trackedObjects } from '../oracle/tracked.ts';

/** `npm run test:sweep` strikes at every call. Most fall between two reads, and leave the same state as their neighbours. */
export const SWEEPS = process.env.SWEEP === 'all';

/** The positions of the calls to strike at: every write, and a sample of the reads. */
export const victimsAmong = (calls) =>
  [...calls.keys()].filter((index) => SWEEPS || calls[index].writes || index % 9 === 0);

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

/**
 * Returns a function that lists how the promises are broken so far: an object is untracked, a project was written, or an
 * app has synced itself. Only the `owner` of argocd-cm may do that, since it is there to deploy the commits.
 */
export function watchPromises(site, { owner = undefined } = {}) {
  const untracked = watchTracking(site);
  const projects = () => site.world.list(site.world.hub, 'argoproj.io', 'AppProject');
  const before = new Set(projects());
  const earlier = site.argo.autoSyncs.length;
  return () => [
    ...untracked().map((key) => `${key} is untracked`),
    ...projects().flatMap((project) => (before.has(project) ? [] : `${project.metadata.name} was written`)),
    ...site.argo.autoSyncs
      .slice(earlier)
      .flatMap(({ app }) => (app === `argocd/${owner}` ? [] : `${app} synced itself`)),
  ];
}

/** All that a run leaves behind, less times, versions and run ids. */
export function endState(site, result) {
  const objects = [...index(site.state()).values()].map(({ name, object }) => {
    const { metadata, status, operation, ...body } = JSON.parse(JSON.stringify(object));
    const sync =
      object.kind === 'Application' ? [status.sync.status, status.operationState?.phase, operation] : undefined;
    return [
      name,
      { ...body, uid: metadata.uid, labels: metadata.labels, annotations: { ...metadata.annotations }, sync },
    ];
  });
  // The commits of a handover deploy the app that owns argocd-cm. Whether it is then synced depends on their times.
  const owns = ({ status }) => status?.resources?.some(({ name }) => name === 'argocd-cm');
  const owner = `argocd/${site.world.applications().find(owns)?.metadata.name}`;
  const apps = result.apps.map(({ name, state }) => [name, name === owner && state === 'synced' ? 'stamped' : state]);
  return { objects: Object.fromEntries(objects), apps: Object.fromEntries(apps), exitCode: result.exitCode };
}

/**
 * Runs a command unbroken, and returns the installation, its end state, its external calls, its number of writes to disk, and
 * each sort of write that it made, as `step: call`.
 */
export async function unbroken(start, intent, options = {}) {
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
  const result = await site.perform(intent, { ...options, store, intercept });
  site.argo.settle();
  return { site, end: endState(site, result), calls, saves, reached: [...reached] };
}

/** Goes on as an operator would: `resume`, or the command itself where it died before it had a checkpoint. */
export async function finish(site, intent, options = {}) {
  const { intercept = (_call, proceed) => proceed() } = options;
  const [briefing, synced] = [[], new Set()];
  const result = await site.perform(site.store.load() ? 'resume' : intent, {
    answer: (question) => void briefing.push(...(question.briefing ?? [])),
    ...options,
    intercept: (call, proceed) => (startsSync(call) && synced.add(call.args[0].name), intercept(call, proceed)),
  });
  const asked = Number(/in each of up to (\d+)/.exec(briefing.join('\n'))?.[1] ?? 0);
  if (!options.answer && !options.sync) expect(asked, "the gate's count of syncs").toBeGreaterThanOrEqual(synced.size);
  site.argo.settle();
  return result;
}
