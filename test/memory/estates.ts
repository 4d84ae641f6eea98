import {
  addApp,
  byHand,
  cliOperation,
  commit,
  emptyInstallation,
  LABEL_KEY,
  manifest,
} from '../../src/cli/demo/builder.ts';
import { inMemory } from './harness.ts';

export const SELF_HEAL = { syncPolicy: { automated: { prune: true, selfHeal: true } } };

export const configMap = (path, data = { colour: 'blue' }, metadata = {}) =>
  manifest('v1', 'ConfigMap', path, { data }, metadata);
export const secret = (path) => manifest('v1', 'Secret', path);
export const inWave = (wave) => ({ annotations: { 'argocd.argoproj.io/sync-wave': String(wave) } });
export const labelled = (value) => ({ labels: { [LABEL_KEY]: value } });

/** An installation that `build(controller)` fills. */
export function estate(build, settings = {}, version = undefined) {
  const controller = emptyInstallation(settings, version);
  build(controller);
  // However long that took, no app has been deployed since.
  controller.world.state.takenAt = new Date().toISOString();
  return inMemory(controller.world);
}

export const addProject = (argo, name) =>
  byHand(argo, manifest('argoproj.io/v1alpha1', 'AppProject', `argocd/${name}`, { spec: {} }));

/** A manual app with one ConfigMap, `NAME/settings`. */
export const plainApp = (argo, name, plan = {}) =>
  addApp(argo, name, { manifests: [configMap(`${name}/settings`)], ...plan });

/** Fills an installation with one self-healing app of so many self-healing apps. */
export const withChildren = (count) => (argo) => {
  const manifests = Array.from({ length: count }, (_, number) => {
    const name = `child-${number}`;
    plainApp(argo, name, { spec: SELF_HEAL });
    const { apiVersion, kind, spec } = argo.world.get(argo.world.applicationRef(`argocd/${name}`));
    return manifest(apiVersion, kind, `argocd/${name}`, { spec });
  });
  addApp(argo, 'root', { manifests, spec: SELF_HEAL });
};

/** Few objects, but every route: a sync, a patch, a wipe, a pending prune, a probe. */
export const everyRoute = () =>
  estate((argo) => {
    addApp(argo, 'manual', { manifests: [configMap('manual/settings'), configMap('manual/old')] });
    commit(argo, 'manual', (manifests) => manifests.slice(0, 1));
    addApp(argo, 'waves', {
      manifests: [configMap('waves/first'), configMap('waves/second', undefined, inWave(1))],
      spec: SELF_HEAL,
    });
    byHand(argo, manifest('v1', 'ConfigMap', 'waves/first', {}, { labels: { backup: 'daily' } }));
    addApp(argo, 'chart', { manifests: [secret('chart/password')], helm: true, spec: SELF_HEAL });
  });

/** Changes argocd-cm as a person would, and lets every app be compared again. */
export function setMethod(argo, method) {
  byHand(
    argo,
    manifest('v1', 'ConfigMap', 'argocd/argocd-cm', { data: { 'application.resourceTrackingMethod': method } }),
  );
  argo.refreshAll();
}

/** Someone's patch of `operation`, which inherits from the record of the last one. */
export const patchSync = (argo, name, operation = { sync: {} }, more = {}) =>
  byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', `argocd/${name}`, { operation, ...more }));

/** A person's sync of a whole app, with the CLI. */
export function syncApp(argo, name) {
  const { spec, status } = argo.world.get(argo.world.applicationRef(`argocd/${name}`));
  const revision = argo.world.state.repositories[`argocd/${name}`].revision ?? status.sync.revision;
  patchSync(argo, name, cliOperation(spec, revision), { status: { operationState: null } });
}
