import { nameOf, type ObjectRef } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { listSome, pluralise } from '../../common/text.ts';
import { CATALOGUE, finding, type Code } from '../../findings/catalogue.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import { SHARED_KEY } from '../../tracking/id.ts';
import { needsFlip } from '../../tracking/settings.ts';
import { changesIfUndeclared, isHydrated, labelChanges, verdictsAfter, type ItemChange } from '../label-changes.ts';
import { fitFixes, fixOfBlocker, fixOfUnread } from './fixes.ts';
import type { SelectorVerdict } from './simulate.ts';

/** A selector of an unknown kind is tried on everything, and a finding need not list a whole fleet. */
const MAX_DOUBTED = 100;

const HYDRATOR = 'A source hydrator commits the label to Git, so whether it outlasts the next hydration is not known.';

/** A verdict with the changes that lead to it. */
interface Judged {
  verdict: SelectorVerdict;
  affected: ItemChange[];
}

/** `flipped` is true once no review is to come, which is all that could settle a guess. */
export function selectorFindings(
  migration: Migration,
  changes: ItemChange[],
  flipped = !needsFlip(migration.installation.settings, migration.record.checkpoint.goal),
): Finding[] {
  const { labelKey } = migration.installation.settings;
  const ifUndeclared = labelKey === SHARED_KEY ? judge(migration, changesIfUndeclared(migration)) : [];
  const unproved: Judged[] = [];
  const findings = judge(migration, changes).map((expected, index) => {
    const worst = ifUndeclared[index];
    if (expected.verdict.verdict !== 'safe' || !worst?.affected.length) return findingOf(migration, expected, flipped);
    // An inference settles a selector only where the review is going to check it.
    if (flipped || worst.affected.some(({ item }) => !item.inGit)) return findingOf(migration, worst, flipped);
    unproved.push(worst);
    const reason = `It matches the same objects if Git declares ${labelKey} on them, as their other labels suggest.`;
    return findingOf(migration, { verdict: { ...expected.verdict, reason }, affected: [] }, flipped);
  });
  return fitFixes(migration, [...findings, ...unprovedFinding(labelKey, unproved)]);
}

/**
 * The verdicts after the flip. Where Argo CD has not shown what Git declares, we leave the label, but a later sync may
 * not. So a selector that depends on such a label is judged as at the gate, but with no trust in an inference.
 */
export function reviewedSelectors(migration: Migration, known: ItemChange[]): Finding[] {
  const assumed = selectorFindings(migration, labelChanges(migration, true), true);
  return selectorFindings(migration, known, true).map((exact, index) =>
    exact.severity === 'blocker' ? exact : (assumed[index] ?? exact),
  );
}

function judge(migration: Migration, changes: ItemChange[]): Judged[] {
  const byRef = new Map<ObjectRef, ItemChange>(changes.map((change) => [change.ref, change]));
  return verdictsAfter(migration, changes).map((verdict) => ({
    verdict,
    affected: [...verdict.stops, ...verdict.starts].flatMap((ref) => byRef.get(ref) ?? []),
  }));
}

function findingOf(migration: Migration, { verdict, affected }: Judged, flipped: boolean): Finding {
  const refs = [...verdict.stops, ...verdict.starts];
  const code = codeOf(migration, verdict, affected);
  const hydrated = code === 'selector-may-break' && verdict.verdict !== 'unknown';
  const related = verdict.verdict === 'unknown' ? refs.slice(0, MAX_DOUBTED) : refs;
  const message = `${nameOf(verdict.holder)} selects ${verdict.selector} at ${verdict.path}. ${verdict.reason}`;
  return finding(code, hydrated ? `${message} ${HYDRATOR}` : message, {
    app: migration.inventory.classifier.claims(verdict.holder)[0]?.app.name,
    object: verdict.holder,
    ...(related.length > 0 && { related }),
    path: verdict.path,
    fix: fixOf(migration, code, verdict, affected, flipped),
    ...(CATALOGUE[code].curedByLabel && { curedByLabel: true }),
  });
}

function unprovedFinding(labelKey: string, unproved: Judged[]): Finding[] {
  if (unproved.length === 0) return [];
  const items = new Set(unproved.flatMap(({ affected }) => affected.map(({ item }) => item)));
  const apps = [...new Set([...items].flatMap(({ app }) => app?.name ?? []))].sort();
  const related = [...items].slice(0, MAX_DOUBTED).map(({ ref }) => ref);
  const message = `For ${pluralise(unproved.length, 'selector')}, it is inferred and not yet proved that Git declares ${labelKey} on ${pluralise(items.size, 'object')} of ${listSome(apps)}.`;
  return [finding('selectors-inferred', message, { related })];
}

function codeOf(
  { installation, record, inventory }: Migration,
  { verdict }: SelectorVerdict,
  affected: ItemChange[],
): Code {
  if (verdict === 'safe') return 'selector-safe';
  if (record.isRollback) return 'rollback-changes-selector';
  if (verdict === 'starts-matching') return 'selector-starts-matching';
  if (affected.every(({ guessed }) => guessed)) {
    // No review can see past a hydrator, so that doubt has to be settled at the gate.
    if (affected.some(({ item }) => isHydrated(inventory, item))) return 'selector-may-break';
    if (installation.settings.labelKey === SHARED_KEY) return 'selector-unsettled';
  }
  return verdict === 'breaks' ? 'selector-breaks' : 'selector-may-break';
}

function fixOf(
  migration: Migration,
  code: Code,
  verdict: SelectorVerdict,
  affected: ItemChange[],
  flipped: boolean,
): string {
  const { installation } = migration;
  const { severity, fix } = CATALOGUE[code];
  if (severity === 'blocker') return fixOfBlocker(migration, code, verdict, affected);
  const unread = code === 'selector-unsettled' ? affected.filter(({ item }) => flipped || !item.inGit) : [];
  return unread.length > 0 ? fixOfUnread(installation.settings.labelKey, unread) : fix;
}

/** One finding for each app whose label takes another value, or may. */
export function valueFindings(migration: Migration, changes: ItemChange[]): Finding[] {
  const { installation, record } = migration;
  const { labelKey } = installation.settings;
  const byApp = new Map<string, Finding[]>();
  for (const { item, after, guessed } of record.checkpoint.goal.method === 'annotation' ? changes : []) {
    const { app, ref } = item;
    const now = item.labels[labelKey];
    if (!app || after === undefined || now === undefined || byApp.has(app.name)) continue;
    const details = { app: app.name, object: ref };
    const condition = guessed ? ', if its chart sets that label' : '';
    byApp.set(app.name, [
      finding(
        'label-changes-value',
        `In ${app.name}, ${labelKey} changes from ${now} to ${after}${condition}.`,
        details,
      ),
      finding('cures-overwritten-label', `In ${app.name}, Argo CD overwrites the value ${after}${condition}.`, details),
    ]);
  }
  return fitFixes(migration, [...byApp.values()].flat());
}
