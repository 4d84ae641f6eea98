import type { Migration } from '../inventory/inventory.ts';
import { isPastThaw } from '../state/stages.ts';
import { needsFlip } from '../tracking/settings.ts';
import { unmarked } from './marks.ts';

/**
 * Whether the run has to stop syncs. It need not if all that is left is what follows a thaw anyway, which is how a
 * machine with no checkpoint finds a migration that has ended at its handover or after a stage.
 */
export function needsFreeze(migration: Migration): boolean {
  const { installation, record } = migration;
  const { checkpoint } = record;
  if (isPastThaw(checkpoint)) return false;
  if (record.isRollback || checkpoint.stage !== 'before-flip' || record.premise.freeze !== 'none') return true;
  if (needsFlip(installation.settings, checkpoint.goal) || unmarked(migration).length > 0) return true;
  const scope = new Set(checkpoint.scope);
  return (
    (checkpoint.unreviewed ?? []).some((name) => scope.has(name)) ||
    record.holds.some(({ app, reason }) => reason === 'unreachable' || (reason === 'doubt' && scope.has(app)))
  );
}
