import { setTimeout as sleep } from 'node:timers/promises';
import { METHOD, SETTINGS } from '../lab/installation.ts';
import { startLab } from '../lab/lab.ts';
import { RULE, seedEstate } from './estate.ts';
import { median, range, ratio, row, timed } from './seed.ts';

const APPS = Number(process.env.BENCH_FLIP_APPS ?? 500);
/** The share of the apps whose objects have no label in Git. The ignore rule has the most work with those. */
const BARE = Number(process.env.BENCH_BARE ?? 0.2);
const TRIALS = Number(process.env.BENCH_TRIALS ?? 5);

/**
 * How long a deploy takes that is asked for at the flip: in a run and under a bare flip, in turns on the same apps. A
 * third flip, by hand with the ids in place, shows what any migration costs that keeps the objects tracked.
 */
export async function flip() {
  const lab = await startLab();
  try {
    const estate = await seedEstate(lab, {
      apps: APPS,
      objects: 4,
      projects: 20,
      isAutomated: () => true,
      hasLabels: (number) => number >= APPS * BARE,
    });
    const trials = [];
    for (const number of range(TRIALS, 1)) {
      await estate.restore();
      const bare = await deployAtFlip(lab, estate, () => lab.setMethod('annotation'));
      await estate.restore();
      lab.forgetRuns();
      const ours = await deployAtFlip(lab, estate, async () => {
        const { exitCode, json, stderr } = await lab.cli(['run', '--yes', '--until', 'flip']);
        if (exitCode !== 0) throw new Error(`The run failed:\n${stderr}`);
        console.log(`  ${json.steps.map(({ name, seconds }) => `${name} ${seconds}`).join(', ')}`);
      });
      await lab.api.patch(SETTINGS, { data: { [METHOD]: 'annotation+label', [RULE]: null } });
      await lab.settle();
      const tracked = await deployAtFlip(lab, estate, () => lab.setMethod('annotation'));
      const seconds = [bare, ours, tracked].map((one) => `${one.toFixed(2)} s`);
      row(`${APPS} apps, trial ${number}`, `bare flip ${seconds[0]}, run ${seconds[1]}, ids and no rule ${seconds[2]}`);
      trials.push({ bare, ours, tracked });
    }
    const typical = (name) => median(trials.map((trial) => trial[name]));
    ratio('a deploy at the flip, run / bare flip', typical('ours') / typical('bare'), 1.5);
    ratio('the same with ids on the objects and no rule / bare flip', typical('tracked') / typical('bare'));
  } finally {
    await lab.stop();
  }
}

/**
 * Pushes a commit and sends its webhook, which is a refresh, the moment that argocd-cm says `annotation`.
 * Resolves with the seconds from then until the object has the new content.
 */
async function deployAtFlip(lab, { prepareDeploy }, migrate) {
  const deploy = await prepareDeploy();
  let watch;
  const flipped = new Promise((resolve) => {
    const listener = ({ object }) => object.data?.[METHOD] === 'annotation' && resolve(undefined);
    watch = lab.api.watch('ConfigMap/argocd', listener, '&fieldSelector=metadata.name=argocd-cm');
  });
  await watch;
  const landed = flipped.then(() =>
    timed(async () => {
      await deploy.commit();
      await deploy.ask();
      while (!(await deploy.hasLanded())) await sleep(20);
    }),
  );
  const [{ seconds }] = await Promise.all([landed, migrate()]);
  (await watch).destroy();
  return seconds;
}
