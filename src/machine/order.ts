import type { StepName } from '../../steps/index.ts';

/** The steps that `--until` can name, in their order. */
export const RUNBOOK = [
  'preflight',
  'inventory',
  'selector-audit',
  'sync-scan',
  'gate',
  'stamp',
  'freeze',
  'flip',
  'review',
  'thaw',
  'handover',
  'sync',
  'verify',
] as const satisfies StepName[];

/** The steps of a rollback, in their order. */
export const ROLLBACK = [
  'preflight',
  'inventory',
  'rollback-scan',
  'gate',
  'restore-labels',
  'freeze',
  'flip',
  'review',
  'unstamp',
  'thaw',
  'handover',
  'verify',
] as const satisfies StepName[];

/** For each other step, the one whose place it takes. */
const IN_PLACE_OF: Record<string, StepName> = {
  'rollback-scan': 'selector-audit',
  confirm: 'gate',
  'confirm-resume': 'gate',
  'restore-labels': 'stamp',
  undo: 'review',
  unstamp: 'thaw',
} satisfies Record<Exclude<StepName, (typeof RUNBOOK)[number] | 'wind-down'>, StepName>;

export function positionOf(name: string): number {
  const order: readonly string[] = RUNBOOK;
  return order.indexOf(IN_PLACE_OF[name] ?? name);
}

/** Whether `--until` ends the run before this step. A flip that has been undone always goes on to its thaw. */
export function isBeyond(name: StepName, until: StepName | undefined, lastStep: StepName): boolean {
  return until !== undefined && lastStep !== 'undo' && positionOf(name) > positionOf(until);
}
