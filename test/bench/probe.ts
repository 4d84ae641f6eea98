import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { startLab } from '../lab/lab.ts';
import { seedEstate } from './estate.ts';
import { median, METADATA, range, ratio, row, timed } from './seed.ts';

const APPS = Number(process.env.BENCH_APPS ?? 100);
const TRIALS = Number(process.env.BENCH_TRIALS ?? 3);
const REFRESH = 'argocd.argoproj.io/refresh';

/** The step `probe` against the controller's own time to render and compare the same Helm apps with no cache. */
export async function probe() {
  const lab = await startLab();
  try {
    const { names } = await seedEstate(lab, {
      apps: APPS,
      objects: 4,
      projects: 1,
      isAutomated: () => true,
      helm: true,
    });
    await pMap(names, (name) => lab.app(name).synced(), { concurrency: 10 });
    const trials = [];
    for (const number of range(TRIALS, 1)) {
      await lab.settle();
      const cold = await compareCold(lab, names);
      await lab.settle();
      const { exitCode, json, stderr } = await lab.cli(['audit', '--probe']);
      const { seconds, summary } = json.steps.find(({ name }) => name === 'probe');
      if (exitCode !== 0 || !summary.startsWith(`${APPS} apps probed`)) throw new Error(`The probe failed:\n${stderr}`);
      row(`${APPS} Helm apps, trial ${number}`, `compared cold in ${cold.toFixed(1)} s, probed in ${seconds} s`);
      trials.push(seconds / cold);
    }
    ratio('probe / cold comparison', median(trials), 2);
  } finally {
    await lab.stop();
  }
}

async function compareCold(lab, names) {
  const path = await lab.api.pathOf('Application/argocd');
  const isPending = async () =>
    (await lab.api.send('GET', path, undefined, { accept: METADATA })).items.some(
      ({ metadata }) => metadata.annotations?.[REFRESH],
    );
  const { seconds } = await timed(async () => {
    const request = { metadata: { annotations: { [REFRESH]: 'hard' } } };
    await pMap(names, (app) => lab.app(app).patch(request), { concurrency: 16 });
    while (await isPending()) await sleep(250);
  });
  return seconds;
}
