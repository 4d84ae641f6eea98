import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { LABEL_KEY, SETTINGS } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { dropRefresh } from '../scenarios/admission.ts';
import { randomChart } from '../scenarios/charts.ts';
import { plainApps } from '../scenarios/estates.ts';
import { AUTO, configMap, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { appStates, exits, expectExit, findings, trackingId } from './results.ts';

const ENDS = { 'argocd/plain-1': 'synced', 'argocd/plain-2': 'synced' };
const CONTROLLER = 'argocd-application-controller';
const REPO_SERVER = 'argocd-repo-server';
const REMOTE = 'Secret/argocd/cluster-remote';

suite('argoCd', 'a world that misbehaves during the run', () => {
  const lab = useLab({ remote: true });

  let conduct;

  async function arm(count = 2, more = undefined) {
    await lab.reset();
    await Promise.all([plainApps(lab, count), more?.()]);
    const before = await lab.settle();
    conduct = await watchConduct(lab);
    return before;
  }

  async function expectUnharmed(before) {
    await lab.refreshAll();
    expect(judge(before, await lab.settle())).toEqual([]);
    expect(await conduct()).toEqual([]);
  }

  /** A `beforeArgocd` hook that acts once, as the review asks for its first manifests. Later calls wait for it. */
  function asReviewReads(action) {
    const hook = (args, run) => run.step() === 'review' && args.includes('manifests') && (hook.done ??= action());
    return hook;
  }

  it('writes nothing after it has lost its Lease, and leaves argocd-cm as a colleague has it', async () => {
    const before = await arm();
    const colleague = ['--state-dir', mkdtempSync(join(lab.dir, 'colleague-'))];
    const first = await lab.start(['run', '--yes']);
    const settings = await first.pauseAt(/\[stamp\] started/, async () => {
      await sleep(62_000);
      await exits(0, lab, ['run', '--yes', '--until', 'review', ...colleague]);
      return lab.get(SETTINGS);
    });

    const { json } = expectExit(await first.result, 1);

    expect(await lab.get(SETTINGS)).toEqual(settings);
    expect(json.error.message).toContain('Lease');
    expect(appStates(await exits(0, lab, ['resume', '--yes', ...colleague]))).toEqual(ENDS);
    await expectUnharmed(before);
  });

  it('stamps the app of a project that appears during the last scan before the flip', async () => {
    await lab.reset();
    await lab.deploy('far', [configMap('settings')], { cluster: 'remote' });
    // A cluster that only Argo CD reaches is read last, and gives the test a place in the middle of the scan.
    let [stamped, appeared] = [false, false];
    const beforeArgocd = async (args, run) => {
      stamped ||= args.includes('patch-resource');
      if (!stamped || appeared || run.step() !== 'stamp' || !args.includes('--source=live')) return;
      appeared = true;
      await lab.api.create(project('late'));
      await lab.deploy('late', [configMap('settings')], { project: 'late', syncPolicy: AUTO });
    };
    const env = { KUBECONFIG: lab.kubeconfig({ only: ['lab'] }) };

    await exits(3, lab, ['run', '--yes', '--until', 'flip'], { env, beforeArgocd });

    expect([appeared, await lab.method()]).toEqual([true, 'annotation']);
    expect(trackingId(await lab.get('ConfigMap/late/settings'))).toBe('late:/ConfigMap:late/settings');
  });

  it('asks again for a refresh that the controller has dropped', async () => {
    const before = await arm();
    const run = await lab.start(['run', '--yes', '--timeout', '30s']);

    const left = await run.pauseAt(/\[review\] started/, async () => {
      await lab.settle();
      return dropRefresh(lab, lab.app('plain-1'));
    });

    expect(left).toBe('normal');
    expect(appStates(expectExit(await run.result, 0))).toEqual(ENDS);
    await expectUnharmed(before);
  });

  it("finishes although Argo CD's cache is emptied as the review begins to read manifests", async () => {
    const before = await arm();
    const beforeArgocd = asReviewReads(() => lab.argoCd().emptyCache());

    const result = await exits(0, lab, ['run', '--yes'], { beforeArgocd });

    expect(await beforeArgocd.done).toBeGreaterThan(0);
    expect(appStates(result)).toEqual(ENDS);
    expect(result.stderr).toContain('2 apps read');
    await expectUnharmed(before);
  });

  it("ends incomplete while Argo CD's cache stays away, and finishes once it is back", async () => {
    const before = await arm(1);
    const label = async () => (await lab.get('ConfigMap/plain-1/settings')).metadata.labels?.[LABEL_KEY];
    const beforeArgocd = asReviewReads(() => lab.argoCd().stopComponent('redis'));

    const result = await lab.cli(['run', '--yes', '--timeout', '30s'], { beforeArgocd });
    if (beforeArgocd.done) lab.argoCd().startComponent('redis');

    expect(beforeArgocd.done).toBeDefined();
    expect(findings(expectExit(result, 3), 'manifests-unreadable')).toHaveLength(1);
    expect(await label()).toBe('plain-1');
    await exits(0, lab, ['run', '--yes']);
    expect(await label()).toBeUndefined();
    await expectUnharmed(before);
  });

  it('waits for a repo server that dies at the flip, and names all that the flip turned OutOfSync', async () => {
    const before = await arm(2, () => lab.deploy('manual', randomChart()));
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[flip\] done/, () => lab.argoCd().stopComponent(REPO_SERVER));
    try {
      const isUnrendered = ({ status }) => status.sync.status === 'Unknown';
      await until('an app to be unrendered', async () => (await lab.api.list('Application')).some(isUnrendered));
      await sleep(10_000);
    } finally {
      lab.argoCd().startComponent(REPO_SERVER);
    }

    const result = expectExit(await run.result, 0);

    expect(appStates(result)).toEqual({ ...ENDS, 'argocd/manual': 'stamped' });
    expect(findings(result, 'flip-out-of-sync')).toMatchObject([
      { message: expect.stringContaining('Secret/manual/password') },
    ]);
    await expectUnharmed(before);
  });

  it('waits for a cluster that the controller fails to list for a while after the flip', async () => {
    const before = await arm(2, async () => {
      await lab.deploy('spoke', [configMap('settings')], { cluster: 'remote' });
      await lab.remote.patch('ConfigMap/spoke/settings', { metadata: { labels: { backup: 'daily' } } });
    });
    const { data } = await lab.get(REMOTE);
    const login = { ...JSON.parse(atob(data.config)), bearerToken: 'expired' };
    const run = await lab.start(['run', '--yes']);
    try {
      await run.pauseAt(/\[flip\] done/, async () => {
        await lab.api.patch(REMOTE, { data: { config: btoa(JSON.stringify(login)) } });
        const conditions = async () => JSON.stringify((await lab.app('spoke').refresh()).status.conditions ?? []);
        await until('the listing to fail', async () => (await conditions()).includes('error synchronizing cache'));
      });
      await sleep(10_000);
    } finally {
      await lab.api.patch(REMOTE, { data });
    }

    expect(appStates(expectExit(await run.result, 0))).toEqual({ ...ENDS, 'argocd/spoke': 'synced' });
    await expectUnharmed(before);
  });

  it("finishes the rest beside a dead shard, and that shard's app once it is back", async () => {
    const argoCd = lab.argoCd();
    const restartController = async (replicas) => {
      await argoCd.stopComponent(CONTROLLER);
      Object.assign(argoCd.server.env, { ARGOCD_CONTROLLER_REPLICAS: replicas, ARGOCD_CONTROLLER_SHARD: '0' });
      argoCd.startComponent(CONTROLLER);
      await lab.app('near').refresh();
    };
    const before = await arm(0, async () => {
      await lab.deploy('near', [configMap('a')], { syncPolicy: SELF_HEAL });
      const far = await lab.deploy('far', [configMap('a')], { syncPolicy: SELF_HEAL, cluster: 'remote' });
      // Argo CD 2 gives an app to shard 0 whenever it has not yet turned the cluster's name into its address.
      await far.patch({ spec: { destination: { name: null, server: lab.remote.server } } });
      await far.refresh();
      await lab.api.patch('Secret/argocd/cluster-remote', { stringData: { shard: '1' } });
      await restartController('2');
    });

    const result = await exits(3, lab, ['run', '--yes', '--timeout', '30s']);

    expect(findings(result, 'app-unreviewed')).toMatchObject([{ app: 'argocd/far' }]);
    expect(findings(result, 'ignore-rule-in')).toHaveLength(1);
    expect((await lab.get('ConfigMap/near/a')).metadata.labels?.[LABEL_KEY]).toBeUndefined();

    await restartController('1');
    await exits(0, lab, ['resume', '--yes']);
    await expectUnharmed(before);
  });
});
