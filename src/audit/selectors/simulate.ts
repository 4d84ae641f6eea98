import { compareRefs, isKind, keyOf, nameOf, type ObjectRef } from '../../common/kube-object.ts';
import { accepts, formatSelector, isPlain, labelValue, matches } from '../../common/label-selector.ts';
import { compareText } from '../../common/text.ts';
import { hasImmutableSelector } from '../../installation/selectors/known-kinds.ts';
import type { HeldSelector, SelectorIndex } from '../../installation/selectors/selector-index.ts';
import {
  fitsKind,
  fitsNamespace,
  homeOf,
  type SelectorScope,
  type Understood,
} from '../../installation/selectors/target.ts';
import { ChangeIndex, type LabelChange } from './change-index.ts';

export type SelectorEffect = 'breaks' | 'starts-matching' | 'unknown' | 'safe';

export interface SelectorVerdict {
  holder: ObjectRef;
  path: string;
  /** In kubectl's syntax. */
  selector: string;
  verdict: SelectorEffect;
  reason: string;
  /** The API server refuses any change to the selector. */
  immutable: boolean;
  stops: ObjectRef[];
  starts: ObjectRef[];
}

interface Simulation {
  survey: SelectorIndex;
  byCluster: Map<string, ChangeIndex>;
  byKey: Map<string, LabelChange>;
  /**
   * A cache by selector text. A selector with no known scope is tested on every cluster, with the same result each
   * time.
   */
  unscoped: Map<string, Effect>;
}

interface Effect extends Difference {
  /** Something starts to match because an exclusion no longer holds. */
  widens: boolean;
}

/**
 * Predicts what the label changes do to each selector that names the tracking label, sorted by holder and path. Each
 * selector is evaluated on the changed objects in its scope, before and after. It breaks if an object stops matching,
 * if an exclusion stops holding, or if it is immutable and repeats its owner's changing label. If its scope or syntax
 * is not fully understood, a difference in what it matches is reported as unknown.
 */
export function simulate(survey: SelectorIndex, changes: LabelChange[]): SelectorVerdict[] {
  if (survey.selectors.length === 0) return [];
  const simulation: Simulation = { survey, byCluster: new Map(), byKey: new Map(), unscoped: new Map() };
  for (const change of changes) {
    if (change.after === labelValue(change.labels, survey.labelKey)) continue;
    const index = simulation.byCluster.get(change.ref.cluster) ?? new ChangeIndex(survey.labelKey);
    index.add(change);
    simulation.byCluster.set(change.ref.cluster, index);
    simulation.byKey.set(keyOf(change.ref), change);
  }
  return survey.selectors
    .map((held) => {
      const { holder, path, text } = held;
      return { holder, path, selector: text, immutable: isImmutable(held), ...judge(simulation, held) };
    })
    .sort((a, b) => compareRefs(a.holder, b.holder) || compareText(a.path, b.path));
}

