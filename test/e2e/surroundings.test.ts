import { beforeAll, describe, expect, it } from 'vitest';
import { argoVersion, isArgoCd2 } from '../lab/available.ts';
import { METHOD, SETTINGS } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { ALWAYS, configMap, crd, object, ownedBy, SELF_HEAL } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { appStates, exits, findings, objectStates, syncedByUs } from './results.ts';

const CLUSTER = 'Secret/argocd/cluster-remote';
const SKIP = 'argocd.argoproj.io/skip-reconcile';
const pausesClusters = !/^(2\.|3\.[0-3]\.)/.test(argoVersion ?? '');
/** The first document excludes Endpoints and nothing else. */
const EXCLUSIONS = '- &one\n  apiGroups:\n  -\n  kinds: [Endpoints]\n- <<: *one\n---\n';

suite('argoCd', 'clusters and owners round Argo CD', () => {
  const lab = useLab({ remote: true, settings: { 'resource.exclusions': EXCLUSIONS } });

  /** Runs a command that a finding prints. Its words are plain or in single quotes. */
  const follow = (line) =>
    lab.kubectl([...line.matchAll(/'([^']*)'|\S+/g)].map(([all, inner]) => inner ?? all).slice(1));

  beforeAll(async () => {
    await Promise.all([
      lab.deploy('spoke', [configMap('settings')], { cluster: 'remote', syncPolicy: SELF_HEAL }),
      lab.deploy('manual', [configMap('settings')], { cluster: 'remote' }),
      lab.deploy('pods', [configMap('executor-settings')]),
    ]);
  });

  it("calls a cluster unreachable that has revoked Argo CD's token, before and after the controller notices", async () => {
    const useToken = (bearerToken) =>
      lab.api.patch(CLUSTER, {
        stringData: { config: JSON.stringify({ bearerToken, tlsClientConfig: { insecure: true } }) },
      });
    const status = async (name) => (await lab.app(name).refresh()).status.sync.status;
    const all = (wanted) =>
      until(wanted, async () => (await status('spoke')) === wanted && (await status('manual')) === wanted);
    const unreachable = async () => {
      const result = await exits(3, lab, ['audit'], { env: { KUBECONFIG: lab.kubeconfig({ only: ['lab'] }) } });
      return findings(result, 'cluster-unreachable').map(({ app }) => app);
    };

    await useToken('revoked');
    try {
      const read = ['app', 'actions', 'list', 'manual', '--kind=ConfigMap'];
      await until('the refusal', async () =>
        /Unauthorized|credentials/.test((await lab.argocd(read, { reject: false })).stderr),
      );
      expect(await unreachable()).toEqual(['argocd/manual', 'argocd/spoke']);
      await all('Unknown');
      expect(await unreachable()).toEqual(['argocd/manual', 'argocd/spoke']);
    } finally {
      await useToken(lab.tokens.admin);
      await all('Synced');
    }
  });

  it("pins an operator's method with the printed command, in the version that is stored", async () => {
    const definition = crd('argoproj.io', 'ArgoCD', 'v1beta1');
    const [stored] = definition.spec.versions;
    definition.spec.versions.push({ ...stored, name: 'v1alpha1', storage: false });
    await lab.api.create(definition);
    const resource = await lab.api.create(
      object('argoproj.io/v1beta1', 'ArgoCD', 'main', { spec: {} }, { namespace: 'argocd' }),
    );
    await lab.api.patch(SETTINGS, { metadata: ownedBy({ ...resource, apiVersion: 'argoproj.io/v1alpha1' }) });

    const found = findings(await exits(0, lab, ['audit']), 'upgrade-will-flip');
    expect(found).toHaveLength(1);
    await follow(found[0].commands[0]);

    expect((await lab.get('ArgoCD/argocd/main')).spec).toEqual({ resourceTrackingMethod: 'label' });
    expect(findings(await exits(0, lab, ['audit']), 'upgrade-will-flip')).toEqual([]);
  });

  describe('a migration with a deny window on the address of a cluster, which from 3.4 is also paused', () => {
    let before, conduct, rehearsal, result;

    beforeAll(async () => {
      const window = { kind: 'deny', ...ALWAYS, clusters: [lab.remote.server], manualSync: true };
      await lab.api.patch('AppProject/argocd/default', { spec: { syncWindows: [window] } });
      await lab.api.patch(CLUSTER, { metadata: { annotations: { [SKIP]: 'true' } } });
      before = await lab.settle();
      rehearsal = await lab.cli(['rehearse', '--timeout', '60s']);
      conduct = await watchConduct(lab);
      result = await exits(0, lab, ['run', '--yes', '--timeout', '60s']);
    });

    it('migrates every object, a ConfigMap executor-settings in the namespace pods among them', async () => {
      expect(objectStates(result)).toEqual({
        'ConfigMap/pods/executor-settings': 'migrated',
        'remote:ConfigMap/manual/settings': 'migrated',
        'remote:ConfigMap/spoke/settings': 'migrated',
      });
      const faults = judge(before, await lab.state());
      expect(faults.filter(({ object: name }) => !name.startsWith('ArgoCD/'))).toEqual([]);
    });

    it('syncs inside the window only where Argo CD does not match it', async () => {
      expect(syncedByUs(await lab.app('manual').get())).toBe(!isArgoCd2 && !pausesClusters);
    });

    it('names the apps of a paused cluster at the gate', () => {
      const named = findings(result, 'reconcile-paused').map(({ app }) => app);
      expect(named).toEqual(pausesClusters ? ['argocd/manual', 'argocd/spoke'] : []);
      expect(findings(result, 'app-unreviewed').filter(({ app }) => !named.includes(app))).toEqual([]);
    });

    it("writes the operator's resource in its stored version", async () => {
      const { spec, metadata } = await lab.get('ArgoCD/argocd/main');
      expect([spec.resourceTrackingMethod, (await lab.get(SETTINGS)).data[METHOD]]).toEqual([
        'annotation',
        'annotation',
      ]);
      expect(metadata.managedFields.find(({ manager }) => manager === 'argocd-retrack').apiVersion).toBe(
        'argoproj.io/v1beta1',
      );
    });

    it('ends as rehearsed', () => {
      expect([rehearsal.exitCode, appStates(rehearsal)]).toEqual([result.exitCode, appStates(result)]);
      expect(findings(rehearsal, 'reconcile-paused')).toEqual(findings(result, 'reconcile-paused'));
    });

    it.skipIf(!pausesClusters)('finishes those apps with a run once the pause has ended, as the fix says', async () => {
      await lab.api.patch(CLUSTER, { metadata: { annotations: { [SKIP]: null } } });
      await lab.refreshAll();
      await exits(0, lab, ['run', '--yes']);
      expect((await lab.get('remote:ConfigMap/spoke/settings')).metadata.labels).toBeUndefined();
    });

    it('has written no project, let no app sync itself, and taken the ignore rule out', async () => {
      expect(await conduct()).toEqual([]);
    });
  });
});
