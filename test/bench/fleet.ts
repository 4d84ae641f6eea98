import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { startLab } from '../lab/lab.ts';
import { judge } from '../oracle/judge.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { seedEstate } from './estate.ts';
import { ratio, row, timed } from './seed.ts';

const APPS = Number(process.env.BENCH_APPS ?? 100);

/** The published loop, the controller's own limit and two of our runs, one after another on the same apps. */
export async function fleet(only = undefined) {
  const lab = await startLab();
  const wanted = (name) => !only || only.includes(name);
  try {
    // Every other app has auto-sync, so that both ways of starting an operation are measured.
    const shape = { apps: APPS, objects: 10, projects: 1, isAutomated: (number) => number % 2 };
    const { names, restore } = await seedEstate(lab, shape);
    const trial = async (name, measure) => wanted(name) && measure(await restore());
    const canary = await trial('canary', (before) => ours(lab, names, before, ['--sync', 'canary']));
    const run = await trial('run', (before) => ours(lab, names, before, []));
    const floor = await trial('floor', () => controllerAlone(lab, names));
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

async function ours(lab, names, before, args) {
  const { seconds, value: result } = await timed(() => lab.cli(['run', '--yes', ...args]));
  const after = await lab.settle();
  const faults = judge(before, after);
  if (result.exitCode !== 0 || faults.length > 0)
    throw new Error(`The run failed: ${JSON.stringify(faults)}\n${result.stderr}`);
  const step = (name) => result.json.steps.find((entry) => entry.name === name);
  const frozen = result.json.freeze.autoSyncSeconds;
  const marks = after['in-cluster']
    .filter(({ kind, metadata }) => names.includes(metadata.namespace) && kind !== 'ReplicaSet')
    .map((object) => [idOf(object), object.metadata.annotations?.[TRACKING_ID], object.metadata.labels?.[LABEL_KEY]]);
  row(['run', ...args].join(' '), `${seconds.toFixed(1)} s, frozen for ${frozen.toFixed(1)} s`);
  console.log(`  ${result.json.steps.map((entry) => `${entry.name} ${entry.seconds}`).join(', ')}`);
  return { seconds, frozen, step, marks };
}

async function controllerAlone(lab, names) {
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
