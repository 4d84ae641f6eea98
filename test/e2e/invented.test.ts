import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { idOf } from '../lab/api.ts';
import { isArgoCd2 } from '../lab/available.ts';
import { LABEL_KEY, SETTINGS, settingsData } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { watchForUnasked } from '../oracle/self-syncs.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { delayWrites, rewriteImages } from '../scenarios/admission.ts';
import { chart } from '../scenarios/charts.ts';
import * as invented from '../scenarios/invented.ts';
import { configMap, deployment, namespace, object, SELF_HEAL } from '../scenarios/manifests.ts';
import { crdWithNamespace } from '../scenarios/ownership.ts';
import { watchConduct } from './conduct.ts';
import { appStates, blockers, exits, expectExit, findings, objectStates, trackingId } from './results.ts';

const RUN = ['run', '--yes', '--timeout', '90s'];

/**
 * Makes a change beside a second app while the controller is away. The controller looks for a pause only when it queues
 * an app, so one that runs on can still compare an app that was queued before its pause.
 */
async function withoutController(lab, change) {
  const other = await lab.deploy('other', [configMap('settings')]);
  await lab.argoCd().stopComponent('argocd-application-controller');
  await change().finally(() => lab.argoCd().startComponent('argocd-application-controller'));
  await other.refresh();
}

