import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { plainApps } from '../scenarios/estates.ts';
import { binding, rbac } from '../scenarios/manifests.ts';
import { appStates, exits, expectExit, findings } from './results.ts';

/** A process that has ended but that nobody has waited for is gone too. */
function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

suite('argoCd', 'faults of the real processes', () => {
  const lab = useLab();
  const scratchFolders = () => readdirSync(lab.env.TMPDIR).filter((name) => name.startsWith('argocd-retrack-'));
  const proxies = () =>
    scratchFolders().flatMap((name) =>
      readdirSync(join(lab.env.TMPDIR, name)).flatMap((file) => (file.endsWith('.pid') ? parseInt(file) : [])),
    );
  let before;

  beforeEach(async () => {
    await lab.reset();
    await plainApps(lab, 2);
    before = await lab.settle();
  });

  it('starts a kubectl proxy again that has died, and leaves no child or socket', async () => {
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[stamp\] done/, () => proxies().forEach((pid) => process.kill(pid, 'SIGKILL')));
    const started = await run.pauseAt(/\[review\] started/, proxies);

    expectExit(await run.result, 0);
    expect([started.length, started.filter(isRunning), scratchFolders()]).toEqual([2, [], []]);
    expect(judge(before, await lab.settle())).toEqual([]);
  });

  it('removes at the next invocation what a SIGKILL left, and says that the ignore rule is in', async () => {
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[flip\] done/, () => run.kill('SIGKILL'));
    await run.result;
    const left = proxies();
    expect(left.filter(isRunning)).toHaveLength(1);

    expect(findings(await exits(0, lab, ['status']), 'ignore-rule-in')).toHaveLength(1);

    await until('the proxy to end', () => !left.some(isRunning));
    expect(scratchFolders()).toEqual([]);
  });

  it('gives up on an argocd call that hangs, and makes it again', async () => {
    let hung = false;
    const beforeArgocd = (args, run) =>
      run.step() === 'review' && args[1] === 'manifests' && !hung && ((hung = true), new Promise(() => {}));

    const result = await exits(0, lab, ['run', '--yes', '--timeout', '30s'], { beforeArgocd });

    expect([hung, appStates(result)['argocd/plain-1']]).toEqual([true, 'synced']);
    expect(judge(before, await lab.settle())).toEqual([]);
  });

  it('stops when its rights go mid-run, and resumes once they are back', async () => {
    await lab.api.create(binding('ClusterRole', 'cluster-admin', 'operator', { name: 'temporary' }));
    const env = { KUBECONFIG: lab.kubeconfig({ user: 'operator' }) };
    const run = await lab.start(['run', '--yes'], { env });
    await run.pauseAt(/\[flip\] done/, async () => {
      await lab.api.remove('ClusterRoleBinding//temporary');
      await lab.settle();
    });

    const stopped = expectExit(await run.result, 1);

    expect(stopped.json.error.message).toMatch(/forbidden/);
    expect(findings(stopped, 'ignore-rule-in')).toHaveLength(1);
    await exits(0, lab, ['resume', '--yes']);
    expect(judge(before, await lab.settle())).toEqual([]);
  });

  it('scans the rest when most kinds are forbidden, names the gaps, and ends incomplete', async () => {
    const rules = [
      {
        apiGroups: ['*'],
        resources: ['configmaps', 'services', 'namespaces', 'applications', 'appprojects'],
        verbs: ['get', 'list'],
      },
    ];
    await lab.api.create(rbac('ClusterRole', 'some', { rules }));
    await lab.api.create(binding('ClusterRole', 'some', 'operator'));

    const result = await exits(3, lab, ['verify'], { env: { KUBECONFIG: lab.kubeconfig({ user: 'operator' }) } });

    expect(JSON.stringify(findings(result, 'scan-gap'))).toContain('Secret');
    expect(result.json.objects).toHaveLength(4);
  });
});
