// Small builders of Kubernetes and Argo CD objects. `metadata` arguments are merged into the object's metadata.

export const object = (apiVersion, kind, name, body = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...body,
});

export const namespace = (name, metadata = {}) => object('v1', 'Namespace', name, {}, metadata);

export const configMap = (name, data = { colour: 'blue' }, metadata = {}) =>
  object('v1', 'ConfigMap', name, { data }, metadata);

export const service = (name, metadata = {}) =>
  object('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ name: 'http', port: 80 }] } }, metadata);

/** Pods never start in the lab, so a Deployment is healthy only with no replicas. */
export function deployment(name, replicas = 0, metadata = {}, podLabels = { app: name }) {
  const template = {
    metadata: { labels: podLabels },
    spec: { containers: [{ name: 'main', image: 'example.invalid/web:1' }] },
  };
  const spec = { replicas, progressDeadlineSeconds: 86_400, selector: { matchLabels: podLabels }, template };
  return object('apps/v1', 'Deployment', name, { spec }, metadata);
}

export const rbac = (kind, name, body, metadata = {}) =>
  object('rbac.authorization.k8s.io/v1', kind, name, body, metadata);

export const READ_PODS = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];

export const binding = (kind, role, user, metadata = {}) =>
  rbac(
    `${kind}Binding`,
    role,
    {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: role },
      subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: user }],
    },
    metadata,
  );

export function crd(group, kind, version = 'v1') {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, { spec });
}

/** Kubernetes publishes the fields of this one, where `crd` takes any field at its top and so has none. */
export function crdWithSchema(group, kind) {
  const definition = crd(group, kind);
  const [{ schema }] = definition.spec.versions;
  schema.openAPIV3Schema = { type: 'object', properties: { spec: schema.openAPIV3Schema } };
  return definition;
}

export const SERVICE_MONITOR_CRD = crd('monitoring.coreos.com', 'ServiceMonitor');

export const serviceMonitor = (name, matchLabels) =>
  object('monitoring.coreos.com/v1', 'ServiceMonitor', name, {
    spec: { selector: { matchLabels }, endpoints: [{ port: 'http' }] },
  });

export const syncOptions = (options) => ({ annotations: { 'argocd.argoproj.io/sync-options': options } });
export const wave = (number) => ({ annotations: { 'argocd.argoproj.io/sync-wave': String(number) } });
export const ownedBy = ({ apiVersion, kind, metadata }) => ({
  ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
});

export const AUTO = { automated: { prune: true } };
export const SELF_HEAL = { automated: { prune: true, selfHeal: true } };
/** A patch of an Application. */
export const AUTO_SYNC_OFF = { spec: { syncPolicy: { automated: null } } };
export const CASCADE = { finalizers: ['resources-finalizer.argocd.argoproj.io'] };

export function project(name, spec = {}, metadata = {}) {
  const open = {
    sourceRepos: ['*'],
    sourceNamespaces: ['*'],
    destinations: [{ server: '*', name: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  const body = { spec: { ...open, ...spec } };
  return object('argoproj.io/v1alpha1', 'AppProject', name, body, { namespace: 'argocd', ...metadata });
}

/** A project's own window, which stops no app. */
export const NEVER = { kind: 'deny', schedule: '0 0 1 1 *', duration: '1m', applications: ['nobody'] };
export const ALWAYS = { schedule: '* * * * *', duration: '1h' };

/** An Application for the folder `app` of a repository, or with `paths` for several folders as several sources. */
export function application(name, repoURL, options = {}) {
  const { into = name, cluster, paths, source, syncPolicy, ignoreDifferences, metadata } = options;
  const from = (path) => ({ repoURL, path, targetRevision: 'main', ...source });
  const spec = {
    project: options.project ?? 'default',
    destination: { namespace: into, ...(cluster ? { name: cluster } : { server: 'https://kubernetes.default.svc' }) },
    ...(paths ? { sources: [...paths.map(from), ...(options.moreSources ?? [])] } : { source: from('app') }),
    syncPolicy,
    ignoreDifferences,
  };
  return object('argoproj.io/v1alpha1', 'Application', name, { spec }, { namespace: 'argocd', ...metadata });
}

/** The Secret that registers a repository with Argo CD. */
export const gitRepository = (name, url) =>
  object(
    'v1',
    'Secret',
    `repository-of-${name}`,
    { stringData: { type: 'git', url } },
    { namespace: 'argocd', labels: { 'argocd.argoproj.io/secret-type': 'repository' } },
  );
