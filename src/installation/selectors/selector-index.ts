import {
  compareRefs,
  groupOf,
  isApplication,
  isCrd,
  isKind,
  keyOf,
  lookUp,
  refOf,
  type KubeObject,
  type ObjectRef,
  type StringMap,
} from '../../common/kube-object.ts';
import { formatSelector } from '../../common/label-selector.ts';
import { compareText } from '../../common/text.ts';
import { dig } from '../../common/values.ts';
import { isProbe, SHARED_KEY } from '../../tracking/id.ts';
import { isIdentity, namespaceIn } from './cilium.ts';
import { findConditions } from './conditions.ts';
import { findAnnotated, findGlobalProjects, findSelectors, findSubscriptions } from './find.ts';
import { isWorkload } from './known-kinds.ts';
import { annotationsOf, findMentions, type Mention } from './mentions.ts';
import { Ownership, podTemplateOf } from './ownership.ts';
import { bodyOf, formatPath, valueAt, type Path } from './path.ts';
import { distinctSpellings, maySpell } from './spelling.ts';
import { understand, type Understood } from './target.ts';

/** A selector that names the tracking label. */
export interface HeldSelector {
  holder: ObjectRef;
  path: string;
  text: string;
  readings: Understood[];
}

const MADE_BY_WORKLOADS = new Set(['Pod', 'ReplicaSet', 'ReplicationController', 'Job', 'ControllerRevision']);

/** What the audit needs to know of the clusters. Give it every object once, in any order; it keeps none of them. */
export class SelectorIndex {
  readonly selectors: HeldSelector[] = [];
  readonly ownership = new Ownership();
  /** Owned Services that have the key, and owned workloads whose pods have it. */
  readonly ownedLabels: { ref: ObjectRef; value: string }[] = [];
  /** Every Service that has an owner, whose labels its operator may keep copied there. */
  readonly ownedServices: { ref: ObjectRef; labels: StringMap }[] = [];
  /** The Applications that have a source hydrator, as `namespace/name`. */
  readonly hydratedApps = new Set<string>();
  private readonly identities = new Map<string, number>();
  private readonly found: Mention[] = [];
  private readonly nestedValues = new Map<string, string>();
  private readonly namespaces = new Map<string, StringMap>();

  constructor(readonly labelKey: string) {}

  add(cluster: string, object: KubeObject): void {
    const ref = refOf(cluster, object);
    if (isNoise(ref, object)) return;
    if (isIdentity(ref)) {
      this.addIdentity(cluster, object);
      return;
    }
    if (isApplication(ref) && dig(object, 'spec', 'sourceHydrator')) {
      this.hydratedApps.add(`${ref.namespace}/${ref.name}`);
    }
    if (isKind(ref, '', 'Namespace')) this.namespaces.set(`${cluster}/${ref.name}`, { ...object.metadata.labels });
    if (!isKind(ref, '', 'Pod')) this.ownership.add(ref, object);
    if (isKind(ref, '', 'Service') && object.metadata.ownerReferences?.length) {
      this.ownedServices.push({ ref, labels: { ...object.metadata.labels } });
    }
    const value = inheritableValueOf(ref, object, this.labelKey);
    if (value !== undefined) this.ownedLabels.push({ ref, value });
    if (!maySpell(JSON.stringify([annotationsOf(object), bodyOf(object)]), this.labelKey)) return;

    const judged = [...this.addSelectors(ref, object), ...this.addConditions(ref, object)];
    for (const mention of findMentions(ref, object, this.labelKey, judged)) this.found.push(mention);
    const nested = nestedValueOf(ref, object, this.labelKey);
    if (nested !== undefined) this.nestedValues.set(keyOf(ref), nested);
  }

  /** Sorted by object, field and line. */
  get mentions(): Mention[] {
    return this.found.sort((a, b) => compareRefs(a.object, b.object) || compareText(a.path, b.path));
  }

  /** The key's value in the object's own pod template or selector, which suggests the value that its chart declares. */
  nestedValue(ref: ObjectRef): string | undefined {
    return lookUp(this.nestedValues, ref);
  }

  namespaceLabels(cluster: string, name: string): StringMap | undefined {
    return this.namespaces.get(`${cluster}/${name}`);
  }

  /** How many CiliumIdentities hold the tracking label of this Namespace. */
  identitiesOf(ref: ObjectRef): number {
    return (isKind(ref, '', 'Namespace') && this.identities.get(`${ref.cluster}/${ref.name}`)) || 0;
  }

  private addIdentity(cluster: string, identity: KubeObject): void {
    const namespace = namespaceIn(identity, this.labelKey);
    const key = `${cluster}/${namespace}`;
    if (namespace !== undefined) this.identities.set(key, (this.identities.get(key) ?? 0) + 1);
  }

  private addSelectors(holder: ObjectRef, object: KubeObject): Path[] {
    const sites = [findSelectors, findAnnotated, findGlobalProjects, findSubscriptions].flatMap((find) =>
      find(holder, object),
    );
    return sites.flatMap((site) => {
      const readings = site.readings.flatMap((reading) => understand(reading, this.labelKey) ?? []);
      if (readings.length === 0) return [];
      const text = formatSelector(site.selector);
      // `slice` drops the spare capacity that `flatMap` leaves, which adds up over many thousand records.
      this.selectors.push({ holder, path: formatPath(site.path), text, readings: readings.slice() });
      return site.parts;
    });
  }

  /** An expression is not evaluated, so every change of the label counts among the objects that it is asked about. */
  private addConditions(holder: ObjectRef, object: KubeObject): Path[] {
    const { labelKey } = this;
    return findConditions(holder, object).flatMap(({ path, targets }) => {
      if (!distinctSpellings(JSON.stringify(valueAt(object, path)), labelKey).includes(labelKey)) return [];
      const readings = targets.map((target) => ({ selector: [], target, anyChange: true, doubt: 'its expression' }));
      this.selectors.push({ holder, path: formatPath(path), text: `by ${labelKey}`, readings });
      return [path];
    });
  }
}

/**
 * Objects that need no audit: events, reports, finished backups, CRDs, our probes, and what a workload creates from its
 * own spec.
 */
function isNoise(ref: ObjectRef, object: KubeObject): boolean {
  if (isCrd(ref) || isKind(ref, '', 'Event') || isKind(ref, 'events.k8s.io', 'Event')) return true;
  if (isApplication(ref) && isProbe(object)) return true;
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

function nestedValueOf(ref: ObjectRef, object: KubeObject, labelKey: string): string | undefined {
  const selected = [
    dig(object, 'spec', 'selector', 'matchLabels', labelKey),
    dig(object, 'spec', 'selector', labelKey),
    dig(object, 'spec', 'podSelector', 'matchLabels', labelKey),
  ];
  // Under a key that charts do not set by convention, a selector more likely names another app than its own release.
  const namesRelease = labelKey === SHARED_KEY || isKind(ref, '', 'Service');
  return [dig(podTemplateOf(object), 'metadata', 'labels', labelKey), ...(namesRelease ? selected : [])].find(
    (value) => typeof value === 'string',
  );
}
