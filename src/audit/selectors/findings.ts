import { nameOf, type ObjectRef } from '../../common/kube-object.ts';
import { listSome, pluralise } from '../../common/text.ts';
import { groupBy } from '../../common/values.ts';
import { about, type Finding } from '../../findings/finding.ts';
import type { Facts } from '../../installation/inventory/inventory.ts';
import { SHARED_KEY } from '../../tracking/id.ts';
import { finding } from '../codes/index.ts';
import { SELECTOR_CODES } from '../codes/selectors.ts';
import {
  changesIfUndeclared,
  expectedChanges,
  isHydrated,
  knownChanges,
  verdictsAfter,
  withCopies,
  type ItemChange,
} from '../label-changes.ts';
import { misjudgedScripts } from '../mentions.ts';
import type { GrepHit } from './grep.ts';
import { listed } from '../objects.ts';
import { fitFixes, fixOfBlocker, fixOfUnread } from './fixes.ts';
import type { SelectorVerdict } from './simulate.ts';

/** A selector of an unknown kind is tried on everything, and a finding need not list a whole fleet. */
const MAX_DOUBTED = 100;

const HYDRATOR = 'A source hydrator commits the label to Git, so whether it outlasts the next hydration is not known.';

type SelectorCode = keyof typeof SELECTOR_CODES;

/** A verdict with the changes that lead to it. */
interface Judged {
  verdict: SelectorVerdict;
  affected: ItemChange[];
  /** They are the worst case, and not what is expected. */
  isUnlikely?: boolean;
}

/** `flipped` is true once no review is to come, which is all that could settle a guess. */
export function selectorFindings(facts: Facts, changes: ItemChange[], flipped = !facts.flips): Finding[] {
  const { labelKey } = facts;
  if (facts.selectorIndex.selectors.length === 0) return [];
  const ifUndeclared = labelKey === SHARED_KEY ? judge(facts, changesIfUndeclared(facts)) : [];
  const unproved: Judged[] = [];
  const findings = judge(facts, changes).map((expected, index) => {
    const worst = ifUndeclared[index];
    if (expected.verdict.verdict !== 'safe' || !worst?.affected.length) return findingOf(facts, expected, flipped);
    // An inference settles a selector only where the review is going to check it.
    if (flipped || worst.affected.some(({ item }) => !item.inGit)) {
      return findingOf(facts, { ...worst, isUnlikely: true }, flipped);
    }
    unproved.push(worst);
    const reason = `It matches the same objects if Git declares ${labelKey} on them, as their other labels suggest.`;
    return findingOf(facts, { verdict: { ...expected.verdict, reason }, affected: [] }, flipped);
  });
  return fitFixes(facts, [...findings, ...unprovedFinding(labelKey, unproved)]);
}

/**
 * The verdicts after the flip. Where Argo CD has not shown what Git declares, we leave the label, but a later sync may
 * not. So a selector that depends on such a label is judged as at the gate, but with no trust in an inference.
 * With them come the scripts in the cluster that the gate has let through.
 */
export function reviewedSelectors(facts: Facts, inFiles: GrepHit[]): Finding[] {
  const expected = expectedChanges(facts);
  const assumed = selectorFindings(facts, expected, true);
  const selectors = selectorFindings(facts, knownChanges(facts), true).map((exact, index) =>
    exact.severity === 'blocker' ? exact : (assumed[index] ?? exact),
  );
  return [...selectors, ...misjudgedScripts(facts, expected, inFiles)];
}

function judge(facts: Facts, own: ItemChange[]): Judged[] {
  const changes = withCopies(facts, own);
  const byRef = new Map<ObjectRef, ItemChange>(changes.map((change) => [change.ref, change]));
  return verdictsAfter(facts, changes).map((verdict) => ({
    verdict,
    affected: [...verdict.stops, ...verdict.starts].flatMap((ref) => byRef.get(ref) ?? []),
  }));
}

