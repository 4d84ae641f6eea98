import { copyFileSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa, execaSync } from 'execa';
import { loadAll } from 'js-yaml';
import { split } from 'shlex';
import { beforeAll, describe, expect, it } from 'vitest';
import { livePorts } from '../../src/cluster/live.ts';
import { coreReadsNothing } from '../lab/available.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { asApplied, createAsArgo } from '../bench/seed.ts';
import { binding, configMap, namespace, object } from '../scenarios/manifests.ts';
import { exits, findings, objectStates } from './results.ts';

/** Runs a program in a mount namespace of its own, in which `folder` is the service account's. */
const inPod = (folder) => [
  ...['unshare', '--map-root-user', '--mount', 'sh', '-ec'],
  'to=/var/run/secrets/kubernetes.io; mount -t tmpfs none /var/run; mkdir -p $to; ln -s "$0" $to/serviceaccount; exec "$@"',
  folder,
];
const [probe, ...probeArgs] = [...inPod('/nowhere'), 'true'];
const hasPods = !execaSync(probe, probeArgs, { reject: false }).failed;
if (!hasPods) process.stderr.write('Skipping "in a pod": needs `unshare` and the right to make a mount namespace\n');

suite('argoCd', 'reaching a cluster', () => {
  const lab = useLab({ core: true });

  it('finds the same kinds by aggregated discovery as group by group', async () => {
    const ports = livePorts({ kubeconfig: lab.env.KUBECONFIG, core: false, timeoutMs: 300_000, access: 'read' });
    try {
      const kube = ports.kube('lab');
      const byName = (kinds) => kinds.toSorted((one, other) => one.resource.localeCompare(other.resource));
      const all = await kube.allKinds();
      expect([...all.keys()].sort()).toEqual((await kube.groupVersions()).sort());
      for (const [name, kinds] of all) expect(byName(kinds)).toEqual(byName(await kube.kinds(name)));
    } finally {
      await ports.close();
    }
  });

  describe.skipIf(!hasPods)('in a pod, with only its service account', () => {
    let pod;

    // The pod is in another namespace than Argo CD, and has the roles of docs/rbac and no others.
    beforeAll(async () => {
      const account = { kind: 'ServiceAccount', name: 'retrack', namespace: 'jobs' };
      await lab.api.create(namespace('jobs'));
      await lab.api.create(object('v1', 'ServiceAccount', 'retrack', {}, { namespace: 'jobs' }));
      const roles = ['migrate', 'core'].flatMap((name) =>
        loadAll(readFileSync(join(import.meta.dirname, `../../docs/rbac/${name}.yaml`), 'utf8')),
      );
      for (const role of roles) {
        await lab.api.create(role);
        await lab.api.create({ ...binding(role.kind, role.metadata.name, '', role.metadata), subjects: [account] });
      }
      const { status } = await lab.api.send('POST', '/api/v1/namespaces/jobs/serviceaccounts/retrack/token', {});
      const folder = mkdtempSync(join(lab.dir, 'account-'));
      writeFileSync(join(folder, 'token'), status.token);
      writeFileSync(join(folder, 'namespace'), 'jobs');
      copyFileSync(join(lab.dir, 'certificates-lab', 'apiserver.crt'), join(folder, 'ca.crt'));
      const { hostname, port } = new URL(lab.api.server);
      const env = { KUBECONFIG: undefined, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
      pod = { env, wrapper: inPod(folder) };
      await lab.deploy('shop', [configMap('settings')]);
      await createAsArgo(lab.api, asApplied(configMap('left', undefined, { namespace: 'shop' }), 'deleted-app'));
    });

    it('audits, and prints a kubectl command that works there', async () => {
      const result = await lab.cli(['audit'], pod);
      expect(result.json.error).toBeUndefined();
      const line = findings(result, 'orphan')[0].commands.find((command) => command.includes(' delete '));
      const [program, ...args] = [...pod.wrapper, ...split(line)];
      // The roles allow no deletion, so the server's refusal shows that the command reached it as the pod.
      const { stderr } = await execa(program, args, {
        env: { ...lab.env, ...pod.env },
        extendEnv: false,
        reject: false,
      });
      expect(stderr).toContain('"system:serviceaccount:jobs:retrack" cannot delete resource "configmaps"');
      await lab.api.remove('ConfigMap/shop/left');
    });

    it.skipIf(coreReadsNothing)('migrates with --core (not on 2.12)', async () => {
      const before = await lab.state();
      const env = { ...pod.env, ARGOCD_SERVER: undefined, ARGOCD_OPTS: undefined, ARGOCD_AUTH_TOKEN: undefined };
      const result = await exits(0, lab, ['run', '--yes', '--core'], { ...pod, env });
      expect(objectStates(result)).toEqual({ 'ConfigMap/shop/settings': 'migrated' });
      expect(judge(before, await lab.state())).toEqual([]);
    });
  });
});
