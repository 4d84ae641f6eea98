// The Application of a drawn app, and what makes it.
import { rollingSet } from '../lab/application-sets.ts';
import { application } from '../scenarios/manifests.ts';

const VALUES = {
  none: undefined,
  object: { valuesObject: { colour: 'blue' } },
  null: { valuesObject: { limits: { cpu: null } } },
  text: { values: 'colour: blue\n' },
  parameter: { parameters: [{ name: 'colour', value: 'blue' }] },
};

const SOURCES = {
  directory: () => ({}),
  recurse: () => ({ source: { directory: { recurse: true } } }),
  jsonnet: () => ({ source: { targetRevision: 'HEAD' } }),
  kustomize: () => ({ source: { kustomize: { images: ['example.invalid/web:2'] } } }),
  helm: (helm) => ({ source: { helm } }),
  'release-name': (helm) => ({ source: { helm: { ...helm, releaseName: 'release' } } }),
  several: () => ({ paths: ['app', 'more'] }),
  'values-ref': (helm, repoURL) => ({
    paths: ['app'],
    source: { helm: { ...helm, valueFiles: ['$values/production.yaml'] } },
    moreSources: [{ repoURL, targetRevision: 'main', ref: 'values' }],
  }),
};

const POLICIES = {
  manual: {},
  automated: { automated: {} },
  prune: { automated: { prune: true } },
  'self-heal': { automated: { prune: true, selfHeal: true } },
  disabled: { automated: { enabled: false, prune: true } },
};

const OPTIONS = {
  none: {},
  retry: { retry: { limit: 2, backoff: { duration: '1s' } } },
  'namespace-metadata': { syncOptions: ['CreateNamespace=true'], managedNamespaceMetadata: { labels: { mesh: 'on' } } },
};

const ANNOTATIONS = {
  'ServerSideDiff=true': { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' },
  'generate-paths': { 'argocd.argoproj.io/manifest-generate-paths': '/' },
  subscribe: { 'notifications.argoproj.io/subscribe.on-deployed.chat': '' },
};

export const homeOf = (app) => (app.owner === 'other-namespace' ? 'team-a' : 'argocd');

export function applicationOf(app, repoURL) {
  // Validating manifests is half of the controller's work, so only the apps with no other sync option have that done.
  const options = OPTIONS[app.option] ?? { syncOptions: [...new Set([app.option, 'Validate=false'])] };
  const policy = { ...POLICIES[app.policy], ...options };
  const ignores = app.git === 'ignored-drift' || app.option === 'RespectIgnoreDifferences=true';
  return application(app.name, repoURL, {
    ...SOURCES[app.source](VALUES[app.values], repoURL),
    project: app.project,
    syncPolicy: Object.keys(policy).length > 0 ? policy : undefined,
    ignoreDifferences: ignores ? [{ kind: 'ConfigMap', name: 'settings', jsonPointers: ['/data/tuned'] }] : undefined,
    metadata: { namespace: homeOf(app), annotations: ANNOTATIONS[app.annotation] },
  });
}

/** An ApplicationSet that makes this one Application. */
export function setOf(app, manifest) {
  const set = rollingSet(app.name, [app.name], () => manifest);
  set.spec.template.metadata.annotations = manifest.metadata.annotations;
  if (app.owner !== 'rolling-sync') delete set.spec.strategy;
  return set;
}
