import type { Clock } from '../cluster/ports.ts';
import { keyOf, refOf, type KubeObject } from '../common/kube-object.ts';
import { operatorPatch } from '../installation/argocd-operator.ts';
import { hashesSettings, SETTINGS_HASH } from '../installation/workloads.ts';
import type { Store } from '../state/store.ts';
import { digest } from '../tracking/difference.ts';
import { movesLeft, type SettingsChange } from '../tracking/ladder.ts';
import { mergePatch } from './memory-kube.ts';
import { describeApp } from './model/compare-app.ts';
import type { Controller } from './model/controller.ts';

/** It stands in the foretold writes where the id of a real commit will be. */
const REVISION = 'ASSUMED-COMMIT';

/** An owner who merges the awaited commit as soon as a run, whose checkpoint is in `store`, waits in `handover`. */
export function mergingAtHandover(controller: Controller, store: Store) {
  let isDue = false;
  return {
    /** It is told of each step that begins. */
    enter: (step: string): void => void (isDue = step === 'handover'),
    /** The clock for that run. */
    clock: (clock: Clock): Clock => ({
      ...clock,
      sleep(milliseconds, signal) {
        const goal = isDue && store.load()?.goal;
        const move = goal && movesLeft(controller.world.settings, goal)[0];
        isDue = false;
        if (move) mergeCommit(controller, move.data);
        return clock.sleep(milliseconds, signal);
      },
    }),
  };
}

/**
 * Commits a change of the settings and deploys it. An app that renders them gets a new revision, in which the pods that
 * hash them have a new hash, and is synced. Argo CD then compares every app, as it does after a restart.
 */
export function mergeCommit(controller: Controller, data: SettingsChange): void {
  const { world } = controller;
  const { namespace } = world.state;
  const { operatorResource } = world.settings;
  const settingsPatch = (object: KubeObject): object | undefined => {
    const ref = refOf(world.hub, object);
    if (keyOf(ref) === keyOf(world.settingsRef)) return { data };
    const isOperators = ref.kind === 'ArgoCD' && ref.namespace === namespace && ref.name === operatorResource?.name;
    return isOperators ? operatorPatch(object, data) : undefined;
  };
  const patched = (object: KubeObject, patch: object): KubeObject => mergePatch(object, patch) as KubeObject;
  const newHash = { spec: { template: { metadata: { annotations: { [SETTINGS_HASH]: digest(data) } } } } };

  for (const application of world.applications()) {
    const { app, repository } = describeApp(world, application);
    if (app.cluster !== world.hub || !repository.manifests?.some(settingsPatch)) continue;
    const earlier = Number(repository.revision?.split(`${REVISION}-`)[1] ?? 0);
    repository.revision = `${REVISION}-${earlier + 1}`;
    repository.manifests = repository.manifests.map((manifest) => {
      const restarts = manifest.metadata.namespace === namespace && hashesSettings(manifest);
      const patch = restarts ? newHash : settingsPatch(manifest);
      if (!patch) return manifest;
      delete world.state.observed[keyOf(refOf(world.hub, manifest))];
      return patched(manifest, patch);
    });
    if (!app.automated && !app.busy) {
      world.put(world.hub, { ...application, operation: { sync: { syncOptions: app.syncOptions } } });
    }
    controller.refreshAll();
  }
  // This is the work of Helm, of another tool or of the operator, or of a sync that the model cannot carry out.
  const kept = [...world.list(world.hub, 'argoproj.io', 'ArgoCD'), ...world.list(world.hub, '', 'ConfigMap')];
  for (const object of kept) {
    const patch = settingsPatch(object);
    if (patch) world.put(world.hub, patched(object, patch));
  }
  controller.refreshAll();
}