suite('argoCd', 'odd installations', () => {
  const lab = useLab();

  describe('an ordinary run', () => {
    let result;
    beforeAll(async () => {
      const { twoVersions, droppedField, statusInGit, absentNamespace } = invented;
      await Promise.all([twoVersions, droppedField, statusInGit, absentNamespace].map((arm) => arm(lab)));
      await lab.api.ensure(namespace('theirs'));
      const theirs = configMap('cache', undefined, {
        labels: { [LABEL_KEY]: 'status' },
        annotations: { [TRACKING_ID]: 'their-app:/ConfigMap:theirs/cache' },
      });
      await lab.api.send('POST', '/api/v1/namespaces/theirs/configmaps?fieldManager=argocd-controller', theirs);
      await lab.refreshAll();
      result = await lab.cli(RUN);
    });

    it('exits 0', () => void expectExit(result, 0));

    it('keeps a field that only the API version in Git has', async () => {
      const { spec } = await lab.api.send('GET', '/apis/example.com/v1alpha1/namespaces/versions/gadgets/old');
      expect(spec).toEqual({ size: 'large', legacy: 'kept' });
    });

    it('does not deploy a commit that the server-side diff hides', async () => {
      expect((await lab.get('ConfigMap/dropped/settings')).data).toHaveProperty('dropped');
    });

    it('does not reset a status that Git declares', async () => {
      expect((await lab.get('Backup/status/once')).status).toEqual({ phase: 'Completed' });
    });

    it('creates no namespace', async () => {
      expect(await lab.get('Namespace//absent')).toBeUndefined();
    });

    it('leaves the id that an Argo CD on another cluster wrote', async () => {
      expect(trackingId(await lab.get('ConfigMap/theirs/cache'))).toBe('their-app:/ConfigMap:theirs/cache');
    });
  });

  describe('a run with apps that could hold it up', () => {
    let result;
    beforeAll(async () => {
      await lab.reset();
      const { trackedManagedNamespace, stuckInDeletion, noLongerWatched, controlCharacter } = invented;
      await Promise.all([
        ...[trackedManagedNamespace, stuckInDeletion, noLongerWatched, controlCharacter].map((arm) => arm(lab)),
        lab.deploy('plain', [configMap('settings')]),
      ]);
      result = await lab.cli(['run', '--yes', '--timeout', '30s']);
    });

    it('migrates the rest, and leaves the ignore rule in for the two that cannot be read', () => {
      expect(appStates(expectExit(result, 3))).toMatchObject({ 'argocd/plain': 'synced' });
      expect(findings(result, 'app-unreviewed')).toMatchObject([{ app: 'retired/unwatched' }]);
      expect(findings(result, 'manifests-unreadable')).toMatchObject([{ app: 'argocd/control' }]);
      expect(findings(result, 'ignore-rule-in')).toHaveLength(1);
    });

    it('takes the rule out once those are accepted, without waiting for them again', async () => {
      const accepted = 'app-unreviewed=retired/unwatched,manifests-unreadable=control';
      await exits(3, lab, ['resume', '--yes', '--timeout', '1h', '--accept', accepted]);
      expect((await lab.get(SETTINGS)).data).toEqual(settingsData({ method: 'annotation' }));
    });
  });

  it('keeps the label for null labels, and migrates once Git is repaired', async () => {
    await lab.reset();
    const app = await invented.nullLabels(lab);
    const stopped = await exits(2, lab, RUN);
    expect(blockers(stopped)).toMatchObject([{ code: 'wipe-not-defused' }]);
    expect([await lab.method(), stopped.json.stopReason]).toEqual(['annotation+label', 'label-kept']);
    await app.commit([configMap('settings')]);
    await app.sync();
    await exits(0, lab, [...RUN, '--to', 'annotation']);
    expect((await lab.get('ConfigMap/null-labels/settings')).metadata.labels).toEqual({ team: 'a' });
  });

  describe('under annotation+label', () => {
    beforeAll(() => lab.reset({ method: 'annotation+label' }));

    it('takes a hook with a generated name for migrated, although its id has no name', async () => {
      const metadata = { generateName: 'migrate-', annotations: { 'argocd.argoproj.io/hook': 'PreSync' } };
      await lab.deploy('generated', [configMap('settings'), { ...configMap('hook'), metadata }]);
      const hook = (await lab.api.list('ConfigMap', 'generated')).find((one) =>
        one.metadata.name.startsWith('migrate-'),
      );
      expect(trackingId(hook)).toBe('generated:/ConfigMap:generated/');
      expect(objectStates(await exits(0, lab, ['verify']))[idOf(hook)]).toBe('migrated');
    });

    it('blocks on a webhook that would change more than the label', async () => {
      await lab.deploy('mutated', [deployment('web', 0, { labels: { tier: 'web' } })]);
      const server = await rewriteImages(lab, 'Deployment/mutated/web');
      onTestFinished(() => void server.close());
      const { spec } = await lab.get('Deployment/mutated/web');
      const result = await lab.cli([...RUN, '--to', 'annotation']);
      expect((await lab.get('Deployment/mutated/web')).spec).toEqual(spec);
      expect(blockers(result)).not.toEqual([]);
    });
  });

  it('blocks on a policy that requires the label', async () => {
    await lab.reset();
    const manifests = [configMap('settings', undefined, { labels: { tier: 'web' } })];
    await lab.deploy('required', manifests, { metadata: invented.SERVER_SIDE_DIFF });
    await invented.requireLabel(lab, 'required');
    const result = await exits(2, lab, RUN);
    expect([await lab.method(), blockers(result)]).toMatchObject(['label', [{ code: 'relabel-refused' }]]);
  });

  describe('a paused app whose Git does not render', () => {
    const change = (paused, path) => ({
      metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': paused } },
      spec: { source: { path } },
    });
    let app;
    beforeEach(async () => {
      await lab.reset();
      app = await lab.deploy('paused', [configMap('settings')]);
    });

    async function expectFinishedAndNamed(status) {
      for (const command of [['rehearse'], RUN]) {
        const result = await exits(0, lab, command);
        expect((await app.get()).status.sync.status).toBe(status);
        expect(findings(result, 'render-failed').map((found) => found.app)).toEqual(['argocd/paused']);
        expect(findings(result, 'ignore-rule-in')).toEqual([]);
      }
    }

    it('is named, and the run finishes, where its status does not show that', async () => {
      await withoutController(lab, () => app.patch(change('true', 'gone')));
      await expectFinishedAndNamed('Synced');
    });

    it('is named where its status shows that, and loses the label once it is repaired and resumed', async () => {
      await app.patch(change(null, 'gone'));
      await app.refresh();
      await app.patch(change('true', 'gone'));
      await expectFinishedAndNamed('Unknown');
      expect((await lab.get('ConfigMap/paused/settings')).metadata.labels).toEqual({ [LABEL_KEY]: 'paused' });

      await app.patch(change(null, 'app'));
      await app.refresh();
      await exits(0, lab, RUN);
      expect((await lab.get('ConfigMap/paused/settings')).metadata.labels).toBeUndefined();
    });
  });

  describe("a paused app that has left Argo CD's cache", () => {
    const pause = (value) => ({ metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': value } } });
    const UNREAD = { app: 'argocd/paused', fix: expect.stringContaining('Lift its pause') };
    let app;
    beforeEach(async () => {
      await lab.reset();
      app = await lab.deploy('paused', [configMap('settings')]);
      expect(await lab.argoCd().cacheSecondsLeft('app|managed-resources|paused|*')).toSatisfy(
        (seconds) => seconds > 1800 && seconds <= 3600,
      );
      await withoutController(lab, async () => {
        await app.patch(pause('true'));
        expect(await lab.argoCd().emptyCache()).toBeGreaterThan(0);
      });
    });

    it('is not written to when its hour is over, and is finished once its pause is lifted', async () => {
      await app.patch({ status: { reconciledAt: new Date(Date.now() - 2 * 3_600_000).toISOString() } });
      const { metadata } = await app.get();
      for (const command of [['rehearse', '--timeout', '90s'], RUN]) {
        const result = await exits(3, lab, command);
        expect((await app.get()).metadata).toEqual(metadata);
        expect(findings(result, 'manifests-unreadable')).toMatchObject([
          { ...UNREAD, message: expect.stringContaining('in the last hour') },
        ]);
      }

      await app.patch(pause(null));
      await exits(0, lab, ['resume', '--yes']);
      expect((await lab.get('ConfigMap/paused/settings')).metadata.labels).toBeUndefined();
    });

    it('gets the same remedy when Redis has lost it sooner', async () => {
      const result = await exits(3, lab, ['rehearse', '--timeout', '90s']);
      expect(findings(result, 'manifests-unreadable')).toMatchObject([UNREAD]);
    });
  });

  it('foretells the run for a paused app and one synced with --local, whose Git names no namespace', async () => {
    await lab.reset();
    const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'paused', {}, { namespace: 'stray' });
    const paused = await lab.deploy('paused', chart([configMap('settings'), role]), { syncPolicy: SELF_HEAL });
    const local = await lab.deploy('local', [configMap('settings')]);
    const folder = mkdtempSync(join(lab.dir, 'local-'));
    writeFileSync(join(folder, 'settings.json'), JSON.stringify(configMap('settings', { colour: 'red' })));
    await lab.argocd(['app', 'sync', 'local', '--local', folder, '--local-repo-root', folder]);
    await lab.settle();
    await paused.patch({ metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } } });
    expect((await local.get()).status.operationState.operation.sync.manifests).toHaveLength(1);
    const warned = ({ json }) =>
      json.findings.filter(({ severity }) => severity !== 'info').map(({ code, app }) => `${code} ${app}`);

    const rehearsal = await lab.cli(['rehearse']);
    const run = await lab.cli(RUN);

    // Only a probe settles that doubt, and a rehearsal writes none.
    expect(warned(rehearsal).sort()).toEqual([...warned(run), 'may-render-at-random argocd/paused'].sort());
    expect([rehearsal.exitCode, objectStates(rehearsal)]).toEqual([run.exitCode, objectStates(run)]);
  });

  it('starts no self-heal by putting back the labels that a deploy of `labels: null` has wiped', async () => {
    await lab.reset();
    const nulled = (colour) => [configMap('settings', { colour }, { labels: null })];
    const app = await lab.deploy('nulled', nulled('blue'), { syncPolicy: SELF_HEAL });
    const live = () => lab.get('ConfigMap/nulled/settings');
    await lab.api.patch('ConfigMap/nulled/settings', { metadata: { labels: { backup: 'daily' } } });
    await exits(0, lab, [...RUN, '--until', 'flip']);
    await app.commit(nulled('red'));
    await app.refresh();
    await until('the deploy', async () => (await live()).data.colour === 'red');
    await lab.settle();
    expect((await live()).metadata.labels).toBeUndefined();
    const unasked = await watchForUnasked(lab.api);

    await exits(2, lab, ['resume', '--yes']);
    await exits(0, lab, [...RUN, '--to', 'annotation', '--sync', 'none', '--accept', 'wipe-not-defused']);

    expect((await app.refresh()).status.sync.status).toBe('Synced');
    expect([await unasked(), (await live()).metadata.labels]).toEqual([[], { backup: 'daily' }]);
  });

  it('marks what an operation writes that was still applying when the method changed', async () => {
    await lab.reset();
    const app = await lab.deploy('slow', [configMap('settings')]);
    const webhook = await delayWrites(lab, 'slow');
    onTestFinished(webhook.close);
    await app.commit([configMap('settings'), configMap('late')]);
    const conduct = await watchConduct(lab);
    const run = await lab.start(RUN);
    await run.pauseAt(/\[stamp\] done/, () => app.startSync().then(() => webhook.reached));
    await until('the method to change', async () => (await lab.method()) !== 'label');
    expect(await lab.get('ConfigMap/slow/late')).toBeUndefined();
    webhook.release();

    expectExit(await run.result, 0);
    expect(await conduct()).toEqual([]);
    expect(trackingId(await lab.get('ConfigMap/slow/late'))).toBe('slow:/ConfigMap:slow/late');
  });

  it('does not fail a deploy with Replace=true that has read an object and has yet to write it', async () => {
    await lab.reset();
    const app = await lab.deploy('replacing', [configMap('settings')], {
      syncPolicy: { syncOptions: ['Replace=true'] },
    });
    const webhook = await delayWrites(lab, 'replacing');
    onTestFinished(webhook.close);
    await app.commit([configMap('settings', { colour: 'red' })]);
    const run = await lab.start(RUN);
    await run.pauseAt(/\[stamp\] started/, () => app.startSync().then(() => webhook.reached));
    await sleep(5000);
    webhook.release();

    expectExit(await run.result, 0);
    const { status } = await app.waitFor('done syncing', ({ operation }) => !operation);
    const live = await lab.get('ConfigMap/replacing/settings');
    expect([status.operationState.message, live.data.colour, trackingId(live)]).toEqual([
      expect.stringContaining('successfully synced'),
      'red',
      'replacing:/ConfigMap:replacing/settings',
    ]);
  });

  describe('with the default label key and an exclusion by glob', () => {
    let states;
    beforeAll(async () => {
      const labels = { 'app.kubernetes.io/instance': 'bootstrap' };
      const settings = { 'resource.exclusions': '[{ apiGroups: [""], kinds: ["Config*"] }]' };
      await lab.reset({ labelKey: '', settings });
      const syncPolicy = { syncOptions: ['CreateNamespace=true'], managedNamespaceMetadata: { labels } };
      await lab.deploy('root', [configMap('settings')], { metadata: { labels }, syncPolicy, createNamespace: false });
      await crdWithNamespace(lab, 'Toy', { 'helm.sh/chart': 'toys-1.0.0' });
      await lab.settle();
      const stop = await watchForUnasked(lab.api);
      states = objectStates(await exits(0, lab, RUN));
      await lab.refreshAll();
      expect(stop()).toEqual([]);
    });

    it('takes neither a root app nor a managed namespace for an orphan because of a chart label', () => {
      expect(Object.keys(states).filter((name) => !name.includes('toys'))).toEqual(['ConfigMap/root/settings']);
    });

    it("marks a chart's CRD once Argo CD's manifests show that it does", () => {
      expect(states['CustomResourceDefinition//toys.example.com']).toBe(isArgoCd2 ? 'exempt' : 'migrated');
    });

    it('migrates the kind, since Argo CD does not expand the glob', () => {
      expect(states['ConfigMap/root/settings']).toBe('migrated');
    });
  });
});
