import type { KubeObject, StringMap } from '../../common/kube-object.ts';
import type { Controller } from '../../rehearsal/model/controller.ts';
import type { World } from '../../rehearsal/world.ts';
import { addApp, byHand, commit, emptyInstallation, LABEL_KEY, manifest } from './builder.ts';

const RANDOM_APP = 'argocd/database';

const SELF_HEAL = { syncPolicy: { automated: { selfHeal: true } } };

const settings = (app: string, data: StringMap): KubeObject => manifest('v1', 'ConfigMap', `${app}/settings`, { data });

function workload(app: string, image = `${app}:1.0`): KubeObject[] {
  const labels = { app };
  const template = { metadata: { labels }, spec: { containers: [{ name: app, image }] } };
  const spec = { replicas: 2, selector: { matchLabels: labels }, template };
  return [
    manifest('apps/v1', 'Deployment', `${app}/${app}`, { spec }, { labels }),
    manifest('v1', 'Service', `${app}/${app}`, { spec: { selector: labels, ports: [{ port: 80 }] } }, { labels }),
  ];
}

const monitor = (matchLabels: StringMap): KubeObject =>
  manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'shop/shop', { spec: { selector: { matchLabels } } });

/** A small installation in which each app holds one of the hazards of the published runbook. */
export function exampleWorld(): World {
  const argo = emptyInstallation();
  addApp(argo, 'shop', { manifests: [...workload('shop'), monitor({ [LABEL_KEY]: 'shop' })], spec: SELF_HEAL });
  addApp(argo, 'search', {
    manifests: workload('search'),
    spec: { syncPolicy: { syncOptions: ['ApplyOutOfSyncOnly=true'] } },
  });
  addApp(argo, 'database', {
    manifests: [...workload('database'), manifest('v1', 'Secret', 'database/password')],
    random: true,
    spec: SELF_HEAL,
  });

  addApp(argo, 'mesh', {
    manifests: [manifest('v1', 'Namespace', 'mesh'), settings('mesh', { mode: 'strict' })],
    spec: SELF_HEAL,
  });
  byHand(argo, manifest('v1', 'Namespace', 'mesh', {}, { labels: { 'istio-injection': 'enabled' } }));

  addApp(argo, 'billing', { manifests: workload('billing') });
  commit(argo, 'billing', () => workload('billing', 'billing:2.0-unreleased'));

  addApp(argo, 'reports', { manifests: [...workload('reports'), settings('reports', { retired: 'true' })] });
  commit(argo, 'reports', () => workload('reports'));
  byHand(argo, manifest('v1', 'ConfigMap', 'reports/debug-copy', {}, { labels: { [LABEL_KEY]: 'reports' } }));

  addApp(argo, 'api', {
    manifests: workload('api'),
    spec: { ignoreDifferences: [{ group: 'apps', kind: 'Deployment' }] },
  });
  byHand(argo, manifest('apps/v1', 'Deployment', 'api/api', { spec: { replicas: 9 } }));

  addApp(argo, 'batch', {
    manifests: workload('batch'),
    spec: { syncPolicy: { syncOptions: ['Replace=true', 'Force=true'] } },
  });
  return argo.world;
}

export function repairMonitor(argo: Controller): void {
  commit(argo, 'shop', () => [...workload('shop'), monitor({ app: 'shop' })]);
}

export function pinPassword(argo: Controller): void {
  const { world } = argo;
  const data = world.list(world.hub, '', 'Secret')[0]?.data;
  Object.assign(world.state.repositories[RANDOM_APP] ?? {}, { random: false });
  commit(argo, 'database', (manifests) =>
    manifests.map((object) => (object.kind === 'Secret' ? { ...object, data } : object)),
  );
}
