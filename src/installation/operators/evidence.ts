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
  /** Those of them whose spec asks for that entry, by `keyOf` and entry. */
  readonly #asked = new Set<string>();

  constructor(
    private readonly labelKey: string,
    private readonly ownership: Ownership,
  ) {}

  add(cluster: string, object: KubeObject): void {
    const ref = refOf(cluster, object);
    if (mayBeOperated(object)) this.#workloads.push({ ref, entries: entriesOf(rollingTemplateOf(object) ?? {}) });
    const { labels = {}, annotations = {} } = object.metadata;
    if (!isCustom(ref) || !(this.labelKey in labels || TRACKING_ID in annotations)) return;
    this.#labelsOf.set(ref, [...entriesOf({ labels }).keys()]);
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
  #copiedInto({ ref, entries }: Workload, suspects: Set<string>) {
    const owners = new Set(this.ownership.ancestorsOf(ref));
    const pointers = [...entries].flatMap(([entry, { key, is }]) => {
      // Operators set this label to the name of their object, which is often that of its app.
      if (key === SHARED_KEY) return [];
      const holders = (this.#holders.get(`${ref.cluster} ${entry}`) ?? []).filter((one) => suspects.has(keyOf(one)));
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
}
