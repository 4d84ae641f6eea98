/** The steps that `--until` can name, in their order. */
export const RUNBOOK = [
  'preflight',
  'inventory',
  'selector-audit',
  'sync-scan',
  'gate',
  'probe',
  'stamp',
  'flip',
  'handover',
  'review',
  'sync',
  'verify',
] as const;

/** For each other step, the one whose place it takes. */
const IN_PLACE_OF = {
  'rollback-scan': 'selector-audit',
  confirm: 'gate',
  'restore-labels': 'stamp',
  unstamp: 'sync',
} as const satisfies Record<string, (typeof RUNBOOK)[number]>;

export type StepName = (typeof RUNBOOK)[number] | keyof typeof IN_PLACE_OF | 'wind-down';

export function positionOf(name: string): number {
  const places: Record<string, string> = IN_PLACE_OF;
  return RUNBOOK.findIndex((step) => step === (places[name] ?? name));
}

/** Whether `--until` ends the run before this step. A handover is part of the step that needs the commit. */
export function isBeyond(name: StepName, until: StepName | undefined): boolean {
  return until !== undefined && name !== 'handover' && positionOf(name) > positionOf(until);
}
