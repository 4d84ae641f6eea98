import { expect, it } from 'vitest';
import { commit } from '../../src/cli/demo/builder.ts';
import { configMap, estate, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';

const ON_SERVER = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };

it.each([
  ['a server-side diff', ON_SERVER, {}],
  ['an installation id', {}, { installationId: 'ours' }],
])('with %s, marks what is deployed during the last scan before it changes the method', async (_, app, options) => {
  const site = estate((argo) => plainApp(argo, 'shop', { spec: SELF_HEAL, ...app }));
  let [isDeployed, idAtChange] = [false, undefined];
  const intercept = async ({ name, run, writes, args }, proceed) => {
    if (writes && args[0].name === 'argocd-cm' && site.method() === 'label') {
      idAtChange = site.get('ConfigMap/shop/new').metadata.annotations?.[TRACKING_ID];
    }
    const answer = await proceed();
    if (run.step === 'flip' && name === 'list' && args[0].kind === 'ConfigMap' && !isDeployed) {
      isDeployed = true;
      commit(site.argo, 'shop', (manifests) => [...manifests, configMap('shop/new')]);
      site.argo.settle();
    }
    return answer;
  };

  const { exitCode } = await site.perform('run', { intercept, ...options });

  expect([isDeployed, exitCode, idAtChange]).toEqual([true, 0, 'shop:/ConfigMap:shop/new']);
});
