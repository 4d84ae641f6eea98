import type { StepResult } from '../state/output.ts';
import { hasRun } from './wording.ts';

/** A stretch of a timeline, whose whole length is 1. */
export interface Stretch {
  start: number;
  end: number;
}

export interface Timeline {
  steps: { step: StepResult; stretch?: Stretch }[];
}

/** No step is drawn shorter than this share of the working time. */
const SHORTEST = 0.03;

/** Lays steps out on working time alone, because a question or a pause may wait for days. */
export function layOut(steps: StepResult[]): Timeline {
  const ran = steps.filter(hasRun).sort((one, other) => (one.startedAt ?? '').localeCompare(other.startedAt ?? ''));
  const least = SHORTEST * ran.reduce((sum, { seconds }) => sum + seconds, 0) || 1;
  const total = ran.reduce((sum, { seconds }) => sum + Math.max(seconds, least), 0);
  let end = 0;
  const stretches = new Map(
    ran.map((step) => [step, { start: end, end: (end += Math.max(step.seconds, least) / total) }]),
  );
  return { steps: steps.map((step) => ({ step, stretch: stretches.get(step) })) };
}
