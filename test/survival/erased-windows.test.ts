import { expect, it } from 'vitest';
import { addApp } from '../../src/demo/builder.ts';
import { withProject } from '../findings/sites.ts';
import { estate, plainApp, secret, SELF_HEAL } from '../memory/estates.ts';
import { appStates } from '../memory/harness.ts';

const prepare = () =>
  estate((argo) => {
    addApp(argo, 'shop', { manifests: [secret('shop/password')], random: true, spec: SELF_HEAL });
    plainApp(argo, 'steady', { spec: SELF_HEAL });
    plainApp(argo, 'manual');
  });
const lastSync = (site) => JSON.stringify(site.get('Application/argocd/shop').status.operationState);
const toldOf = ({ findings }) =>
  findings.filter(({ code }) => code === 'freeze-ignored' || code === 'hold-vanished').map(({ app }) => app);

/**
 * Runs a migration in which a writer of the project removes its windows just before one of the calls that follow the
 * flip. It resolves with undefined if the thaw has fewer calls.
 */
async function erasing(at, { kills = false, compares = false }) {
  const site = prepare();
  const before = lastSync(site);
  let [calls, step] = [0, undefined];
  const isDead = () => kills && step !== undefined;
  const intercept = (call, proceed) => {
    if (site.method() === 'annotation' && calls++ === at) {
      const had = site.windows().length;
      withProject(site, { syncWindows: null });
      if (had > site.windows().length) step = call.run.step;
      if (compares) site.argo.refreshAll();
    }
    if (isDead()) throw new Error('killed');
    return proceed();
  };
  const store = { ...site.store, save: (checkpoint) => isDead() || site.store.save(checkpoint) };
  await site.perform('run', { intercept, store, until: 'thaw' });
  if (step === undefined) return undefined;
  const result = await site.perform('resume');
  site.argo.refreshAll();
  return { step, result, synced: lastSync(site) !== before };
}

it.each([
  ['', {}],
  [', and Argo CD compares its apps at once', { compares: true }],
  [', and the run is killed', { kills: true }],
  [', Argo CD compares its apps, and the run is killed', { compares: true, kills: true }],
])('names an app that replaces its password when a project loses its windows%s', async (_what, how) => {
  const [steps, silent] = [new Set(), []];
  for (let at = 0, trial; (trial = await erasing(at, how)); at++) {
    steps.add(trial.step);
    expect(toldOf(trial.result).filter((name) => name !== 'argocd/shop')).toEqual([]);
    if (trial.synced && toldOf(trial.result).length === 0) silent.push(`${at} in ${trial.step}`);
  }
  expect([...steps]).toEqual(expect.arrayContaining(['review', 'thaw']));
  expect(silent).toEqual([]);
});

it('holds the apps of a project that has lost its freeze before it has them compared', async () => {
  const site = prepare();
  const before = lastSync(site);
  let erased = false;
  const intercept = (call, proceed) => {
    if (call.run.step === 'thaw' && !erased) erased = Boolean(withProject(site, { syncWindows: null }));
    return proceed();
  };

  const result = await site.perform('run', { intercept });

  expect([erased, lastSync(site), toldOf(result)]).toEqual([true, before, []]);
  expect(appStates(result).shop).toBe('held');
  expect(site.windows()).toHaveLength(1);
});
