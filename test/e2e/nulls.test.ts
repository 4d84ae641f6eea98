import { beforeAll, expect, it } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { suite, useLab } from '../lab/suite.ts';
import { AUTO, configMap } from '../scenarios/manifests.ts';
import { chart, randomChart } from '../scenarios/charts.ts';
import { appStates, expectExit, findings } from './results.ts';

// A window stops every sync for a moment, even one that it allows. Argo CD goes on from its record, which has no nulls.
suite('argoCd', 'a null in the values of an app that is synced under a window of ours', () => {
  const lab = useLab();
  const source = { helm: { valuesObject: { limits: { cpu: null } } } };
  const limited = chart([configMap('limits', { limits: '{{ keys .Values.limits | sortAlpha | toString }}' })], {
    limits: { cpu: '100m', memory: '64Mi' },
  });
  const random = { ...limited, 'app/templates/more.yaml': randomChart()['app/templates/all.yaml'] };
  const answers = {};
  let result;

  async function syncByHand(name) {
    answers[name] = (await lab.argocd(['app', 'sync', name, '--async'], { reject: false })).stderr;
    await lab.app(name).refresh();
    await lab.app(name).waitFor('idle', isIdle);
  }

  beforeAll(async () => {
    await Promise.all([
      lab.deploy('frozen', limited, { source }),
      lab.deploy('parked', limited, { source }),
      lab.deploy('held', random, { source, syncPolicy: AUTO }),
    ]);
    await lab.settle();
    const run = await lab.start(['run', '--yes']);
    // Argo CD's API has taken this request just before the freeze, and the controller comes to it just after.
    await run.pauseAt(/\[flip\] started/, async () => {
      const app = lab.app('parked');
      await app.startSync({ source: (await app.get()).spec.source });
      await app.waitFor('parked', ({ status }) => /sync window/.test(status.operationState.message));
    });
    await run.pauseAt(/\[thaw\] started/, () => syncByHand('frozen'));
    result = await run.result;
    await syncByHand('held');
  });

  it.each(['frozen', 'held'])('keeps its effect, because a sync of the %s app is refused', async (name) => {
    expect(appStates(result)['argocd/held']).toBe('held');
    expect((await lab.get(`ConfigMap/${name}/limits`)).data.limits).toBe('[memory]');
    expect(answers[name]).toContain('blocked by sync window');
  });

  it('is reported if the freeze has stopped a sync that was already taken', () => {
    expect(findings(expectExit(result, 2), 'sync-request-met')).toMatchObject([{ app: 'argocd/parked' }]);
  });
});
