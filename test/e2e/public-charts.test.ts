import pMap from 'p-map';
import { expect, it } from 'vitest';
import { DEFAULT_LABEL_KEY, LABEL_KEY, SETTINGS } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { deployChart, publicCharts } from '../scenarios/charts.ts';
import { appStates, blockers, expectExit } from './results.ts';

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
    const charts = publicCharts();
    await pMap(charts, (name, at) => deployChart(lab, name, at % 3 === 0 ? ['ServerSideApply=true'] : []), {
      concurrency: 4,
    });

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

  it.each([LABEL_KEY, DEFAULT_LABEL_KEY])(
    'get no blocker that the earlier release lacks, under the key %s',
    async (key) => {
      expectExit(await lab.cli(['rollback', '--yes']), 0);
      await lab.api.patch(SETTINGS, { data: { 'application.instanceLabelKey': key } });
      await pMap(publicCharts(), (name) => lab.app(name).sync({ syncStrategy: { apply: {} } }), { concurrency: 4 });
      const found = async (executable = undefined) =>
        blockers(await lab.cli(['rehearse'], { executable })).map(({ code, object }) => ({ code, object }));
      expect(await found(process.env.RETRACK_OLD_BIN)).toEqual(expect.arrayContaining(await found()));
    },
  );
});
