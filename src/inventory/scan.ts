import pLimit from 'p-limit';
import { listAll } from '../cluster/paging.ts';
import { CONFIG_MAP, type Kind } from '../cluster/ports.ts';
import { scannedAtOnce } from '../cluster/proxy-pool.ts';
import { hasFault } from '../common/errors.ts';
import { type AppList, listApps } from '../installation/apps.ts';
import { usedClusters } from '../installation/clusters.ts';
import { listComparedApps } from '../installation/comparison.ts';
import { type Cluster, type ControlPlane, SETTINGS_NAME } from '../installation/control-plane.ts';
import { type Gap, ServedApis } from '../installation/discovery.ts';
import { type Installation, refreshSettings } from '../installation/installation.ts';
import { groupOf, isCrd, isSecret, type KubeObject } from '../kube/object.ts';
import type { SelectorIndex } from '../selectors/selector-index.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import type { Resource } from '../tracking/application.ts';
import { Classifier } from '../tracking/classify.ts';
import type { OtherInstallation } from '../tracking/ownership.ts';
import { dataOf, INSTALLATION_ID_KEY, labelKeyIn } from '../tracking/settings.ts';
import { Collector, type LiveObject } from './items.ts';
import { OwnerIndex } from './owners.ts';
import { readKind, readKinds } from './read-kinds.ts';
import { objectsViaArgoCd } from './via-argocd.ts';

/** What one pass over the installation has seen. */
export interface Scan {
  /** When the scan began. What was written after that may be missing from it. */
  takenAt: number;
  apps: App[];
  /** The clusters that apps deploy to, and the hub. */
  clusters: Cluster[];
  items: LiveObject[];
  gaps: Gap[];
  otherInstallations: OtherInstallation[];
  classifier: Classifier;
  /** Who owns what, as of the latest whole scan. */
  owners: OwnerIndex;
}

export interface ScanOptions {
  /** Given one, the scan reads whole objects and shows it each. Otherwise it reads metadata alone. */
  selectorIndex?: Pick<SelectorIndex, 'add'>;
  list?: AppList;
}

/** Long pages in flight are what the memory goes to, so few are read at a time, on one cluster and on all together. */
export const LONG_PAGES = { perCluster: 3, inAll: 12 };
const FIRST_PAGE = { whole: 10, metadata: 25 };

/** Reads every app and every object of every listable kind, and classifies those that carry a mark. */
export async function scan(
  migration: { installation: Installation; record: RunRecord },
  { selectorIndex, list }: ScanOptions = {},
): Promise<Scan> {
  const { installation } = migration;
  const { session } = installation;
  const { collector, list: listed, ...found } = await beginScan(migration, list);
  const owners = new OwnerIndex();
  const inAll = pLimit(LONG_PAGES.inAll);
  const parts = partsOf(found.clusters, listed);
  // Only so many clusters keep their connection. Those with apps go last, because later steps need theirs.
  const inOrder = parts.toSorted((one, other) => Math.sign(one.apps.length) - Math.sign(other.apps.length));
  const scanPart = async (part: Part): Promise<void> => {
    const { cluster, apps, named } = part;
    const visit: Visit = (kind, object) => {
      session.progress.advance();
      selectorIndex?.add(cluster.name, object);
      collector.add(cluster, kind, object);
      owners.add(cluster.name, kind, object);
    };
    if (cluster.context === undefined) {
      if (cluster.connected) part.gaps = await scanViaArgoCd(installation, apps, visit);
      return;
    }
    const apis = ServedApis.of(session, session.ports.kube(cluster.context));
    const discovered = await apis.discover(cluster.name, named, 'ask');
    const here = pLimit(LONG_PAGES.perCluster);
    const inTurn = <T>(read: () => Promise<T>): Promise<T> => here(() => inAll(read));
    part.gaps = await readKinds(apis, cluster, discovered, (kind) => {
      const metadataOnly = !selectorIndex || isSecret(kind) || isCrd(kind);
      const pages = { first: metadataOnly ? FIRST_PAGE.metadata : FIRST_PAGE.whole, inTurn };
      return readKind(apis, kind, { metadataOnly, pages }, named, (object) => visit(kind, object));
    });
  };
  await session.forEach(inOrder, scanPart, undefined, scannedAtOnce(session.concurrency));
  return { ...found, items: collector.items(), gaps: parts.flatMap(({ gaps }) => gaps), owners };
}

