import { dump, load } from 'js-yaml';
import { addApp, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { mergePatch } from '../../src/rehearsal/memory-kube.ts';
import { configMap, estate, plainApp, SELF_HEAL } from './estates.ts';

export const REPOSITORY = 'https://git.example.com/deploy.git';
export const CHART_LABELS = {
  'helm.sh/chart': 'argo-cd-9.1.0',
  'app.kubernetes.io/component': 'server',
  'app.kubernetes.io/part-of': 'argocd',
};

/** What the argo-cd chart renders for this method: argocd-cm, and pods that have a hash of it. */
export function argoChart(method, labels: object = CHART_LABELS) {
  const data = { 'application.resourceTrackingMethod': method, 'application.instanceLabelKey': LABEL_KEY };
  const template = { metadata: { annotations: { 'checksum/cm': `hash of ${method}` } } };
  return [
    configMap('argocd/argocd-cm', data, { labels }),
    manifest('apps/v1', 'Deployment', 'argocd/argocd-server', { spec: { template } }, { labels }),
  ];
}

/** The app `shop`, and an app `argo` from which Argo CD deploys itself. */
export const selfManaged = ({ spec = {}, labels = undefined, manifests = undefined, more = undefined } = {}) =>
  estate((argo) => {
    plainApp(argo, 'shop');
    addApp(argo, 'argo', { manifests: manifests ?? argoChart('label', labels), spec: { ...SELF_HEAL, ...spec } });
    more?.(argo);
  });

/** Values or a manifest after a person has done to them what the text of a commit says. */
export function withCommit(source, text) {
  const merged = structuredClone(mergePatch(source, load(text) ?? {})) as typeof source;
  for (const [, key, path] of text.matchAll(/^# Remove the key (\S+) from (\S+)\.$/gm)) {
    delete path.split('.').reduce((map, field) => map[field], merged)[key];
  }
  return merged;
}

/** The data that argocd-operator 0.6 to 0.19 make of a spec, as far as tracking goes. */
export function operatorData(spec) {
  const { resourceTrackingMethod, resourceIgnoreDifferences, installationID, extraConfig } = spec;
  const all = resourceIgnoreDifferences?.all;
  const rule = all && {
    jqpathexpressions: all.jqPathExpressions ?? [],
    jsonpointers: all.jsonPointers ?? [],
    managedfieldsmanagers: all.managedFieldsManagers ?? [],
  };
  return {
    'application.instanceLabelKey': LABEL_KEY,
    'application.resourceTrackingMethod': resourceTrackingMethod ?? 'label',
    ...(installationID && { installationID }),
    ...(resourceIgnoreDifferences && {
      'resource.customizations.ignoreDifferences.all': dump(rule ?? null, { noArrayIndent: true }),
    }),
    ...extraConfig,
  };
}
