import pLimit from 'p-limit';
import { listAll } from '../../cluster/paging.ts';
import { CONFIG_MAP } from '../../cluster/ports.ts';
import { scannedAtOnce } from '../../cluster/proxy-pool.ts';
import { tolerate } from '../../common/errors.ts';
import { kindName, type GroupKind } from '../../common/kube-object.ts';
import { groupBy } from '../../common/values.ts';
import type { App } from '../../tracking/app.ts';
import { Classifier } from '../../tracking/classify.ts';
import type { OtherInstallation } from '../../tracking/ownership.ts';
import { dataOf, INSTALLATION_ID_KEY, labelKeyIn, type Goal } from '../../tracking/settings.ts';
import { listApps, type AppList } from '../apps.ts';
import { usedClusters } from '../clusters.ts';
import { SETTINGS_NAME, type Cluster, type ControlPlane } from '../control-plane.ts';
import type { Gap } from '../discovery.ts';
import { refreshSettings, type Installation } from '../installation.ts';
import { listComparedApps } from '../refresh.ts';
import type { SelectorIndex } from '../selectors/selector-index.ts';
import { Collector, trackedItems, type LiveObject } from './items.ts';
import { reachOf } from './objects.ts';
import { OwnerIndex } from './owners.ts';
import { LONG_PAGES, type Bodies, type Part, type Visit } from './reach.ts';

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
  /** Where an Application of each name was seen, whichever Argo CD it belongs to. */
  applications: Map<string, string>;
}

export interface ScanOptions {
  bodies?: Bodies;
  /** It is shown each object. */
  selectorIndex?: Pick<SelectorIndex, 'add'>;
  list?: AppList;
  /** With this, only the kinds are read that apps may have changed since, and the rest is taken over. */
  earlier?: Scan;
}

/** Reads every app and every object of every listable kind, and classifies those that carry a mark. */
export async function scan(installation: Installation, goal: Goal, options: ScanOptions): Promise<Scan> {
  const { selectorIndex, bodies = 'metadata', earlier } = options;
  const { session } = installation;
  const settings = await refreshSettings(installation);
  const listed = options.list ?? (await listApps(installation));
  // Only a run that may write can have apps compared again.
  const { apps, probes, others, applied } = session.lease ? await listComparedApps(installation, listed) : listed;
  const clusters = usedClusters(installation, apps);
  const otherInstallations = await findOtherInstallations(installation, others);
  const classifier = new Classifier(apps, settings, goal, otherInstallations);
  const { owners = new OwnerIndex(), applications = new Map<string, string>() } = earlier ?? {};
  const collector = new Collector(classifier, settings, session.lease !== undefined, applications);
  const appsOn = groupBy(apps, ({ cluster }) => cluster);
  const inTurn = pLimit(LONG_PAGES.inAll);

  const read = async (cluster: Cluster): Promise<Gap[]> => {
    const here = appsOn.get(cluster.name) ?? [];
    const part = {
      cluster,
      apps: here,
      named: here.flatMap((app) => app.resources.concat(applied.get(app.name) ?? [])),
    };
    const visit: Visit = (kind, object, locked) => {
      session.progress.advance();
      selectorIndex?.add(cluster.name, object);
      collector.add(cluster, kind, object, locked);
      owners.add(cluster.name, kind, object);
    };
    const { only, gaps = [] } = earlier ? takeOver(earlier, part, collector) : {};
    return [...(await reachOf(installation, cluster.name).scan(part, { bodies, visit, only, inTurn })), ...gaps];
  };
  // Only so many clusters keep their connection. Those with apps go last, because later steps need theirs.
  const inOrder = clusters.toSorted((one, other) => Number(appsOn.has(one.name)) - Number(appsOn.has(other.name)));
  session.progress.begin('objects read');
  const gaps = (await session.map(inOrder, read, undefined, scannedAtOnce(session.concurrency))).flat();
  return {
    apps,
    probes,
    clusters,
    otherInstallations,
    classifier,
    items: collector.items(),
    gaps,
    owners,
    applications,
  };
}

/**
 * The kinds to read again on one cluster: those that apps list, have applied last or tracked, unless their API is down.
 * The objects and the gaps of all others are taken over from the earlier scan.
 */
function takeOver(earlier: Scan, { cluster, named }: Part, collector: Collector) {
  const items = earlier.items.filter(({ ref }) => ref.cluster === cluster.name);
  const gaps = earlier.gaps.filter((gap) => gap.cluster === cluster.name && gap.kind);
  const nameOfKind = ({ group = '', kind = '' }): string => kindName({ group, kind });
  const wanted = new Set([...named, ...trackedItems({ items }).map(({ ref }) => ref)].map(nameOfKind));
  for (const gap of gaps) if (!gap.partial) wanted.delete(nameOfKind(gap));
  const only = (kind: Partial<GroupKind>): boolean => wanted.has(nameOfKind(kind));
  for (const item of items) if (!only(item.ref)) collector.carry(cluster, item);
  return { only, gaps: gaps.filter((gap) => !only(gap)) };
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