/** Objects that repeat the label of a changing owner. If its operator copied that, they will change with it. */
export function labelCopies(survey: SelectorIndex, changes: LabelChange[]): { owner: ObjectRef; copy: ObjectRef }[] {
  if (survey.ownedLabels.length === 0) return [];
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

function judge(
  simulation: Simulation,
  held: HeldSelector,
): Pick<SelectorVerdict, 'verdict' | 'reason' | 'stops' | 'starts'> {
  const key = simulation.survey.labelKey;
  const effects = held.readings.map((reading) => effectOf(simulation, held.holder.cluster, reading));
  const { stops, starts, widens } = effects.reduce((one, other) => ({
    stops: [...one.stops, ...other.stops].sort(compareRefs),
    starts: [...one.starts, ...other.starts].sort(compareRefs),
    widens: one.widens || other.widens,
  }));
  const difference = { stops, starts };

  const owner = copiedFrom(simulation, held);
  if (owner) return { verdict: 'breaks', reason: reasonCopied(key, owner), stops: [owner, ...stops], starts };
  if (stops.length + starts.length === 0) {
    return { verdict: 'safe', reason: reasonSafe(key, held.readings), ...difference };
  }
  const doubtful = held.readings.find(({ target, doubt }) => !target || doubt !== undefined);
  if (doubtful) {
    return { verdict: 'unknown', reason: reasonUnknown(key, held.holder, doubtful, difference), ...difference };
  }
  if (stops.length > 0 || widens) return { verdict: 'breaks', reason: reasonBreaks(key, difference), ...difference };
  return { verdict: 'starts-matching', reason: reasonStarts(key, difference), ...difference };
}

function effectOf(simulation: Simulation, cluster: string, reading: Understood): Effect {
  const { byCluster, unscoped } = simulation;
  if (reading.target) {
    return effectIn(simulation, reading.target.anyCluster ? [...byCluster.keys()] : [cluster], reading);
  }
  // A kind that is not known may choose from other clusters, as the policies of fleet managers do.
  const text = formatSelector(reading.selector);
  const effect = unscoped.get(text) ?? effectIn(simulation, [...byCluster.keys()], reading);
  unscoped.set(text, effect);
  return effect;
}

function effectIn(simulation: Simulation, clusters: string[], reading: Understood): Effect {
  const { labelKey } = simulation.survey;
  const onKey = reading.selector.filter(({ key }) => key === labelKey);
  const others = reading.selector.filter(({ key }) => key !== labelKey);
  const [stops, starts]: [ObjectRef[], ObjectRef[]] = [[], []];

  for (const cluster of clusters) {
    for (const change of simulation.byCluster.get(cluster)?.candidates(reading) ?? []) {
      const { ref, labels, after } = change;
      const matched = matches(onKey, labels);
      if (!reading.anyChange && matched === onKey.every((requirement) => accepts(requirement, after))) continue;
      if (matches(others, labels) && isWithin(simulation, reading.target ?? {}, change)) {
        (matched ? stops : starts).push(ref);
      }
    }
  }
  const uses = (...operators: string[]) => onKey.some(({ operator }) => operators.includes(operator));
  const widens = starts.length > 0 && uses('NotIn', 'DoesNotExist') && !uses('In');
  return { stops: stops.sort(compareRefs), starts: starts.sort(compareRefs), widens };
}

function isWithin({ survey, byKey }: Simulation, target: SelectorScope, { ref, resource }: LabelChange): boolean {
  const home = homeOf(ref);
  if ((target.kinds && !fitsKind(target.kinds, { ...ref, resource })) || !fitsNamespace(target, home)) return false;
  // A requirement that is not understood rules nothing out.
  if (!matches(target.nameSelector?.filter(isPlain) ?? [], { namespace: home, name: ref.name })) return false;
  const namespaceSelector = target.namespaceSelector?.filter(isPlain);

  // A Namespace that was not seen may have any labels.
  const labels = survey.namespaceLabels(ref.cluster, home);
  if (!namespaceSelector || !labels || matches(namespaceSelector, labels)) return true;
  const change = byKey.get(keyOf({ cluster: ref.cluster, group: '', kind: 'Namespace', namespace: '', name: home }));
  return (
    change !== undefined &&
    namespaceSelector.every((requirement) =>
      accepts(requirement, requirement.key === survey.labelKey ? change.after : labelValue(labels, requirement.key)),
    )
  );
}

function isImmutable({ holder, path }: HeldSelector): boolean {
  return path === 'spec.selector' && (hasImmutableSelector(holder) || isKind(holder, '', 'PersistentVolumeClaim'));
}

/** The changing owner whose label a workload's immutable selector repeats. */
function copiedFrom({ survey, byKey }: Simulation, { holder, path, readings }: HeldSelector): ObjectRef | undefined {
  if (path !== 'spec.selector' || !hasImmutableSelector(holder)) return undefined;
  const selected = readings
    .flatMap(({ selector }) => selector)
    .flatMap(({ key, operator, values }) => (key === survey.labelKey && operator === 'In' ? values : []));
  return survey.ownership
    .ancestorsOf(holder)
    .flatMap((key) => byKey.get(key) ?? [])
    .find(({ labels }) => selected.some((value) => value === labelValue(labels, survey.labelKey)))?.ref;
}

export interface Difference {
  stops: ObjectRef[];
  starts: ObjectRef[];
}

const NAMES_SHOWN = 3;

export function reasonBreaks(key: string, difference: Difference): string {
  return `It ${describe(difference)} when the label ${key} changes.`;
}

export function reasonStarts(key: string, { starts }: Difference): string {
  return `It starts matching ${listOf(starts)} when the label ${key} takes its new value.`;
}

export function reasonUnknown(key: string, holder: ObjectRef, reading: Understood, difference: Difference): string {
  const doubt = reading.target
    ? `What it means by ${reading.doubt} is not known`
    : `What this field of a ${holder.kind} chooses from is not known`;
  return reading.anyChange
    ? `${doubt}, and ${key} changes on ${listOf(difference.stops)}.`
    : `${doubt}, but going by ${key} it ${describe(difference)}.`;
}

export function reasonCopied(key: string, owner: ObjectRef): string {
  return `Its selector cannot be changed and repeats the label ${key} of its owner ${nameOf(owner)}, so an operator that copies the label can no longer update it.`;
}

export function reasonSafe(key: string, readings: Understood[]): string {
  if (readings.every(({ target }) => target?.kinds?.length === 0)) {
    return `It chooses among manifests as they are rendered, on which Argo CD has not written ${key}.`;
  }
  return readings.every(({ target }) => target?.kinds?.[0]?.kinds?.[0] === 'Pod')
    ? `It chooses pods, which take ${key} from their template and not from Argo CD.`
    : 'It matches the same objects before and after.';
}

function describe({ stops, starts }: Difference): string {
  if (starts.length === 0) return `stops matching ${listOf(stops)}`;
  if (stops.length === 0) return `starts matching ${listOf(starts)}`;
  return `stops matching ${listOf(stops, NAMES_SHOWN - 1)} and starts matching ${listOf(starts, 1)}`;
}

export function listOf(refs: ObjectRef[], shown = NAMES_SHOWN): string {
  const names = refs.slice(0, shown).map(nameOf);
  if (refs.length > shown) names.push(`${refs.length - shown} more`);
  const last = names.pop() ?? '';
  return names.length > 0 ? `${names.join(', ')} and ${last}` : last;
}
