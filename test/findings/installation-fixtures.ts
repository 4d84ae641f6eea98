import { addApp, byHand, commit, manifest } from '../../src/demo/builder.ts';
import { configMap, everyRoute, plainApp, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { rehearseOn, startsSync } from '../memory/harness.ts';
import { NEVER } from '../scenarios/manifests.ts';
import { argoChart, handedOver, selfManaged, withPods } from './installation-sites.ts';
import { METHOD, shop, audit, run, add, settingsWith, rewriting, failing, listing, withSpoke } from './sites.ts';

export const INSTALLATION = {
  'unreadable-objects': () => audit(shop(), failing(listing('ConfigMap'), 'forbidden')),
  'cluster-unreachable': () => audit(withSpoke([configMap('spoke/settings')], { connected: false })),
  'instance-name-clash': () =>
    audit(
      shop((argo) => {
        byHand(argo, configMap('other/argocd-cm', { 'application.instanceLabelKey': 'other.example.com/app' }));
        byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'other/shop', { spec: {} }));
      }),
    ),
  'settings-owned-by-helm': () => audit(shop(settingsWith({ annotations: { 'meta.helm.sh/release-name': 'argo' } }))),
  'settings-owned-elsewhere': () =>
    audit(shop(settingsWith({ managedFields: [{ manager: 'kustomize-controller', operation: 'Apply' }] }))),
  'windows-owned-elsewhere': () => {
    const spec = { syncWindows: [{ kind: 'allow', schedule: '* * * * *', duration: '1h', applications: ['*'] }] };
    const managedFields = [{ manager: 'kustomize-controller', operation: 'Apply' }];
    return audit(shop(add(manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/team', { spec }, { managedFields }))));
  },
  'flip-refused': () =>
    run(
      shop(),
      failing(({ name, args }) => name === 'patch' && args[0].name === 'argocd-cm', 'refused'),
    ),
  'freeze-refused': () =>
    run(
      shop(),
      failing(({ name, args }) => name === 'patch' && args[0].kind.kind === 'AppProject', 'refused'),
    ),
  'still-label-tracking': () => shop().perform('verify'),
  'settings-owned-by-app': () =>
    audit(shop((argo) => addApp(argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })] }))),
  'commit-restarts-argocd': () => audit(selfManaged()),
  'commit-syncs-apps': () => audit(selfManaged({ more: (argo) => plainApp(argo, 'other', { spec: SELF_HEAL }) })),
  'commit-assumed': async () => rehearseOn(await selfManaged().snapshot()),
  'commit-not-applied': () => {
    const own = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows: [NEVER] } });
    const site = everyRoute();
    addApp(site.argo, 'argo', { manifests: [own, ...argoChart('label')], spec: SELF_HEAL });
    withPods(site.argo);
    return run(site).then(
      () => (commit(site.argo, 'argo', () => [own, ...argoChart('annotation')]), site.perform('resume')),
    );
  },
  'argocd-not-ready': () =>
    handedOver(selfManaged(), (argo) => withPods(argo, { replicas: 1, updatedReplicas: 1, availableReplicas: 0 })),
  'argocd-restart-pending': () => handedOver(selfManaged({ spec: { syncPolicy: {} } })),
  'settings-owned-by-operator': () =>
    audit(
      shop(settingsWith({ ownerReferences: [{ apiVersion: 'argoproj.io/v1beta1', kind: 'ArgoCD', name: 'main' }] })),
    ),
  'settings-reverted': () => {
    const site = shop((argo) => plainApp(argo, 'other'));
    return run(
      site,
      rewriting(startsSync, () => setMethod(site.argo, 'label')),
    );
  },
  'method-misspelled': () => audit(shop(undefined, { [METHOD]: 'Label' })),
  'upgrade-will-flip': () => audit(shop(undefined, { [METHOD]: '' }, 'v2.14.21')),
  'untested-version': () => audit(shop(undefined, undefined, 'v3.2.4')),
  'reconcile-paused': () =>
    audit(
      shop((argo) =>
        byHand(
          argo,
          manifest(
            'argoproj.io/v1alpha1',
            'Application',
            'argocd/shop',
            {},
            { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } },
          ),
        ),
      ),
    ),
  'scan-gap': () => audit(shop(), failing(listing('Namespace'), 'transient')),
  'spoke-through-argocd': () => audit(withSpoke([configMap('spoke/settings')])),
  'rehearsal-limit': async () => rehearseOn(await shop().snapshot()),
};
