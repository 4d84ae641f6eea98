import {
  groupOf,
  isCustom,
  keyOf,
  kindName,
  nameOf,
  refOf,
  type KubeObject,
  type ObjectRef,
} from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import { dig, groupBy } from '../../common/values.ts';
import type { Mark } from '../../tracking/direction.ts';
import { TRACKING_ID } from '../../tracking/id.ts';
import type { Ownership } from '../selectors/ownership.ts';
import { Evidence, type Copies } from './evidence.ts';
import { filterIn, filtersOurAnnotations, isGatewayClass } from './filters.ts';
import { erasersOf, operatorOf } from './known-operators.ts';
import type { Foreseen, Rule } from './reaction.ts';

/** An object whose annotations its operator writes onto another. */
export interface Copier {
  ref: ObjectRef;
  operator: string;
  fix: string;
  erases: boolean;
}

/** What a scan shows of how operators will answer our writes. */
export interface Outlook {
  /** By `keyOf`, the objects to whose marks an operator will react. */
  foreseen: Map<string, Foreseen>;
  /** By `keyOf`, the objects whose metadata is in some pod template. */
  copies: Map<string, Copies>;
  /** By cluster, the workloads that an operator may have made, and that no tracked object owns. */
  loose: Map<string, ObjectRef[]>;
  /** The objects whose annotations a known operator writes onto another, by `keyOf` that other. */
  copiers: Map<string, Copier[]>;
}

/** Applies the table of operators to a scan, and reads the evidence of others. Give it every whole object once, in any order; it keeps none of them. */
export class Foresight {
  readonly #evidence: Evidence;
  readonly #copiers = new Map<string, Copier[]>();
  /** The operators that could erase an id, each with the `keyOf` that object. */
  readonly #erasable = new Set<string>();
  readonly #matches: { ref: ObjectRef; operator: string; mark: keyof Foreseen; rule: Rule; className: string }[] = [];
  /** By `cluster/name`, the controller of each GatewayClass. */
  readonly #controllers = new Map<string, string>();
  /** By `keyOf` an owner: whether anything that it owns has the tracking label. */
  readonly #labelOnOwned = new Map<string, boolean>();
  /** By `cluster/deployment`: whether every such operator there is told not to copy our annotations. */
  readonly #filtered = new Map<string, boolean>();

  constructor(
    private readonly labelKey: string,
    /** The mark that objects get. They lose the other. */
    private readonly comes: Mark,
    ownership: Ownership,
  ) {
    this.#evidence = new Evidence(labelKey, ownership);
  }

