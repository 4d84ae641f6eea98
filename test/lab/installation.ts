import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { crd, namespace, project } from '../scenarios/manifests.ts';

export const METHOD = 'application.resourceTrackingMethod';
export const LABEL_KEY = 'argocd.argoproj.io/instance';
export const DEFAULT_LABEL_KEY = 'app.kubernetes.io/instance';
export const SETTINGS = 'ConfigMap/argocd/argocd-cm';
export const PART_OF = { 'app.kubernetes.io/part-of': 'argocd' };

/** The data of argocd-cm. An empty `method` or `labelKey` is left unset. */
export const settingsData = ({ method = 'label', labelKey = LABEL_KEY, settings = {}, account = undefined }) => ({
  ...(account && { [`accounts.${account}`]: 'apiKey' }),
  ...(method && { [METHOD]: method }),
  ...(labelKey && { 'application.instanceLabelKey': labelKey }),
  ...settings,
});

/** Argo CD's own CRDs where they are at hand, and schemaless ones otherwise. */
const argoCrds = () =>
  ['Application', 'AppProject', 'ApplicationSet'].map((kind) =>
    process.env.ARGOCD_CRDS
      ? load(readFileSync(join(process.env.ARGOCD_CRDS, `${kind.toLowerCase()}-crd.yaml`), 'utf8'))
      : crd('argoproj.io', kind, 'v1alpha1'),
  );

const own = (kind, name, body, labels = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: 'argocd', labels: { ...PART_OF, ...labels } },
  ...body,
});

/** Creates the objects that make an Argo CD installation. It starts no process. */
export async function install({ apis, tokens }, options) {
  const objects = [
    namespace('argocd'),
    ...argoCrds(),
    own('ConfigMap', 'argocd-cm', { data: settingsData(options) }),
    own('ConfigMap', 'argocd-rbac-cm', {}),
    own('Secret', 'argocd-secret', { stringData: { 'server.secretkey': randomBytes(32).toString('base64') } }),
    project('default'),
  ];
  if (apis.remote) {
    const config = JSON.stringify({ bearerToken: tokens.admin, tlsClientConfig: { insecure: true } });
    const stringData = { name: 'remote', server: apis.remote.server, config };
    objects.push(own('Secret', 'cluster-remote', { stringData }, { 'argocd.argoproj.io/secret-type': 'cluster' }));
  }
  for (const object of objects) await apis.lab.create(object);
}
