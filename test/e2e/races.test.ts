import { beforeAll, describe, expect, it } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { beforeSyncOf } from '../lab/cli.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { NOT_ARGO_CD, requireOfUpdates } from '../scenarios/admission.ts';
import { chart } from '../scenarios/charts.ts';
import { AUTO, CASCADE, configMap, deployment, SELF_HEAL, service, wave } from '../scenarios/manifests.ts';
import { appStates, exits, expectExit, findings, objectStates, syncedByUs } from './results.ts';

const RED = { colour: 'red' };
const twoWaves = (data?) => [configMap('first', data, wave(0)), configMap('second', data, wave(1))];

suite('argoCd', 'people and commits racing the run', () => {
  const lab = useLab();
  const colourOf = async (id) => (await lab.get(`ConfigMap/${id}`))?.data.colour;

  describe('between the flip and the sync', () => {
    let moved, deleted, busy;

    beforeAll(async () => {
      const files = { 'app/old.yaml': [deployment('old'), service('old')], 'next/new.yaml': configMap('new') };
      [moved, deleted, busy] = await Promise.all([
        lab.deploy('moved', files, { syncPolicy: AUTO }),
        lab.deploy('deleted', [deployment('web'), service('web')], { metadata: CASCADE }),
        lab.deploy('busy', [configMap('a'), configMap('b')], { syncPolicy: AUTO }),
      ]);
    });

    it('deploys all of a commit at once', async () => {
      await exits(0, lab, ['run', '--yes', '--until', 'flip']);
      await busy.commit([configMap('a', RED), configMap('b'), configMap('c', RED)]);
      await busy.refresh();
      await busy.synced();
      expect([await colourOf('busy/a'), await colourOf('busy/c')]).toEqual(['red', 'red']);
    });

    it("prunes an app's old objects when its path changes", async () => {
      await moved.patch({ spec: { source: { path: 'next' } } });
      await moved.refresh();
      await moved.synced();
      expect([...(await lab.api.list('Deployment', 'moved')), ...(await lab.api.list('Service', 'moved'))]).toEqual([]);
    });

    it("deletes a deleted app's objects", async () => {
      await lab.api.remove(deleted.id);
      await until('the app to go', async () => !(await deleted.get()));
      expect([...(await lab.api.list('Deployment', 'deleted')), ...(await lab.api.list('Service', 'deleted'))]).toEqual(
        [],
      );
    });

    it('then resumes to a clean end', async () => {
      const result = await exits(0, lab, ['resume', '--yes']);
      expect(new Set(Object.values(objectStates(result)))).toEqual(new Set(['migrated']));
    });
  });

  describe('during the sync', () => {
    let result, hook, earlier, allowArgoCd;

    beforeAll(async () => {
      await lab.reset();
      const retry = { limit: 3, refresh: true, backoff: { duration: '1s' } };
      const [failing, retrying, waves, tuned, pushed] = await Promise.all([
        lab.deploy('failing', [configMap('settings')], { syncPolicy: SELF_HEAL }),
        lab.deploy('retrying', [configMap('settings')], { syncPolicy: { retry } }),
        lab.deploy('waves', twoWaves()),
        lab.deploy('tuned', chart([configMap('settings', { colour: '{{ .Values.colour }}' })], { colour: 'blue' })),
        lab.deploy('pushed', [configMap('a'), configMap('b')], { syncPolicy: AUTO }),
        lab.deploy('canary', [configMap('settings')]),
      ]);
      allowArgoCd = await requireOfUpdates(lab, 'ConfigMap/failing/settings', NOT_ARGO_CD);
      // Our sync fails, and a retry at the newest commit would pass.
      await requireOfUpdates(lab, 'ConfigMap/retrying/settings', `object.data.colour == 'red' || ${NOT_ARGO_CD}`);
      earlier = (await failing.get()).status.operationState;

      let interleaved;
      async function syncJustAfterOurs(run) {
        await waves.waitFor('synced by us', syncedByUs);
        await run.pause(async () => {
          await waves.waitFor('idle', isIdle);
          await waves.commit(twoWaves(RED));
          await waves.sync();
        });
      }
      hook = beforeSyncOf({
        [retrying.name]: () => retrying.commit([configMap('settings', RED)]),
        [tuned.name]: () =>
          tuned.patch({ spec: { source: { helm: { parameters: [{ name: 'colour', value: 'red' }] } } } }),
        [pushed.name]: () => pushed.commit([configMap('a', RED), configMap('b'), configMap('c', RED)]),
        [waves.name]: (run) => void (interleaved = syncJustAfterOurs(run)),
      });
      // A resumed sync asks for each app's manifests again, which is the moment that the hook waits for.
      await exits(0, lab, ['run', '--yes', '--until', 'review']);
      result = await lab.cli(['resume', '--yes', '--canary', 'argocd/canary'], { beforeArgocd: hook });
      await interleaved;
      await lab.refreshAll();
      await lab.settle();
    });

    it('meets every race, migrates every object, and asks for attention to the failed syncs', () => {
      expectExit(result, 2);
      expect(hook.fired).toHaveLength(4);
      expect(new Set(Object.values(objectStates(result)))).toEqual(new Set(['migrated']));
    });

    it('puts the earlier state back when our operation fails, so that self-heal goes on', async () => {
      expect(appStates(result)['argocd/failing']).toBe('failed');
      expect(findings(result, 'sync-failed').map(({ app }) => app)).toContain('argocd/failing');
      expect((await lab.app('failing').get()).status.operationState).toEqual(earlier);

      await allowArgoCd();
      await lab.api.patch('ConfigMap/failing/settings', { data: RED });
      await until('self-heal', async () => (await colourOf('failing/settings')) === 'blue');
    });

    it("does not let an app's retry.refresh deploy the newest commit", async () => {
      expect(await colourOf('retrying/settings')).toBe('blue');
      expect(isIdle(await lab.app('retrying').get())).toBe(true);
    });

    it('does not roll back what a person synced just after our sync', async () => {
      expect([await colourOf('waves/first'), await colourOf('waves/second')]).toEqual(['red', 'red']);
    });

    it('does not deploy a Helm parameter that changed just before our sync', async () => {
      expect(await colourOf('tuned/settings')).toBe('blue');
    });

    it('does not swallow a commit that lands on an auto-sync app just before our sync', async () => {
      await lab.app('pushed').synced();
      expect([await colourOf('pushed/a'), await colourOf('pushed/c')]).toEqual(['red', 'red']);
    });
  });

  it("leaves someone else's operation running, migrates that app without a sync, and finishes once it has ended", async () => {
    await lab.reset();
    await lab.deploy('other', [configMap('settings')]);
    const app = await lab.deploy('stuck', [deployment('web', 1, wave(0)), configMap('late', undefined, wave(1))], {
      sync: false,
    });
    const mark = await app.startSync();
    await app.waitFor('waiting for health', (live) => /waiting for healthy/.test(live.status.operationState?.message));
    await app.refresh();
    const before = await lab.settle();

    const result = await exits(3, lab, ['run', '--yes', '--timeout', '30s']);

    expect(findings(result, 'operation-outlasts')).toMatchObject([{ app: 'argocd/stuck' }]);
    expect(appStates(result)).toEqual({ 'argocd/other': 'synced', 'argocd/stuck': 'stamped' });
    expect((await app.get()).status.operationState).toMatchObject({
      phase: 'Running',
      operation: { info: [{ value: mark }] },
    });

    await lab.argocd(['app', 'terminate-op', 'stuck']);
    await app.waitFor('idle', isIdle);
    await exits(0, lab, ['resume', '--yes']);
    expect(judge(before, await lab.state())).toEqual([]);
  });
});
