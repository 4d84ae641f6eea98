import { addApp } from '../../src/cli/demo/builder.ts';
import { configMap, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { rehearseOn } from '../memory/harness.ts';
import { selfManaged } from '../memory/self-managed.ts';
import { audit, METHOD, settingsWith, shop } from './sites.ts';

export const HANDOVER = {
  'settings-owned.app': () =>
    audit(shop((argo) => addApp(argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })] }))),
  'settings-owned.helm': () => audit(shop(settingsWith({ annotations: { 'meta.helm.sh/release-name': 'argo' } }))),
  'settings-owned.elsewhere': () =>
    audit(shop(settingsWith({ managedFields: [{ manager: 'kustomize-controller', operation: 'Apply' }] }))),
  'settings-owned-by-operator': () =>
    audit(
      shop(settingsWith({ ownerReferences: [{ apiVersion: 'argoproj.io/v1beta1', kind: 'ArgoCD', name: 'main' }] })),
    ),
  'commit-restarts-argocd': () => audit(selfManaged()),
  'commit-syncs-apps': () => audit(selfManaged({ more: (argo) => plainApp(argo, 'other', { spec: SELF_HEAL }) })),
  'settings-owned.rehearsal': async () => rehearseOn(await selfManaged().snapshot()),
  'rehearsal-limit': async () => rehearseOn(await shop().snapshot()),
};
