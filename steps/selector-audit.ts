import { damageFindings, labelsDueToReact, unlessAccepted } from '../src/audit/damage.ts';
import { expectedChanges, readable, worthAsking } from '../src/audit/label-changes.ts';
import { mentionFindings } from '../src/audit/mentions.ts';
import { selectorFindings, valueFindings } from '../src/audit/selectors/findings.ts';
import { grepPaths } from '../src/audit/selectors/grep.ts';
import { pluralise } from '../src/common/text.ts';
import { isOpenBlocker } from '../src/findings/accept.ts';
import type { Finding } from '../src/findings/finding.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { hasStoppedShort } from '../src/state/checkpoint.ts';
import { readNotes } from '../src/state/history.ts';
import { readLastRun } from '../src/state/reconcile.ts';
import { findingsIn } from '../src/state/record.ts';
import { foresee, learnOfAppsWith } from './manifests.ts';
import { isDiagnosing, type Migration, type Step } from './step.ts';

export const selectorAudit: Step = {
  about: 'Find what would select differently once the label is gone.',
  writes: [],
  outcomes: {},
  prepares: true,
  async perform(migration) {
    const facts = factsOf(migration);
    // Already flipped, Argo CD shows what Git declares, so nothing need be assumed.
    if (!facts.flips) await learnOfAppsWith(migration, worthAsking(facts));
    const changes = expectedChanges(facts);
    const { selectors, mentions } = await dependants(migration, changes);
    const affected = selectors.filter(({ path, severity }) => path && severity !== 'info').length;
    return {
      summary: `${pluralise(facts.selectorIndex.selectors.length, 'selector')} on the label, ${affected} affected`,
      findings: { selectors: [...selectors, ...valueFindings(facts, changes)], mentions },
    };
  },
};

/** All that depends on the label, as every command sees it. After an upgrade that includes the damage done. */
export async function dependants(
  migration: Migration,
  changes = expectedChanges(factsOf(migration)),
): Promise<{ selectors: Finding[]; mentions: Finding[]; operators?: Finding[] }> {
  const { installation, record } = migration;
  const { session, identity } = installation;
  const facts = factsOf(migration);
  const inFiles = await grepPaths(facts.choices.grep, facts.labelKey, (notice) => session.ui.detail(notice));
  const [selectors, mentions] = [selectorFindings(facts, changes), mentionFindings(facts, changes, inFiles)];
  if (!isDiagnosing(installation)) return { selectors, mentions };

  const store = session.openStore(identity);
  const reading = readLastRun(store, identity);
  // A folder that cannot be read accepts nothing.
  const last = reading.is === 'known' ? reading.value : undefined;
  const notes = (last && store.folder ? readNotes(store.folder) : []).filter(({ heldLease }) => heldLease);
  const rules = [record.aim.choices, last?.choices ?? [], notes].flat().flatMap(({ accepted }) => accepted);
  const earlier = {
    warnings: [
      ...(last ? findingsIn(last) : []),
      ...notes.flatMap(({ findings }) => findings.filter(({ code }) => code === 'wipe-not-defused')),
    ],
    stoppedShort: last !== undefined && hasStoppedShort(last),
  };
  await learnOfAppsWith(migration, readable(labelsDueToReact(facts, earlier.warnings)));
  // What an audit shows as to come is what a new run would stop for, and that remembers no earlier consent.
  const toCome = new Set(session.options.intent === 'audit' ? [...selectors, ...mentions] : []);
  const weigh = (found: Finding): Finding => (toCome.has(found) ? found : unlessAccepted(rules, found));
  return {
    selectors: damageFindings(facts, selectors, earlier).map(weigh),
    mentions: mentions.map(weigh),
    // An audit comes to the operators in `sync-scan`.
    operators:
      session.options.intent === 'verify' ? (await foresee(migration)).filter(isOpenBlocker).map(weigh) : undefined,
  };
}
