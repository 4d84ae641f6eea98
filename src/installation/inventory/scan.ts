import pLimit from 'p-limit';
import { APPLICATION } from '../../cluster/ports.ts';
import { scannedAtOnce } from '../../cluster/proxy-pool.ts';
import { isApplication, kindName, type GroupKind } from '../../common/kube-object.ts';
import { groupBy } from '../../common/values.ts';
import type { App } from '../../tracking/app.ts';
import { Classifier } from '../../tracking/classify.ts';
import type { Neighbour } from '../../tracking/neighbour.ts';
import type { Project } from '../../tracking/project.ts';
import type { Goal } from '../../tracking/settings.ts';
import { byName, listApps, type AppList } from '../apps.ts';
import { usedClusters } from '../clusters.ts';
import { listProjects, type Cluster } from '../control-plane.ts';
import type { Gap } from '../discovery.ts';
import { refreshSettings, type Installation } from '../installation.ts';
import { listComparedApps } from '../refresh.ts';
import type { SelectorIndex } from '../selectors/selector-index.ts';
import { Collector, trackedItems, type LiveObject } from './items.ts';
import { neighboursOf, neighboursOnSpoke } from './neighbours.ts';
import { reachOf } from './objects.ts';
import { OwnerIndex } from './owners.ts';
import { LONG_PAGES, type Part, type Visit } from './reach.ts';

/** What one pass over the installation has seen. */
export interface Scan {
  apps: App[];
  probes: AppList['probes'];
  /** As of the latest whole scan. */
  projects: Project[];
  /** The clusters that apps deploy to, and the hub. */
  clusters: Cluster[];
  items: LiveObject[];
  gaps: Gap[];
  neighbours: Neighbour[];
  classifier: Classifier;
  /** Who owns what, as of the latest whole scan. */
  owners: OwnerIndex;
  /** Where an Application of each name was seen, whichever Argo CD it belongs to. */
  applications: Map<string, string>;
}

export interface ScanOptions {
  /** It is shown each whole object. Without one, only metadata is read. */
  reader?: Pick<SelectorIndex, 'add'>;
  list?: AppList;
  /** With this, only the kinds are read that apps may have changed since, and the rest is taken over. */
  earlier?: Scan;
}

/** Reads every app and every object of every listable kind, and classifies those that carry a mark. */
export async function scan(installation: Installation, goal: Goal, options: ScanOptions): Promise<Scan> {
  const { reader, earlier } = options;
  const { session } = installation;
  const settings = await refreshSettings(installation);
  const listed = options.list ?? (await listApps(installation));
  // Only a run that may write can have apps compared again.
  const list = session.lease ? await listComparedApps(installation, listed) : listed;
  const { apps, probes, others, applied } = list;
  const projects = earlier?.projects ?? (await listProjects(installation));
  const clusters = usedClusters(installation, apps);
  const [hub] = installation.clusters;
  const neighbours =
    earlier?.neighbours ??
    (hub ? await neighboursOf(installation, apps, { cluster: hub, kube: installation.kube, others }) : []);
  const classifier = new Classifier(apps, settings, goal, neighbours);
  const { owners = new OwnerIndex(), applications = new Map<string, string>() } = earlier ?? {};
  const present = byName(apps);
  for (const { name, instance } of earlier?.apps ?? []) if (!present.has(name)) applications.delete(instance);
  const collector = new Collector(classifier, { settings, projects }, session.lease !== undefined, applications);
  const appsOn = groupBy(apps, ({ cluster }) => cluster);
  const inTurn = pLimit(LONG_PAGES.inAll);

  const read = async (cluster: Cluster): Promise<Gap[]> => {
    // The classifier shares this list, so it knows of a spoke's own Argo CD before it sees any object there.
    if (!earlier) neighbours.push(...(await neighboursOnSpoke(installation, apps, cluster)));
    const here = appsOn.get(cluster.name) ?? [];
    const part = {
      cluster,
      apps: here,
      named: here.flatMap((app) => app.resources.concat(applied.get(app.name) ?? [])),
    };
    const visit: Visit = (kind, object, locked) => {
      session.progress.advance();
      reader?.add(cluster.name, object);
      collector.add(cluster, kind, object, locked);
      owners.add(cluster.name, kind, object);
    };
    const { only, gaps = [] } = earlier ? takeOver(earlier, part, collector) : {};
    // Applications are the slowest kind to list, since each names all its objects.
    const kept = (cluster.context === installation.context && list.objects) || [];
    const except = kept.length > 0 ? isApplication : undefined;
    for (const object of kept.splice(0)) visit(APPLICATION, object);
    const how = { whole: reader !== undefined, visit, only, except, inTurn };
    return [...(await reachOf(installation, cluster.name).scan(part, how)), ...gaps];
  };
  // Only so many clusters keep their connection. Those with apps go last, because later steps need theirs.
  const inOrder = clusters.toSorted((one, other) => Number(appsOn.has(one.name)) - Number(appsOn.has(other.name)));
  session.progress.begin('objects read');
  const gaps = (await session.map(inOrder, read, undefined, scannedAtOnce(session.concurrency))).flat();
  return {
    apps,
    probes,
    projects,
    clusters,
    neighbours: neighbours.toSorted((one, other) => one.cluster.localeCompare(other.cluster)),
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
