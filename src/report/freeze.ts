import type { FreezePeriod } from '../common/freeze.ts';
import type { Result } from '../common/result.ts';
import type { RunRecord } from '../state/record.ts';

/** The estimate, and the time for which the run's freezes have lasted until `now`. */
export function freezeOf({ checkpoint, estimate }: RunRecord, now: number): Result['freeze'] {
  const periods = checkpoint.freezes ?? [];
  if (periods.length === 0) return estimate && { estimate };
  const seconds = (counted: FreezePeriod[]): number =>
    Math.round(counted.reduce((sum, { from, to }) => sum + (to ? Date.parse(to) : now) - Date.parse(from), 0) / 100) /
    10;
  return {
    estimate,
    allSyncsSeconds: seconds(periods.filter(({ stopped }) => stopped === 'all-syncs')),
    autoSyncSeconds: seconds(periods),
    periods,
  };
}
