import { listAll } from '../cluster/paging.ts';
import {
  APP_PROJECT,
  CONFIG_MAP,
  NAMESPACE,
  type ArgoCluster,
  type Kube,
  type Kubeconfig,
  type Target,
} from '../cluster/ports.ts';
import { hasFault, RetrackError } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { listNames, listSome } from '../common/text.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import type { Project } from '../tracking/project.ts';
import type { Session } from './session.ts';

/** The cluster and namespace where Argo CD itself lives. Finding it takes kubectl alone. */
export interface ControlPlane {
  session: Session;
  kubeconfig: Kubeconfig;
  context: string;
  namespace: string;
  kube: Kube;
  identity: Checkpoint['identity'];
  settingsTarget: Target;
  /** The destinations, this cluster first. They are filled in from Argo CD and from the apps. */
  clusters: Cluster[];
  /** As `namespace/name`, the ApplicationSets that were last seen to start no sync themselves. */
  plainSets: Set<string>;
}

export const SETTINGS_NAME = 'argocd-cm';

export async function findControlPlane(session: Session): Promise<ControlPlane> {
  const { ports, options: wanted } = session;
  const kubeconfig = await ports.kubeconfig();
  const name = wanted.context ?? kubeconfig.current;
  const context = kubeconfig.contexts.find((entry) => entry.name === name);
  if (!context) {
    const known = listNames(kubeconfig.contexts, 8);
    throw new RetrackError(
      name === undefined ? 'The kubeconfig has no current context.' : `The kubeconfig has no context "${name}".`,
      known ? `Choose one with --context: ${known}.` : 'Point KUBECONFIG or --kubeconfig at the cluster of Argo CD.',
    );
  }
  const kube = ports.kube(context.name);
  const candidates = wanted.namespace ? [wanted.namespace] : [...new Set([context.namespace || 'argocd', 'argocd'])];
  const common = { session, kubeconfig, context: context.name, kube, clusters: [], plainSets: new Set<string>() };
  const at = (namespace: string, uid: string): ControlPlane => ({
    ...common,
    namespace,
    identity: { uid, namespace, server: context.server },
    settingsTarget: { kind: CONFIG_MAP, namespace, name: SETTINGS_NAME },
  });
  let denied: ControlPlane | undefined;
  for (const namespace of candidates) {
    try {
      if (!(await kube.get(at(namespace, '').settingsTarget, { metadataOnly: true }))) continue;
      const home = await kube.get({ kind: NAMESPACE, namespace: '', name: namespace }, { metadataOnly: true });
      return at(namespace, home?.metadata.uid ?? '');
    } catch (error) {
      if (!hasFault(error, 'forbidden')) throw error;
      denied = at(namespace, '');
    }
  }
  // The permission check that follows lists this refusal along with all the others.
  if (denied) return denied;
  const elsewhere = await listAll(kube, CONFIG_MAP, { name: SETTINGS_NAME, metadataOnly: true }).catch(() => []);
  throw new RetrackError(
    `Context ${context.name} has no ${SETTINGS_NAME} in namespace ${candidates.join(' or ')}.`,
    elsewhere.length > 0
      ? `Name the namespace of Argo CD with -n: ${listSome(elsewhere.map(({ metadata }) => metadata.namespace ?? ''))}.`
      : 'Name the cluster of Argo CD with --context, and its namespace with -n.',
  );
}

export async function readSettingsMap({ kube, settingsTarget, namespace }: ControlPlane): Promise<KubeObject> {
  const configMap = await kube.get(settingsTarget);
  if (!configMap) {
    throw new RetrackError(`${SETTINGS_NAME} has gone from namespace ${namespace}.`, 'Restore it, then resume.');
  }
  return configMap;
}

/** A destination cluster, and how we reach it: by a context of our own, through Argo CD, or not at all. */
export interface Cluster extends ArgoCluster {
  context?: string;
  /** Its name and address, where a sync window may match an app by either. */
  aliases?: string[];
}

export async function listProjects(controlPlane: ControlPlane): Promise<Project[]> {
  return listAll(controlPlane.kube, APP_PROJECT, { namespace: controlPlane.namespace });
}

export async function readProject(controlPlane: ControlPlane, name: string): Promise<Project | undefined> {
  return controlPlane.kube.get({ kind: APP_PROJECT, namespace: controlPlane.namespace, name });
}
