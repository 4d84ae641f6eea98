import { declaredBy, operatorPatch } from '../installation/argocd-operator.ts';
import { hashesSettings, SETTINGS_HASH } from '../installation/rollout.ts';
import { keyOf, refOf, type KubeObject } from '../kube/object.ts';
import { dataOf, INSTALLATION_ID_KEY, METHOD_KEY } from '../tracking/settings.ts';
import { mergePatch } from './memory-kube.ts';
import { describeApp } from './model/compare-app.ts';
import type { World } from './world.ts';

/** It stands in the foretold writes where the id of the real commit will be. */
const REVISION = 'ASSUMED-COMMIT';

/**
 * Makes the commit that the handover asks for: the app that manages argocd-cm gets the settings that are now in force,
 * and the pods that hash them get a new hash. It gives that app's name, or nothing if no app renders argocd-cm.
 */
export function assumeCommit(world: World): string | undefined {
  const { namespace } = world.state;
  const live = world.get(world.settingsRef);
  const data = live ? dataOf(live) : {};
  const change = { [METHOD_KEY]: data[METHOD_KEY] ?? null, [INSTALLATION_ID_KEY]: data[INSTALLATION_ID_KEY] ?? null };
  const settingsPatch = (manifest: KubeObject): object | undefined => {
    const ref = refOf(world.hub, manifest);
    if (keyOf(ref) === keyOf(world.settingsRef)) return { data: change };
    const isOperators = ref.kind === 'ArgoCD' && ref.name === world.settings.operatorResource?.name;
    if (!isOperators || ref.namespace !== namespace) return undefined;
    const sameId = (declaredBy(manifest)[INSTALLATION_ID_KEY] ?? null) === change[INSTALLATION_ID_KEY];
    return operatorPatch(manifest, sameId ? { [METHOD_KEY]: change[METHOD_KEY] } : change);
  };
  const newHash = { spec: { template: { metadata: { annotations: { [SETTINGS_HASH]: REVISION } } } } };

  for (const application of world.applications()) {
    const { app, repository } = describeApp(world, application);
    if (app.cluster !== world.hub || !repository.manifests?.some(settingsPatch)) continue;
    repository.revision = REVISION;
    repository.manifests = repository.manifests.map((manifest) => {
      const restarts = manifest.metadata.namespace === namespace && hashesSettings(manifest);
      const patch = restarts ? newHash : settingsPatch(manifest);
      if (!patch) return manifest;
      delete world.state.observed[keyOf(refOf(world.hub, manifest))];
      return mergePatch(manifest, patch) as KubeObject;
    });
    return app.name;
  }
  return undefined;
}
