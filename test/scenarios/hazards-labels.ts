import { LABEL_KEY } from '../lab/installation.ts';
import { chart } from './charts.ts';
import { configMap, namespace, ownedBy, SELF_HEAL, syncOptions } from './manifests.ts';

export const MESH = { 'istio-injection': 'enabled' };
export const BACKUP = { 'backup.example.com/policy': 'daily' };

export const addLabels = (lab, id, labels) => lab.api.patch(id, { metadata: { labels } });

export const labelHazards = [
  {
    name: 'mesh',
    situation: "a Namespace whose manifest has no labels, with another writer's label",
    async arm(lab) {
      await lab.deploy('mesh', [namespace('mesh'), configMap('settings')], { createNamespace: false });
      await addLabels(lab, 'Namespace//mesh', MESH);
    },
    harm: ['short of a label: Namespace//mesh'],
    apps: { 'argocd/mesh': 'synced' },
    findings: ['label-wipe'],
  },
  {
    name: 'healing',
    situation: "a self-healing app whose manifest has no labels, with another writer's label",
    async arm(lab) {
      await lab.deploy('healing', [configMap('settings')], { syncPolicy: SELF_HEAL });
      await addLabels(lab, 'ConfigMap/healing/settings', BACKUP);
    },
    harm: ['short of a label: ConfigMap/healing/settings'],
    apps: { 'argocd/healing': 'synced' },
    findings: ['label-wipe'],
  },
  {
    name: 'replace',
    situation: 'Replace=true',
    async arm(lab) {
      const manifests = [configMap('settings', undefined, { labels: { tier: 'web' } })];
      await lab.deploy('replace', manifests, { syncPolicy: { syncOptions: ['Replace=true'] } });
      await addLabels(lab, 'ConfigMap/replace/settings', BACKUP);
    },
    harm: ['short of a label: ConfigMap/replace/settings'],
    apps: { 'argocd/replace': 'stamped' },
  },
  {
    name: 'force',
    situation: 'Replace=true with Force=true',
    arm: (lab) => lab.deploy('force', [configMap('settings', undefined, syncOptions('Replace=true,Force=true'))]),
    harm: ['recreated: ConfigMap/force/settings'],
    apps: { 'argocd/force': 'stamped' },
  },
  {
    name: 'managed',
    situation: 'managedNamespaceMetadata with a label changed by hand',
    async arm(lab) {
      const syncPolicy = {
        syncOptions: ['CreateNamespace=true'],
        managedNamespaceMetadata: { labels: { tier: 'bronze' } },
      };
      await lab.deploy('managed', [configMap('settings')], { syncPolicy, createNamespace: false });
      await addLabels(lab, 'Namespace//managed', { tier: 'gold' });
    },
    harm: ['short of a label: Namespace//managed'],
    apps: { 'argocd/managed': 'stamped' },
  },
  {
    name: 'adopted',
    situation: 'server-side apply on an object that someone once ran kubectl apply on',
    async arm(lab) {
      await lab.deploy('adopted', [configMap('settings')], { syncPolicy: { syncOptions: ['ServerSideApply=true'] } });
      const theirs = configMap('settings', { extra: 'theirs' }, { namespace: 'adopted', labels: BACKUP });
      await lab.kubectl(['apply', '--filename', '-'], { input: JSON.stringify(theirs) });
    },
    harm: ['short of a label: ConfigMap/adopted/settings', 'changed: ConfigMap/adopted/settings'],
    apps: { 'argocd/adopted': 'stamped' },
  },
  {
    name: 'release',
    situation: "a chart that sets the label to a release name other than the app's",
    arm: (lab) =>
      lab.deploy(
        'release',
        chart([configMap('settings', undefined, { labels: { [LABEL_KEY]: '{{ .Release.Name }}' } })]),
        {
          source: { helm: { releaseName: 'other' } },
        },
      ),
    apps: { 'argocd/release': 'synced' },
    findings: ['label-changes-value'],
    labels: { 'ConfigMap/release/settings': 'other' },
  },
  {
    name: 'server-diff',
    situation: 'server-side diff with client-side apply',
    arm: (lab) =>
      lab.deploy('server-diff', [configMap('settings', undefined, { labels: { tier: 'web' } })], {
        syncPolicy: SELF_HEAL,
        metadata: { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } },
      }),
    apps: { 'argocd/server-diff': ['synced', 'stamped'] },
  },
  {
    name: 'copied',
    situation: 'an ownerless and an owned copy of the label',
    async arm(lab) {
      await lab.deploy('copied', [configMap('settings')]);
      const metadata = { namespace: 'copied', labels: { [LABEL_KEY]: 'copied' } };
      const owner = await lab.get('ConfigMap/copied/settings');
      await lab.api.create(configMap('ownerless', undefined, metadata));
      await lab.api.create(configMap('owned', undefined, { ...metadata, ...ownedBy(owner) }));
    },
    apps: { 'argocd/copied': 'synced' },
    objects: { 'ConfigMap/copied/ownerless': 'stranger', 'ConfigMap/copied/owned': undefined },
    findings: ['stranger'],
    labels: { 'ConfigMap/copied/ownerless': 'copied', 'ConfigMap/copied/owned': 'copied' },
  },
];
