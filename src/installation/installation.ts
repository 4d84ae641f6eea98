import type { Argo } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import type { RunRecord } from '../state/record.ts';
import { atLeast, parseSettings, type Settings } from '../tracking/settings.ts';
import { readOperator, type Operator } from './argocd-operator.ts';
import { matchClusters, withLocal } from './clusters.ts';
import { readSettingsMap, type ControlPlane } from './control-plane.ts';
import type { Owner } from './owner.ts';
import { readServerVersion, type ServerVersion } from './server-version.ts';
import type { Session } from './session.ts';

/** What Git renders for an app, by `keyOf`. */
export type Rendered = Map<string, KubeObject>;

/** The installation, as the argocd CLI and argocd-cm describe it. */
export interface Installation extends ServerVersion {
  session: Session;
  controlPlane: ControlPlane;
  argo: Argo;
  settings: Settings;
  operator?: Operator;
  /** Added to our clock, it gives the API server's. */
  clockSkewMs: number;
  /** Who has to write argocd-cm, if we must not. */
  owner?: Owner;
  /** The clusters for which the controller has answered no refresh within `--timeout`, as when a shard is dead. */
  silentClusters: Set<string>;
  /** The namespaces with a subscription to notifications about all their apps. Argo CD's own stands for every app. */
  subscribed: Set<string>;
  /** The wait for the repo server that is under way, which all apps share. */
  repoServerWait?: Promise<void>;
  /** Until when apps wait for Argo CD's cache. It is shared, so that an outage costs one timeout and not one per app. */
  cacheDeadline?: number;
}

/** What `preflight` makes, and all that a function needs if it looks at no object. */
export interface Run {
  installation: Installation;
  record: RunRecord;
}

export async function readInstallation(
  controlPlane: ControlPlane,
  clusterContexts: Record<string, string>,
): Promise<Installation> {
  const { session } = controlPlane;
  const { ports } = session;
  const argo = ports.argo(controlPlane.context, controlPlane.namespace);
  const settingsMap = await readSettingsMap(controlPlane);
  const [server, listed] = await Promise.all([readServerVersion(controlPlane, argo, settingsMap), argo.clusters()]);
  const { version, versionAssumed } = server;
  const settings = parseSettings(settingsMap, version);
  const operator = settings.operatorResource && (await readOperator(controlPlane, settings.operatorResource));
  const clockSkewMs = (await controlPlane.kube.time()) - ports.clock.now();
  const mayPause = versionAssumed || atLeast(version, 3, 4);
  const described = withLocal(listed).map((cluster) => ({
    ...cluster,
    paused: mayPause && cluster.paused,
    aliases: atLeast(version, 3, 0) ? undefined : [cluster.name, cluster.server],
  }));
  controlPlane.clusters = matchClusters(controlPlane, described, clusterContexts);
  return {
    ...server,
    session,
    controlPlane,
    argo,
    settings,
    operator,
    clockSkewMs,
    silentClusters: new Set(),
    subscribed: new Set(),
  };
}

/** Reads argocd-cm again. */
export async function refreshSettings(installation: Installation): Promise<Settings> {
  const { controlPlane } = installation;
  const settings = parseSettings(await readSettingsMap(controlPlane), installation.version);
  if (settings.labelKey !== installation.settings.labelKey) {
    throw new RetrackError(
      `The label key changed to ${settings.labelKey} during the run.`,
      'Put it back, then resume.',
    );
  }
  return (installation.settings = settings);
}

export const serverTime = ({ session, clockSkewMs }: Installation): number => session.ports.clock.now() + clockSkewMs;
