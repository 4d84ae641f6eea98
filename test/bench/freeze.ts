import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { startLab } from '../lab/lab.ts';
import { judge } from '../oracle/judge.ts';
import { seedEstate } from './estate.ts';
import { median, METADATA, range, ratio, row, timed } from './seed.ts';

const APPS = Number(process.env.BENCH_FREEZE_APPS ?? 500);
const TRIALS = Number(process.env.BENCH_TRIALS ?? 3);
const OLD = process.env.RETRACK_OLD_BIN;
const REFRESH = 'argocd.argoproj.io/refresh';

/** The freeze of a run against the least that any freeze could take, in turns on the same auto-sync apps. */
export async function freeze() {
  const lab = await startLab();
  try {
    const estate = await seedEstate(lab, { apps: APPS, objects: 4, projects: 20, isAutomated: () => true });
    const trials = [];
    for (const number of range(TRIALS, 1)) {
      await estate.restore();
      const limit = await bareFlip(lab, estate);
      // The two releases take turns at going first.
      const earlier = async () => OLD && ours(lab, await estate.restore(), OLD);
      const first = number % 2 === 0 && (await earlier());
      const { allSyncsSeconds: all, autoSyncSeconds: auto, estimate } = await ours(lab, await estate.restore());
      const expected = { all: estimate.allSyncsSeconds.low, auto: estimate.autoSyncSeconds.low };
      row(`${APPS} apps, trial ${number}`, `limit ${limit.toFixed(1)} s; all syncs ${all} s, auto-sync ${auto} s`);
      console.log(`  estimated ${expected.all} s and ${expected.auto} s. ${estimate.basis}`);
      const old = first || (await earlier());
      if (old) row('  the earlier release', `all syncs ${old.allSyncsSeconds} s, auto-sync ${old.autoSyncSeconds} s`);
      trials.push({ limit, all, auto, expected });
    }
    const typical = (figure) => median(trials.map(figure));
    const off = (guess, real) => Math.max(guess / real, real / guess);
    const figures = [
      ['all syncs stopped / limit', ({ all, limit }) => all / limit, 0.3],
      ['auto-sync stopped / limit', ({ auto, limit }) => auto / limit, 1.3],
      ['the factor by which the estimate of the first is off', ({ all, expected }) => off(expected.all, all), 2],
      ['the factor by which the estimate of the second is off', ({ auto, expected }) => off(expected.auto, auto), 2],
    ];
    for (const [what, figure, target] of figures) ratio(what, typical(figure), target);
  } finally {
    await lab.stop();
  }
}

/** Changes the setting, and has the controller compare every app once. Nothing is stamped or checked. */
async function bareFlip(lab, { names, pause }) {
  await pause();
  const path = await lab.api.pathOf('Application/argocd');
  const isPending = async () =>
    (await lab.api.send('GET', path, undefined, { accept: METADATA })).items.some(
      ({ metadata }) => metadata.annotations?.[REFRESH],
    );
  const { seconds } = await timed(async () => {
    await lab.setMethod('annotation');
    const request = { metadata: { annotations: { [REFRESH]: 'normal' } } };
    await pMap(names, (app) => lab.app(app).patch(request), { concurrency: 16 });
    while (await isPending()) await sleep(500);
  });
  return seconds;
}

async function ours(lab, before, executable = undefined) {
  lab.forgetRuns();
  const { exitCode, json, stderr } = await lab.cli(['run', '--yes', '--until', 'thaw'], { executable });
  const faults = judge(before, await lab.settle());
  if (exitCode !== 0 || faults.length > 0) throw new Error(`The run failed: ${JSON.stringify(faults)}\n${stderr}`);
  console.log(`  ${json.steps.map(({ name, seconds }) => `${name} ${seconds}`).join(', ')}`);
  return json.freeze;
}
