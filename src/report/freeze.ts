import type { FreezePeriod } from '../common/freeze.ts';
import type { Result } from '../common/result.ts';
import type { RunRecord } from '../state/record.ts';

/** The estimate, and the time for which the run's freezes have lasted until `now`. */
export function freezeOf({ checkpoint, estimate }: RunRecord, now: number): Result['freeze'] {
  const periods = checkpoint.freezes ?? [];
  if (periods.length === 0) return estimate && { estimate };
  // A freeze that ended unseen, after its run was killed, has no known length.
  const known = periods.filter(
    (period) => period.to || (period === periods.at(-1) && checkpoint.findings.freeze?.length),
  );
  const seconds = (counted: FreezePeriod[]): number =>
    Math.round(counted.reduce((sum, { from, to }) => sum + (to ? Date.parse(to) : now) - Date.parse(from), 0) / 100) /
    10;
  return {
    estimate,
    allSyncsSeconds: seconds(known.filter(({ stopped }) => stopped === 'all-syncs')),
    autoSyncSeconds: seconds(known),
    periods,
  };
}
