import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { startLab } from '../lab/lab.ts';
import { judge } from '../oracle/judge.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { seedEstate } from './estate.ts';
import { measured, median, range, ratio, row, timed } from './seed.ts';

const APPS = Number(process.env.BENCH_APPS ?? 100);
const TRIALS = Number(process.env.BENCH_TRIALS ?? 3);
const OLD = process.env.RETRACK_OLD_BIN;

/**
 * The published loop, the controller's own limit, our runs and, with RETRACK_OLD_BIN, that of an earlier release, one
 * after another on the same apps.
 */
export async function fleet(only = undefined) {
  const lab = await startLab();
  const wanted = (name) => !only || only.includes(name);
  try {
    const shape = { apps: APPS, objects: 10, projects: 1, isAutomated: (number) => number % 2 };
    const { names, restore } = await seedEstate(lab, shape);
    const trial = async (name, measure) => wanted(name) && measure(await restore());
    const turns = [];
    for (const number of range(TRIALS)) {
      // The two releases take turns at going first.
      const earlier = () => OLD && trial('old', (before) => ours(lab, names, before, [], OLD));
      const first = number % 2 === 1 && (await earlier());
      const run = await trial('run', (before) => ours(lab, names, before, []));
      turns.push({ run, old: first || (await earlier()) });
    }
    const [{ run, old }] = turns;
    const against = (figure) =>
      median(turns.map((turn) => turn.run[figure])) / median(turns.map((turn) => turn.old[figure]));
    const none = await trial('none', (before) => ours(lab, names, before, ['--sync', 'none']));
    const floor = await trial('floor', () => controllerAlone(lab, names));
    const loop = await trial('loop', () => publishedLoop(lab));
    if (!run) return;
    if (run.synced !== APPS) throw new Error(`Only ${run.synced} apps were synced`);
    if (none && JSON.stringify(none.marks) !== JSON.stringify(run.marks))
      throw new Error('--sync none left other marks');
    if (old) ratio('whole run / earlier release', against('seconds'), 1);
    if (old) ratio('peak memory / earlier release', against('megabytes'), 1);
    if (floor) ratio('sync step / floor', run.step('sync').seconds / floor);
    if (loop) ratio('whole run / loop', run.seconds / loop, 1);
  } finally {
    await lab.stop();
  }
}

async function ours(lab, names, before, args, executable = undefined) {
  lab.forgetRuns();
  const { seconds, megabytes, result } = await measured(lab, ['run', '--yes', ...args], executable);
  const after = await lab.settle();
  const faults = judge(before, after);
  if (result.exitCode !== 0 || faults.length > 0)
    throw new Error(`The run failed: ${JSON.stringify(faults)}\n${result.stderr}`);
  const step = (name) => result.json.steps.find((entry) => entry.name === name);
  const marks = after['in-cluster']
    .filter(({ kind, metadata }) => names.includes(metadata.namespace) && kind !== 'ReplicaSet')
    .map((object) => [idOf(object), object.metadata.annotations?.[TRACKING_ID], object.metadata.labels?.[LABEL_KEY]]);
  const synced = result.json.apps.filter(({ state }) => state === 'synced').length;
  row(
    [executable ? 'earlier release' : 'run', ...args].join(' '),
    `${seconds.toFixed(1)} s, ${synced} synced, ${megabytes.toFixed(0)} MB`,
  );
  console.log(`  ${result.json.steps.map((entry) => `${entry.name} ${entry.seconds}`).join(', ')}`);
  return { seconds, megabytes, synced, step, marks };
}

async function controllerAlone(lab, names) {
  await lab.setMethod('annotation');
  await sleep(1000);
  await pMap(names, (app) => lab.app(app).refresh(), { concurrency: 10 });
  await lab.settle();
  const sync = async (name) => {
    const app = lab.app(name);
    const { revision } = (await app.get()).status.sync;
    const resources = [{ kind: 'Service', namespace: name, name: 'web' }];
    await app.patch({
      operation: { sync: { revision, resources, syncStrategy: { apply: {} } } },
      status: { operationState: null },
    });
    do await sleep(500);
    while (!isIdle(await app.get()));
  };
  const { seconds } = await timed(() => pMap(names, sync, { concurrency: 16 }));
  row('floor: one operation on one object of each app', `${seconds.toFixed(1)} s`);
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
