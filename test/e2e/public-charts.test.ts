import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import pMap from 'p-map';
import { expect, it } from 'vitest';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { appStates, expectExit } from './results.ts';

function filesOf(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [`app/${relative(folder, path)}`, readFileSync(path, 'utf8')]));
}

suite('publicCharts', 'public charts', () => {
  const lab = useLab();

  async function migrate(executable = undefined) {
    await lab.refreshAll();
    const before = await lab.settle();
    const result = expectExit(await lab.cli(['run', '--yes'], { executable }), 0);
    const synced = Object.entries(appStates(result)).flatMap(([name, state]) => (state === 'synced' ? name : []));
    return { synced, result, faults: judge(before, await lab.settle()) };
  }

  it('are synced for at least four in five of the apps that the earlier release syncs', async () => {
    const root = process.env.PUBLIC_CHARTS;
    const charts = readdirSync(root).filter((name) => existsSync(join(root, name, 'Chart.yaml')));
    const deploy = async (name, at) => {
      const syncOptions = at % 3 === 0 ? ['ServerSideApply=true'] : [];
      const app = await lab.deploy(name, filesOf(join(root, name)), { syncPolicy: { syncOptions }, sync: false });
      // No pod starts here, so a hook would never end.
      await app.sync({ syncStrategy: { apply: {} } });
    };
    await pMap(charts, deploy, { concurrency: 4 });

    const now = await migrate();
    expectExit(await lab.cli(['rollback', '--yes']), 0);
    lab.forgetRuns();
    const earlier = await migrate(process.env.RETRACK_OLD_BIN);

    const both = earlier.synced.filter((name) => now.synced.includes(name));
    console.info(`${charts.length} charts: ${earlier.synced.length} synced earlier, ${both.length} of those now`);
    console.info(now.result.json.apps.filter(({ state }) => state !== 'synced'));
    expect(now.faults).toEqual([]);
    expect(earlier.synced.length).toBeGreaterThan(0);
    expect(both.length / earlier.synced.length).toBeGreaterThanOrEqual(0.8);
  });
});
