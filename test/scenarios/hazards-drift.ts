import { argoVersion } from '../lab/available.ts';
import { syncableCrd } from '../lab/crds.ts';
import { pinPassword, randomChart } from './charts.ts';
import { configMap, deployment, object, SELF_HEAL } from './manifests.ts';

const WEBHOOK = 'ValidatingWebhookConfiguration';

export const DRIFT_SETTINGS = {
  [`resource.customizations.ignoreDifferences.admissionregistration.k8s.io_${WEBHOOK}`]:
    'jqPathExpressions: [".webhooks[]?.clientConfig.caBundle"]',
};

/** A webhook with no rules, so that nothing ever calls it. */
const idleWebhook = (ca) => ({
  name: 'check.example.com',
  admissionReviewVersions: ['v1'],
  sideEffects: 'None',
  clientConfig: { service: { namespace: 'injected', name: 'check' }, caBundle: btoa(ca) },
});

const ignoreReplicas = (group, kind) => [{ group, kind, jsonPointers: ['/spec/replicas'] }];

export const driftHazards = [
  {
    name: 'scaled',
    situation: "replicas under the app's ignoreDifferences",
    async arm(lab) {
      const ignoreDifferences = ignoreReplicas('apps', 'Deployment');
      await lab.deploy('scaled', [deployment('web', 1), configMap('settings')], { ignoreDifferences });
      await lab.api.patch('Deployment/scaled/web', { spec: { replicas: 5 } });
    },
    harm: ['changed: Deployment/scaled/web', 'changed: ReplicaSet/scaled/web'],
    apps: { 'argocd/scaled': 'synced' },
  },
  {
    name: 'injected',
    situation: "an injected CA under argocd-cm's ignoreDifferences",
    async arm(lab) {
      const webhook = object('admissionregistration.k8s.io/v1', WEBHOOK, 'injected', {
        webhooks: [idleWebhook('placeholder')],
      });
      await lab.deploy('injected', [webhook, configMap('settings')]);
      await lab.api.patch(`${WEBHOOK}//injected`, { webhooks: [idleWebhook('the real CA')] });
    },
    harm: [`changed: ${WEBHOOK}//injected`],
    apps: { 'argocd/injected': 'synced' },
  },
  {
    name: 'edited',
    situation: 'a hand edit on a live object',
    async arm(lab) {
      await lab.deploy('edited', [configMap('hotfix'), configMap('settings')]);
      await lab.api.patch('ConfigMap/edited/hotfix', { data: { colour: 'red' } });
    },
    harm: ['changed: ConfigMap/edited/hotfix'],
    apps: { 'argocd/edited': 'stamped' },
  },
  {
    name: 'respect',
    situation: 'RespectIgnoreDifferences on a custom resource that was scaled by hand',
    async arm(lab) {
      await lab.api.define(syncableCrd('example.com', 'Widget'));
      await lab.api.list('Widget');
      await lab.deploy('respect', [object('example.com/v1', 'Widget', 'main', { spec: { replicas: 1 } })], {
        ignoreDifferences: ignoreReplicas('example.com', 'Widget'),
        syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] },
      });
      await lab.api.patch('Widget/respect/main', { spec: { replicas: 5 } });
    },
    // Argo CD mended this in 3.3.13, 3.4.5 and 3.5.0.
    harm: /^(2\.|3\.[0-2]\.|3\.3\.(\d|1[0-2])$|3\.4\.[0-4]$)/.test(argoVersion ?? '')
      ? ['untracked: Widget/respect/main']
      : [],
    apps: { 'argocd/respect': 'stamped' },
  },
  {
    name: 'random',
    situation: 'an auto-sync chart with a random password',
    arm: (lab) => lab.deploy('random', randomChart(), { syncPolicy: SELF_HEAL }),
    harm: ['changed: Secret/random/password'],
    blocker: 'renders-at-random',
    fix: (lab) => pinPassword(lab.app('random')),
    apps: { 'argocd/random': ['synced', 'stamped'] },
  },
];
