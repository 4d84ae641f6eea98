import {
  groupOf,
  isCustom,
  keyOf,
  refOf,
  type KubeObject,
  type Metadata,
  type ObjectRef,
} from '../../common/kube-object.ts';
import { isStringMap } from '../../common/label-selector.ts';
import { dig } from '../../common/values.ts';
import { digest, isArgoManager } from '../../tracking/difference.ts';
import { LAST_APPLIED, SHARED_KEY, TRACKING_ID } from '../../tracking/id.ts';
import { lastApplied } from '../../tracking/marks.ts';
import type { Ownership } from '../selectors/ownership.ts';

/** A label or annotation as it is compared, with its key. */
type Entries = Map<string, { key: string; is: 'label' | 'annotation' }>;

/** A workload that Argo CD did not write, so that an operator may have. */
interface Workload {
  ref: ObjectRef;
  entries: Entries;
  /** When a controller made it. It is NaN if a person or a deploy tool did. */
  madeAt: number;
}

/** What shows that the operator of a custom object copies its metadata into pods. */
export interface Copies {
  workloads: ObjectRef[];
  labels: Set<string>;
  annotations: Set<string>;
  /** One of those pod templates has the object's tracking label, which need not be a copy. */
  hasLabel: boolean;
  /** Only the tracking label points to it, and to the other custom objects of its app as well. */
  isVague: boolean;
}

const ROLLING = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];
/** Objects that belong together have these in common, whoever has made them. One counts only beside all the owner's other labels. */
const CONVENTIONAL = /^(app|release|chart|heritage|helm\.sh\/chart|app\.kubernetes\.io\/.*|meta\.helm\.sh\/.*)$/;

const DEPLOY_TOOLS = /^(helm|kubectl|oc$|kustomize-controller|terraform|hashicorp|pulumi|before-first-apply)/i;

/** The metadata of an object's pod template, if a change of it replaces pods. That of a Job or a CronJob does not. */
export function rollingTemplateOf(object: KubeObject): Pick<Metadata, 'labels' | 'annotations'> | undefined {
  const ref = refOf('', object);
  const hasPods = isCustom(ref)
    ? dig(object, 'spec', 'template', 'spec', 'containers')
    : ref.group === 'apps' && ROLLING.includes(ref.kind);
  return hasPods ? (dig(object, 'spec', 'template', 'metadata') ?? {}) : undefined;
}

/** Whether an operator may have made this workload. Argo CD has not, and nor has Kubernetes for another workload. */
export function mayBeOperated(object: KubeObject): boolean {
  const { managedFields = [], ownerReferences = [] } = object.metadata;
  return (
    rollingTemplateOf(object) !== undefined &&
    !managedFields.some(({ manager }) => isArgoManager(manager)) &&
    !ownerReferences.some(({ apiVersion }) => groupOf(apiVersion) === 'apps')
  );
}

/** Says which object a last-applied annotation is about, which is all of it that a snapshot keeps in a pod template. */
export function subjectOf(text: string): string {
  const applied = lastApplied({
    apiVersion: '',
    kind: '',
    metadata: { name: '', annotations: { [LAST_APPLIED]: text } },
  });
  const { name, namespace } = applied?.metadata ?? {};
  return JSON.stringify({ kind: applied?.kind, metadata: { name, namespace } });
}

function entriesOf({ labels, annotations }: Pick<Metadata, 'labels' | 'annotations'>): Entries {
  const entries: Entries = new Map();
  for (const [is, map] of [
    ['label', labels],
    ['annotation', annotations],
  ] as const) {
    for (const [key, value] of isStringMap(map) ? Object.entries(map) : []) {
      const text = key === LAST_APPLIED ? subjectOf(value) : value;
      entries.set(`${is} ${key}=${text.length > 200 ? digest(text) : text}`, { key, is });
    }
  }
  return entries;
}

/** Whether a spec itself asks for this label or annotation somewhere, which explains it in a pod template. */
function asksFor(spec: unknown, key: string, value: string | undefined): boolean {
  if (typeof spec !== 'object' || spec === null) return false;
  return dig(spec, key) === value || Object.values(spec).some((inner) => asksFor(inner, key, value));
}

/**
 * Finds the operators that copy an object's labels or annotations into pod templates, from the copies that they have
 * made already. Give it every whole object once, in any order.
 */
export class Evidence {
  readonly #workloads: Workload[] = [];
  /** By cluster and entry: the marked custom objects that have it. */
  readonly #holders = new Map<string, ObjectRef[]>();
  readonly #labelsOf = new Map<ObjectRef, string[]>();
  readonly #madeAt = new Map<ObjectRef, number>();
  /** Those of them whose spec asks for that entry, by `keyOf` and entry. */
  readonly #asked = new Set<string>();

  constructor(
    private readonly labelKey: string,
    private readonly ownership: Ownership,
  ) {}

