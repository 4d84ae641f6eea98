import { expect, it, onTestFinished } from 'vitest';
import { rolledOut, rollingSet, startApplicationSets } from '../lab/application-sets.ts';
import { argoVersion, mergesRecords } from '../lab/available.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { requireOfUpdates, rewriteImages } from '../scenarios/admission.ts';
import * as careful from '../scenarios/careful.ts';
import { chart, randomChart } from '../scenarios/charts.ts';
import {
  application,
  AUTO,
  AUTO_SYNC_OFF,
  configMap,
  deployment,
  namespace,
  READ_PODS,
  SELF_HEAL,
} from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { describeMigration } from './migration.ts';
import { appStates, blockers, exits, expectBlocked, findings } from './results.ts';

const find = (state, kind, namespace, name) =>
  state['in-cluster'].find((o) => o.kind === kind && o.metadata.namespace === namespace && o.metadata.name === name);

function expectPasswordKept({ before, after }, namespace) {
  expect(find(after, 'Secret', namespace, 'password').data).toEqual(find(before, 'Secret', namespace, 'password').data);
}

suite('argoCd', 'what a careful migration can still get wrong', () => {
  const lab = useLab();
  const armAll = (...scenarios) => Promise.all(scenarios.map((scenario) => scenario(lab)));

  const hidden = {
    name: 'hidden-differences',
    reset: false,
    arm: () => armAll(careful.ignoredPassword, careful.aggregatedRole, careful.pausedChild, careful.lastSyncFailed),
  };
  describeMigration('differences that Synced hides', lab, hidden, (migration) => {
    it('keeps a random password under ignoreDifferences', () => expectPasswordKept(migration, 'ignored'));

    it("keeps an aggregated ClusterRole's rules", async () => {
      expect((await lab.get('ClusterRole//aggregated')).rules).toEqual(READ_PODS);
      const { metadata } = find(migration.after, 'ClusterRole', undefined, 'aggregated');
      const argoCd = (fields) => fields.managedFields.find(({ manager }) => manager === 'argocd-controller')?.time;
      expect(argoCd(metadata)).toBe(argoCd(find(migration.before, 'ClusterRole', undefined, 'aggregated').metadata));
    });

    it('leaves a paused child paused', async () => {
      expect((await lab.app('paused').get()).spec.syncPolicy).toBeUndefined();
    });

    it('does not sync over a failed operation', async () => {
      expect(appStates(migration.result)['argocd/failed-before']).toBe('stamped');
      expect((await lab.app('failed-before').get()).status.operationState.phase).toBe('Failed');
    });
  });

  const RANDOM = ['no-self-heal', 'nulls', 'out-of-sync', 'paths'];
  const blocked = { found: [] };
  const passwordsOf = () => Promise.all(RANDOM.map(async (name) => (await lab.get(`Secret/${name}/password`)).data));
  const passwords = {
    name: 'random-passwords',
    async arm() {
      const { passwordOutOfSync, passwordBehindPaths, passwordWithoutSelfHeal, passwordWithNull, steadyTwin } = careful;
      await armAll(passwordOutOfSync, passwordBehindPaths, passwordWithoutSelfHeal, passwordWithNull, steadyTwin);
      await lab.refreshAll();
      await lab.settle();
      blocked.passwords = await passwordsOf();
      const conduct = await watchConduct(lab);
      blocked.dormant = (await lab.app('paths').get()).status.sync.status === 'OutOfSync';
      // The gate has a blocker for an app that is OutOfSync already, and the probe has the rest.
      for (let round = blocked.dormant ? 0 : 1; round < 2; round++) {
        for (const { code, app } of blockers(await exits(2, lab, ['run', '--yes']))) {
          blocked.found.push([app, code]);
          await lab.app(app).patch(AUTO_SYNC_OFF);
        }
        await lab.refreshAll();
      }
      blocked.method = await lab.method();
      blocked.lapses = await conduct();
    },
    random: RANDOM.map((name) => `argocd/${name}`),
  };
  describeMigration('random passwords', lab, passwords, (migration) => {
    it('block the run before the flip, but not for a steady app of the same name in another namespace', () => {
      const codeOf = (app) => (app === 'argocd/paths' && blocked.dormant ? 'flip-starts-sync' : 'renders-at-random');
      expect(blocked.found.sort()).toEqual(passwords.random.map((app) => [app, codeOf(app)]));
      expect([blocked.method, blocked.lapses]).toEqual(['label', []]);
    });

    it('include one whose manifest-generate-paths hid a commit', () => {
      const { sync, operationState } = find(migration.before, 'Application', 'argocd', 'paths').status;
      // Argo CD 2.12 does not hide the commit, but syncs it.
      expect(operationState.syncResult.revision !== sync.revision).toBe(!argoVersion.startsWith('2.12.'));
    });

    it('are kept once auto-sync is off, with a warning of what the next sync will apply', async () => {
      expect(await passwordsOf()).toEqual(blocked.passwords);
      const warned = findings(migration.result, 'flip-out-of-sync').map(({ app }) => app);
      expect(warned.sort()).toEqual(passwords.random.filter((app) => app !== 'argocd/paths' || !blocked.dormant));
    });
  });

  it.runIf(mergesRecords)(
    'rightly takes a null in the values for self-heal: up to 3.5.1, Argo CD undoes drift there',
    async () => {
      await lab.reset();
      const deploy = (name, limit) =>
        lab.deploy(name, chart([configMap('settings', { colour: 'blue' })]), {
          syncPolicy: AUTO,
          source: { helm: { valuesObject: { limit } } },
        });
      const [plain] = await Promise.all([deploy('plain', 1), deploy('nulled', null)]);
      const colourOf = async (name) => (await lab.get(`ConfigMap/${name}/settings`)).data.colour;

      for (const name of ['plain', 'nulled']) {
        await lab.api.patch(`ConfigMap/${name}/settings`, { data: { colour: 'red' } });
      }

      await until('the drift to be undone', async () => (await colourOf('nulled')) === 'blue');
      expect([(await plain.refresh()).status.sync.status, await colourOf('plain')]).toEqual(['OutOfSync', 'red']);
    },
  );

  it('blocks on a webhook that would change more than the stamp', async () => {
    await lab.reset();
    await lab.deploy('mutated', [deployment('web')]);
    const server = await rewriteImages(lab, 'Deployment/mutated/web');
    onTestFinished(() => void server.close());
    expect(await expectBlocked(lab, 'stamp-mutated')).toMatchObject([{ object: 'Deployment/mutated/web' }]);
    expect(findings(await lab.cli(['rehearse']), 'stamp-mutated')).toHaveLength(1);
  });

  it('blocks on a policy that would refuse the stamp', async () => {
    await lab.reset();
    await lab.deploy('refused', [configMap('settings')]);
    await requireOfUpdates(lab, 'ConfigMap/refused/settings', "'owner' in object.data");
    expect(await expectBlocked(lab, 'stamp-refused')).toMatchObject([{ object: 'ConfigMap/refused/settings' }]);
  });

  it('blocks on a leftover id that the flip would have pruned', async () => {
    await lab.reset();
    await lab.deploy('leftover', [configMap('settings')], { syncPolicy: SELF_HEAL });
    const annotations = { [TRACKING_ID]: 'leftover:/ConfigMap:leftover/old' };
    await lab.api.create(configMap('old', undefined, { namespace: 'leftover', annotations }));
    expect(await expectBlocked(lab, 'leftover-id')).toMatchObject([{ object: 'ConfigMap/leftover/old' }]);
  });

  it('blocks on a random password under a RollingSync, also after a sync by hand', async () => {
    await lab.reset();
    await startApplicationSets(lab);
    const contents = { 'by-hand': randomChart(), calm: chart([configMap('settings')]), rolling: randomChart() };
    await Promise.all(
      Object.entries(contents).map(async ([name, content]) => {
        const { url } = await lab.repository(content);
        await lab.api.create(namespace(name));
        await lab.api.create(rollingSet(name, [name], (one) => application(one, url, { syncPolicy: AUTO })));
        await rolledOut(lab, name);
      }),
    );
    await lab.app('by-hand').sync();
    await lab.settle();
    const conduct = await watchConduct(lab);

    const found = blockers(await exits(2, lab, ['run', '--yes'])).map(({ code, app }) => `${code} ${app}`);

    expect(found.sort()).toEqual(['renders-at-random argocd/by-hand', 'renders-at-random argocd/rolling']);
    expect([await lab.method(), await conduct()]).toEqual(['label', []]);
  });
});
