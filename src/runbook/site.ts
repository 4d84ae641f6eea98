import { type Argo, type ArgoCluster, IN_CLUSTER, STATEFUL_SET } from '../cluster/ports.ts';
import { hasFault, RetrackError } from '../errors.ts';
import type { Destination } from '../tracking/application.ts';
import { dig } from '../tracking/object.ts';
import { atLeast, parseSettings, parseVersion, type Settings, type Version } from '../tracking/settings.ts';
import { type Hub, listAll, readSettingsMap } from './hub.ts';
import type { Run } from './run.ts';
import { some } from './ui.ts';

/** A destination cluster, and how we reach it: by a context of our own, through Argo CD, or not at all. */
export interface Cluster extends ArgoCluster {
  context?: string;
}

/** The installation, as the argocd CLI and argocd-cm describe it. */
export interface Site {
  argo: Argo;
  version: Version;
  versionText: string;
  /** True under `--core` when the controller's image does not tell, so that the CLI's own version stands in. */
  versionAssumed: boolean;
  settings: Settings;
  /** Added to our clock, it gives the API server's. */
  clockSkewMs: number;
}

export async function readSite(run: Run, clusterContexts: Record<string, string>): Promise<Site> {
  const { hub, ports } = run;
  const argo = ports.argo(hub.context, hub.namespace);
  const [reported, known] = await Promise.all([argo.version(), argo.clusters()]);
  const running = argo.core ? await controllerVersion(hub) : reported;
  const versionText = running ?? reported;
  const version = parseVersion(versionText);
  if (!version || !atLeast(version, 2, 12)) {
    throw new RetrackError(`Argo CD ${versionText} is not supported.`, 'Upgrade it to 2.12 or later first.');
  }
  const settings = parseSettings(await readSettingsMap(hub), version);
  const clockSkewMs = (await hub.kube.time()) - ports.clock.now();
  hub.clusters = matchClusters(hub, known, clusterContexts);
  return { argo, version, versionText, versionAssumed: !running, settings, clockSkewMs };
}

/** Reads argocd-cm again. */
export async function refreshSettings(run: Run): Promise<Settings> {
  const settings = parseSettings(await readSettingsMap(run.hub), run.site.version);
  if (settings.labelKey !== run.site.settings.labelKey) {
    throw new RetrackError(
      `The label key changed to ${settings.labelKey} during the run.`,
      'Put it back, then resume.',
    );
  }
  return (run.site.settings = settings);
}

/**
 * The cluster that an app deploys to. Two of Argo CD's entries that lead to one context are one cluster, or each would
 * take the objects of the other for orphans.
 */
export function clusterOf(hub: Hub, { name, server }: Destination = {}): Cluster {
  const entry = hub.clusters.find((cluster) => (server ? sameServer(cluster.server, server) : cluster.name === name));
  if (entry) return hub.clusters.find(({ context }) => context !== undefined && context === entry.context) ?? entry;
  const unknown = { name: server ?? name ?? '(none)', server: server ?? '', connected: false };
  const added = { ...unknown, context: contextFor(hub, unknown.server) };
  if (hub.clusters.some((cluster) => cluster.name === added.name)) return added;
  hub.clusters.push(added);
  return clusterOf(hub, { name, server });
}

export function clusterNamed({ hub }: Run, name: string): Cluster {
  return hub.clusters.find((cluster) => cluster.name === name) ?? { name, server: '', connected: false };
}

export function isReachable(cluster: Cluster): boolean {
  return cluster.context !== undefined || cluster.connected;
}

function matchClusters(hub: Hub, known: ArgoCluster[], chosen: Record<string, string>): Cluster[] {
  const local = known.find(({ server }) => server === IN_CLUSTER.server) ?? { ...IN_CLUSTER, connected: true };
  const all = [local, ...known.filter((cluster) => cluster !== local)];
  for (const [cluster, context] of Object.entries(chosen)) {
    if (!all.some(({ name, server }) => cluster === name || cluster === server)) {
      const names = some(
        all.map(({ name }) => name),
        8,
      );
      throw new RetrackError(`--cluster-context: Argo CD has no cluster "${cluster}".`, `It has: ${names}.`);
    }
    if (!hub.kubeconfig.contexts.some(({ name }) => name === context)) {
      throw new RetrackError(
        `--cluster-context: the kubeconfig has no context "${context}".`,
        'See `kubectl config get-contexts`.',
      );
    }
  }
  const given = new Map(Object.entries(chosen));
  return all.map((cluster) => ({
    ...cluster,
    // Objects are keyed by their cluster's name, which Argo CD does not keep unique.
    name: all.find(({ name }) => name === cluster.name) === cluster ? cluster.name : cluster.server,
    context: given.get(cluster.name) ?? given.get(cluster.server) ?? contextFor(hub, cluster.server),
  }));
}

function contextFor(hub: Hub, server: string): string | undefined {
  if (server === IN_CLUSTER.server || sameServer(server, hub.identity.server)) return hub.context;
  return hub.kubeconfig.contexts.find((context) => sameServer(context.server, server))?.name;
}

function sameServer(one: string, other: string): boolean {
  const plain = (url: string): string =>
    url
      .toLowerCase()
      .replace(/:443(?=\/|$)/, '')
      .replace(/\/+$/, '');
  return one !== '' && plain(one) === plain(other);
}

async function controllerVersion({ kube, namespace }: Hub): Promise<string | undefined> {
  try {
    const controller = (await listAll(kube, STATEFUL_SET, { namespace })).find(({ metadata }) =>
      metadata.name.endsWith('application-controller'),
    );
    const containers = dig(controller, 'spec', 'template', 'spec', 'containers') as { image?: string }[] | undefined;
    return /:(v\d+\.\d+\.\d+)/.exec(containers?.[0]?.image ?? '')?.[1];
  } catch (error) {
    if (hasFault(error, 'forbidden')) return undefined;
    throw error;
  }
}
