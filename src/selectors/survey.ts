import {
  dig,
  groupOf,
  isCrd,
  isKind,
  keyOf,
  refOf,
  type KubeObject,
  type ObjectRef,
  type StringMap,
} from '../tracking/object.ts';
import { findGlobalProjects, findSelectors, type Reading } from './find.ts';
import { isWorkload } from './known-kinds.ts';
import { findMentions, type Mention } from './mentions.ts';
import { compareRefs, compareText } from './order.ts';
import { Ownership, podTemplateOf } from './ownership.ts';
import { bodyOf, formatPath, type Path } from './path.ts';
import { formatSelector } from './selector.ts';
import { maySpell } from './spelling.ts';

export type { Mention };

/** A selector that names the tracking label. */
export interface HeldSelector {
  holder: ObjectRef;
  path: string;
  text: string;
  readings: Reading[];
}

const MADE_BY_WORKLOADS = new Set(['Pod', 'ReplicaSet', 'ReplicationController', 'Job', 'ControllerRevision']);

/** What the audit needs to know of the clusters. Give it every object once, in any order; it keeps none of them. */
export class Survey {
  readonly selectors: HeldSelector[] = [];
  readonly ownership = new Ownership();
  /** Owned Services that have the key, and owned workloads whose pods have it. */
  readonly ownedLabels: { ref: ObjectRef; value: string }[] = [];
  private readonly found: Mention[] = [];
  private readonly nestedValues = new Map<string, string>();
  private readonly namespaces = new Map<string, StringMap>();

  constructor(readonly labelKey: string) {}

  add(cluster: string, object: KubeObject): void {
    const ref = refOf(cluster, object);
    if (isNoise(ref, object)) return;
    if (isKind(ref, '', 'Namespace')) this.namespaces.set(`${cluster}/${ref.name}`, { ...object.metadata.labels });
    if (!isKind(ref, '', 'Pod')) this.ownership.add(ref, object);
    const value = inheritableValueOf(ref, object, this.labelKey);
    if (value !== undefined) this.ownedLabels.push({ ref, value });
    if (!maySpell(JSON.stringify(bodyOf(object)), this.labelKey)) return;

    const judged = this.addSelectors(ref, object);
    for (const mention of findMentions(ref, object, this.labelKey, judged)) this.found.push(mention);
    const nested = nestedValueOf(object, this.labelKey);
    if (nested !== undefined) this.nestedValues.set(keyOf(ref), nested);
  }

  /** Sorted by object, field and line. */
  get mentions(): Mention[] {
    return this.found.sort((a, b) => compareRefs(a.object, b.object) || compareText(a.path, b.path));
  }

  /** The value that the object's own pod template or selector gives the key: a hint at what its chart declares. */
  nestedValue(ref: ObjectRef): string | undefined {
    return this.nestedValues.get(keyOf(ref));
  }

  namespaceLabels(cluster: string, name: string): StringMap | undefined {
    return this.namespaces.get(`${cluster}/${name}`);
  }

  private addSelectors(holder: ObjectRef, object: KubeObject): Path[] {
    return [...findSelectors(holder, object), ...findGlobalProjects(holder, object)].flatMap((site) => {
      const readings = site.readings.filter(({ selector }) => selector.some(({ key }) => key === this.labelKey));
      if (readings.length === 0) return [];
      const text = formatSelector(site.selector);
      // `slice` drops the spare capacity that `filter` leaves, which adds up over many thousand records.
      this.selectors.push({ holder, path: formatPath(site.path), text, readings: readings.slice() });
      return site.parts;
    });
  }
}

/** Records of the past, schemas, and what a workload makes from a spec that is judged already. */
function isNoise(ref: ObjectRef, object: KubeObject): boolean {
  if (isCrd(ref) || isKind(ref, '', 'Event') || isKind(ref, 'events.k8s.io', 'Event')) return true;
  if (ref.group === 'velero.io') return Boolean(dig(object, 'status', 'completionTimestamp'));
  if (ref.kind.endsWith('Report') && /(^|\.)(kyverno|wgpolicyk8s|openreports)\.io$/.test(ref.group)) return true;
  const owners = object.metadata.ownerReferences ?? [];
  return (
    MADE_BY_WORKLOADS.has(ref.kind) &&
    owners.some(({ apiVersion, kind }) => isWorkload({ group: groupOf(apiVersion), kind }))
  );
}

function inheritableValueOf(ref: ObjectRef, object: KubeObject, labelKey: string): string | undefined {
  if (!object.metadata.ownerReferences?.length) return undefined;
  const value = dig(isKind(ref, '', 'Service') ? object : podTemplateOf(object), 'metadata', 'labels', labelKey);
  return typeof value === 'string' ? value : undefined;
}

function nestedValueOf(object: KubeObject, labelKey: string): string | undefined {
  return [
    dig(podTemplateOf(object), 'metadata', 'labels', labelKey),
    dig(object, 'spec', 'selector', 'matchLabels', labelKey),
    dig(object, 'spec', 'selector', labelKey),
    dig(object, 'spec', 'podSelector', 'matchLabels', labelKey),
  ].find((value) => typeof value === 'string');
}
