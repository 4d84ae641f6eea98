import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { coreReadsNothing } from '../lab/available.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { plainApps } from '../scenarios/estates.ts';
import { binding, configMap, namespace, object, SELF_HEAL } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { appStates, exits, expectExit, findings, objectStates } from './results.ts';

const RBAC = join(import.meta.dirname, '../../docs/rbac/migrate.yaml');
const NO_LOGIN = { ARGOCD_SERVER: undefined, ARGOCD_OPTS: undefined, ARGOCD_AUTH_TOKEN: undefined };

suite('argoCd', 'limited access', () => {
  const lab = useLab({ remote: true, core: true });
  const deploySpoke = () =>
    lab.deploy('spoke', [namespace('spoke'), configMap('settings')], { cluster: 'remote', syncPolicy: SELF_HEAL });

  async function startAfresh() {
    await lab.reset();
    await plainApps(lab, 1);
  }

  beforeAll(() => plainApps(lab, 1));

  it('scans the rest while an aggregated API is down, and ends incomplete', async () => {
    const service = { namespace: 'default', name: 'absent' };
    const spec = { group: 'down.example.com', version: 'v1', service, groupPriorityMinimum: 100, versionPriority: 1 };
    await lab.api.create(object('apiregistration.k8s.io/v1', 'APIService', 'v1.down.example.com', { spec }));
    onTestFinished(() => lab.api.remove('APIService//v1.down.example.com'));
    await until('the API to be listed', async () =>
      JSON.stringify(await lab.api.send('GET', '/apis')).includes(spec.group),
    );

    const result = await exits(3, lab, ['audit']);

    expect(JSON.stringify(findings(result, 'scan-gap'))).toContain('down.example.com');
    expect(Object.keys(appStates(result))).toHaveLength(1);
  });

  it('needs no more than the documented RBAC', async () => {
    await lab.kubectl(['apply', '--filename', RBAC]);
    await lab.api.create(binding('ClusterRole', 'argocd-retrack-migrate', 'operator'));
    await lab.api.create(binding('Role', 'argocd-retrack-migrate', 'operator', { namespace: 'argocd' }));
    const before = await lab.settle();
    const env = { KUBECONFIG: lab.kubeconfig({ user: 'operator', only: ['lab'] }) };

    await exits(0, lab, ['run', '--yes'], { env });
    expect(judge(before, await lab.settle())).toEqual([]);

    await exits(0, lab, ['rollback', '--yes'], { env });
    expect(judge(before, await lab.settle(), { method: 'label' })).toEqual([]);
  });

  it.skipIf(coreReadsNothing)(
    'works with --core from another namespace, also for apps that it cannot see',
    async () => {
      await lab.deploy('tenant', [configMap('settings')], { metadata: { namespace: 'team-a' } });
      const before = await lab.settle();
      const env = { ...NO_LOGIN, KUBECONFIG: lab.kubeconfig({ namespace: 'default' }) };

      const result = await exits(3, lab, ['run', '--yes', '--core', '--namespace', 'argocd'], { env });

      expect(findings(result, 'manifests-unreadable')).toMatchObject([{ app: 'team-a/tenant' }]);
      expect(objectStates(result)['ConfigMap/tenant/settings']).toBe('migrated');
      expect(findings(result, 'ignore-rule-in')).toHaveLength(1);
      await exits(0, lab, ['run', '--yes']);
      expect(judge(before, await lab.settle())).toEqual([]);
    },
  );

  it.skipIf(coreReadsNothing)('lets no deploy wipe the labels in an app that --core cannot see', async () => {
    await startAfresh();
    const nulled = (colour) => [configMap('settings', { colour }, { labels: null })];
    const app = await lab.deploy('nulled', nulled('blue'), { metadata: { namespace: 'team-a' } });
    await lab.api.patch('ConfigMap/nulled/settings', { metadata: { labels: { backup: 'daily' } } });

    const result = await lab.cli(['run', '--yes', '--core', '--namespace', 'argocd'], { env: NO_LOGIN });
    await app.commit(nulled('red'));
    await app.refresh();
    await app.sync();

    expect(await lab.get('ConfigMap/nulled/settings')).toMatchObject({
      data: { colour: 'red' },
      metadata: { labels: { backup: 'daily' } },
    });
    expect(result.json.stopReason).toBe('label-kept');
    expect(findings(expectExit(result, 3), 'wipe-not-defused')).toMatchObject([{ app: 'team-a/nulled' }]);
  });

  it('goes through Argo CD for a cluster that the kubeconfig lacks, and ends incomplete', async () => {
    await startAfresh();
    await deploySpoke();
    const before = await lab.settle();

    const result = await exits(3, lab, ['run', '--yes'], { env: { KUBECONFIG: lab.kubeconfig({ only: ['lab'] }) } });

    expect(findings(result, 'spoke-through-argocd')).not.toEqual([]);
    expect(objectStates(result)['remote:ConfigMap/spoke/settings']).toBe('migrated');
    expect(judge(before, await lab.settle()), result.stdout).toEqual([]);
  });

  it('outlasts a restart of the API server, with no app syncing itself', async () => {
    await startAfresh();
    const healing = await lab.deploy('healing', [configMap('settings')], { syncPolicy: SELF_HEAL });
    const { history } = (await healing.get()).status;
    const before = await lab.settle();
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[stamp\] started/, () => lab.stopApiServer());
    await sleep(5000);
    await lab.startApiServer();

    const result = expectExit(await run.result, 0);
    expect(appStates(result)).toEqual({ 'argocd/plain-1': 'synced', 'argocd/healing': 'synced' });
    expect(judge(before, await lab.settle())).toEqual([]);
    expect((await healing.get()).status.history).toEqual(history);
  });

  it('blocks on a cluster that nobody can reach, leaves the ignore rule in once accepted, and finishes later', async () => {
    await startAfresh();
    const spoke = await deploySpoke();
    const before = await lab.settle();
    const conduct = await watchConduct(lab);
    await lab.stopApiServer('remote');

    const blocked = expectExit(await lab.cli(['run', '--yes', '--timeout', '30s']), 2, 3);
    expect(JSON.stringify(findings(blocked, 'cluster-unreachable'))).toContain('argocd/spoke');
    expect(await lab.method()).toBe('label');

    const accepted = await exits(3, lab, ['run', '--yes', '--timeout', '30s', '--accept', 'cluster-unreachable']);
    expect(appStates(accepted)).toMatchObject({ 'argocd/spoke': 'pending', 'argocd/plain-1': 'synced' });
    expect(findings(accepted, 'ignore-rule-in')).toHaveLength(1);

    await lab.startApiServer('remote');
    await until('Argo CD to reach the cluster', async () => (await spoke.refresh()).status.sync.status !== 'Unknown');
    await exits(0, lab, ['run', '--yes']);
    expect(judge(before, await lab.settle())).toEqual([]);
    expect(await conduct()).toEqual([]);
  });
});
