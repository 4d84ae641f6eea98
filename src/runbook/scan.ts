import { CONFIG_MAP, type Kind, type Kube } from '../cluster/ports.ts';
import { hasFault } from '../errors.ts';
import type { Survey } from '../selectors/survey.ts';
import { type App, resourceRef } from '../tracking/app.ts';
import { Classifier, type Item, type Neighbour } from '../tracking/classify.ts';
import { SHARED_KEY, TRACKING_ID } from '../tracking/id.ts';
import { readMarks, slimReading } from '../tracking/marks.ts';
import { groupOf, isCrd, isKind, isSecret, keyOf, type KubeObject } from '../tracking/object.ts';
import { dataOf, INSTALLATION_ID_KEY, isExcluded, LABEL_KEY_KEY } from '../tracking/settings.ts';
import { type AppList, listApps } from './apps.ts';
import { discover, type Gap, PATIENCE_MS, unlessBroken } from './discovery.ts';
import { listAll, SETTINGS_NAME, visitAll } from './hub.ts';
import { canRelayLastApplied, relayedObjects } from './relay.ts';
import type { Run } from './run.ts';
import { type Cluster, refreshSettings } from './site.ts';

export interface LiveItem extends Item {
  kind: Kind;
  /** It is reached through Argo CD, which cannot be sent its last-applied annotation. */
  lastAppliedLocked: boolean;
  /** Its marks as last read, which saves a request before each patch. A conflict shows when they are stale. */
  reading?: KubeObject;
}

export interface Inventory {
  takenAt: number;
  apps: App[];
  /** The clusters that apps deploy to, and the hub. */
  clusters: Cluster[];
  items: LiveItem[];
  gaps: Gap[];
  neighbours: Neighbour[];
  classifier: Classifier;
}

export interface ScanOptions {
  /** Given one, the scan reads whole objects and shows it each. Otherwise it reads metadata alone. */
  survey?: Pick<Survey, 'add'>;
  list?: AppList;
}

/** Large pages in flight are what the memory goes to, so fewer kinds are listed at a time than objects are patched. */
const LISTS_AT_ONCE = 3;

/** Reads every app and every object of every listable kind, and classifies those that carry a mark. */
export async function scan(run: Run, { survey, list }: ScanOptions = {}): Promise<Inventory> {
  const settings = await refreshSettings(run);
  const { apps, others } = list ?? (await listApps(run));
  const clusters = usedClusters(run, apps);
  const neighbours = await findNeighbours(run, others);
  const classifier = new Classifier(apps, settings, run.checkpoint.goal, neighbours);
  const items = new Map<string, LiveItem>();
  const gaps: Gap[] = [];

  run.progress.begin('objects read');
  for (const cluster of clusters) {
    const here = apps.filter((app) => app.cluster === cluster.name);
    const excluded = new Map<Kind, boolean>();
    const visit = (kind: Kind, object: KubeObject): void => {
      run.progress.advance();
      survey?.add(cluster.name, object);
      const { labels, annotations } = object.metadata;
      if (labels?.[settings.labelKey] === undefined && annotations?.[TRACKING_ID] === undefined && !isCrd(kind)) return;
      if (!excluded.has(kind)) excluded.set(kind, isExcluded(settings, kind, cluster.server));
      const item = excluded.get(kind)
        ? undefined
        : classifier.classify(readMarks(cluster.name, object, settings.labelKey));
      const lastAppliedLocked = cluster.context === undefined && !canRelayLastApplied(object);
      if (!item) return;
      // OpenShift serves some objects under two API groups. Argo CD takes them for one, and so must the stamp.
      const { uid = keyOf(item.ref) } = object.metadata;
      const key = `${cluster.name}/${uid}`;
      const reading = run.lease ? slimReading(object) : undefined;
      const twin = items.get(key);
      if (!twin || standing(item) > standing(twin)) items.set(key, Object.assign(item, { kind, lastAppliedLocked, reading }));
    };
    if (cluster.context !== undefined) {
      gaps.push(...(await scanCluster(run, run.ports.kube(cluster.context), cluster.name, here, !survey, visit)));
    } else if (cluster.connected) gaps.push(...(await scanThroughArgo(run, here, visit)));
  }
  // Argo CD may know one cluster by two addresses. What an app lists under one is no orphan under the other.
  const isAlias = (key: string, { resource, ref }: LiveItem): boolean =>
    !resource && clusters.some(({ name }) => items.get(name + key.slice(ref.cluster.length))?.resource);
  const keyed = [...items]
    .filter(([key, item]) => !isAlias(key, item))
    .map(([, item]) => item)
    .map((item) => ({ key: keyOf(item.ref), item }));
  const sorted = keyed.sort((one, other) => (one.key < other.key ? -1 : 1)).map(({ item }) => item);
  return { takenAt: run.ports.clock.now(), apps, clusters, items: sorted, gaps, neighbours, classifier };
}

