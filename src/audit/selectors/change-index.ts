import type { ObjectRef, StringMap } from '../../common/kube-object.ts';
import { hasWildcard, labelValue, type Requirement } from '../../common/label-selector.ts';
import {
  fitsKind,
  homeOf,
  type KindName,
  type PlainSelector,
  type SelectorScope,
} from '../../installation/selectors/target.ts';

export interface LabelChange {
  ref: ObjectRef;
  /** All top-level labels now. */
  labels: StringMap;
  /** The key's value afterwards; undefined where the label is removed. */
  after: string | undefined;
  /** The plural of its kind. */
  resource?: string;
}

type Buckets = LabelChange[][];

interface KindGroup extends KindName {
  all: LabelChange[];
  byNamespace: Map<string, LabelChange[]>;
}

/**
 * An index of label changes, so that each selector is tested against few objects. The changes are listed by kind and
 * namespace, and by label. A selector's scope, and each of its requirements, gives a list that contains every change
 * that can affect it. Any one such list is enough, so `candidates` returns the shortest.
 */
export class ChangeIndex {
  private readonly byKind = new Map<string, KindGroup>();
  /** Indexed by `key` and by `key=value`. The tracking label is indexed by both its old and its new value. */
  private readonly byLabel = new Map<string, LabelChange[]>();
  private readonly presenceChanges: LabelChange[] = [];

  constructor(private readonly labelKey: string) {}

  add(change: LabelChange): void {
    const { ref, labels, after, resource } = change;
    const kindKey = `${ref.group}/${ref.kind}/${resource}`;
    const kind: KindGroup = this.byKind.get(kindKey) ?? { ...ref, resource, all: [], byNamespace: new Map() };
    this.byKind.set(kindKey, kind);
    kind.all.push(change);
    append(kind.byNamespace, homeOf(ref), change);

    for (const [key, value] of Object.entries(labels)) {
      append(this.byLabel, key, change);
      append(this.byLabel, `${key}=${value}`, change);
    }
    if (after !== undefined) append(this.byLabel, `${this.labelKey}=${after}`, change);
    if ((after === undefined) !== (labelValue(labels, this.labelKey) === undefined)) this.presenceChanges.push(change);
  }

  /** Every change that could alter what the selector matches, and possibly some that do not. */
  candidates({ selector, target = {} }: PlainSelector): Set<LabelChange> {
    const onKey = selector.filter(({ key }) => key === this.labelKey).map((each) => this.flipping(each));
    const choices = [
      this.within(target),
      onKey.length > 0 && onKey.every((buckets) => buckets !== undefined) ? onKey.flat() : undefined,
      ...selector.map((requirement) => this.satisfying(requirement)),
    ].filter((buckets) => buckets !== undefined);
    return new Set(choices.reduce((best, next) => (sizeOf(next) < sizeOf(best) ? next : best)).flat());
  }

  private within({ kinds, namespaces, clusterScopedToo }: SelectorScope): Buckets {
    const groups = [...this.byKind.values()].filter((group) => !kinds || fitsKind(kinds, group));
    if (!namespaces || namespaces.some(hasWildcard)) return groups.map(({ all }) => all);
    const homes = clusterScopedToo ? [...namespaces, ''] : namespaces;
    return groups.flatMap(({ byNamespace }) => homes.map((home) => byNamespace.get(home) ?? []));
  }

  /** The changes for which a requirement on the tracking label may give another answer than before. */
  private flipping(requirement: Requirement): Buckets | undefined {
    const { operator } = requirement;
    if (operator === 'Exists' || operator === 'DoesNotExist') return [this.presenceChanges];
    return operator === 'In' || operator === 'NotIn' ? this.withValues(requirement) : undefined;
  }

  /** The changes that may meet a requirement, before or after. */
  private satisfying(requirement: Requirement): Buckets | undefined {
    const { key, operator } = requirement;
    if (operator === 'In') return this.withValues(requirement);
    return operator === 'Exists' && key !== this.labelKey ? [this.byLabel.get(key) ?? []] : undefined;
  }

  private withValues({ key, values }: Requirement): Buckets | undefined {
    return values.some(hasWildcard) ? undefined : values.map((value) => this.byLabel.get(`${key}=${value}`) ?? []);
  }
}

function append(map: Map<string, LabelChange[]>, key: string, change: LabelChange): void {
  const list = map.get(key);
  if (list) list.push(change);
  else map.set(key, [change]);
}

function sizeOf(buckets: Buckets): number {
  return buckets.reduce((sum, { length }) => sum + length, 0);
}
