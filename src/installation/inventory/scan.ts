import pLimit from 'p-limit';
import { listAll } from '../../cluster/paging.ts';
import { APPLICATION, CONFIG_MAP } from '../../cluster/ports.ts';
import { scannedAtOnce } from '../../cluster/proxy-pool.ts';
import { tolerate } from '../../common/errors.ts';
import { keyOf } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import { Classifier } from '../../tracking/classify.ts';
import type { OtherInstallation } from '../../tracking/ownership.ts';
import { dataOf, INSTALLATION_ID_KEY, labelKeyIn, type Goal } from '../../tracking/settings.ts';
import { listApps, type AppList } from '../apps.ts';
import { usedClusters } from '../clusters.ts';
import { SETTINGS_NAME, type Cluster, type ControlPlane } from '../control-plane.ts';
import type { Gap } from '../discovery.ts';
import { refreshSettings, type Installation } from '../installation.ts';
import { listComparedApps } from '../repo-server.ts';
import type { SelectorIndex } from '../selectors/selector-index.ts';
import { isBroken } from './direct-catch-up.ts';
import { Collector, type LiveObject } from './items.ts';
import { reachOf } from './objects.ts';
import { OwnerIndex } from './owners.ts';
import { LONG_PAGES, type Bodies, type Part, type Visit } from './reach.ts';
import { readKind } from './read-kinds.ts';

/** What one pass over the installation has seen. */
export interface Scan {
  apps: App[];
  probes: AppList['probes'];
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
  bodies?: Bodies;
  /** It is shown each object. */
  selectorIndex?: Pick<SelectorIndex, 'add'>;
  list?: AppList;
}

/** Reads every app and every object of every listable kind, and classifies those that carry a mark. */
export async function scan(
  installation: Installation,
  goal: Goal,
  { selectorIndex, list, bodies = 'metadata' }: ScanOptions = {},
): Promise<Scan> {
  const { session } = installation;
  const { collector, list: listed, ...found } = await beginScan(installation, goal, list);
  const owners = new OwnerIndex();
  const inTurn = pLimit(LONG_PAGES.inAll);
  const parts = partsOf(found.clusters, listed);
  const gaps = new Map<Part, Gap[]>(parts.map((part) => [part, []]));
  // Only so many clusters keep their connection. Those with apps go last, because later steps need theirs.
  const inOrder = parts.toSorted((one, other) => Math.sign(one.apps.length) - Math.sign(other.apps.length));
  const scanPart = async (part: Part): Promise<void> => {
    const { cluster } = part;
    const visit: Visit = (kind, object, locked) => {
      session.progress.advance();
      selectorIndex?.add(cluster.name, object);
      collector.add(cluster, kind, object, locked);
      owners.add(cluster.name, kind, object);
    };
    gaps.set(part, await reachOf(installation, cluster.name).scan(part, { bodies, visit, inTurn }));
  };
  await session.map(inOrder, scanPart, undefined, scannedAtOnce(session.concurrency));
  return { ...found, items: collector.items(), gaps: [...gaps.values()].flat(), owners };
}

/** Brings a scan up to date with what apps have deployed since, in far fewer round trips than a new one takes. */
export async function catchUp(installation: Installation, goal: Goal, earlier: Scan, listed?: AppList): Promise<void> {
  const { session } = installation;
  const { collector, list, ...found } = await beginScan(installation, goal, listed);
  const inTurn = pLimit(LONG_PAGES.inAll);
  const gaps = new Map<Part, Gap[]>(partsOf(found.clusters, list).map((part) => [part, []]));
  // The clusters that were scanned last still have their connections.
  await session.map([...gaps.keys()].reverse(), async (part) => {
    const { cluster } = part;
    const visit: Visit = (...seen) => {
      session.progress.advance();
      collector.add(cluster, ...seen);
    };
    const carry = (item: LiveObject): void => collector.carry(cluster, item);
    gaps.set(part, await reachOf(installation, cluster.name).catchUp(part, { earlier, visit, carry, inTurn }));
  });
  let items = collector.items();
  const settled = new Set(appless(earlier.items));
  // An object whose app is not ours is no orphan if some cluster has an Application of that name.
  if (appless(items).some((key) => !settled.has(key))) {
    await session.map(found.clusters, async (cluster) => {
      const { api } = reachOf(installation, cluster.name);
      if (!api || isBroken(earlier.gaps, cluster, APPLICATION)) return;
      await readKind(api.served, APPLICATION, { metadataOnly: true }, [], (object) =>
        collector.noteApplication(cluster, object),
      );
    });
    items = collector.items();
  }
  Object.assign(earlier, { ...found, items, gaps: [...gaps.values()].flat() } satisfies Partial<Scan>);
}

const appless = (items: LiveObject[]): string[] =>
  items.filter(({ state, app }) => state === 'orphan' && !app).map(({ ref }) => keyOf(ref));

function partsOf(clusters: Cluster[], { apps: all, applied }: AppList): Part[] {
  return clusters.map((cluster) => {
    const apps = all.filter((app) => app.cluster === cluster.name);
    const named = apps.flatMap((app) => app.resources.concat(applied.get(app.name) ?? []));
    return { cluster, apps, named };
  });
}

/** Reads the settings and the apps, which is all that a scan needs before it reads objects. */
async function beginScan(
  installation: Installation,
  goal: Goal,
  listed?: AppList,
): Promise<Omit<Scan, 'items' | 'gaps' | 'owners'> & { collector: Collector; list: AppList }> {
  const { session } = installation;
  const settings = await refreshSettings(installation);
  // Only a run that may write can have apps compared again.
  const list = session.lease
    ? await listComparedApps(installation, listed)
    : (listed ?? (await listApps(installation)));
  const { apps, probes, others } = list;
  const clusters = usedClusters(installation, apps);
  const otherInstallations = await findOtherInstallations(installation, others);
  const classifier = new Classifier(apps, settings, goal, otherInstallations);
  const collector = new Collector(classifier, settings, session.lease !== undefined);
  session.progress.begin('objects read');
  return { apps, probes, clusters, otherInstallations, classifier, collector, list };
}

async function findOtherInstallations(
  controlPlane: ControlPlane,
  others: AppList['others'],
): Promise<OtherInstallation[]> {
  if (others.size === 0) return [];
  // The scan of ConfigMaps reports the same refusal as a gap.
  const found = await listAll(controlPlane.kube, CONFIG_MAP, { name: SETTINGS_NAME }).catch(tolerate('forbidden'));
  return (found ?? []).flatMap((configMap) => {
    const namespace = configMap.metadata.namespace ?? '';
    const data = dataOf(configMap);
    const instances = others.get(namespace);
    return instances
      ? { namespace, instances, labelKey: labelKeyIn(data), installationId: data[INSTALLATION_ID_KEY] }
      : [];
  });
}
