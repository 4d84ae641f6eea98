// What an app of a drawn installation has in Git.
import { toYaml } from '../lab/git.ts';
import { application, configMap, deployment, object, rbac, READ_PODS, service } from '../scenarios/manifests.ts';
import { isHelm } from './dimensions.ts';

export const VERSION = 'example.com/version';
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
export const KINDS = 'ConfigMap Secret Service Deployment ServiceAccount Role ClusterRole Widget ApplicationSet'.split(
  ' ',
);

/** Every object says which version of its app it is. */
export const versionOf = (one) => Number(one.data?.version ?? one.metadata.annotations?.[VERSION]);

function workload(app) {
  const web = deployment('web');
  if (isHelm(app)) web.spec.template.spec.containers[0].resources = { limits: 'LIMITS' };
  return [web, service('web')];
}

function emptySet({ name }) {
  const template = { metadata: { name: `${name}-nothing` }, spec: application(name, 'file:///nowhere').spec };
  const spec = { generators: [{ list: { elements: [] } }], template };
  return [object('argoproj.io/v1alpha1', 'ApplicationSet', `${name}-sets`, { spec }, { namespace: 'argocd' })];
}

const CONTENT = {
  workload,
  config: () => [],
  account: ({ name }, { namespaced }) => [
    object('v1', 'ServiceAccount', 'web'),
    rbac('Role', 'reader', { rules: READ_PODS }),
    ...(namespaced ? [] : [rbac('ClusterRole', `${name}-reader`, { rules: READ_PODS })]),
  ],
  secret: () => [object('v1', 'Secret', 'token', { stringData: { token: 'fixed' } })],
  custom: () => [object('example.com/v1', 'Widget', 'widget', { spec: { size: 1 } })],
  'application-set': emptySet,
};

export const LABELS = {
  none: undefined,
  own: { team: 'shop' },
  instance: { 'app.kubernetes.io/name': 'shop', 'app.kubernetes.io/instance': 'release' },
  null: null,
};

const option = (text) => ({ 'argocd.argoproj.io/sync-options': text });
/** The annotations that a value of that dimension gives, by the name of the object. */
const ANNOTATIONS = {
  waves: { settings: { 'argocd.argoproj.io/sync-wave': '1' } },
  hook: { hook: { 'argocd.argoproj.io/hook': 'PreSync' } },
  'delete-hook': { 'delete-hook': { 'argocd.argoproj.io/hook': 'PostDelete' } },
  'Prune=false': { extra: option('Prune=false') },
  'Replace=true': { settings: option('Replace=true') },
  'Force=true': { settings: option('Force=true,Replace=true') },
  'ServerSideApply=true': { settings: option('ServerSideApply=true') },
  IgnoreExtraneous: { leftover: { 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous' } },
};

/**
 * The objects of one commit. `git` has its `version`, the `edit` that only the ConfigMap `settings` has had since,
 * the names of the `spare` ConfigMaps, and perhaps an `exported` annotation and a `pinned` password. It is
 * `namespaced` where Argo CD may deploy nothing else, and `unlabelled` once its `labels: null` has been taken out.
 */
export function objectsOf(app, git) {
  const helm = isHelm(app) && {
    colour: '{{ .Values.colour }}',
    limits: '{{ keys .Values.limits | sortAlpha | toString }}',
  };
  const password = object('v1', 'Secret', 'password', {
    data: { password: git.pinned ?? '{{ randAlphaNum 24 | b64enc }}' },
  });
  return [
    configMap('settings', { tuned: 'no', scaled: 'no', ...helm }),
    ...[...git.spare, ...(app.annotation.endsWith('hook') ? [app.annotation] : [])].map((name) => configMap(name, {})),
    ...CONTENT[app.content](app, git),
    ...(app.password === 'generated' ? [password] : []),
  ].map((one) => {
    const { name } = one.metadata;
    const version = String((name === 'settings' && git.edit) || git.version);
    const annotations = {
      ...ANNOTATIONS[app.annotation]?.[name],
      ...(one.kind !== 'ConfigMap' && { [VERSION]: version }),
      ...(name === 'settings' && git.exported && { [LAST_APPLIED]: git.exported }),
    };
    const metadata = { ...one.metadata, labels: git.unlabelled ? undefined : LABELS[app.labels] };
    if (Object.keys(annotations).length > 0) metadata.annotations = annotations;
    return { ...one, metadata, ...(one.kind === 'ConfigMap' && { data: { ...one.data, version } }) };
  });
}

const chart = (objects) => ({
  'app/Chart.yaml': { apiVersion: 'v2', name: 'example', version: '1.0.0' },
  'app/values.yaml': { colour: 'grey', limits: { cpu: '100m', memory: '64Mi' } },
  'app/templates/all.yaml': objects.map(toYaml).join('---\n').replace('LIMITS', '{{ toJson .Values.limits }}'),
});

const LAYOUTS = {
  directory: (objects) => ({ 'app/all.yaml': objects }),
  recurse: ([first, ...rest]) => ({ 'app/first.yaml': first, 'app/deep/rest.yaml': rest }),
  jsonnet: (objects) => ({ 'app/main.jsonnet': JSON.stringify(objects) }),
  kustomize: (objects) => ({ 'app/all.yaml': objects, 'app/kustomization.yaml': { resources: ['all.yaml'] } }),
  helm: chart,
  'release-name': chart,
  several: ([first, ...rest]) => ({ 'app/first.yaml': first, 'more/rest.yaml': rest }),
  'values-ref': (objects) => ({ ...chart(objects), 'production.yaml': { colour: 'green' } }),
};

export const filesOf = (app, git) => LAYOUTS[app.source](objectsOf(app, git));
