import { groupOf, keyOf, type KubeObject, type ObjectRef, refOf } from '../kube/object.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { filterIn, filtersOurAnnotations } from './filters.ts';
import { operatorOf } from './known-operators.ts';
import type { Foreseen, Rule } from './reaction.ts';

/** An object whose annotations its operator writes onto another. */
export interface Copier {
  ref: ObjectRef;
  operator: string;
  fix: string;
}

/** Applies the table of operators to a scan. Give it every whole object once, in any order; it keeps none of them. */
export class Foresight {
  /** By `keyOf` the object that is written to. */
  readonly copiers = new Map<string, Copier[]>();
  readonly #matches: { ref: ObjectRef; operator: string; mark: keyof Foreseen; rule: Rule }[] = [];
  /** By `keyOf` an owner: whether anything that it owns has the tracking label. */
  readonly #labelOnOwned = new Map<string, boolean>();
  /** By `cluster/deployment`: whether every such operator there is told not to copy our annotations. */
  readonly #filtered = new Map<string, boolean>();

  constructor(
    private readonly labelKey: string,
    private readonly isRollback: boolean,
  ) {}

  add(cluster: string, object: KubeObject): void {
    const ref = refOf(cluster, object);
    this.#noteOwners(ref, object);
    const filter = filterIn(object);
    if (filter) {
      const key = `${cluster}/${filter.deployment}`;
      this.#filtered.set(key, this.#filtered.get(key) !== false && filtersOurAnnotations(object, filter));
    }
    const row = operatorOf(ref);
    if (!row) return;
    const { operator, stamp, label, copies } = row;
    if (stamp?.when(object, { key: TRACKING_ID, added: !this.isRollback })) {
      this.#matches.push({ ref, operator, mark: 'stamp', rule: stamp });
    }
    if (label?.when(object, { key: this.labelKey, added: this.isRollback })) {
      this.#matches.push({ ref, operator, mark: 'label', rule: label });
    }
    const name = copies?.onto(object);
    if (copies && name !== undefined) {
      const key = keyOf({ ...ref, group: copies.group, kind: copies.kind, name });
      this.copiers.set(key, [...(this.copiers.get(key) ?? []), { ref, operator, fix: copies.fix }]);
    }
  }

  /** By `keyOf`, the objects to whose marks an operator will react. */
  foreseen(): Map<string, Foreseen> {
    const found = new Map<string, Foreseen>();
    for (const { ref, operator, mark, rule } of this.#matches) {
      const { harm, effect, fix, byCopyingLabel, unlessFilteredBy: filter } = rule;
      const key = keyOf(ref);
      if (byCopyingLabel && this.#labelOnOwned.get(key) === this.isRollback) continue;
      if (filter && this.#filtered.get(`${ref.cluster}/${filter.deployment}`)) continue;
      found.set(key, { ...found.get(key), [mark]: { operator, harm, effect, fix } });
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
