import type { Argo } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import type { App } from '../tracking/app.ts';
import type { Project } from '../tracking/project.ts';
import { atLeast, mayBeAtLeast, parseSettings, type Settings } from '../tracking/settings.ts';
import { isClosed, withGlobalWindows } from '../tracking/windows.ts';
import type { ProbeName } from './apps.ts';
import { readOperator, type Operator } from './argocd-operator.ts';
import { matchClusters, withLocal } from './clusters.ts';
import { readSettingsMap, type ControlPlane } from './control-plane.ts';
import type { Reach } from './inventory/reach.ts';
import { readServerVersion, type ServerVersion } from './server-version.ts';

/** What Git renders for an app, by `keyOf`. */
export type Rendered = Map<string, KubeObject>;

/** The installation, as the argocd CLI and argocd-cm describe it. */
export interface Installation extends ControlPlane, ServerVersion {
  argo: Argo;
  settings: Settings;
  operator?: Operator;
  /** Added to our clock, it gives the API server's. */
  clockSkewMs: number;
  /** The way to the clusters that only Argo CD reaches, once one is needed. */
  viaArgoCd?: Reach;
  /** The clusters for which the controller has answered no refresh within `--timeout`, as when a shard is dead. */
  silentClusters: Set<string>;
  /** The namespaces with a subscription to notifications about all their apps. Argo CD's own stands for every app. */
  subscribed: Set<string>;
  /** The wait for the repo server that is under way, which all apps share. */
  repoServerWait?: Promise<void>;
  /** Until when apps wait for Argo CD's cache, Git, a cluster or a sync. An outage costs one wait, not one per app. */
  deadlines: Map<string, number>;
  /** The probes that this invocation may have made and has not removed, which is then for `wind-down` to do. */
  probesOut: Set<ProbeName>;
  /** By cluster, the time that has been given to the latest write of a Deployment. */
  deploymentTurns: Map<string, number>;
}

export async function readInstallation(
  controlPlane: ControlPlane,
  clusterContexts: Record<string, string>,
): Promise<Installation> {
  const { ports } = controlPlane.session;
  const argo = ports.argo(controlPlane.context, controlPlane.namespace);
  const settingsMap = await readSettingsMap(controlPlane);
  const [server, listed] = await Promise.all([readServerVersion(controlPlane, argo, settingsMap), argo.clusters()]);
  const { version } = server;
  const settings = parseSettings(settingsMap, version);
  const operator = settings.operatorResource && (await readOperator(controlPlane, settings.operatorResource));
  const clockSkewMs = (await controlPlane.kube.time()) - ports.clock.now();
  const mayPause = mayBeAtLeast(server, 3, 4);
  const described = withLocal(listed).map((cluster) => ({
    ...cluster,
    paused: mayPause && cluster.paused,
    aliases: atLeast(version, 3, 0) ? undefined : [cluster.name, cluster.server],
  }));
  controlPlane.clusters = matchClusters(controlPlane, described, clusterContexts);
  const asYetEmpty = {
    silentClusters: new Set<string>(),
    subscribed: new Set<string>(),
    deadlines: new Map(),
    deploymentTurns: new Map(),
  };
  return { ...controlPlane, ...server, argo, settings, operator, clockSkewMs, ...asYetEmpty, probesOut: new Set() };
}

/** Reads argocd-cm again. */
export async function refreshSettings(installation: Installation): Promise<Settings> {
  const settings = parseSettings(await readSettingsMap(installation), installation.version);
  if (settings.labelKey !== installation.settings.labelKey) {
    throw new RetrackError(
      `The label key changed to ${settings.labelKey} during the run.`,
      'Put it back, then resume.',
    );
  }
  return (installation.settings = settings);
}

export const serverTime = ({ session, clockSkewMs }: Installation): number => session.now() + clockSkewMs;

export const byServerClock = ({ clockSkewMs }: Installation, time: string): number => Date.parse(time) + clockSkewMs;

/** Whether a sync window stops an app's auto-sync now. `projects` must hold the global ones too. */
export function isBehindWindow(installation: Installation, app: App, projects: Project[]): boolean {
  return isClosed(withGlobalWindows(app.project, projects, installation.settings), app, serverTime(installation));
}

/** When the wait of this name runs out. All who wait for the same thing share the time of the first. */
export function sharedDeadline({ session, deadlines }: Installation, key: string, patienceMs: number): number {
  const deadline = deadlines.get(key) ?? session.now() + patienceMs;
  deadlines.set(key, deadline);
  return deadline;
}
