import { listAll, visitAll } from '../cluster/paging.ts';
import { CONFIG_MAP, type Kind, type Kube, type ListOptions } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import { type AppList, listApps } from '../installation/apps.ts';
import { usedClusters } from '../installation/clusters.ts';
import { listComparedApps } from '../installation/comparison.ts';
import { type Cluster, type ControlPlane, SETTINGS_NAME } from '../installation/control-plane.ts';
import { BROKEN_API_BUDGET_MS, discover, type Gap, unlessBroken } from '../installation/discovery.ts';
import { type Installation, refreshSettings } from '../installation/installation.ts';
import { groupOf, isCrd, isKind, isSecret, type KubeObject } from '../kube/object.ts';
import type { SelectorIndex } from '../selectors/selector-index.ts';
import type { Session } from '../session/session.ts';
import type { RunRecord } from '../state/record.ts';
import { type App, resourceRef } from '../tracking/app.ts';
import type { ResourceName } from '../tracking/application.ts';
import { Classifier } from '../tracking/classify.ts';
import type { OtherInstallation } from '../tracking/ownership.ts';
import { dataOf, INSTALLATION_ID_KEY, labelKeyIn } from '../tracking/settings.ts';
import { Collector, type LiveObject } from './items.ts';
import { OwnerIndex } from './owners.ts';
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

/** Large pages in flight are what the memory goes to, so fewer kinds are listed at a time than objects are patched. */
const LISTS_AT_ONCE = 3;

/** Reads every app and every object of every listable kind, and classifies those that carry a mark. */
export async function scan(
  migration: { installation: Installation; record: RunRecord },
  { selectorIndex, list }: ScanOptions = {},
): Promise<Scan> {
  const { installation } = migration;
  const { session } = installation;
  const { collector, list: _, ...found } = await beginScan(migration, list);
  const owners = new OwnerIndex();
  const gaps: Gap[] = [];
  for (const cluster of found.clusters) {
    const here = found.apps.filter((app) => app.cluster === cluster.name);
    const visit: Visit = (kind, object) => {
      session.progress.advance();
      selectorIndex?.add(cluster.name, object);
      collector.add(cluster, kind, object);
      owners.add(cluster.name, kind, object);
    };
    if (cluster.context !== undefined) {
      gaps.push(
        ...(await scanCluster(session, session.ports.kube(cluster.context), cluster.name, here, !selectorIndex, visit)),
      );
    } else if (cluster.connected) gaps.push(...(await scanViaArgoCd(installation, here, visit)));
  }
  return { ...found, items: collector.items(), gaps, owners };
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

export type Visit = (kind: Kind, object: KubeObject) => void;

async function scanCluster(
  session: Session,
  kube: Kube,
  cluster: string,
  apps: App[],
  metadataOnly: boolean,
  visit: Visit,
): Promise<Gap[]> {
  const { kinds, gaps } = await discover(session, kube, cluster);
  const listed = apps.flatMap((app) => app.resources);
  const scanKind = async (kind: Kind): Promise<void> => {
    const options = { metadataOnly: metadataOnly || isSecret(kind) || isCrd(kind) };
    const gap = await readKind(kube, kind, options, listed, (object) => visit(kind, object));
    if (gap) gaps.push({ cluster, ...gap });
  };
  await session.forEach(kinds, scanKind, undefined, LISTS_AT_ONCE);
  return gaps;
}

/** Lists one kind. Where that is forbidden, it tries the namespaces in which the `listed` objects of that kind are. */
export async function readKind(
  kube: Kube,
  kind: Kind,
  options: Pick<ListOptions, 'metadataOnly' | 'withLabel'>,
  listed: ResourceName[],
  visit: (object: KubeObject) => void,
): Promise<Omit<Gap, 'cluster'> | undefined> {
  const read = (namespace?: string) =>
    unlessBroken(kube, () =>
      visitAll(kube, kind, { ...options, namespace, retryBudgetMs: BROKEN_API_BUDGET_MS }, visit),
    );
  const failure = await read();
  // A kind that has gone since discovery has no objects.
  if (!failure || failure.fault === 'missing') return undefined;
  let partial = failure.fault === 'forbidden' && kind.namespaced;
  if (partial) {
    const used = listed.filter((resource) => isKind(resourceRef('', resource), kind.group, kind.kind));
    const failures = await Promise.all([...new Set(used.map(({ namespace }) => namespace))].map(read));
    partial = !failures.some(Boolean);
  }
  return { group: kind.group, kind: kind.kind, reason: failure.message, partial };
}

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
  return gaps;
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
