import { expect, it } from 'vitest';
import { addApp, commit, manifest } from '../../src/demo/builder.ts';
import { memoryStore } from '../../src/state/store.ts';
import { releaseSuggestions } from '../../src/holds/sorts.ts';
import { printBare } from '../../src/options/suggestion.ts';
import { holdsIn } from '../../src/tracking/windows.ts';
import { METHOD } from '../lab/installation.ts';
import { configMap, everyRoute, SELF_HEAL } from '../memory/estates.ts';
import { appStates } from '../memory/harness.ts';

const password = (site) => site.get('Secret/random/password').data;
const holds = (site) =>
  Object.fromEntries(holdsIn([site.get('AppProject/argocd/default')]).map(({ app, reason }) => [app, reason]));

it("keeps the owner of argocd-cm held once Git agrees, if it would sync another app's hold away", async () => {
  const site = everyRoute();
  const syncWindows = [{ kind: 'deny', schedule: '0 0 1 1 *', duration: '1m', applications: ['nobody'] }];
  const project = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows } });
  const git = (method) => [configMap('argocd/argocd-cm', { [METHOD]: method }), project];
  addApp(site.argo, 'argo', { manifests: git('label'), spec: SELF_HEAL });
  const before = password(site);
  await site.perform('run');
  expect(holds(site)).toEqual({ 'argocd/argo': 'settings', 'argocd/random': 'flip' });
  commit(site.argo, 'argo', () => git('annotation'));

  await site.perform('resume');

  site.argo.refreshAll();
  expect(holds(site)).toEqual({ 'argocd/argo': 'project', 'argocd/random': 'flip' });
  expect(password(site)).toEqual(before);
});

it('holds an app that stops rendering between the review and the thaw', async () => {
  const site = everyRoute();
  const before = password(site);
  const repository = site.world.state.repositories['argocd/random'];
  const { manifests } = repository;
  const intercept = ({ run }, proceed) => {
    if (run.step === 'thaw' && repository.manifests) {
      repository.manifests = undefined;
      site.argo.refreshAll();
    }
    return proceed();
  };

  const result = await site.perform('run', { intercept });

  expect([repository.manifests, holds(site)]).toEqual([undefined, { 'argocd/random': 'doubt' }]);
  repository.manifests = manifests;
  site.argo.refreshAll();
  expect([appStates(result).random, password(site)]).toEqual(['held', before]);
});

it("stops, and leaves a colleague's freeze, if they flipped while the gate waited", async () => {
  const site = everyRoute();
  const answer = async () => (await site.perform('run', { until: 'flip', store: memoryStore() }), 'yes');

  const result = await site.perform('run', { answer });

  expect(result.error?.message).toContain('from label to annotation');
  expect(site.windows().flatMap(({ applications }) => applications)).toContain('argocd-retrack:freeze');
});

it('does not suggest a release that would free an app which a run must finish first', () => {
  const releaseCommands = (held) => releaseSuggestions(held).map(printBare);
  const flipped = ['a', 'b', 'c', 'd'].map((app) => ({ app, reason: 'flip' }));
  expect(releaseCommands(flipped)).toEqual(['release --all']);
  expect(releaseCommands([...flipped, { app: 'e', reason: 'unreachable' }])).toEqual(['release a b c d']);
  expect(releaseCommands([{ app: 'e', reason: 'settings' }])).toEqual([]);
});
