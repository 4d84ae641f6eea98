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
] as const;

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
] as const;

/** For each other step, the one whose place it takes. */
const IN_PLACE_OF = {
  'rollback-scan': 'selector-audit',
  confirm: 'gate',
  'confirm-resume': 'gate',
  'restore-labels': 'stamp',
  undo: 'review',
  unstamp: 'thaw',
} as const satisfies Record<string, (typeof RUNBOOK)[number]>;

export type StepName = (typeof RUNBOOK)[number] | keyof typeof IN_PLACE_OF | 'wind-down';

export function positionOf(name: string): number {
  const places: Record<string, string> = IN_PLACE_OF;
  return RUNBOOK.findIndex((step) => step === (places[name] ?? name));
}

/** Whether `--until` ends the run before this step. A flip that has been undone always goes on to its thaw. */
export function isBeyond(name: StepName, until: StepName | undefined, lastStep: StepName): boolean {
  return until !== undefined && lastStep !== 'undo' && positionOf(name) > positionOf(until);
}
