import { LimitReached } from '../common/errors.ts';
import type { FreezePeriod } from '../common/freeze.ts';
import { finding } from '../findings/catalogue.ts';
import type { Migration } from '../inventory/inventory.ts';

type Run = Pick<Migration, 'installation' | 'record'>;

/** Notes what the freeze stops from now on, or that it is over. */
export function noteFreeze({ installation, record }: Run, stopped: FreezePeriod['stopped'] | 'nothing'): void {
  const now = installation.session.ports.clock.now();
  const at = new Date(now).toISOString();
  const last = record.checkpoint.freezes?.at(-1);
  // The freeze of a run that was killed may have ended since, at a time that nobody saw.
  const isLasting = record.frozenAt !== undefined || record.premise.freeze !== 'none';
  const open = last && !last.to && isLasting ? last : undefined;
  if (stopped !== 'nothing') record.frozenAt ??= now;
  if (open?.stopped === stopped) return;
  if (open) open.to = at;
  if (stopped !== 'nothing') (record.checkpoint.freezes ??= []).push({ stopped, from: at });
}

/**
 * Does work that the freeze waits for, and breaks it off in time to lift the freeze within `--max-freeze`. It resolves
 * with undefined if it did so. A write that is under way is never broken off.
 */
export async function withinFreezeLimit<T extends NonNullable<unknown>>(
  { installation, record }: Run,
  work: () => Promise<T>,
): Promise<T | undefined> {
  const { session } = installation;
  const { maxFreezeMs } = record.checkpoint.choices;
  // The time that a rehearsal takes on its copy says nothing about the real freeze.
  if (maxFreezeMs === undefined || record.frozenAt === undefined || session.options.pastBlockers) return work();
  try {
    return await session.until(record.frozenAt + maxFreezeMs - record.liftingMs, work);
  } catch (error) {
    if (!(error instanceof LimitReached)) throw error;
    if (!record.reachedLimit) {
      record.reachedLimit = true;
      const message = `The freeze reached the limit of ${maxFreezeMs / 1000} s in the step ${session.step}.`;
      record.report('limit', [finding('freeze-limit-reached', message)]);
    }
    return undefined;
  }
}
