import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startApplicationSets } from '../lab/application-sets.ts';
import { isIdle } from '../lab/apps.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { startNotifications } from '../lab/notifications.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { AUTO_SYNC_OFF, configMap, SELF_HEAL } from '../scenarios/manifests.ts';
import * as proof from '../scenarios/proof.ts';
import { watchConduct } from './conduct.ts';
import { describeMigration } from './migration.ts';
import { appStates, exits, expectExit, findings, hasOurTag, objectStates, syncedByUs } from './results.ts';

const reasonOf = ({ json }, name) => json.apps.find((app) => app.name === `argocd/${name}`).reason;
const routesOf = ({ json }) =>
  Object.fromEntries(json.objects.map(({ object, route }) => [JSON.stringify(object), route]));

suite('argoCd', 'the sync as a proof', () => {
  const lab = useLab();
  const recordings = {};

  /** The operations of ours that an app has had, each once. */
  async function operationsOf(name) {
    const versions = (await recordings[name]()).map(({ object }) => object);
    const starts = versions.filter((app, at) => app.operation && hasOurTag(app) && !versions[at - 1]?.operation);
    return starts.map(({ operation }) => operation);
  }

  const ordinary = {
    name: 'ordinary',
    reset: false,
    async arm() {
      for (const [name, { content, options }] of Object.entries(proof.ORDINARY)) {
        await lab.deploy(name, content, typeof options === 'function' ? await options(lab) : options);
        recordings[name] = await lab.api.record(`Application/argocd/${name}`);
      }
    },
  };
  describeMigration('ordinary apps', lab, ordinary, (migration) => {
    it.each(Object.entries(proof.ORDINARY))('syncs %s by one operation on one object', async (name, { kind }) => {
      expect(appStates(migration.result)[`argocd/${name}`]).toBe('synced');
      const operations = await operationsOf(name);
      expect(operations.map(({ sync }) => sync.resources.map((resource) => resource.kind))).toEqual([[kind]]);
      const { spec, status } = await lab.app(name).get();
      const [{ sync }] = operations;
      expect([sync.source, sync.sources]).toEqual([spec.source, spec.sources]);
      expect(sync.revisions ?? sync.revision).toEqual(status.sync.revisions ?? status.sync.revision);
      expect(status.sync.status).toBe('Synced');
    });

    it('is foretold object by object', () => {
      const { result, rehearsal } = migration;
      expect(Object.values(routesOf(result)).filter((route) => !route)).toHaveLength(
        Object.keys(proof.ORDINARY).length,
      );
      expect(routesOf(rehearsal.live)).toEqual(routesOf(result));
      expect(routesOf(rehearsal.offline)).toEqual(routesOf(result));
    });
  });

  it('starts no operation with --sync none, and leaves the same marks', async () => {
    const labels = async () => (await lab.api.list('Service')).map(({ metadata }) => metadata.labels);
    const synced = await labels();
    await exits(0, lab, ['rollback', '--yes']);
    await lab.refreshAll();
    const before = await lab.settle();
    const names = Object.keys(proof.ORDINARY);
    for (const name of names) recordings[name] = await lab.api.record(`Application/argocd/${name}`);

    const result = await exits(0, lab, ['run', '--yes', '--sync', 'none']);

    expect(new Set(Object.values(appStates(result)))).toEqual(new Set(['stamped']));
    expect((await Promise.all(names.map(operationsOf))).flat()).toEqual([]);
    expect(judge(before, await lab.settle())).toEqual([]);
    expect(await labels()).toEqual(synced);
  });

  const hidden = {
    name: 'not-understood',
    async arm() {
      await startApplicationSets(lab);
      await Promise.all([proof.localHotfix, proof.nulledLimit, proof.refreshedSet].map((arm) => arm(lab)));
    },
  };
  describeMigration('apps that a sync would change although they are Synced', lab, hidden, (migration) => {
    it('keeps a hotfix that was synced from local manifests, and migrates its app', async () => {
      expect((await lab.get('ConfigMap/hotfix/settings')).data.colour).toBe('red');
      expect(objectStates(migration.result)['ConfigMap/hotfix/settings']).toBe('migrated');
      expect(reasonOf(migration.result, 'hotfix')).toContain('local manifests');
      const app = await lab.app('hotfix').get();
      expect([syncedByUs(app), app.status.sync.status]).toEqual([false, 'Synced']);
    });

    it('does not bring back a limit that a null in the values removes', async () => {
      const { spec } = await lab.get('Deployment/unlimited/web');
      expect(spec.template.spec.containers[0].resources).toEqual({ limits: { memory: '64Mi' } });
      expect(reasonOf(migration.result, 'unlimited')).toContain('null');
    });

    it("leaves the template that an ApplicationSet's controller has filled in", async () => {
      expect((await lab.get('ApplicationSet/argocd/sets')).spec.generators[0].list.template).toBeDefined();
      expect(migration.result.exitCode).toBe(0);
    });
  });

  it('does not take an app that was synced from local manifests for a witness of the method', async () => {
    await lab.processes.stop('argocd-applicationset-controller');
    await lab.reset();
    await proof.localHotfix(lab);
    const result = await exits(0, lab, ['run', '--yes']);
    expect(appStates(result)).toEqual({ 'argocd/hotfix': 'stamped' });
  });

  describe('a manifest that was exported with its last-applied annotation', () => {
    const NAMES = ['bare', 'exported'];
    let blocked, result, lapses;

    beforeAll(async () => {
      await lab.reset();
      await proof.exported(lab, 'exported', { tier: 'web' }, SELF_HEAL);
      await proof.exported(lab, 'bare', {}, SELF_HEAL);
      await lab.settle();
      const conduct = await watchConduct(lab);
      blocked = await lab.cli(['run', '--yes']);
      for (const name of NAMES) await lab.app(name).patch(AUTO_SYNC_OFF);
      await lab.refreshAll();
      result = await lab.cli(['run', '--yes']);
      await lab.refreshAll();
      lapses = await conduct();
    });

    it('is a blocker before the flip while its app heals itself', () => {
      const named = findings(expectExit(blocked, 2), 'exported-manifest').map(({ object }) => object);
      expect(named.sort()).toEqual(NAMES.map((name) => `ConfigMap/${name}/settings`));
      expect([blocked.json.stoppedAt, lapses]).toEqual(['probe', []]);
    });

    it('is named once auto-sync is off, with what will happen at its next sync', () => {
      expectExit(result, 2);
      const named = findings(result, 'last-applied-in-git').map(({ object }) => object);
      expect(named.sort()).toEqual(['ConfigMap/bare/settings', 'ConfigMap/exported/settings']);
    });

    it('stays Synced where the stamp has no need to touch that annotation', async () => {
      expect((await lab.app('exported').get()).status.sync.status).toBe('Synced');
    });

    it('is named by every run until its fix has been followed', async () => {
      expect(findings(await exits(2, lab, ['run', '--yes']), 'last-applied-in-git')).toHaveLength(2);
      for (const name of NAMES) {
        const labels = { [LABEL_KEY]: name, tier: 'web' };
        await proof.repositories[name].commit([configMap('settings', undefined, { labels })]);
        await lab.app(name).refresh();
      }
      for (const name of NAMES) await lab.app(name).sync();
      expect(findings(await exits(0, lab, ['run', '--yes']), 'last-applied-in-git')).toEqual([]);
    });
  });

  it('announces a commit at its deploy and not before, and foretells the notifications', async () => {
    await lab.reset();
    const { sent, stop } = await startNotifications(lab);
    onTestFinished(stop);
    const [waiting, unchanged] = await Promise.all(
      ['waiting', 'unchanged', 'current'].map((name) => lab.deploy(name, [configMap('a'), configMap('b')])),
    );
    // The controller can send a message twice, and passes over an app that has not been compared since its sync.
    const appsIn = (messages) => [...new Set(messages.map(({ app }) => app))];
    await until('the first deploys to be announced', () => lab.refreshAll().then(() => appsIn(sent).length === 3));
    const commits = {
      waiting: await waiting.commit([configMap('a', { colour: 'red' }), configMap('b')]),
      unchanged: await unchanged.commit({ 'README.md': 'This changes no manifest.\n' }),
    };
    await lab.refreshAll();
    await lab.settle();
    const announced = () => appsIn(sent.filter(({ app, revision }) => commits[app] === revision));

    const result = await exits(0, lab, ['run', '--yes']);

    await lab.settle();
    expect(announced()).toEqual([]);
    expect(appStates(result)['argocd/current']).toBe('synced');
    expect(result.stderr.split('[stamp]')[0]).toMatch(/notify the subscribers of 1 app.*--sync none/);
    for (const app of [waiting, unchanged]) await app.sync().then(() => app.waitFor('idle', isIdle));
    await until('the deploys to be announced', () => lab.refreshAll().then(() => announced().length >= 2));
    await lab.settle();
    expect(announced().sort()).toEqual(['unchanged', 'waiting']);
  });
});