  add(cluster: string, object: KubeObject): void {
    const ref = refOf(cluster, object);
    const { labels = {}, annotations = {}, managedFields = [], creationTimestamp = '' } = object.metadata;
    if (mayBeOperated(object)) {
      const isDeployed = managedFields.some(({ manager = '' }) => DEPLOY_TOOLS.test(manager));
      const madeAt = isDeployed ? NaN : Date.parse(creationTimestamp);
      this.#workloads.push({ ref, entries: entriesOf(rollingTemplateOf(object) ?? {}), madeAt });
    }
    if (!isCustom(ref) || !(this.labelKey in labels || TRACKING_ID in annotations)) return;
    this.#labelsOf.set(ref, [...entriesOf({ labels }).keys()]);
    this.#madeAt.set(ref, Date.parse(creationTimestamp));
    for (const [entry, { key, is }] of entriesOf({ labels, annotations })) {
      const place = `${cluster} ${entry}`;
      if (!this.#holders.get(place)?.push(ref)) this.#holders.set(place, [ref]);
      if (asksFor(object.spec, key, (is === 'label' ? labels : annotations)[key])) {
        this.#asked.add(`${keyOf(ref)} ${entry}`);
      }
    }
  }

  /** By `keyOf`, the suspects of which some pod template has a copy. */
  copies(suspects: Set<string>): Map<string, Copies> {
    const found = new Map<string, Copies>();
    const pointers = this.#workloads.flatMap((workload) =>
      this.#copiedInto(workload, suspects).map((one) => ({ ...one, workload })),
    );
    const known = new Set(pointers.flatMap(({ suspect, isVague }) => (isVague ? [] : suspect)));
    for (const { workload, suspect, key, is, isVague } of pointers.filter(
      (one) => !one.isVague || !known.has(one.suspect),
    )) {
      const copies = found.get(keyOf(suspect)) ?? {
        workloads: [],
        labels: new Set(),
        annotations: new Set(),
        hasLabel: false,
        isVague,
      };
      found.set(keyOf(suspect), copies);
      if (!copies.workloads.includes(workload.ref)) copies.workloads.push(workload.ref);
      copies[is === 'label' ? 'labels' : 'annotations'].add(key);
      copies.hasLabel ||= [...workload.entries].some(
        ([entry, one]) =>
          one.key === this.labelKey && this.#holders.get(`${suspect.cluster} ${entry}`)?.includes(suspect),
      );
    }
    return found;
  }

  /** By `keyOf` each owner, near or far: the workloads under it. Those that no suspect owns are under their cluster. */
  workloadsUnder(suspects: Set<string>): Map<string, ObjectRef[]> {
    const under = new Map<string, ObjectRef[]>();
    for (const { ref } of this.#workloads) {
      const owners = this.ownership.ancestorsOf(ref).filter((key) => suspects.has(key));
      for (const key of owners.length > 0 ? owners : [ref.cluster]) {
        if (!under.get(key)?.push(ref)) under.set(key, [ref]);
      }
    }
    return under;
  }

  /** An entry points to the owners that have it, or else to the one suspect that has it. */
  #copiedInto(workload: Workload, suspects: Set<string>) {
    const { ref, entries } = workload;
    const owners = new Set(this.ownership.ancestorsOf(ref));
    const pointers = [...entries].flatMap(([entry, { key, is }]) => {
      const all = (this.#holders.get(`${ref.cluster} ${entry}`) ?? []).filter((one) => suspects.has(keyOf(one)));
      const holders = key === SHARED_KEY ? this.#sourcesOfSharedKey(workload, entry, all) : all;
      const isCopy = (one: ObjectRef) =>
        !CONVENTIONAL.test(key) || this.#labelsOf.get(one)?.every((label) => entries.has(label));
      const own = holders.filter((one) => owners.has(keyOf(one)) && isCopy(one));
      const isAlone = holders.length === 1 && !CONVENTIONAL.test(key);
      const sources = own.length > 0 ? own : isAlone || key === this.labelKey ? holders : [];
      if (sources.some((one) => this.#asked.has(`${keyOf(one)} ${entry}`))) return [];
      return sources.map((suspect) => ({ suspect, key, is, isVague: own.length === 0 && !isAlone }));
    });
    const known = new Set(pointers.flatMap(({ suspect, isVague }) => (isVague ? [] : suspect)));
    return pointers.filter(({ suspect }) => known.size === 0 || known.has(suspect));
  }

  /**
   * Operators set the shared key to the name of their object, and charts to that of their release, either of which may be
   * the app's name too. So it is a copy only if no object that it could name explains it. In a workload that has no owner,
   * it must also have been put there by a controller, and after the object was made.
   */
  #sourcesOfSharedKey({ ref, entries, madeAt }: Workload, entry: string, holders: ObjectRef[]): ObjectRef[] {
    const owners = this.ownership.ancestorsOf(ref);
    const names = [ref.name, ...owners.map((key) => key.slice(key.lastIndexOf('/') + 1))];
    const isNamed = (name: string): boolean => entry === `label ${SHARED_KEY}=${name}`;
    if (this.labelKey !== SHARED_KEY || names.some(isNamed)) return [];
    const hasAllLabels = (one: ObjectRef): boolean =>
      this.#labelsOf.get(one)?.every((label) => entries.has(label)) ?? false;
    if (owners.length > 0) return holders.filter((one) => owners.includes(keyOf(one)) && hasAllLabels(one));
    if (holders.some(({ name }) => isNamed(name))) return [];
    return holders.filter((one) => madeAt >= (this.#madeAt.get(one) ?? NaN) && hasAllLabels(one));
  }
}
