import { isKind, keyOf, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { objectFinding } from '../installation/inventory/objects.ts';
import { labelsAtRisk } from '../marks/wiped-labels.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { changesIfUndeclared, labelChanges, type ItemChange } from './label-changes.ts';
import { reviewedSelectors, valueFindings } from './selectors/findings.ts';
import { labelCopies, simulate } from './selectors/simulate.ts';

/**
 * The names of the apps whose manifests are likeliest to show that the label is needed: a selector or a policy depends
 * on it, or an object has only labels from elsewhere, which `labels: null` in its manifest would wipe.
 */
export function decidingApps(migration: Migration): Set<string> {
  const { record, inventory } = migration;
  const mayBeWiped = trackedItems(inventory).filter(
    (item) =>
      record.checkpoint.goal.method === 'annotation' && item.appliedBare && labelsAtRisk(migration, item).length > 0,
  );
  return new Set(itemsByApp([...worthAsking(migration), ...mayBeWiped]).keys());
}

/** Judges the selectors and the admission policies by the labels that Argo CD has shown since the flip. */
export function reviewLabels(migration: Migration): Finding[] {
  const { installation, record } = migration;
  const { labelsNeeded = {} } = record.checkpoint;
  const expected = labelChanges(migration, true);
  const selectors = reviewedSelectors(migration, labelChanges(migration, false));
  const refused = expected.filter(({ ref, after }) => after === undefined && keyOf(ref) in labelsNeeded);
  record.exemptions.relabel = [...new Set([...record.exemptions.relabel, ...refused.map(({ ref }) => keyOf(ref))])];
  // A rehearsal's Git is made from the same guess as the gate's verdicts, so its review settles none of them.
  const isGuess = installation.session.options.rehearsing && installation.settings.labelKey === SHARED_KEY;
  if (!isGuess) record.report('selectors', [...selectors, ...valueFindings(migration, expected)]);
  record.report(
    'policies',
    refused.map(({ item, ref }) => relabelRefused(item, labelsNeeded[keyOf(ref)] ?? '')),
  );
  return [...selectors, ...record.under('policies')];
}

export const relabelRefused = (item: LiveObject, refusal: string): Finding =>
  objectFinding(item, 'relabel-refused', `${nameOf(item.ref)} cannot lose its label. ${refusal}`);

/**
 * The objects whose declared label must be read before the review can decide: a selector matches them differently if
 * Git declares what is expected of it, or if Git declares nothing, or a policy needs it. An object leaves the list once it
 * has been read.
 */
export function labelsToSettle(migration: Migration): LiveObject[] {
  const { selectorIndex } = migration.inventory;
  if (selectorIndex.selectors.length === 0 && !migration.record.checkpoint.labelsNeeded) return [];
  const affected = (changes: ItemChange[]): ItemChange[] => {
    // Selectors with the same text share their lists.
    const lists = new Set(simulate(selectorIndex, changes).flatMap(({ stops, starts }) => [stops, starts]));
    const named = new Set([...lists].flat().map(keyOf));
    return changes.filter(({ ref }) => named.has(keyOf(ref)));
  };
  const undeclared = changesIfUndeclared(migration);
  const needed = undeclared.filter(({ ref }) => migration.record.checkpoint.labelsNeeded?.[keyOf(ref)] !== undefined);
  return readable([...[labelChanges(migration, true), undeclared].flatMap(affected), ...needed]);
}

/** The objects about which any finding would otherwise rest on a guess. */
export function worthAsking(migration: Migration): LiveObject[] {
  const { selectorIndex } = migration.inventory;
  const changes = labelChanges(migration, true);
  const copied = new Set(labelCopies(selectorIndex, changes).map(({ owner }) => keyOf(owner)));
  const noted = changes.filter(
    ({ ref, after }) =>
      after !== undefined ||
      copied.has(keyOf(ref)) ||
      (isKind(ref, '', 'Namespace') && selectorIndex.identitiesOf(ref) > 0),
  );
  return [...new Set([...labelsToSettle(migration), ...readable(noted)])];
}

/** Argo CD shows no manifest of a hook, nor of an app that does not render. */
function readable(changes: ItemChange[]): LiveObject[] {
  return [...new Set(changes.filter(({ guessed, item }) => guessed && item.inGit).map(({ item }) => item))];
}
