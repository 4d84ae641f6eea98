import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { isKind, keyOf } from '../kube/object.ts';
import { labelCopies, simulate } from '../selectors/simulate.ts';
import { changesIfUndeclared, type ItemChange, labelChanges } from './label-changes.ts';

/**
 * The objects whose declared label must be read before the review can decide: a selector matches them differently if
 * Git declares what is expected of it, or if Git declares nothing. An object leaves the list once it has been read.
 */
export function selectorsDependOn(migration: Migration): LiveObject[] {
  const { selectorIndex } = migration.inventory;
  const affected = (changes: ItemChange[]): ItemChange[] => {
    // Selectors with the same text share their lists.
    const lists = new Set(simulate(selectorIndex, changes).flatMap(({ stops, starts }) => [stops, starts]));
    const named = new Set([...lists].flat().map(keyOf));
    return changes.filter(({ ref }) => named.has(keyOf(ref)));
  };
  return readable([labelChanges(migration, true), changesIfUndeclared(migration)].flatMap(affected));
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
  return [...new Set([...selectorsDependOn(migration), ...readable(noted)])];
}

/** Argo CD shows no manifest of a hook, nor of an app that does not render. */
function readable(changes: ItemChange[]): LiveObject[] {
  return [...new Set(changes.filter(({ guessed, item }) => guessed && item.inGit).map(({ item }) => item))];
}
