// Installations in which a sync of an object that shows Synced, or a flip with no sync at all, still does harm.
import { isIdle } from '../lab/apps.ts';
import { chart, randomChart } from './charts.ts';
import { application, AUTO, configMap, namespace, object, rbac, READ_PODS, SELF_HEAL } from './manifests.ts';

export async function ignoredPassword(lab) {
  const ignoreDifferences = [{ kind: 'Secret', jsonPointers: ['/data'] }];
  await lab.deploy('ignored', randomChart(), { syncPolicy: SELF_HEAL, ignoreDifferences });
}

export async function aggregatedRole(lab) {
  const labels = { 'example.com/aggregate': 'true' };
  await lab.api.create(rbac('ClusterRole', 'aggregated-part', { rules: READ_PODS }, { labels }));
  const role = rbac('ClusterRole', 'aggregated', {
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] },
    rules: [],
  });
  await lab.deploy('aggregated', [role, configMap('settings')]);
}

export async function pausedChild(lab) {
  const { url } = await lab.repository([configMap('settings')]);
  await lab.api.ensure(namespace('paused'));
  const ignoreDifferences = [{ group: 'argoproj.io', kind: 'Application', jsonPointers: ['/spec/syncPolicy'] }];
  await lab.deploy('parent', [application('paused', url, { syncPolicy: AUTO })], { into: 'argocd', ignoreDifferences });
  await lab.app('paused').synced();
  await lab.app('paused').patch({ spec: { syncPolicy: null } });
}

/** Synced, though its last operation failed: a bad commit was tried and then reverted. */
export async function lastSyncFailed(lab) {
  const app = await lab.deploy('failed-before', [configMap('settings')]);
  await app.commit([configMap('settings'), object('v1', 'Service', 'no-ports', { spec: {} })]);
  await app.sync({}, 'Failed');
  await app.commit([configMap('settings')]);
}

/** OutOfSync for an object that waits to be pruned. */
export async function passwordOutOfSync(lab) {
  const files = { ...randomChart(), 'app/templates/old.yaml': configMap('old') };
  const app = await lab.deploy('out-of-sync', files, { syncPolicy: { automated: { selfHeal: true } } });
  const commit = await app.commit({ 'app/templates/old.yaml': null });
  await app.refresh();
  await app.waitFor(
    'at the new commit',
    (live) => live.status.operationState?.syncResult?.revision === commit && isIdle(live),
  );
}

export async function passwordBehindPaths(lab) {
  const metadata = { annotations: { 'argocd.argoproj.io/manifest-generate-paths': '.' } };
  const app = await lab.deploy('paths', randomChart(), { syncPolicy: AUTO, metadata });
  await app.commit({ 'README.md': 'Nothing to do with the app.\n' });
}

export const passwordWithoutSelfHeal = (lab) => lab.deploy('no-self-heal', randomChart(), { syncPolicy: AUTO });

export const passwordWithNull = (lab) =>
  lab.deploy('nulls', randomChart(), { syncPolicy: AUTO, source: { helm: { valuesObject: { limit: null } } } });

/** A chart that renders the same each time, in an app of another namespace that has the name of a random one. */
export const steadyTwin = (lab) =>
  lab.deploy('nulls', chart([configMap('settings')]), {
    into: 'twin',
    syncPolicy: SELF_HEAL,
    metadata: { namespace: 'team-a' },
  });
