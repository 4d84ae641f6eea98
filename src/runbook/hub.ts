import { CONFIG_MAP, type Kind, type Kube, type Kubeconfig, type ListOptions, NAMESPACE } from '../cluster/ports.ts';
import type { Ports, Target } from '../cluster/ports.ts';
import { hasFault, RetrackError } from '../errors.ts';
import type { Checkpoint } from '../machine/checkpoint.ts';
import type { KubeObject } from '../tracking/object.ts';
import type { Cluster } from './site.ts';
import { some } from './ui.ts';

/** The cluster and namespace where Argo CD itself lives. Finding it takes kubectl alone. */
export interface Hub {
  kubeconfig: Kubeconfig;
  context: string;
  namespace: string;
  kube: Kube;
  identity: Checkpoint['identity'];
  settingsTarget: Target;
  /** The destinations, this cluster first. They are filled in from Argo CD and from the apps. */
  clusters: Cluster[];
}

export const SETTINGS_NAME = 'argocd-cm';

export async function findHub(ports: Ports, wanted: { context?: string; namespace?: string }): Promise<Hub> {
  const kubeconfig = await ports.kubeconfig();
  const name = wanted.context ?? kubeconfig.current;
  const context = kubeconfig.contexts.find((entry) => entry.name === name);
  if (!context) {
    const known = some(
      kubeconfig.contexts.map((entry) => entry.name),
      8,
    );
    throw new RetrackError(
      name === undefined ? 'The kubeconfig has no current context.' : `The kubeconfig has no context "${name}".`,
      known ? `Choose one with --context: ${known}.` : 'Point KUBECONFIG or --kubeconfig at the cluster of Argo CD.',
    );
  }
  const kube = ports.kube(context.name);
  const candidates = wanted.namespace ? [wanted.namespace] : [...new Set([context.namespace || 'argocd', 'argocd'])];
  const at = (namespace: string, uid: string): Hub => ({
    kubeconfig,
    context: context.name,
    namespace,
    kube,
    clusters: [],
    identity: { uid, namespace, server: context.server },
    settingsTarget: { kind: CONFIG_MAP, namespace, name: SETTINGS_NAME },
  });
  let denied: Hub | undefined;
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
      ? `Name the namespace of Argo CD with -n: ${some(elsewhere.map(({ metadata }) => metadata.namespace ?? ''))}.`
      : 'Name the cluster of Argo CD with --context, and its namespace with -n.',
  );
}

export async function readSettingsMap({ kube, settingsTarget, namespace }: Hub): Promise<KubeObject> {
  const configMap = await kube.get(settingsTarget);
  if (!configMap) {
    throw new RetrackError(`${SETTINGS_NAME} has gone from namespace ${namespace}.`, 'Restore it, then resume.');
  }
  return configMap;
}

const RESTARTS = 5;

/** Visits every object once, a page at a time. A list whose token expires starts again and skips what it has seen. */
export async function visitAll(
  kube: Kube,
  kind: Kind,
  options: ListOptions,
  visit: (object: KubeObject) => void,
): Promise<void> {
  const seen = new Set<string>();
  let cursor: string | undefined;
  for (let restarts = 0; ;) {
    try {
      const page = await kube.list(kind, { ...options, cursor });
      for (const object of page.items) {
        const name = `${object.metadata.namespace}/${object.metadata.name}`;
        if (!seen.has(name)) visit(object);
        seen.add(name);
      }
      if (!(cursor = page.cursor)) return;
    } catch (error) {
      if (!hasFault(error, 'expired') || ++restarts > RESTARTS) throw error;
      cursor = undefined;
    }
  }
}

export async function listAll(kube: Kube, kind: Kind, options: ListOptions = {}): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  await visitAll(kube, kind, options, (object) => objects.push(object));
  return objects;
}
