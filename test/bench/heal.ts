import { setTimeout as sleep } from 'node:timers/promises';
import { METHOD, SETTINGS } from '../lab/installation.ts';
import { startLab } from '../lab/lab.ts';
import { configMap, deployment, SELF_HEAL, service } from '../scenarios/manifests.ts';
import { RULE } from './estate.ts';
import { range, row } from './seed.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 16);

const release = (version) => {
  const metadata = { labels: { tier: 'web' }, annotations: { version: String(version) } };
  return [deployment('web', 0, metadata), service('web', metadata), configMap('settings', undefined, metadata)];
};

/**
 * How often self-heal repeats a deploy that begins within two seconds of a write of argocd-cm: a change of method with
 * our rule in, against a write that has nothing to do with tracking, against no write at all, and against the same
 * deploys before any migration.
 */
export async function heal() {
  const lab = await startLab();
  try {
    const apps = await Promise.all(
      range(8).map((at) => lab.deploy(`app-${at}`, release(0), { syncPolicy: SELF_HEAL })),
    );
    const healed = new Set();
    await lab.api.watch('Application', ({ object: { operation } }) => {
      if (operation?.sync.resources) healed.add(operation.sync.revision);
    });
    const revisions = {};
    let version = 0;
    const deployAll = async (name, data) => {
      version++;
      const commits = await Promise.all(apps.map((app, at) => app.commit(release(`${at}.${version}`))));
      (revisions[name] ??= []).push(...commits);
      if (data) await lab.api.patch(SETTINGS, { data });
      await Promise.all(apps.map((app) => sleep(Math.random() * 2000).then(() => app.refresh().then(app.synced))));
      await sleep(500);
    };
    for (let round = 0; round < 3 * ROUNDS; round++) await deployAll('no migration');

    const { stdout } = await lab.cli(['run', '--yes', '--until', 'flip']);
    if (!(await lab.get(SETTINGS)).data[RULE]) throw new Error(`The run did not put its rule in:\n${stdout}`);
    for (const round of range(ROUNDS)) {
      await deployAll('no write');
      await deployAll('an unrelated health check', {
        'resource.customizations.health.example.com_Widget': `-- ${round}`,
      });
      await deployAll('a change of method', { [METHOD]: round % 2 ? 'annotation' : 'annotation+label' });
    }
    for (const [name, all] of Object.entries(revisions)) {
      row(`deploys repeated after ${name}`, `${all.filter((one) => healed.has(one)).length} of ${all.length}`);
    }
  } finally {
    await lab.stop();
  }
}