function standing({ resource, ref }: Item): number {
  return resource ? 2 : ref.group.endsWith('.openshift.io') ? 0 : 1;
}

export function usedClusters(run: Run, apps: App[]): Cluster[] {
  const names = new Set(apps.map((app) => app.cluster));
  return run.hub.clusters.filter((cluster, index) => index === 0 || names.has(cluster.name));
}

export function itemsByApp(items: LiveItem[]): Map<string, LiveItem[]> {
  const groups = new Map<string, LiveItem[]>();
  for (const item of items) {
    if (!item.app) continue;
    if (!groups.has(item.app.name)) groups.set(item.app.name, []);
    groups.get(item.app.name)?.push(item);
  }
  return groups;
}

export function trackedItems(run: Run): LiveItem[] {
  return run.inventory.items.filter((item) => item.tracked);
}

type Visit = (kind: Kind, object: KubeObject) => void;

async function scanCluster(
  run: Run,
  kube: Kube,
  cluster: string,
  apps: App[],
  metadataOnly: boolean,
  visit: Visit,
): Promise<Gap[]> {
  const { kinds, gaps } = await discover(run, kube, cluster);
  const read = (kind: Kind, namespace?: string) =>
    unlessBroken(kube, () => {
      const options = {
        namespace,
        metadataOnly: metadataOnly || isSecret(kind) || isCrd(kind),
        patienceMs: PATIENCE_MS,
      };
      return visitAll(kube, kind, options, (object) => visit(kind, object));
    });
  const scanKind = async (kind: Kind): Promise<void> => {
    const failure = await read(kind);
    // A kind that has gone since discovery has no objects.
    if (!failure || failure.fault === 'missing') return;
    let partial = failure.fault === 'forbidden' && kind.namespaced;
    const used = apps
      .flatMap((app) => app.resources)
      .filter((resource) => isKind(resourceRef('', resource), kind.group, kind.kind));
    for (const namespace of new Set(used.map((resource) => resource.namespace)))
      partial &&= !(await read(kind, namespace));
    gaps.push({ cluster, group: kind.group, kind: kind.kind, reason: failure.message, partial });
  };
  await run.each(kinds, scanKind, undefined, LISTS_AT_ONCE);
  return gaps;
}

async function scanThroughArgo(run: Run, apps: App[], visit: Visit): Promise<Gap[]> {
  const gaps: Gap[] = [];
  await run.each(apps, async (app) => {
    try {
      const objects = await relayedObjects(run, app, 'fresh');
      // When the controller cannot read a cluster, it lists no objects and reports no error.
      if (objects.length === 0 && (!app.compared || app.resources.some(({ status }) => status === 'Synced'))) {
        gaps.push({ cluster: app.cluster, group: '', app: app.name, reason: 'Argo CD shows none of its objects.' });
      }
      for (const object of objects) {
        const version = object.apiVersion.split('/').at(-1) ?? '';
        const namespaced = Boolean(object.metadata.namespace);
        visit(
          {
            group: groupOf(object.apiVersion),
            version,
            kind: object.kind,
            resource: object.kind.toLowerCase(),
            namespaced,
          },
          object,
        );
      }
    } catch (error) {
      if (!hasFault(error, 'forbidden', 'missing', 'refused')) throw error;
      gaps.push({ cluster: app.cluster, group: '', app: app.name, reason: error.message });
    }
  });
  return gaps;
}

async function findNeighbours(run: Run, others: AppList['others']): Promise<Neighbour[]> {
  const neighbours: Neighbour[] = [];
  if (others.size === 0) return neighbours;
  try {
    for (const configMap of await listAll(run.hub.kube, CONFIG_MAP, { name: SETTINGS_NAME })) {
      const namespace = configMap.metadata.namespace ?? '';
      const data = dataOf(configMap);
      const instances = others.get(namespace);
      if (instances)
        neighbours.push({
          namespace,
          instances,
          labelKey: data[LABEL_KEY_KEY] || SHARED_KEY,
          installationId: data[INSTALLATION_ID_KEY],
        });
    }
  } catch (error) {
    // The scan of ConfigMaps reports the same refusal as a gap.
    if (!hasFault(error, 'forbidden')) throw error;
  }
  return neighbours;
}
