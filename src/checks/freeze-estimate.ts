import type { RunRecord } from '../state/record.ts';

/** What the gate tells the operator about the freeze. */
export function freezeBriefing(_record: RunRecord): string[] {
  return ['a deny window on every AppProject, from the freeze to the thaw: no app can sync meanwhile'];
}
