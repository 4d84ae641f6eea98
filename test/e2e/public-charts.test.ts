import pMap from 'p-map';
import { expect, it } from 'vitest';
import { DEFAULT_LABEL_KEY, LABEL_KEY, SETTINGS } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { deployChart, publicCharts } from '../scenarios/charts.ts';
import { AUTO_SYNC_OFF, SELF_HEAL } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { appStates, blockers, exits, expectExit } from './results.ts';

suite('publicCharts', 'public charts', () => {
  const lab = useLab();

  const syncedIn = (result) =>
    Object.entries(appStates(result)).flatMap(([name, state]) => (state === 'synced' ? name : []));

  /** Migrates with self-heal on for every app that is Synced, and off again for those that the run stops for. */
  async function migrate() {
    const healing = (await lab.api.list('Application')).filter(({ status }) => status.sync.status === 'Synced');
    for (const { metadata } of healing) await lab.app(metadata.name).patch({ spec: { syncPolicy: SELF_HEAL } });
    await lab.refreshAll();
    await lab.settle();
    const conduct = await watchConduct(lab);

    const probed = blockers(expectExit(await lab.cli(['run', '--yes', '--until', 'probe']), 0, 2));
    console.info(probed.map(({ message }) => message));
    expect(probed.filter(({ code }) => code !== 'renders-at-random')).toEqual([]);
    expect(probed.length).toBeLessThan(healing.length / 2);
    for (const { app } of probed) await lab.app(app).patch(AUTO_SYNC_OFF);
    await lab.refreshAll();
    const before = await lab.settle();
    const result = await exits(0, lab, ['run', '--yes']);
    await lab.refreshAll();
    const faults = judge(before, await lab.settle());
    await exits(0, lab, ['rollback', '--yes']);
    await lab.refreshAll();
    await lab.settle();
    const lapses = await conduct();

    for (const { metadata } of healing) await lab.app(metadata.name).patch(AUTO_SYNC_OFF);
    return { synced: syncedIn(result), result, faults, lapses };
  }

  it('come to no harm, and are synced for at least four in five of the apps that the earlier release syncs', async () => {
    const charts = publicCharts();
    await pMap(charts, (name, at) => deployChart(lab, name, at % 3 === 0 ? ['ServerSideApply=true'] : []), {
      concurrency: 4,
    });

    const now = await migrate();
    lab.forgetRuns();
    await lab.refreshAll();
    const earlier = syncedIn(await exits(0, lab, ['run', '--yes'], { executable: process.env.RETRACK_OLD_BIN }));

    const both = earlier.filter((name) => now.synced.includes(name));
    console.info(`${charts.length} charts: ${earlier.length} synced earlier, ${both.length} of those now`);
    console.info(now.result.json.apps.filter(({ state }) => state !== 'synced'));
    expect([now.faults, now.lapses]).toEqual([[], []]);
    expect(earlier.length).toBeGreaterThan(0);
    expect(both.length / earlier.length).toBeGreaterThanOrEqual(0.8);
  });

  it.each([LABEL_KEY, DEFAULT_LABEL_KEY])(
    'get no blocker or warning that the earlier release lacks, under the key %s',
    async (key) => {
      expectExit(await lab.cli(['rollback', '--yes']), 0);
      await lab.api.patch(SETTINGS, { data: { 'application.instanceLabelKey': key } });
      await pMap(publicCharts(), (name) => lab.app(name).sync({ syncStrategy: { apply: {} } }), { concurrency: 4 });
      async function newIn(command) {
        lab.forgetRuns();
        const found = async (executable = undefined) =>
          (await lab.cli([command], { executable })).json.findings.filter(({ severity }) => severity !== 'info');
        const gist = ({ code, severity, object, app }) => JSON.stringify([code, severity, object, app]);
        const earlier = (await found(process.env.RETRACK_OLD_BIN)).map(gist);
        return (await found()).filter((one) => !earlier.includes(gist(one)));
      }

      expect([await newIn('audit'), await newIn('rehearse')]).toEqual([[], []]);
      await exits(0, lab, ['run', '--yes', '--sync', 'none']);
      expect(await newIn('verify')).toEqual([]);
    },
  );
});
