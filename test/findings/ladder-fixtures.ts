import { byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, plainApp, setMethod, syncApp } from '../memory/estates.ts';
import { crd } from '../scenarios/manifests.ts';
import { audit, longName, movesSettings, run, shop } from './sites.ts';

/** A sync of this app that has begun, and that the model leaves running. It returns what ends it. */
export function beginSync(site, name) {
  const patch = (body) => byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', `argocd/${name}`, body));
  const operation = { sync: {} };
  const now = () => new Date(site.ports.clock.now()).toISOString();
  const operationState = { operation, phase: 'Running', message: 'Running', startedAt: now(), finishedAt: null };
  patch({ operation, status: { operationState } });
  return () => patch({ operation: null, status: { operationState: { phase: 'Succeeded', finishedAt: now() } } });
}

/** An intercept that deploys this app just before argocd-cm comes to `annotation`, and again just after. */
export function straddling(site, name) {
  const deploy = (colour) => {
    commit(site.argo, name, () => [configMap(`${name}/settings`, { colour })]);
    syncApp(site.argo, name);
  };
  return async (call, proceed) => {
    if (!movesSettings(call) || !Object.values(call.args[1].data).includes('annotation')) return proceed();
    deploy('red');
    return proceed().finally(() => deploy('green'));
  };
}

export const LADDER = {
  'flip-starts-sync': () => audit(shop(longName)),
  'deploys-would-fail': () => {
    const build = (argo) => {
      byHand(argo, crd('example.com', 'Widget'));
      const spec = { syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] } };
      plainApp(argo, 'widgets', { manifests: [manifest('example.com/v1', 'Widget', 'widgets/one')], spec });
    };
    return audit(shop(build, undefined, 'v3.6.0'));
  },
  'ignore-rule-in': () => run(shop(), { until: 'flip' }),
  'rung-skipped': async () => {
    const site = shop();
    await run(site, { until: 'stamp' });
    setMethod(site.argo, 'annotation');
    return site.perform('resume');
  },
  'operation-outlasts': () => {
    const site = shop();
    beginSync(site, 'shop');
    return run(site);
  },
  'labels-put-back': () => {
    const site = shop((argo) => byHand(argo, configMap('shop/settings', undefined, { labels: { backup: 'daily' } })));
    return run(site, { intercept: straddling(site, 'shop') });
  },
};
