import { damageFindings, unlessAccepted } from '../src/audit/damage.ts';
import { expectedChanges, worthAsking } from '../src/audit/label-changes.ts';
import { mentionFindings } from '../src/audit/mentions.ts';
import { selectorFindings, valueFindings } from '../src/audit/selectors/findings.ts';
import { grepPaths } from '../src/audit/selectors/grep.ts';
import { pluralise } from '../src/common/text.ts';
import type { Finding } from '../src/findings/finding.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { readNotes } from '../src/state/history.ts';
import { readLastRun } from '../src/state/reconcile.ts';
import { learnOfAppsWith } from './manifests.ts';
import { isDiagnosing, type Migration, type Step } from './step.ts';

export const selectorAudit: Step = {
  about: 'Find what would select differently once the label is gone.',
  writes: [],
  outcomes: {},
  prepares: true,
  async perform(migration) {
    const { installation } = migration;
    const facts = factsOf(migration);
    // Already flipped, Argo CD shows what Git declares, so nothing need be assumed.
    if (!facts.flips) await learnOfAppsWith(migration, worthAsking(facts));
    const changes = expectedChanges(facts);
    const selectors = selectorFindings(facts, changes);
    const shown = isDiagnosing(installation) ? diagnose(migration, selectors) : selectors;
    const inFiles = await grepPaths(facts.choices.grep, facts.labelKey, (notice) =>
      installation.session.ui.detail(notice),
    );
    const affected = selectors.filter(({ severity }) => severity !== 'info').length;
    return {
      summary: `${pluralise(facts.selectorIndex.selectors.length, 'selector')} on the label, ${affected} affected`,
      findings: {
        selectors: [...shown, ...valueFindings(facts, changes)],
        mentions: mentionFindings(facts, changes, inFiles),
      },
    };
  },
};

/** The damage done and to come, less what any run from this state folder has accepted. */
export function diagnose(migration: Migration, toCome: Finding[]): Finding[] {
  const { session, identity } = migration.installation;
  const found = damageFindings(factsOf(migration), toCome);
  const store = session.openStore(identity);
  const last = readLastRun(store, identity);
  // A folder that cannot be read accepts nothing.
  const earlier =
    last.is === 'known' && last.value
      ? [{ ...last.value.choices, heldLease: true }, ...(store.folder ? readNotes(store.folder) : [])]
      : [];
  const rules = [
    ...migration.record.aim.choices.accepted,
    ...earlier.flatMap(({ heldLease, accepted }) => (heldLease ? accepted : [])),
  ];
  // What an audit shows as to come is what a new run would stop for, and that remembers no earlier consent.
  return found.map((one) =>
    session.options.intent === 'audit' && toCome.includes(one) ? one : unlessAccepted(rules, one),
  );
}
