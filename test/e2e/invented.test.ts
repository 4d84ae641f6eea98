import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { idOf } from '../lab/api.ts';
import { isArgoCd2 } from '../lab/available.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { delayWrites, rewriteImages } from '../scenarios/admission.ts';
import { randomChart } from '../scenarios/charts.ts';
import * as invented from '../scenarios/invented.ts';
import { configMap, deployment, namespace, SELF_HEAL } from '../scenarios/manifests.ts';
import { crdWithNamespace } from '../scenarios/ownership.ts';
import { appStates, blockers, exits, expectExit, objectStates, ourWindows, trackingId } from './results.ts';

const QUICKLY = ['--yes', '--timeout', '15s'];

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
      result = await lab.cli(['run', ...QUICKLY]);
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
        ...['one', 'two'].map((name) => lab.deploy(name, randomChart(), { syncPolicy: SELF_HEAL })),
        lab.deploy('plain', [configMap('settings')]),
      ]);
      result = await lab.cli(['run', ...QUICKLY]);
    });

    it('migrates the rest, and holds only the two random passwords', async () => {
      const states = appStates(expectExit(result, 2, 3));
      expect(states).toMatchObject({ 'argocd/plain': 'synced', 'argocd/one': 'held', 'argocd/two': 'held' });
      expect(await ourWindows(lab)).toEqual(Array(2).fill(expect.stringContaining(':hold')));
    });

    it('leaves a project with two holds open to edits through Argo CD', async () => {
      await lab.argocd(['proj', 'set', 'default', '--description', 'Edited']);
      expect((await lab.get('AppProject/argocd/default')).spec.description).toBe('Edited');
    });
  });

  it('keeps the password of an app that fails to render just after the flip', async () => {
    await lab.reset();
    const app = await lab.deploy('flaky', randomChart(), { syncPolicy: SELF_HEAL });
    const { data } = await lab.get('Secret/flaky/password');
    const folder = fileURLToPath(app.url);
    await exits(2, lab, ['run', ...QUICKLY, '--until', 'flip']);
    renameSync(folder, `${folder}-away`);
    await lab.cli(['resume', ...QUICKLY]);
    renameSync(`${folder}-away`, folder);
    await app.refresh('hard');
    await lab.settle();
    expect((await lab.get('Secret/flaky/password')).data).toEqual(data);
  });

  it('undoes the flip for null labels, and migrates once Git is repaired', async () => {
    await lab.reset();
    const app = await invented.nullLabels(lab);
    const stopped = await exits(2, lab, ['run', ...QUICKLY]);
    expect(blockers(stopped)).toMatchObject([{ code: 'wipe-not-defused' }]);
    expect(await lab.method()).toBe('label');
    await app.commit([configMap('settings')]);
    await app.sync();
    await exits(0, lab, ['run', ...QUICKLY]);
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
      const result = await lab.cli(['run', ...QUICKLY, '--to', 'annotation']);
      expect((await lab.get('Deployment/mutated/web')).spec).toEqual(spec);
      expect(blockers(result)).not.toEqual([]);
    });
  });

  it('blocks on a policy that requires the label', async () => {
    await lab.reset();
    const manifests = [configMap('settings', undefined, { labels: { tier: 'web' } })];
    await lab.deploy('required', manifests, { metadata: invented.SERVER_SIDE_DIFF });
    await invented.requireLabel(lab, 'required');
    const result = await exits(2, lab, ['run', ...QUICKLY]);
    expect(await ourWindows(lab), result.stderr).toEqual([]);
    expect(blockers(result)).not.toEqual([]);
  });

  it('does not flip under an operation that is still applying', async () => {
    await lab.reset();
    const app = await lab.deploy('slow', [configMap('settings')]);
    const webhook = await delayWrites(lab, 'slow');
    onTestFinished(webhook.close);
    await app.commit([configMap('settings'), configMap('late')]);
    await app.startSync();
    await webhook.reached;
    const run = await lab.start(['run', '--yes', '--timeout', '8s', '--until', 'thaw']);
    // The API server gives up on a webhook after 30 s.
    await Promise.race([run.result, sleep(28_000)]);
    webhook.release();
    const refused = expectExit(await run.result, 1);
    expect([refused.json.stoppedAt, await lab.method()]).toEqual(['freeze', 'label']);
    expect(refused.json.error.message).toBe('An operation has not stopped for the freeze: argocd/slow.');

    await lab.settle();
    await exits(0, lab, ['resume', '--yes', '--until', 'thaw']);
    expect(trackingId(await lab.get('ConfigMap/slow/late'))).toBe('slow:/ConfigMap:slow/late');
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
      states = objectStates(await exits(0, lab, ['run', ...QUICKLY]));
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