  add(cluster: string, object: KubeObject): void {
    const ref = refOf(cluster, object);
    this.#noteOwners(ref, object);
    this.#evidence.add(cluster, object);
    for (const eraser of erasersOf(ref, object)) this.#erasable.add(`${eraser} ${keyOf(ref)}`);
    const filter = filterIn(object);
    if (filter) {
      const key = `${cluster}/${filter.deployment}`;
      this.#filtered.set(key, this.#filtered.get(key) !== false && filtersOurAnnotations(object, filter));
    }
    if (isGatewayClass(ref)) {
      this.#controllers.set(`${cluster}/${ref.name}`, String(dig(object, 'spec', 'controllerName')));
    }
    const row = operatorOf(ref);
    if (!row) return;
    const className = String(dig(object, 'spec', 'gatewayClassName'));
    const { operator, stamp, label, copies } = row;
    if (stamp?.when(object, { key: TRACKING_ID, added: this.comes === 'id' })) {
      this.#matches.push({ ref, operator, mark: 'id', rule: stamp, className });
    }
    if (label?.when(object, { key: this.labelKey, added: this.comes === 'label' })) {
      this.#matches.push({ ref, operator, mark: 'label', rule: label, className });
    }
    const name = copies?.onto(object);
    if (copies && name !== undefined) {
      const key = keyOf({ ...ref, group: copies.group, kind: copies.kind, name });
      this.#copiers.set(key, [
        ...(this.#copiers.get(key) ?? []),
        { ref, operator, fix: copies.fix, erases: Boolean(copies.erasesIf) },
      ]);
    }
  }

  outlook(tracked: ObjectRef[]): Outlook {
    const suspects = tracked.filter(isCustom);
    const keys = new Set(suspects.map(keyOf));
    const [copies, under] = [this.#evidence.copies(keys), this.#evidence.workloadsUnder(keys)];
    const foreseen = new Map([...fromEvidence(suspects, copies), ...this.#fromTable(under)]);
    const loose = new Map([...under].filter(([key]) => !keys.has(key)));
    const acting = (key: string, all: Copier[]): Copier[] =>
      all.filter(({ operator, erases }) => !erases || this.#erasable.has(`${operator} ${key}`));
    const copiers = new Map([...this.#copiers].map(([key, all]) => [key, acting(key, all)]));
    return { foreseen, copies, loose, copiers };
  }

  #fromTable(under: Map<string, ObjectRef[]>): Map<string, Foreseen> {
    const found = new Map<string, Foreseen>();
    for (const { ref, operator, mark, rule, className } of this.#matches) {
      const { harm, effect, fix, byCopyingLabel, unlessFilteredBy: filter } = rule;
      const key = keyOf(ref);
      if (rule.onlyForClass?.test(this.#controllers.get(`${ref.cluster}/${className}`) ?? className) === false) {
        continue;
      }
      if (byCopyingLabel && this.#labelOnOwned.get(key) === (this.comes === 'label')) continue;
      if (filter && this.#filtered.get(`${ref.cluster}/${filter.deployment}`)) continue;
      found.set(key, { ...found.get(key), [mark]: { operator, harm, effect, fix, workloads: under.get(key) } });
    }
    return found;
  }

  #noteOwners(ref: ObjectRef, { metadata }: KubeObject): void {
    for (const { apiVersion, kind, name } of metadata.ownerReferences ?? []) {
      const owner = { ...ref, group: groupOf(apiVersion), kind, name };
      if (!operatorOf(owner)?.label?.byCopyingLabel) continue;
      const key = keyOf(owner);
      this.#labelOnOwned.set(key, this.#labelOnOwned.get(key) || metadata.labels?.[this.labelKey] !== undefined);
    }
  }
}

/** An operator that copies labels is presumed to copy annotations too, and to do so for every object of the kind. */
function fromEvidence(suspects: ObjectRef[], all: Map<string, Copies>): Map<string, Foreseen> {
  const open = suspects.filter((ref) => operatorOf(ref)?.sharesKinds ?? !operatorOf(ref));
  const found = new Map<string, Foreseen>();
  for (const kind of groupBy(open, (ref) => `${ref.cluster} ${kindName(ref)}`).values()) {
    const example = kind.find((ref) => all.get(keyOf(ref))?.isVague === false);
    for (const ref of kind) {
      const shown = all.has(keyOf(ref)) ? ref : example;
      const copies = shown && all.get(keyOf(shown));
      if (!copies) continue;
      const { workloads, labels, annotations, hasLabel, isVague } = copies;
      const keys = listSome([...labels, ...annotations].sort());
      const evidence = `${keys} of ${shown === ref ? 'this object' : nameOf(shown)}${isVague ? ', or of another in its app,' : ''} ${labels.size + annotations.size > 1 ? 'are' : 'is'} in the pod template of ${listSome(workloads.map(nameOf))}`;
      const reaction = {
        operator: 'its operator',
        harm: 'restart',
        effect: 'most likely restart pods',
        evidence,
        workloads: shown === ref ? workloads : [],
      } as const;
      found.set(keyOf(ref), { id: reaction, ...((labels.size > 0 || hasLabel) && { label: reaction }) });
    }
  }
  return found;
}