/** Has the next scan ask every server again what it serves, so that it sees a CRD that no app names. */
export function forgetDiscovery({ session, controlPlane }: Installation): void {
  for (const { context } of controlPlane.clusters) {
    if (context !== undefined) ServedApis.of(session, session.ports.kube(context)).forget();
  }
}

/** One cluster's share of a scan. */
export interface Part {
  cluster: Cluster;
  apps: App[];
  /** What those apps list, or applied in their last operation. */
  named: Resource[];
  gaps: Gap[];
}

export function partsOf(clusters: Cluster[], { apps: all, applied }: AppList): Part[] {
  return clusters.map((cluster) => {
    const apps = all.filter((app) => app.cluster === cluster.name);
    const named = apps.flatMap((app) => app.resources.concat(applied.get(app.name) ?? []));
    return { cluster, apps, named, gaps: [] };
  });
}

/** Reads the settings and the apps, which is all that a scan needs before it reads objects. */
export async function beginScan(
  { installation, record }: { installation: Installation; record: RunRecord },
  listed?: AppList,
): Promise<Omit<Scan, 'items' | 'gaps' | 'owners'> & { collector: Collector; list: AppList }> {
  const { session, controlPlane } = installation;
  const settings = await refreshSettings(installation);
  // Only a run that may write can have apps compared again.
  const list = session.lease
    ? await listComparedApps(installation, listed)
    : (listed ?? (await listApps(controlPlane)));
  const { apps, others } = list;
  const takenAt = session.ports.clock.now();
  const clusters = usedClusters(controlPlane, apps);
  const otherInstallations = await findOtherInstallations(controlPlane, others);
  const classifier = new Classifier(apps, settings, record.checkpoint.goal, otherInstallations);
  const collector = new Collector(classifier, settings, session.lease !== undefined);
  session.progress.begin('objects read');
  return { takenAt, apps, clusters, otherInstallations, classifier, collector, list };
}

type Visit = (kind: Kind, object: KubeObject) => void;

export async function scanViaArgoCd(installation: Installation, apps: App[], visit: Visit): Promise<Gap[]> {
  const { session } = installation;
  const gaps: Gap[] = [];
  await session.forEach(apps, async (app) => {
    try {
      const objects = await objectsViaArgoCd(installation, app, 'fresh');
      // When the controller cannot read a cluster, it lists no objects and reports no error.
      if (objects.length === 0 && !app.compared) {
        gaps.push({ cluster: app.cluster, group: '', app: app.name, reason: 'Argo CD shows none of its objects.' });
      }
      for (const object of objects) {
        visit(kindOf(object), object);
      }
    } catch (error) {
      if (!hasFault(error, 'forbidden', 'missing', 'refused')) throw error;
      gaps.push({ cluster: app.cluster, group: '', app: app.name, reason: error.message });
    }
  });
  return gaps.sort((one, other) => ((one.app ?? '') < (other.app ?? '') ? -1 : 1));
}

/** With no discovery to ask, the plural is unknown. It is only ever shown, and kubectl takes the singular too. */
function kindOf({ apiVersion, kind, metadata }: KubeObject): Kind {
  const version = apiVersion.split('/').at(-1) ?? '';
  return {
    group: groupOf(apiVersion),
    version,
    kind,
    resource: kind.toLowerCase(),
    namespaced: Boolean(metadata.namespace),
  };
}

async function findOtherInstallations(
  controlPlane: ControlPlane,
  others: AppList['others'],
): Promise<OtherInstallation[]> {
  const otherInstallations: OtherInstallation[] = [];
  if (others.size === 0) return otherInstallations;
  try {
    for (const configMap of await listAll(controlPlane.kube, CONFIG_MAP, { name: SETTINGS_NAME })) {
      const namespace = configMap.metadata.namespace ?? '';
      const data = dataOf(configMap);
      const instances = others.get(namespace);
      if (instances) {
        otherInstallations.push({
          namespace,
          instances,
          labelKey: labelKeyIn(data),
          installationId: data[INSTALLATION_ID_KEY],
        });
      }
    }
  } catch (error) {
    // The scan of ConfigMaps reports the same refusal as a gap.
    if (!hasFault(error, 'forbidden')) throw error;
  }
  return otherInstallations;
}
