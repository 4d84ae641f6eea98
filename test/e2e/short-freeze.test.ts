import { beforeAll, describe, expect, it } from 'vitest';
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { AUTO, configMap, project } from '../scenarios/manifests.ts';
import { exits, expectExit, findings, ourWindows, trackingId } from './results.ts';

const RED = { colour: 'red' };
const FREEZE = 'argocd-retrack:freeze';

/**
 * A `beforeArgocd` hook that runs `actions[STEP]` once, when that step first asks for manifests. In `freeze` that is
 * after the stamp and before any window, and in `review` it is after the flip, while nobody can sync.
 */
function during(actions) {
  const begun = new Map();
  const hook = async (args, run) => {
    const step = run.step();
    if (!args.includes('manifests') || !(step in actions)) return;
    if (!begun.has(step)) begun.set(step, actions[step]());
    await begun.get(step);
  };
  return Object.assign(hook, { fired: () => [...begun.keys()] });
}

suite('argoCd', 'the short freeze', () => {
  const lab = useLab({ remote: true });
  const colourOf = async (id) => (await lab.get(`ConfigMap/${id}`))?.data.colour;
  const idsOf = (ids) => Promise.all(ids.map(async (id) => trackingId(await lab.get(`ConfigMap/${id}`))));
  const rightIds = (ids) => ids.map((id) => `${id.split('/')[0]}:/ConfigMap:${id}`);

  describe('with work arriving between the stamp and the thaw', () => {
    const EARLY = ['commits/a', 'commits/early', 'replaced/a', 'rearmed/a', 'newapp/a', 'newproject/a'];
    const LATE = ['commits/late', 'lateapp/a', 'lateproject/a'];
    const seen = {};
    let hook, result, rearmed;

    beforeAll(async () => {
      let commits, replaced;
      [commits, replaced, rearmed] = await Promise.all([
        lab.deploy('commits', [configMap('a')], { syncPolicy: AUTO }),
        lab.deploy('replaced', [configMap('a')]),
        lab.deploy('rearmed', [configMap('a')]),
      ]);
      await lab.api.patch('ConfigMap/rearmed/a', { metadata: { labels: { backup: 'daily' } } });
      const deployIn = async (name, options) => {
        await lab.api.create(project(name));
        return lab.deploy(name, [configMap('a')], { project: name, syncPolicy: AUTO, ...options });
      };
      hook = during({
        async freeze() {
          seen.stamped = await idsOf(['replaced/a']);
          await commits.commit([configMap('a'), configMap('early')]);
          await Promise.all([
            commits.refresh().then(() => until('the commit', () => colourOf('commits/early'))),
            replaced.sync({ syncOptions: ['Replace=true'] }),
            // This puts the tracking label back in last-applied, as its only label.
            rearmed.sync(),
            lab.deploy('newapp', [configMap('a')], { syncPolicy: AUTO }),
            deployIn('newproject'),
          ]);
          seen.beforeFreeze = await idsOf(['commits/early', 'replaced/a', 'newapp/a', 'newproject/a']);
        },
        async review() {
          seen.afterFlip = await idsOf(EARLY);
          await commits.commit([configMap('a'), configMap('early'), configMap('late')]);
          await Promise.all([
            commits.refresh(),
            lab.deploy('lateapp', [configMap('a')], { syncPolicy: AUTO, sync: false }),
            deployIn('lateproject'),
          ]);
          seen.deployedWhileFrozen = [await colourOf('commits/late'), await colourOf('lateapp/a')];
        },
      });
      result = await lab.cli(['run', '--yes'], { beforeArgocd: hook });
    });

    it('meets objects without an id after the stamp, and has marked them all by the flip', () => {
      expect(hook.fired()).toEqual(['freeze', 'review']);
      expect(seen.stamped).toEqual(rightIds(['replaced/a']));
      expect(seen.beforeFreeze).toEqual([undefined, undefined, undefined, undefined]);
      expect(seen.afterFlip).toEqual(rightIds(EARLY));
    });

    it('keeps a commit and a new app waiting, and has them deployed after the thaw', async () => {
      expect(seen.deployedWhileFrozen).toEqual([undefined, undefined]);
      expectExit(result, 0);
      expect(await ourWindows(lab)).toEqual([]);
      await until('what had to wait', async () => (await colourOf('commits/late')) && colourOf('lateapp/a'));
      expect(await idsOf([...EARLY, ...LATE])).toEqual(rightIds([...EARLY, ...LATE]));
    });

    it('wipes no label, now or at the next sync', async () => {
      await rearmed.commit([configMap('a', RED)]);
      await rearmed.sync();
      expect((await lab.get('ConfigMap/rearmed/a')).metadata.labels).toEqual({ backup: 'daily' });
    });

    it('reports the estimate, and for how long each sort of sync was stopped', () => {
      const { estimate, periods, allSyncsSeconds, autoSyncSeconds } = result.json.freeze;
      expect(periods.map(({ stopped }) => stopped)).toEqual(['all-syncs', 'auto-sync']);
      expect(autoSyncSeconds).toBeGreaterThanOrEqual(allSyncsSeconds);
      expect(estimate.basis).toContain('A refresh was timed');
    });
  });

  it('deploys a manual sync while auto-sync still waits', async () => {
    await lab.reset();
    const [hotfix, waiting] = await Promise.all([
      lab.deploy('hotfix', [configMap('a')], { syncPolicy: AUTO }),
      lab.deploy('waiting', [configMap('a')], { syncPolicy: AUTO }),
    ]);
    await lab.api.patch('ConfigMap/hotfix/a', { metadata: { labels: { backup: 'daily' } } });
    await exits(2, lab, ['run', '--yes', '--until', 'review']);
    expect(await ourWindows(lab)).toEqual([FREEZE]);

    await Promise.all([hotfix, waiting].map((app) => app.commit([configMap('a', RED), configMap('b')])));
    await Promise.all([hotfix.refresh(), waiting.refresh()]);
    await lab.argocd(['app', 'sync', 'hotfix']);
    await lab.settle();
    expect([await colourOf('hotfix/a'), await colourOf('waiting/a')]).toEqual(['red', 'blue']);
    expect(await idsOf(['hotfix/a', 'hotfix/b'])).toEqual(rightIds(['hotfix/a', 'hotfix/b']));

    await exits(0, lab, ['resume', '--yes']);
    await until('the commit that waited', async () => (await colourOf('waiting/a')) === 'red');
    expect((await lab.get('ConfigMap/hotfix/a')).metadata.labels).toEqual({ backup: 'daily' });
    expect(await ourWindows(lab)).toEqual([]);
  });

  it('lifts the freeze at --max-freeze after the flip, holds what is not compared, and then finishes', async () => {
    await lab.reset();
    await lab.deploy('shop', [configMap('a')], { syncPolicy: AUTO });
    const before = await lab.settle();
    let thawed;
    const isThawed = async () => !(await ourWindows(lab)).includes(FREEZE);
    const hook = during({ review: () => (thawed = until('the limit', isThawed)) });

    const args = ['run', '--yes', '--max-freeze', '40s', '--accept', 'freeze-too-long', '--timeout', '1h'];
    const result = await lab.cli(args, { beforeArgocd: hook });

    expect(await thawed).toBe(true);
    expect(findings(result, 'freeze-limit-reached')).toMatchObject([{ message: expect.stringContaining('review') }]);
    expectExit(result, 0);
    expect(judge(before, await lab.settle())).toEqual([]);
  });

  it("lets a dead shard's app wait alone, and lifts its hold once the shard is back", async () => {
    await lab.reset();
    await Promise.all([
      lab.deploy('near', [configMap('a')], { syncPolicy: AUTO }),
      lab.deploy('far', [configMap('a')], { syncPolicy: AUTO, cluster: 'remote' }),
    ]);
    // Argo CD 2 gives an app to shard 0 whenever it has not yet turned the cluster's name into its address.
    await lab.app('far').patch({ spec: { destination: { name: null, server: lab.remote.server } } });
    await lab.app('far').refresh();
    const argoCd = lab.argoCd();
    const restartController = async (replicas) => {
      await argoCd.stopComponent('argocd-application-controller');
      Object.assign(argoCd.server.env, { ARGOCD_CONTROLLER_REPLICAS: replicas, ARGOCD_CONTROLLER_SHARD: '0' });
      argoCd.startComponent('argocd-application-controller');
      await lab.app('near').refresh();
    };
    await lab.api.patch('Secret/argocd/cluster-remote', { stringData: { shard: '1' } });
    await restartController('2');
    const before = await lab.settle();

    // A run that waited for the shard would outlast the test.
    const result = await lab.cli(['run', '--yes', '--timeout', '1h']);

    expect(findings(result, 'app-unreviewed')).toMatchObject([{ app: 'argocd/far' }]);
    expectExit(result, 2);
    expect(await ourWindows(lab)).toEqual([expect.stringMatching(/^argocd-retrack:hold:.*far/)]);
    expect((await lab.get('ConfigMap/near/a')).metadata.labels?.[LABEL_KEY]).toBeUndefined();

    await restartController('1');
    const resumed = await exits(0, lab, ['resume', '--yes']);
    expect(resumed.json.freeze.periods).toEqual(result.json.freeze.periods);
    expect(judge(before, await lab.settle())).toEqual([]);
  });
});
