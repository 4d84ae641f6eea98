import { IN_CLUSTER, type ArgoCluster } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import { listNames } from '../common/text.ts';
import type { App } from '../tracking/app.ts';
import type { Destination } from '../tracking/application.ts';
import { widest } from '../tracking/neighbour.ts';
import type { Cluster, ControlPlane } from './control-plane.ts';

/**
 * The cluster that an app deploys to. Two of Argo CD's entries that lead to one context are one cluster, or each would
 * take the objects of the other for orphans.
 */
export function clusterOf(controlPlane: ControlPlane, destination: Destination = {}): Cluster {
  const entry = clusterEntryOf(controlPlane, destination) ?? unlistedCluster(controlPlane, destination);
  return controlPlane.clusters.find(({ context }) => context !== undefined && context === entry.context) ?? entry;
}

/** Adds a destination that Argo CD does not list, or that the operator may not see there. A context may still lead to it. */
export function addDestination(controlPlane: ControlPlane, destination: Destination = {}): void {
  if (clusterEntryOf(controlPlane, destination)) return;
  const unlisted = unlistedCluster(controlPlane, destination);
  if (!controlPlane.clusters.some(({ name }) => name === unlisted.name)) controlPlane.clusters.push(unlisted);
}

function unlistedCluster(controlPlane: ControlPlane, { name, server }: Destination): Cluster {
  return {
    name: server ?? name ?? '(none)',
    server: server ?? '',
    connected: false,
    context: contextFor(controlPlane, server ?? ''),
  };
}

/** Argo CD's own entry for a destination. */
export function clusterEntryOf(controlPlane: ControlPlane, { name, server }: Destination = {}): Cluster | undefined {
  return controlPlane.clusters.find((cluster) => (server ? sameServer(cluster.server, server) : cluster.name === name));
}

export function clusterNamed({ clusters }: Pick<ControlPlane, 'clusters'>, name: string): Cluster {
  return clusters.find((cluster) => cluster.name === name) ?? { name, server: '', connected: false };
}

export function isReachable(cluster: Cluster): boolean {
  return cluster.context !== undefined || cluster.connected;
}

/** The cluster that Argo CD runs in, and then the others. */
export function withLocal(listed: ArgoCluster[]): ArgoCluster[] {
  const local = listed.find(({ server }) => server === IN_CLUSTER.server) ?? { ...IN_CLUSTER, connected: true };
  return [local, ...listed.filter((cluster) => cluster !== local)];
}

export function matchClusters(controlPlane: ControlPlane, all: Cluster[], chosen: Record<string, string>): Cluster[] {
  for (const [cluster, context] of Object.entries(chosen)) {
    if (!all.some(({ name, server }) => cluster === name || cluster === server)) {
      throw new RetrackError(
        `--cluster-context: Argo CD has no cluster "${cluster}".`,
        `It has: ${listNames(all, 8)}.`,
      );
    }
    if (!controlPlane.kubeconfig.contexts.some(({ name }) => name === context)) {
      throw new RetrackError(
        `--cluster-context: the kubeconfig has no context "${context}".`,
        'See `kubectl config get-contexts`.',
      );
    }
  }
  const given = new Map(Object.entries(chosen));
  const matched = all.map((cluster) => ({
    ...cluster,
    // Objects are keyed by their cluster's name, which Argo CD does not keep unique.
    name: all.find(({ name }) => name === cluster.name) === cluster ? cluster.name : cluster.server,
    context: given.get(cluster.name) ?? given.get(cluster.server) ?? contextFor(controlPlane, cluster.server),
  }));
  return matched.map((cluster) => {
    const entries = matched.filter((one) => one === cluster || (one.context && one.context === cluster.context));
    return { ...cluster, ...widest(entries) };
  });
}

function contextFor(controlPlane: ControlPlane, server: string): string | undefined {
  if (server === IN_CLUSTER.server || sameServer(server, controlPlane.identity.server)) return controlPlane.context;
  return controlPlane.kubeconfig.contexts.find((context) => sameServer(context.server, server))?.name;
}

export function sameServer(one: string, other: string): boolean {
  const plain = (url: string): string =>
    url
      .toLowerCase()
      .replace(/:443(?=\/|$)/, '')
      .replace(/\/+$/, '');
  return one !== '' && plain(one) === plain(other);
}

/** The clusters to scan. One that no app deploys to any more is scanned for orphans, if a context leads to it. */
export function usedClusters(controlPlane: ControlPlane, apps: App[]): Cluster[] {
  const { clusters } = controlPlane;
  const names = new Set(apps.map((app) => app.cluster));
  const hasOwnContext = (cluster: Cluster): boolean =>
    cluster.context !== undefined && clusters.find(({ context }) => context === cluster.context) === cluster;
  return clusters.filter((cluster) => names.has(cluster.name) || hasOwnContext(cluster));
}
