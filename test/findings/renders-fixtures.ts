import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { LAST_APPLIED, PROBE_LABEL } from '../../src/tracking/id.ts';
import { configMap, plainApp, secret, SELF_HEAL } from '../memory/estates.ts';
import { audit, failing, run, shop } from './sites.ts';

export const withRandomChart = () =>
  shop((argo) => addApp(argo, 'db', { manifests: [secret('db/password')], random: true, spec: SELF_HEAL }));

const leftProbe = manifest(
  'argoproj.io/v1alpha1',
  'Application',
  'argocd/retrack-probe-0123456789',
  { spec: {} },
  { labels: { [PROBE_LABEL]: 'true' }, annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } },
);

export const RENDERS = {
  'may-render-at-random': () => audit(withRandomChart()),
  'renders-at-random': () => run(withRandomChart()),
  'probe-failed': () =>
    run(
      withRandomChart(),
      failing(({ name, args }) => name === 'create' && args[0].kind.kind === 'Application', 'refused'),
    ),
  'probe-left': () => audit(shop((argo) => byHand(argo, leftProbe))),
  'exported-manifest': () => {
    const manifests = [configMap('exported/settings', undefined, { annotations: { [LAST_APPLIED]: '{}' } })];
    return run(shop((argo) => plainApp(argo, 'exported', { manifests, spec: SELF_HEAL })));
  },
  'manifests-unchecked.export': () =>
    run(
      shop((argo) => plainApp(argo, 'healing', { spec: SELF_HEAL })),
      failing(({ name, args }) => name === 'manifests' && args[0] === 'argocd/healing', 'forbidden'),
    ),
};
