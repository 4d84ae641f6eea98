import {
  application,
  AUTO,
  binding,
  configMap,
  crd,
  deployment,
  namespace,
  rbac,
  READ_PODS,
  SELF_HEAL,
  service,
} from './manifests.ts';

const ONLY_OUT_OF_SYNC = 'ApplyOutOfSyncOnly=true';

export const ordinaryApps = [
  {
    name: 'manual',
    situation: 'a plain manual app',
    arm: (lab) => lab.deploy('manual', [deployment('web'), service('web'), configMap('settings')]),
    apps: { 'argocd/manual': 'synced' },
  },
  {
    name: 'automatic',
    situation: 'a plain auto-sync app',
    arm: (lab) => lab.deploy('automatic', [service('web'), configMap('settings')], { syncPolicy: SELF_HEAL }),
    apps: { 'argocd/automatic': 'synced' },
  },
  {
    name: 'two-sources',
    situation: 'an app with two sources',
    arm: (lab) =>
      lab.deploy('two-sources', { 'a/a.yaml': configMap('a'), 'b/b.yaml': configMap('b') }, { paths: ['a', 'b'] }),
    apps: { 'argocd/two-sources': 'synced' },
  },
  {
    name: 'roles',
    situation: 'a Role and a RoleBinding',
    arm: (lab) => lab.deploy('roles', [rbac('Role', 'reader', { rules: READ_PODS }), binding('Role', 'reader', 'ada')]),
    apps: { 'argocd/roles': 'synced' },
  },
  {
    name: 'global',
    situation: 'a ClusterRole with colons in its name, and a CRD',
    arm: (lab) =>
      lab.deploy('global', [
        rbac('ClusterRole', 'global:pods:reader', { rules: READ_PODS }),
        crd('example.com', 'GlobalThing'),
      ]),
    apps: { 'argocd/global': 'synced' },
    objects: {
      'ClusterRole//global:pods:reader': 'migrated',
      'CustomResourceDefinition//globalthings.example.com': 'exempt',
    },
  },
  {
    name: 'tenant',
    situation: 'an app in another namespace',
    arm: (lab) => lab.deploy('tenant', [configMap('settings')], { metadata: { namespace: 'team-a' } }),
    apps: { 'team-a/tenant': 'synced' },
  },
  {
    name: 'spoke',
    situation: 'an app on a second cluster',
    arm: (lab) => lab.deploy('spoke', [configMap('settings')], { cluster: 'remote' }),
    apps: { 'argocd/spoke': 'synced' },
    objects: { 'remote:ConfigMap/spoke/settings': 'migrated' },
  },
  {
    name: 'family',
    situation: 'an app of apps',
    async arm(lab) {
      const { url } = await lab.repository([configMap('settings')]);
      await lab.api.ensure(namespace('family'));
      const child = application('family-child', url, { into: 'family', syncPolicy: AUTO });
      await lab.deploy('family', [child], { into: 'argocd' });
      await lab.app('family-child').synced();
    },
    apps: { 'argocd/family': 'stamped', 'argocd/family-child': 'synced' },
    objects: { 'Application/argocd/family-child': 'migrated' },
  },
  {
    name: 'selective',
    situation: 'ApplyOutOfSyncOnly',
    arm: (lab) => lab.deploy('selective', [configMap('settings')], { syncPolicy: { syncOptions: [ONLY_OUT_OF_SYNC] } }),
    harm: ['untracked: ConfigMap/selective/settings'],
    apps: { 'argocd/selective': 'synced' },
    findings: ['apply-out-of-sync-only'],
  },
  {
    name: 'large',
    situation: 'ApplyOutOfSyncOnly with server-side apply and a 300 KB object',
    arm: (lab) =>
      lab.deploy('large', [configMap('blob', { blob: 'x'.repeat(300_000) })], {
        syncPolicy: { syncOptions: [ONLY_OUT_OF_SYNC, 'ServerSideApply=true'] },
      }),
    harm: ['untracked: ConfigMap/large/blob'],
    apps: { 'argocd/large': 'synced' },
    findings: ['apply-out-of-sync-only'],
  },
];
