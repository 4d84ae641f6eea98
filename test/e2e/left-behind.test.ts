import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { createApi } from '../lab/api.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { binding, configMap, object } from '../scenarios/manifests.ts';
import { exits, expectExit, findings, withoutWrites } from './results.ts';

suite('argoCd', 'a run that is not taken to its end', () => {
  const lab = useLab();
  beforeEach(() => lab.reset());

  it('says to resume or roll back before an upgrade, and `audit` names an id that has gone stale', async () => {
    const [first, second] = await Promise.all([
      lab.deploy('first', [configMap('claim'), configMap('first')], { into: 'shop' }),
      lab.deploy('second', [configMap('second')], { into: 'shop' }),
    ]);
    for (const args of [['run', '--yes', '--until', 'stamp'], ['status']]) {
      const [found] = findings(await exits(0, lab, args), 'stamps-left');
      expect(found?.fix).toMatch(/Before you upgrade.*rollback.*prune/);
    }
    await first.commit([configMap('first')]);
    await second.commit([configMap('claim'), configMap('second')]);
    await second.sync();
    await first.refresh();

    expect(findings(await lab.cli(['audit']), 'wrong-id')).toMatchObject([
      { object: 'ConfigMap/shop/claim', message: expect.stringContaining('gone stale') },
    ]);
    expect(findings(await exits(0, lab, ['rollback', '--yes']), 'stamps-left')).toEqual([]);
  });

  it('is not what comes of a token that ends just after the flip', async () => {
    await lab.deploy('shop', [configMap('settings')]);
    const tokenFile = join(lab.dir, 'credential.json');
    async function logInAs(name) {
      await lab.api.create(object('v1', 'ServiceAccount', name, {}, { namespace: 'argocd' }));
      const rights = binding('ClusterRole', 'cluster-admin', `system:serviceaccount:argocd:${name}`);
      await lab.api.create({ ...rights, metadata: { name } });
      const { status } = await lab.api.send('POST', `/api/v1/namespaces/argocd/serviceaccounts/${name}/token`, {});
      const apiVersion = 'client.authentication.k8s.io/v1';
      writeFileSync(tokenFile, JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: status.token } }));
      return createApi(lab.api.server, status.token);
    }
    const KUBECONFIG = lab.kubeconfig();
    const config = JSON.parse(readFileSync(KUBECONFIG, 'utf8'));
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'cat', args: [tokenFile] };
    config.users[0].user = { exec: { ...exec, interactiveMode: 'Never' } };
    writeFileSync(KUBECONFIG, JSON.stringify(config));
    const expiring = await logInAs('old');

    const run = await lab.start(['run', '--yes'], { env: { KUBECONFIG } });
    await run.pauseAt(/\[flip\] done/, async () => {
      (await logInAs('new')).close();
      await lab.api.remove('ServiceAccount/argocd/old');
      await until('the old token to end', () =>
        expiring.send('GET', '/api').then(
          () => false,
          ({ status }) => status === 401,
        ),
      );
      expiring.close();
    });

    expectExit(await run.result, 0);
    expect(await lab.method()).toBe('annotation');
  });

  it('is refused before any write where an app has the mark of argocd-agent', async () => {
    const metadata = { annotations: { 'argocd.argoproj.io/source-uid': 'a-uid-on-the-hub' } };
    await lab.deploy('copied', [configMap('settings')], { metadata });
    const { json } = await withoutWrites(lab, () => exits(1, lab, ['run', '--yes']));
    expect(json.error.message).toContain('argocd-agent copies argocd/copied');
  });
});