function findingOf(facts: Facts, judged: Judged, flipped: boolean): Finding {
  const [{ verdict, affected }, code] = [judged, codeOf(facts, judged, flipped)];
  const hydrated =
    code === 'selector-may-break' &&
    verdict.verdict !== 'unknown' &&
    affected.some(({ item }) => isHydrated(facts, item));
  return finding(code, describeVerdict(verdict) + (hydrated ? ` ${HYDRATOR}` : ''), {
    ...detailsOf(facts, verdict),
    fix: fixOf(facts, code, verdict, affected, flipped),
    ...(SELECTOR_CODES[code].curedByLabel && { curedByLabel: true }),
  });
}

export const describeVerdict = ({ holder, selector, path, reason }: SelectorVerdict): string =>
  `${nameOf(holder)} selects ${selector} at ${path}. ${reason}`;

export function detailsOf(facts: Facts, { holder, path, verdict, stops, starts }: SelectorVerdict): Partial<Finding> {
  const related = [...stops, ...starts].slice(0, verdict === 'unknown' ? MAX_DOUBTED : undefined);
  return { ...listed(facts, holder), ...(related.length > 0 && { related }), path };
}

function unprovedFinding(labelKey: string, unproved: Judged[]): Finding[] {
  if (unproved.length === 0) return [];
  const items = new Set(unproved.flatMap(({ affected }) => affected.map(({ item }) => item)));
  const apps = [...new Set([...items].flatMap(({ app }) => app?.name ?? []))].sort();
  const related = [...items].slice(0, MAX_DOUBTED).map(({ ref }) => ref);
  const message = `For ${pluralise(unproved.length, 'selector')}, it is inferred and not yet proved that Git declares ${labelKey} on ${pluralise(items.size, 'object')} of ${listSome(apps)}.`;
  return [finding('selectors-inferred', message, { related })];
}

function codeOf(facts: Facts, { verdict: { verdict }, affected, isUnlikely }: Judged, flipped: boolean): SelectorCode {
  if (verdict === 'safe') return 'selector-safe';
  if (verdict === 'starts-matching') return 'selector-starts-matching';
  // Not every operator takes away a label that it has copied.
  if (affected.length > 0 && affected.every(({ ref, item }) => ref !== item.ref)) return 'selector-may-break';
  if (affected.every(({ guessed }) => guessed)) {
    // No review can see past a hydrator, so that doubt has to be settled at the gate.
    if (affected.some(({ item }) => isHydrated(facts, item))) return 'selector-may-break';
    const isReadLater = !flipped && affected.every(({ item }) => item.inGit);
    if (facts.labelKey === SHARED_KEY) return isReadLater || isUnlikely ? 'selector-unsettled' : 'selector-may-break';
  }
  return verdict === 'breaks' ? 'selector-breaks' : 'selector-may-break';
}

function fixOf(
  facts: Facts,
  code: SelectorCode,
  verdict: SelectorVerdict,
  affected: ItemChange[],
  flipped: boolean,
): string {
  const { severity, fix } = SELECTOR_CODES[code];
  if (severity === 'blocker') return fixOfBlocker(facts, code, verdict, affected);
  const unread = code === 'selector-unsettled' ? affected.filter(({ item }) => flipped || !item.inGit) : [];
  return unread.length > 0 ? fixOfUnread(facts.labelKey, unread) : fix;
}

/** One finding for each app whose label takes another value, or may. */
export function valueFindings(facts: Facts, changes: ItemChange[]): Finding[] {
  const { labelKey, goal } = facts;
  const labelled = goal.method === 'annotation' ? changes.filter(({ item }) => labelKey in item.labels) : [];
  const findings = [...groupBy(labelled, ({ item }) => item.app)].flatMap(([{ name }, own]) => {
    const first = own.find(({ after }) => after !== undefined);
    if (!first) return [];
    const { item, guessed } = first;
    const values = [...groupBy(own, ({ after = '' }) => after)].map(
      ([value, { length }]) => `${value || 'no value'} on ${pluralise(length, 'object')}`,
    );
    const to = `${listSome(values, 8)}${guessed ? ', if its chart sets that label' : ''}`;
    return [
      finding(
        'label-changes-value',
        `In ${name}, ${labelKey} changes from ${item.labels[labelKey]} to ${to}.`,
        about(item),
      ),
      finding('cured', `In ${name}, Argo CD overwrites the value that Git gives the label.`, about(item)),
    ];
  });
  return fitFixes(facts, findings);
}
