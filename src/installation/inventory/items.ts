import { kubectlLine } from '../../cluster/commands.ts';
import type { Kind, Target } from '../../cluster/ports.ts';
import { isApplication, isCrd, keyOf, kindName, type KubeObject } from '../../common/kube-object.ts';
import { groupBy, picked } from '../../common/values.ts';
import { isInGit, resourceRef, type App } from '../../tracking/app.ts';
import type { ClassifiedObject, Classifier } from '../../tracking/classify.ts';
import { elsewhere } from '../../tracking/doubt.ts';
import { parseId, TRACKING_ID } from '../../tracking/id.ts';
import { readMarks, slimReading } from '../../tracking/marks.ts';
import { inDoubt } from '../../tracking/ownership.ts';
import { clusterNamed } from '../clusters.ts';
import type { Cluster } from '../control-plane.ts';
import { isWithinLimits, type ArgoLimits } from './limits.ts';

export interface LiveObject extends ClassifiedObject {
  kind: Kind;
  uid?: string;
  /** It is reached through Argo CD, which cannot be sent its last-applied annotation. */
  lastAppliedLocked: boolean;
  /** Its marks as last read, which saves a request before each patch. A conflict shows when they are stale. */
  reading?: KubeObject;
}

/** Keeps the marked objects of a scan, each once, however many ways there are to see it. */
export class Collector {
  /** By cluster, then by UID. */
  readonly #items = new Map<Cluster, Map<string, LiveObject>>();

  constructor(
    private readonly classifier: Classifier,
    private readonly limits: ArgoLimits,
    private readonly keepsReadings: boolean,
    private readonly applications: Map<string, string>,
  ) {}

  add(cluster: Cluster, kind: Kind, object: KubeObject, lastAppliedLocked = false): void {
    const { settings } = this.limits;
    const { labels, annotations, uid } = object.metadata;
    if (isApplication(kind)) this.#noteApplication(cluster, object);
    if (labels?.[settings.labelKey] === undefined && annotations?.[TRACKING_ID] === undefined && !isCrd(kind)) return;
    const item = this.classifier.classify(readMarks(cluster.name, object, settings.labelKey));
    if (!item || !isWithinLimits(this.limits, cluster, item)) return;
    const reading = this.keepsReadings ? slimReading(object) : undefined;
    this.#keep(cluster, Object.assign(item, { kind, uid, lastAppliedLocked, reading }));
  }

  #noteApplication(cluster: Cluster, { metadata: { name, namespace } }: KubeObject): void {
    const where = `${cluster.name} has the Application ${namespace}/${name}`;
    for (const instance of [name, `${namespace}_${name}`]) {
      // Of several, the same one is named whichever cluster answers first.
      if (where <= (this.applications.get(instance) ?? where)) this.applications.set(instance, where);
    }
  }

  /** Takes over an object from an earlier scan, and tells whose it is by the present apps. */
  carry(cluster: Cluster, earlier: LiveObject): void {
    const copy = { ...earlier };
    if (this.classifier.classify(copy)) this.#keep(cluster, copy);
  }

  #keep(cluster: Cluster, item: LiveObject): void {
    const here = this.#items.get(cluster) ?? new Map<string, LiveObject>();
    this.#items.set(cluster, here);
    // OpenShift serves some objects under two API groups. Argo CD takes them for one, and so must the stamp.
    const key = item.uid ?? keyOf(item.ref);
    const twin = here.get(key);
    if (!twin || outranks(item, twin)) here.set(key, item);
  }

  items(): LiveObject[] {
    const clusters = [...this.#items.values()];
    // Argo CD may know one cluster by two addresses. What an app lists under one is no orphan under the other.
    const isAlias = (uid: string, item: LiveObject): boolean =>
      !item.resource && clusters.some((items) => items.get(uid)?.resource);
    return clusters
      .flatMap((items) =>
        picked([...items], ([uid, item]) => (isAlias(uid, item) ? undefined : { key: keyOf(item.ref), item })),
      )
      .sort((one, other) => (one.key < other.key ? -1 : 1))
      .map(({ item }) => this.#unlessAppExists(item));
  }

  /** A cluster may run an Argo CD of its own, whose apps are not among ours. */
  #unlessAppExists(item: LiveObject): LiveObject {
    if (item.state !== 'orphan' || item.app) return item;
    const names = [parseId(item.id ?? '')?.instance, item.labels[this.limits.settings.labelKey]];
    const where = names.map((name) => this.applications.get(name ?? '')).find(Boolean);
    return where ? Object.assign(item, inDoubt(elsewhere(where))) : item;
  }
}

/** Between equals the name decides, so that the order in which they were read does not. */
function outranks(item: ClassifiedObject, twin: ClassifiedObject): boolean {
  const lead = standing(item) - standing(twin);
  return lead === 0 ? keyOf(item.ref) <= keyOf(twin.ref) : lead > 0;
}

function standing({ resource, ref }: ClassifiedObject): number {
  return resource ? 2 : ref.group.endsWith('.openshift.io') ? 0 : 1;
}

export const itemsByApp = (items: LiveObject[]): Map<string, LiveObject[]> => groupBy(items, ({ app }) => app?.name);

/** Notes which of an app's objects its Git has by now. The scan could not tell if the app did not render at the time. */
export function noteInGit(app: App, items: LiveObject[]): void {
  const unplaced = new Map(items.flatMap((item) => (item.inGit ? [] : [[keyOf(item.ref), item]])));
  for (const resource of unplaced.size > 0 ? app.resources : []) {
    const item = unplaced.get(keyOf(resourceRef(app.cluster, resource)));
    if (item && isInGit(app, resource)) Object.assign(item, { inGit: true, resource });
  }
}

export function trackedItems({ items }: { items: LiveObject[] }): LiveObject[] {
  return items.filter((item) => item.tracked);
}

/** In the API version that Git uses: a write through another version of a CRD drops the fields that it lacks. */
export function targetOf({ kind, ref, resource, inGit, appliedVersion }: LiveObject): Target {
  // What is not in Git is listed in the preferred version, if at all.
  const used = inGit ? resource?.version : (appliedVersion ?? resource?.version);
  const version = used && kind.versions?.includes(used) ? used : kind.version;
  return { kind: { ...kind, version }, namespace: ref.namespace, name: ref.name };
}

export function kubectlFor(
  { clusters }: { clusters: Cluster[] },
  item: LiveObject,
  verb: string,
  ...rest: string[]
): string {
  const target = targetOf(item);
  const { resource, version } = target.kind;
  // Left to itself, kubectl writes through the preferred version, which may lack some of the object's fields.
  const kind = version === item.kind.version ? target.kind : { ...target.kind, resource: `${resource}.${version}` };
  const context = clusterNamed({ clusters }, item.ref.cluster).context ?? item.ref.cluster;
  return kubectlLine(context, { ...target, kind }, [verb], rest);
}

export const groupByKind = (items: LiveObject[]): Map<string, LiveObject[]> =>
  groupBy(items, ({ ref }) => kindName(ref));
