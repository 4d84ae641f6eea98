import { addApp, byHand, commit, emptyInstallation, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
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
  return inMemory(controller.world);
}

/** A manual app with one ConfigMap, `NAME/settings`. */
export const plainApp = (argo, name, plan = {}) =>
  addApp(argo, name, { manifests: [configMap(`${name}/settings`)], ...plan });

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

/** A person's sync of a whole app. */
export const syncApp = (argo, name) =>
  byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', `argocd/${name}`, { operation: { sync: {} } }));
