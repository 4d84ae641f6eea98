// Limits our own Argo CD, and puts objects with its marks beyond the limit.
import { limitTo } from '../lab/neighbour.ts';
import { configMap, namespace, object, rbac, READ_PODS } from '../scenarios/manifests.ts';
import { TRACKING_ID } from './changes.ts';
import { KINDS } from './content.ts';
import { isLimitedBySecret, namesakeIn, OUTSIDE } from './surroundings.ts';

const MOST_IMITATED = 4;

/**
 * The settings and variables that a scope needs. Under a list of namespaces Argo CD lists and watches each kind in each
 * of them, so it gets only the kinds in use, and may ask faster.
 */
export function tuningFor(surroundings) {
  if (!isLimitedBySecret(surroundings)) return {};
  const kinds = [...KINDS, 'Application', 'AppProject', 'Namespace', 'ReplicaSet'];
  return {
    settings: { 'resource.inclusions': JSON.stringify([{ apiGroups: ['*'], kinds, clusters: ['*'] }]) },
    env: { ARGOCD_K8S_CLIENT_QPS: '500', ARGOCD_K8S_CLIENT_BURST: '1000' },
  };
}

/** What each drawn project has in its spec for the scope. */
export function projectLimits({ scope }) {
  if (scope !== 'project') return {};
  return {
    destinations: ['app-*', 'argocd'].map((name) => ({ server: '*', name: '*', namespace: name })),
    namespaceResourceBlacklist: [{ group: '', kind: 'LimitRange' }],
  };
}

export async function limitCluster({ lab, plan: { surroundings, apps } }) {
  if (!isLimitedBySecret(surroundings)) return;
  const namespaces = ['argocd', ...apps.map(({ name }) => name)];
  await lab.api.create(limitTo('argocd', namespaces, surroundings.scope === 'cluster-resources'));
}

/** Objects that only the scope tells from those of our apps. Each has the label, the id, or both. */
export function lookAlikesOf(plan) {
  const { scope } = plan.surroundings;
  if (scope === 'none') return [];
  // A neighbour would prune what has the marks of its own app.
  const apps = plan.apps.filter((app) => app.actor !== 'create' && app !== namesakeIn(plan)).slice(0, MOST_IMITATED);
  const owners = apps.map(({ name, owner }) => [name, owner === 'other-namespace' ? `team-a_${name}` : name]);
  // A project limits only its own apps, so under that scope an object of an app that is gone is an orphan of ours.
  if (scope !== 'project') owners.push(['gone', 'gone']);

  return owners.flatMap(([home, instance], at) => {
    const labels = { [plan.settings.labelKey]: instance };
    const elsewhere = ['label', 'id', 'both'].map((marks) => {
      const name = `look-alike-${at}-${marks}`;
      const annotations = { [TRACKING_ID]: `${instance}:/ConfigMap:${OUTSIDE}/${name}` };
      const metadata = { label: { labels }, id: { annotations }, both: { labels, annotations } }[marks];
      return configMap(name, undefined, { namespace: OUTSIDE, ...metadata });
    });
    const name = `look-alike-${at}-kind`;
    const ofAnotherKind = {
      namespaces: [rbac('ClusterRole', name, { rules: READ_PODS }, { labels })],
      project: [object('v1', 'LimitRange', name, { spec: { limits: [] } }, { namespace: home, labels })],
    };
    return [...elsewhere, ...(ofAnotherKind[scope] ?? [])];
  });
}

/** They are written under the field manager of Argo CD's controller, as if it had deployed them. */
export async function createLookAlikes({ lab: { api }, plan }) {
  for (const one of lookAlikesOf(plan)) {
    const home = one.metadata.namespace ?? '';
    if (home) await api.ensure(namespace(home));
    await api.send('POST', `${await api.pathOf(`${one.kind}/${home}`)}?fieldManager=argocd-controller`, one);
  }
}
