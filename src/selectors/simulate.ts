import { keyOf, type ObjectRef } from '../tracking/object.ts';
import { ChangeIndex, type LabelChange } from './change-index.ts';
import type { Reading } from './find.ts';
import { hasImmutableSelector } from './known-kinds.ts';
import { compareRefs, compareText } from './order.ts';
import { accepts, labelValue, matches } from './selector.ts';
import type { HeldSelector, Survey } from './survey.ts';
import { fitsKind, fitsNamespace, homeOf, type Target } from './target.ts';
import { wordBreaks, wordCopied, wordSafe, wordStartsMatching, wordUnknown, type Difference } from './wording.ts';

export type { LabelChange };

export type Verdict = 'breaks' | 'starts-matching' | 'unknown' | 'safe';

export interface SelectorVerdict {
  holder: ObjectRef;
  path: string;
  /** In kubectl's syntax. */
  selector: string;
  verdict: Verdict;
  reason: string;
  /** The edit that would fix it. */
  edit: string;
  stops: ObjectRef[];
  starts: ObjectRef[];
}

export interface AnnotationCopier {
  owner: ObjectRef;
  workload: ObjectRef;
}

interface World {
  survey: Survey;
  byCluster: Map<string, ChangeIndex>;
  byKey: Map<string, LabelChange>;
}

interface Effect extends Difference {
  /** Something starts to match because an exclusion no longer holds. */
  widens: boolean;
}

/** One verdict for each selector that names the key, sorted by holder and path. Other objects keep their labels. */
export function simulate(survey: Survey, changes: LabelChange[]): SelectorVerdict[] {
  const world: World = { survey, byCluster: new Map(), byKey: new Map() };
  for (const change of changes) {
    if (change.after === labelValue(change.labels, survey.labelKey)) continue;
    const index = world.byCluster.get(change.ref.cluster) ?? new ChangeIndex(survey.labelKey);
    index.add(change);
    world.byCluster.set(change.ref.cluster, index);
    world.byKey.set(keyOf(change.ref), change);
  }
  return survey.selectors
    .map((held) => ({ holder: held.holder, path: held.path, selector: held.text, ...judge(world, held) }))
    .sort((a, b) => compareRefs(a.holder, b.holder) || compareText(a.path, b.path));
}

/** Stamped objects whose operator copies their annotations into a pod template: the stamp may restart those pods. */
export function annotationCopiers(survey: Survey, stamped: ObjectRef[]): AnnotationCopier[] {
  const byKey = new Map(stamped.map((ref) => [keyOf(ref), ref]));
  return survey.ownership
    .sharedAnnotations()
    .flatMap(({ workload, ancestors }) =>
      ancestors.flatMap((key) => byKey.get(key) ?? []).map((owner) => ({ owner, workload })),
    )
    .sort((a, b) => compareRefs(a.owner, b.owner) || compareRefs(a.workload, b.workload));
}

/** Objects that repeat the label of a changing owner. If its operator copied that, they will change with it. */
export function labelCopies(survey: Survey, changes: LabelChange[]): { owner: ObjectRef; copy: ObjectRef }[] {
  const byKey = new Map(changes.map((change) => [keyOf(change.ref), change]));
  return survey.ownedLabels
    .flatMap(({ ref, value }) =>
      survey.ownership
        .ancestorsOf(ref)
        .flatMap((key) => byKey.get(key) ?? [])
        .filter(({ labels }) => labelValue(labels, survey.labelKey) === value)
        .map((owner) => ({ owner: owner.ref, copy: ref })),
    )
    .sort((a, b) => compareRefs(a.owner, b.owner) || compareRefs(a.copy, b.copy));
}

function judge(world: World, held: HeldSelector): Omit<SelectorVerdict, 'holder' | 'path' | 'selector'> {
  const key = world.survey.labelKey;
  const effects = held.readings.map((reading) => effectOf(world, held.holder.cluster, reading));
  const stops = effects.flatMap((effect) => effect.stops).sort(compareRefs);
  const starts = effects.flatMap((effect) => effect.starts).sort(compareRefs);
  const difference = { stops, starts };

  const owner = copiedFrom(world, held);
  if (owner) return { verdict: 'breaks', ...wordCopied(key, owner), stops: [owner, ...stops], starts };
  if (stops.length + starts.length === 0) return { verdict: 'safe', ...wordSafe(key, held.readings), ...difference };
  if (held.readings.some(({ target }) => !target)) {
    return { verdict: 'unknown', ...wordUnknown(key, held.holder, difference), ...difference };
  }
  if (stops.length > 0 || effects.some(({ widens }) => widens)) {
    return { verdict: 'breaks', ...wordBreaks(key, difference), ...difference };
  }
  return { verdict: 'starts-matching', ...wordStartsMatching(key, difference), ...difference };
}

function effectOf(world: World, cluster: string, reading: Reading): Effect {
  const { labelKey } = world.survey;
  const onKey = reading.selector.filter(({ key }) => key === labelKey);
  const others = reading.selector.filter(({ key }) => key !== labelKey);
  const [stops, starts]: [ObjectRef[], ObjectRef[]] = [[], []];

  for (const { ref, labels, after } of world.byCluster.get(cluster)?.candidates(reading) ?? []) {
    const matched = matches(onKey, labels);
    if (matched === onKey.every((requirement) => accepts(requirement, after))) continue;
    if (matches(others, labels) && isWithin(world, reading.target ?? {}, ref)) (matched ? stops : starts).push(ref);
  }
  const uses = (...operators: string[]) => onKey.some(({ operator }) => operators.includes(operator));
  return { stops, starts, widens: starts.length > 0 && uses('NotIn', 'DoesNotExist') && !uses('In') };
}

function isWithin({ survey, byKey }: World, target: Target, ref: ObjectRef): boolean {
  const home = homeOf(ref);
  if ((target.kinds && !fitsKind(target.kinds, ref)) || !fitsNamespace(target, home)) return false;

  // A Namespace that was not seen may have any labels.
  const labels = survey.namespaceLabels(ref.cluster, home);
  if (!target.namespaceSelector || !labels || matches(target.namespaceSelector, labels)) return true;
  const change = byKey.get(keyOf({ cluster: ref.cluster, group: '', kind: 'Namespace', namespace: '', name: home }));
  return (
    change !== undefined &&
    target.namespaceSelector.every((requirement) =>
      accepts(requirement, requirement.key === survey.labelKey ? change.after : labelValue(labels, requirement.key)),
    )
  );
}

/** The changing owner whose label a workload's immutable selector repeats. */
function copiedFrom({ survey, byKey }: World, { holder, path, readings }: HeldSelector): ObjectRef | undefined {
  if (path !== 'spec.selector' || !hasImmutableSelector(holder)) return undefined;
  const selected = readings
    .flatMap(({ selector }) => selector)
    .flatMap(({ key, operator, values }) => (key === survey.labelKey && operator === 'In' ? values : []));
  return survey.ownership
    .ancestorsOf(holder)
    .flatMap((key) => byKey.get(key) ?? [])
    .find(({ labels }) => selected.some((value) => value === labelValue(labels, survey.labelKey)))?.ref;
}
