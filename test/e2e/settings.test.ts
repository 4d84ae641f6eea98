import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { argoVersion, isArgoCd2, lacksIds } from '../lab/available.ts';
import { toYaml } from '../lab/git.ts';
import { METHOD, PART_OF, SETTINGS, settingsData } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { randomChart } from '../scenarios/charts.ts';
import { plainApps } from '../scenarios/estates.ts';
import {
  application,
  configMap,
  crd,
  deployment,
  namespace,
  object,
  ownedBy,
  project,
  SELF_HEAL,
} from '../scenarios/manifests.ts';
import { describeMigration } from './migration.ts';
import { appStates, exits, expectBlocked, expectExit, findings, ourWindows, syncedByUs } from './results.ts';

const settings = (options, metadata = {}) =>
  configMap('argocd-cm', settingsData(options), { labels: PART_OF, ...metadata });

const CONTROLLER = 'argocd-application-controller';

/** A chart that depends on one like argo-cd's, which gives its pods a hash of argocd-cm. */
function wrappedArgoChart() {
  const labels = { ...PART_OF, 'helm.sh/chart': '{{ .Chart.Name }}-{{ .Chart.Version }}' };
  const server = deployment('argocd-server', 1, { labels });
  server.spec.template.metadata.annotations = { 'checksum/cm': '{{ toJson .Values.configs.cm | sha256sum }}' };
  const { data, ...settingsMap } = settings({}, { labels });
  const dependency = { name: 'argo-cd', version: '1.0.0' };
  return {
    'app/Chart.yaml': { apiVersion: 'v2', name: 'platform', version: '1.0.0', dependencies: [dependency] },
    'app/charts/argo-cd/Chart.yaml': { apiVersion: 'v2', ...dependency },
    'app/charts/argo-cd/templates/settings.yaml': `${toYaml(settingsMap)}data: {{ toJson .Values.configs.cm }}\n`,
    'app/charts/argo-cd/templates/server.yaml': server,
  };
}

