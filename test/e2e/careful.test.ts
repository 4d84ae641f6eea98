import { expect, it, onTestFinished } from 'vitest';
import { argoVersion, isArgoCd2 } from '../lab/available.ts';
import { suite, useLab } from '../lab/suite.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { requireOfUpdates, rewriteImages } from '../scenarios/admission.ts';
import * as careful from '../scenarios/careful.ts';
import { randomChart } from '../scenarios/charts.ts';
import { configMap, deployment, READ_PODS, SELF_HEAL } from '../scenarios/manifests.ts';
import { describeMigration } from './migration.ts';
import { appStates, exits, expectBlocked, findings } from './results.ts';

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

  const passwords = {
    name: 'random-passwords',
    arm: () => armAll(careful.passwordOutOfSync, careful.passwordBehindPaths, careful.passwordWithoutSelfHeal),
    exitCode: 2,
    random: ['argocd/out-of-sync', 'argocd/paths', 'argocd/no-self-heal'],
    judged: { holds: true },
  };
  describeMigration('random passwords', lab, passwords, (migration) => {
    it.each([
      ['holds an app that was OutOfSync already', 'out-of-sync', ['held']],
      ['holds an app with auto-sync and no self-heal', 'no-self-heal', ['held']],
    ])('%s', (_title, name, states) => {
      expect(states).toContain(appStates(migration.result)[`argocd/${name}`]);
      expectPasswordKept(migration, name);
    });

    it('holds an app whose manifest-generate-paths hid a commit', () => {
      const { sync, operationState } = find(migration.before, 'Application', 'argocd', 'paths').status;
      // Argo CD 2.12 does not hide the commit: it syncs it, and auto-sync then has no reason to act at the flip.
      const hidden = operationState.syncResult.revision !== sync.revision;
      expect(hidden).toBe(!argoVersion.startsWith('2.12.'));
      expect(appStates(migration.result)['argocd/paths']).toBe(hidden ? 'held' : 'stamped');
      expectPasswordKept(migration, 'paths');
    });
  });

  let twin;
  const twins = {
    name: 'twins',
    async arm() {
      await lab.deploy('twin', randomChart(), { syncPolicy: SELF_HEAL });
      const options = { into: 'other-twin', syncPolicy: SELF_HEAL, metadata: { namespace: 'team-a' } };
      twin = await lab.deploy('twin', [configMap('settings')], options);
    },
    exitCode: 2,
    random: ['argocd/twin', 'team-a/twin'],
    judged: { holds: true },
  };
  describeMigration('two apps of one name, of which one must be held', lab, twins, (migration) => {
    it('holds that one', () => {
      expect(appStates(migration.result)['argocd/twin']).toBe('held');
    });

    it.runIf(isArgoCd2)('says that the hold catches the other too', () => {
      expect(findings(migration.result, 'hold-ambiguous')).not.toEqual([]);
    });

    it.skipIf(isArgoCd2)('lets the other go on deploying', async () => {
      await twin.commit([configMap('settings', { colour: 'red' })]);
      await twin.refresh();
      await twin.synced();
      expect((await lab.get('ConfigMap/other-twin/settings')).data.colour).toBe('red');
    });
  });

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

  it('blocks on a policy that would refuse the flip, in a rehearsal too', async () => {
    await lab.reset();
    await lab.deploy('plain', [configMap('settings')]);
    onTestFinished(await requireOfUpdates(lab, 'ConfigMap/argocd/argocd-cm', "object.metadata.name != 'argocd-cm'"));
    expect(await expectBlocked(lab, 'flip-refused')).toHaveLength(1);
    expect(findings(await exits(2, lab, ['rehearse']), 'flip-refused')).toHaveLength(1);
  });

  it('blocks on a leftover id that the flip would have pruned', async () => {
    await lab.reset();
    await lab.deploy('leftover', [configMap('settings')], { syncPolicy: SELF_HEAL });
    const annotations = { [TRACKING_ID]: 'leftover:/ConfigMap:leftover/old' };
    await lab.api.create(configMap('old', undefined, { namespace: 'leftover', annotations }));
    expect(await expectBlocked(lab, 'leftover-id')).toMatchObject([{ object: 'ConfigMap/leftover/old' }]);
  });
});
