import { expect, it } from 'vitest';
import { commit } from '../../src/cli/demo/builder.ts';
import { configMap, estate, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';

const ON_SERVER = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };
const APPLIES_ON_SERVER = { spec: { syncPolicy: { ...SELF_HEAL.syncPolicy, syncOptions: ['ServerSideApply=true'] } } };

it.each([
  ['a server-side diff', ON_SERVER, {}],
  ['an installation id', {}, { installationId: 'ours' }],
  ['a server-side apply on 3.6', APPLIES_ON_SERVER, {}, 'v3.6.0'],
])(
  'with %s, marks what is deployed during the last scan before it changes the method',
  async (_, app, options, version = undefined) => {
    const site = estate((argo) => plainApp(argo, 'shop', { spec: SELF_HEAL, ...app }));
    if (version) site.world.state.argoVersion = version;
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
  },
);
