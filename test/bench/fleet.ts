import pMap from 'p-map';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { startLab } from '../lab/lab.ts';
import { judge } from '../oracle/judge.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { application, AUTO, configMap, deployment, namespace, service } from '../scenarios/manifests.ts';
import { asApplied, createAsArgo, range, ratio, row, timed } from './seed.ts';
import { setTimeout as sleep } from 'node:timers/promises';

const APPS = Number(process.env.BENCH_APPS ?? 100);
const names = range(APPS).map((number) => `app-${number}`);

function manifestsOf(app) {
  const own = { namespace: app };
  return [
    deployment('web', 0, own),
    service('web', own),
    ...range(8).map((number) => configMap(`settings-${number}`, undefined, own)),
  ];
}

/** The published loop, the controller's own limit and two of our runs, one after another on the same apps. */
export async function fleet(only = undefined) {
  const lab = await startLab();
  const wanted = (name) => !only || only.includes(name);
  try {
    const commit = await seed(lab);
    const trial = async (name, measure) => wanted(name) && measure(await restore(lab, commit));
    const canary = await trial('canary', (before) => ours(lab, before, ['--sync', 'canary']));
    const run = await trial('run', (before) => ours(lab, before, []));
    const floor = await trial('floor', () => controllerAlone(lab));
    const loop = await trial('loop', () => publishedLoop(lab));
    if (only) return;
    if (JSON.stringify(canary.marks) !== JSON.stringify(run.marks)) throw new Error('--sync canary left other marks');
    ratio('whole run / loop', run.seconds / loop, 1.1);
    ratio('sync step / floor', run.step('sync').seconds / floor, 1.15);
    ratio('frozen / loop', run.frozen / loop, 0.2);
    ratio('--sync canary / loop, with the same marks', canary.seconds / loop, 0.25);
    ratio('floor / loop', floor / loop);
  } finally {
    await lab.stop();
  }
}

/** Every other app has auto-sync, so that both ways of starting an operation are measured. */
async function seed(lab) {
  const { url, commit } = await lab.repository(
    Object.fromEntries(names.map((app) => [`${app}/manifests.yaml`, manifestsOf(app)])),
  );
  const create = async (app, number) => {
    await lab.api.create(namespace(app));
    for (const manifest of manifestsOf(app)) await createAsArgo(lab.api, asApplied(manifest, app));
    const resource = application(app, url, number % 2 ? { syncPolicy: AUTO } : {});
    resource.spec.source.path = app;
    await lab.api.create(resource);
  };
  await pMap(names, create, { concurrency: 8 });
  return commit;
}

/** Puts the installation back under label tracking, and waits for it to rest. */
async function restore(lab, commit) {
  const objects = names.flatMap((app) => manifestsOf(app).map((manifest) => asApplied(manifest, app)));
  const pause = { kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] };
  await lab.api.patch('AppProject/argocd/default', { spec: { syncWindows: [pause] } });
  await lab.setMethod('label');
  // An empty commit, or a later trial would find its manifests in the cache that an earlier one filled.
  await commit({});
  const put = ({ metadata: { labels, annotations } }) => ({
    metadata: { labels, annotations: { ...annotations, [TRACKING_ID]: null } },
  });
  await pMap(objects, (object) => lab.api.patch(idOf(object), put(object)), { concurrency: 8 });
  await pMap(names, (app) => lab.app(app).refresh(), { concurrency: 10 });
  await lab.api.patch('AppProject/argocd/default', { spec: { syncWindows: null } });
  await pMap(names, (app) => lab.app(app).synced(), { concurrency: 10 });
  return lab.settle();
}

async function ours(lab, before, args) {
  const { seconds, value: result } = await timed(() => lab.cli(['run', '--yes', ...args]));
  const after = await lab.settle();
  const faults = judge(before, after);
  if (result.exitCode !== 0 || faults.length > 0)
    throw new Error(`The run failed: ${JSON.stringify(faults)}\n${result.stderr}`);
  const step = (name) => result.json.steps.find((entry) => entry.name === name);
  const frozen =
    (Date.parse(step('thaw').startedAt) - Date.parse(step('freeze').startedAt)) / 1000 + step('thaw').seconds;
  const marks = after['in-cluster']
    .filter(({ kind, metadata }) => names.includes(metadata.namespace) && kind !== 'ReplicaSet')
    .map((object) => [idOf(object), object.metadata.annotations?.[TRACKING_ID], object.metadata.labels?.[LABEL_KEY]]);
  row(['run', ...args].join(' '), `${seconds.toFixed(1)} s, frozen for ${frozen.toFixed(1)} s`);
  console.log(`  ${result.json.steps.map((entry) => `${entry.name} ${entry.seconds}`).join(', ')}`);
  return { seconds, frozen, step, marks };
}

async function controllerAlone(lab) {
  await lab.setMethod('annotation');
  await sleep(1000);
  await pMap(names, (app) => lab.app(app).refresh(), { concurrency: 10 });
  await lab.settle();
  const sync = async (name) => {
    const app = lab.app(name);
    const { revision } = (await app.get()).status.sync;
    await app.patch({
      operation: { sync: { revision, syncStrategy: { apply: {} } } },
      status: { operationState: null },
    });
    do await sleep(500);
    while (!isIdle(await app.get()));
  };
  const { seconds } = await timed(() => pMap(names, sync, { concurrency: 10 }));
  row('floor: direct operations, ten at a time', `${seconds.toFixed(1)} s`);
  return seconds;
}

async function publishedLoop(lab) {
  const { seconds } = await timed(async () => {
    await lab.setMethod('annotation');
    for (const app of (await lab.argocd(['app', 'list', '-o', 'name'])).stdout.split('\n'))
      await lab.argocd(['app', 'sync', app]);
  });
  row('the published serial loop', `${seconds.toFixed(1)} s`);
  return seconds;
}