suite('argoCd', 'argocd-cm and those who own it', () => {
  const lab = useLab();

  describe('an Application that deploys Argo CD from a chart', () => {
    const server = 'Deployment/argocd/argocd-server';
    const values = (method) => ({ 'app/values.yaml': { 'argo-cd': { configs: { cm: settingsData({ method }) } } } });
    const advice = `argo-cd: {configs: {cm: {${METHOD}: "annotation"}}}\` to app/values.yaml in file://`;
    const hash = async () => (await lab.get(server)).spec.template.metadata.annotations['checksum/cm'];
    let owner, before, rehearsed;

    /** No pod starts in the lab, so each ReplicaSet is given the status that it would have. */
    const startPods = () =>
      until('the rollout', async () => {
        for (const set of await lab.api.list('ReplicaSet')) {
          const { replicas } = set.spec;
          const status = { replicas, readyReplicas: replicas, availableReplicas: replicas };
          const observedGeneration = set.metadata.generation;
          await lab.api.patch(idOf(set), { status: { ...status, observedGeneration } }, '/status');
        }
        const { metadata, status } = await lab.get(server);
        const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
        return status.observedGeneration === metadata.generation && counts.every((count) => count === 1);
      });

    beforeAll(async () => {
      await plainApps(lab, 1);
      owner = await lab.deploy('argocd', { ...wrappedArgoChart(), ...values('label') }, { syncPolicy: SELF_HEAL });
      await startPods();
      await lab.refreshAll();
      before = await lab.settle();
    });

    it('is rehearsed to the end, on the assumption of a commit', async () => {
      rehearsed = await exits(0, lab, ['rehearse']);
      expect(findings(rehearsed, 'commit-assumed')).toHaveLength(1);
      expect(findings(rehearsed, 'settings-owned-by-app')[0].message).toContain(advice);
      expect(findings(rehearsed, 'commit-restarts-argocd')[0].message).toContain('Deployment/argocd-server');
      expect(rehearsed.json.present.method).toBe('label');
    });

    it('is held, so the flip lasts, and the handover says what to commit', async () => {
      const result = await exits(2, lab, ['run', '--yes']);
      expect(appStates(result)['argocd/argocd']).toBe('held');
      expect(findings(result, 'settings-owned-by-app')[0].message).toContain(advice);
      await lab.refreshAll();
      expect(await lab.method()).toBe('annotation');
      await exits(2, lab, ['resume', '--yes']);
    });

    it('is released by resume once Git agrees, which syncs nothing until Argo CD is back', async () => {
      const oldHash = await hash();
      await owner.commit(values('annotation'));
      const run = await lab.start(['resume', '--yes']);
      await until('the auto-sync', async () => (await hash()) !== oldHash && isIdle(await owner.get()));
      await lab.argoCd().stopComponent(CONTROLLER);
      await startPods();
      const asked = async () => (await owner.get()).metadata.annotations?.['argocd.argoproj.io/refresh'];
      await until('the run to ask the controller for an answer', asked);
      expect(run.step()).toBe('handover');
      lab.argoCd().startComponent(CONTROLLER);

      const result = expectExit(await run.result, 0);
      expect(appStates(result)).toEqual(appStates(rehearsed));
      expect(appStates(result)['argocd/plain-1']).toBe('synced');
      expect(await ourWindows(lab)).toEqual([]);
      // The commit changes the pod template.
      const faults = judge(before, await lab.settle()).filter(({ object }) => !object.includes('/argocd-server'));
      expect(faults).toEqual([]);
    });
  });

  it('keeps an owner held after Git agrees, if its project would sync a hold away', async () => {
    await lab.reset();
    const syncWindows = [{ kind: 'deny', schedule: '0 0 1 1 *', duration: '1m', applications: ['nobody'] }];
    const git = (method) => [settings({ method }), project('team', { syncWindows })];
    const both = await lab.deploy('argocd', git('label'), { syncPolicy: SELF_HEAL });
    await lab.deploy('random', randomChart(), { project: 'team', syncPolicy: SELF_HEAL });
    const { data } = await lab.get('Secret/random/password');
    await exits(2, lab, ['run', '--yes']);
    await both.commit(git('annotation'));

    const result = await exits(2, lab, ['resume', '--yes']);

    await lab.refreshAll();
    await lab.settle();
    expect(result.json.steps.at(-1).name).toBe('verify');
    expect(appStates(result)).toEqual({ 'argocd/argocd': 'held', 'argocd/random': 'held' });
    expect((await lab.get('Secret/random/password')).data).toEqual(data);
  });

  describe('Helm', () => {
    it('is a blocker that names the value to keep', async () => {
      await lab.reset();
      await plainApps(lab, 1);
      const annotations = { 'meta.helm.sh/release-name': 'argo-cd', 'meta.helm.sh/release-namespace': 'argocd' };
      await lab.api.patch(SETTINGS, { metadata: { annotations, labels: { 'app.kubernetes.io/managed-by': 'Helm' } } });
      expect(JSON.stringify(await expectBlocked(lab, 'settings-owned-by-helm'))).toContain('resourceTrackingMethod');
    });

    describeMigration('once accepted', lab, {
      name: 'helm-owned',
      reset: false,
      args: ['--accept', 'settings-owned-by-helm'],
    });
  });

  it("changes an operator's ArgoCD resource, where the setting lasts", async () => {
    await lab.reset();
    await plainApps(lab, 1);
    await lab.api.create(crd('argoproj.io', 'ArgoCD', 'v1beta1'));
    const spec = { resourceTrackingMethod: 'label' };
    const resource = await lab.api.create(
      object('argoproj.io/v1beta1', 'ArgoCD', 'main', { spec }, { namespace: 'argocd' }),
    );
    await lab.api.patch(SETTINGS, { metadata: ownedBy(resource) });
    const wanted = async () => (await lab.get('ArgoCD/argocd/main')).spec.resourceTrackingMethod;
    const operator = setInterval(() => wanted().then(lab.setMethod).catch(console.error), 500);
    onTestFinished(() => clearInterval(operator));
    await lab.refreshAll();
    const before = await lab.settle();

    const result = await exits(0, lab, ['run', '--yes']);

    expect(findings(result, 'settings-owned-by-operator')).not.toEqual([]);
    expect([await wanted(), await lab.method()]).toEqual(['annotation', 'annotation']);
    expect(judge(before, await lab.settle())).toEqual([{ fault: 'changed', object: 'ArgoCD/argocd/main' }]);
  });

  it('stops syncing when someone reverts the setting', async () => {
    await lab.reset();
    await plainApps(lab, 4);
    const run = await lab.start(['run', '--yes', '--concurrency', '1']);
    await run.pauseAt(/\[thaw\] done/, () => lab.setMethod('label'));
    const result = await run.result;

    expect(result.exitCode).not.toBe(0);
    expect(findings(result, 'settings-reverted')).not.toEqual([]);
    expect((await lab.api.list('Application')).filter(syncedByUs).length).toBeLessThanOrEqual(1);
  });

  it.each(['Label', 'annotation '])(
    'warns of the method "%s" and says what it means to this version',
    async (method) => {
      await lab.reset({ method });
      const result = await exits(0, lab, ['audit']);
      expect(findings(result, 'method-misspelled')).toMatchObject([{ severity: 'warning' }]);
      expect(result.json.installation.method).toBe(isArgoCd2 ? 'label' : 'annotation');
      expect((await lab.get(SETTINGS)).data[METHOD]).toBe(method);
    },
  );

  describe.skipIf(lacksIds(argoVersion))('a second instance with an app name in common (from 2.12.7)', () => {
    const labelKey = 'example.com/other-instance';

    it('is a blocker without --installation-id', async () => {
      await lab.reset();
      const [{ url }] = await plainApps(lab, 1);
      const theirs = [
        namespace('argocd-other'),
        namespace('theirs'),
        settings({ labelKey }, { namespace: 'argocd-other' }),
        {
          ...application('plain-1', url, { into: 'theirs', metadata: { namespace: 'argocd-other' } }),
          status: { controllerNamespace: 'argocd-other' },
        },
        configMap('settings', undefined, { namespace: 'theirs', labels: { [labelKey]: 'plain-1' } }),
      ];
      for (const manifest of theirs) await lab.api.create(manifest);
      expect(await expectBlocked(lab, 'instance-name-clash')).not.toEqual([]);
    });

    const options = {
      name: 'two-instances',
      reset: false,
      args: ['--installation-id', 'ours'],
      judged: { installationId: 'ours' },
    };
    describeMigration('with it', lab, options, (migration) => {
      it("never writes to the other's objects", () => {
        const theirs = (state) =>
          state['in-cluster'].filter(({ metadata }) => ['theirs', 'argocd-other'].includes(metadata.namespace));
        expect(theirs(migration.after)).toEqual(theirs(migration.before));
      });
    });
  });
});
