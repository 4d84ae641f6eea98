import { addApp, byHand, commit, manifest } from '../../src/demo/builder.ts';
import { configMap, SELF_HEAL } from '../memory/estates.ts';
import { METHOD, shop } from './sites.ts';

export const REPOSITORY = 'https://git.example.com/deploy.git';
export const CHART_LABELS = {
  'helm.sh/chart': 'argo-cd-9.1.0',
  'app.kubernetes.io/component': 'server',
  'app.kubernetes.io/part-of': 'argocd',
};

const server = (body, metadata = {}) => manifest('apps/v1', 'Deployment', 'argocd/argocd-server', body, metadata);

/** What the argo-cd chart renders for this method: argocd-cm, and pods that have a hash of it. */
export const argoChart = (method, labels: object = CHART_LABELS) => [
  configMap('argocd/argocd-cm', { [METHOD]: method }, { labels }),
  server({ spec: { template: { metadata: { annotations: { 'checksum/cm': `hash of ${method}` } } } } }, { labels }),
];

export const withPods = (argo, status = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 }) =>
  byHand(argo, server({ status }));

/** The app `shop`, and an app `argo` from which Argo CD deploys itself. */
export const selfManaged = ({ spec = {}, labels = undefined, manifests = undefined, more = undefined } = {}) =>
  shop((argo) => {
    addApp(argo, 'argo', { manifests: manifests ?? argoChart('label', labels), spec: { ...SELF_HEAL, ...spec } });
    if (!manifests) withPods(argo);
    more?.(argo);
  });

/** Runs to the handover, commits the setting, and resumes. */
export async function handedOver(site, meanwhile = undefined) {
  await site.perform('run');
  commit(site.argo, 'argo', () => argoChart('annotation'));
  meanwhile?.(site.argo);
  return site.perform('resume');
}
