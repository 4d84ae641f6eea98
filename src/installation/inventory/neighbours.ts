import { listAll, visitAll } from '../../cluster/paging.ts';
import { APPLICATION, CONFIG_MAP, IN_CLUSTER, SECRET, type Kube } from '../../cluster/ports.ts';
import { tolerate } from '../../common/errors.ts';
import { keyOf, type KubeObject } from '../../common/kube-object.ts';
import { dig } from '../../common/values.ts';
import { resourceRef, type App } from '../../tracking/app.ts';
import type { Application, Destination } from '../../tracking/application.ts';
import { widest, type Limit, type Neighbour } from '../../tracking/neighbour.ts';
import {
  dataOf,
  effectiveMethod,
  INSTALLATION_ID_KEY,
  labelKeyIn,
  METHOD_KEY,
  parseVersion,
} from '../../tracking/settings.ts';
import { noteOther, type OtherApps } from '../apps.ts';
import { clusterEntryOf, clusterOf, sameServer } from '../clusters.ts';
import { readSettingsMap, SETTINGS_NAME, type Cluster, type ControlPlane } from '../control-plane.ts';
import { BROKEN_API_BUDGET_MS, unlessBroken } from '../discovery.ts';
import { controllerVersion } from '../server-version.ts';

/** The other Argo CDs that run on a spoke. The scan reports as a gap whatever cannot be listed here. */
export async function neighboursOnSpoke(home: ControlPlane, apps: App[], cluster: Cluster): Promise<Neighbour[]> {
  if (cluster.context === undefined || cluster.context === home.context) return [];
  const kube = home.session.ports.kube(cluster.context);
  const others: OtherApps = new Map();
  const note = (object: KubeObject): void => noteOther(others, object as Application);
  await unlessBroken(kube, () => visitAll(kube, APPLICATION, { retryBudgetMs: BROKEN_API_BUDGET_MS }, note));
  return neighboursOf(home, apps, { cluster, kube, others });
}

/** The other Argo CDs behind these apps, which one cluster has. */
export async function neighboursOf(
  home: ControlPlane,
  apps: App[],
  { cluster, kube, others }: { cluster: Cluster; kube: Kube; others: OtherApps },
): Promise<Neighbour[]> {
  if (others.size === 0) return [];
  const ours = new Set(apps.map(({ instance }) => instance));
  const ourSettings = await readSettingsMap(home);
  const found = await settingsMaps(kube, [...others.keys()]);
  // The names of its clusters are its own, so only an address shows which of ours one is.
  const placeOf = ({ name, server }: Destination): string | undefined => {
    if (server ? server === IN_CLUSTER.server : name === IN_CLUSTER.name) return cluster.name;
    return server && clusterEntryOf(home, { server }) ? clusterOf(home, { server }).name : undefined;
  };

  const neighbours: Neighbour[] = [];
  for (const configMap of found) {
    const { namespace = '', uid } = configMap.metadata;
    const theirs = [...(others.get(namespace) ?? [])];
    // Argo CD may know its own cluster by a second address.
    if (theirs.length === 0 || (uid !== undefined && uid === ourSettings.metadata.uid)) continue;
    const data = dataOf(configMap);
    const version = parseVersion((await controllerVersion({ kube, namespace })) ?? '');
    const clusterSecrets = theirs.some(([instance]) => ours.has(instance)) ? await readLimits(kube, namespace) : [];
    const instances = new Map(
      theirs.map(([instance, { destination, inGit }]) => {
        const used = [...new Set([destination.namespace, ...inGit.map(({ namespace = '' }) => namespace)])];
        return [instance, { cluster: placeOf(destination), limit: limitOn(destination, clusterSecrets), used }];
      }),
    );
    const declared = theirs.flatMap(([instance, { inGit }]) => {
      const place = instances.get(instance)?.cluster;
      return place !== undefined && ours.has(instance) ? inGit.map((one) => keyOf(resourceRef(place, one))) : [];
    });
    neighbours.push({
      cluster: cluster.name,
      namespace,
      isOnSpoke: kube !== home.kube,
      version,
      installationId: data[INSTALLATION_ID_KEY] || undefined,
      labelKey: labelKeyIn(data),
      byLabel: (version ? effectiveMethod(data[METHOD_KEY], version) : data[METHOD_KEY]) === 'label',
      instances,
      clusterSecrets,
      declared: new Set(declared),
    });
  }
  return neighbours;
}

const SECRET_TYPE = 'argocd.argoproj.io/secret-type';
const LIMIT_FIELDS = ['name', 'server', 'namespaces', 'clusterResources'];

/** The cluster Secrets of a namespace, without their credentials. If any may not be read, no limit is known. */
async function readLimits(kube: Kube, namespace: string): Promise<KubeObject[]> {
  const read = async (): Promise<KubeObject[]> => {
    const secrets: KubeObject[] = [];
    for (const { metadata } of await listAll(kube, SECRET, { namespace, metadataOnly: true })) {
      if (metadata.labels?.[SECRET_TYPE] !== 'cluster') continue;
      const { name } = metadata;
      const secret = await kube.get({ kind: SECRET, namespace, name });
      const data = Object.fromEntries(LIMIT_FIELDS.map((field) => [field, dig(secret, 'data', field)]));
      secrets.push({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace, name, labels: { [SECRET_TYPE]: 'cluster' } },
        data,
      });
    }
    return secrets;
  };
  return (await read().catch(tolerate('forbidden'))) ?? [];
}

/** As Argo CD reads those Secrets (util/db, SecretToCluster). */
function limitOn({ name, server }: Destination, secrets: KubeObject[]): Limit {
  const field = (secret: KubeObject, key: string): string =>
    Buffer.from(dataOf(secret)[key] ?? '', 'base64').toString();
  const address =
    server || (secrets.filter((one) => field(one, 'name') === name).map((one) => field(one, 'server'))[0] ?? '');
  return widest(
    secrets
      .filter((one) => sameServer(field(one, 'server'), address))
      .map((one) => ({
        namespaces: field(one, 'namespaces')
          .split(',')
          .map((text) => text.trim())
          .filter(Boolean),
        clusterResources: field(one, 'clusterResources') === 'true',
      })),
  );
}

/** The argocd-cm of each of these namespaces that has one. One that may not be read counts, with no setting known. */
async function settingsMaps(kube: Kube, namespaces: string[]): Promise<KubeObject[]> {
  const listed = await listAll(kube, CONFIG_MAP, { name: SETTINGS_NAME }).catch(tolerate('forbidden'));
  if (listed) return listed;
  const read = async (namespace: string): Promise<KubeObject[]> => {
    const found = await kube
      .get({ kind: CONFIG_MAP, namespace, name: SETTINGS_NAME })
      .then((one) => (one ? [one] : []), tolerate('forbidden'));
    return found ?? [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: SETTINGS_NAME } }];
  };
  return (await Promise.all(namespaces.map(read))).flat();
}
