import type { StepResult } from '../common/result.ts';
import type { PastFreeze } from './past-freezes.ts';
import { hasRun } from './wording.ts';

/** A stretch of a timeline, whose whole length is 1. */
export interface Stretch {
  start: number;
  end: number;
}

export interface Timeline {
  steps: { step: StepResult; stretch?: Stretch }[];
  freezes: { freeze: PastFreeze; stretch: Stretch }[];
}

/** No step is drawn shorter than this share of the working time. */
const SHORTEST = 0.03;

/** Lays steps and freezes out on working time alone, because a question or a pause may wait for days. */
export function layOut(steps: StepResult[], freezes: PastFreeze[]): Timeline {
  const ran = steps.filter(hasRun).sort((one, other) => (one.startedAt ?? '').localeCompare(other.startedAt ?? ''));
  const least = SHORTEST * ran.reduce((sum, { seconds }) => sum + seconds, 0) || 1;
  const total = ran.reduce((sum, { seconds }) => sum + Math.max(seconds, least), 0);
  let end = 0;
  const placed = ran.map((step, index) => {
    const start = end;
    end += Math.max(step.seconds, least) / total;
    const from = Date.parse(step.startedAt ?? '');
    // A step's length is rounded to a tenth of a second, and is not known if the process was killed in it.
    const next = Date.parse(ran[index + 1]?.startedAt ?? '') || Infinity;
    return { step, start, end, from, to: Math.min(from + step.seconds * 1000 + 50, next) };
  });
  const positionOf = (time: string): number => {
    const at = Date.parse(time);
    const within = placed.findLast(({ from }) => from <= at);
    if (!within) return 0;
    const share = at >= within.to ? 1 : (at - within.from) / (within.to - within.from);
    return within.start + share * (within.end - within.start);
  };
  return {
    steps: steps.map((step) => ({ step, stretch: placed.find((one) => one.step === step) })),
    freezes: (placed.length > 0 ? freezes : []).map((freeze) => ({
      freeze,
      stretch: { start: positionOf(freeze.from), end: freeze.to ? positionOf(freeze.to) : 1 },
    })),
  };
}

/** A rehearsal measures no freeze, so it is drawn over the steps that it would cover. */
export function withForetoldFreeze({ steps }: Timeline): Timeline {
  const over = (stopped: PastFreeze['stopped'], names: string[]): Timeline['freezes'] => {
    const covered = steps.flatMap(({ step, stretch }) => (names.includes(step.name) && stretch ? stretch : []));
    const [first, last] = [covered[0], covered.at(-1)];
    return first && last ? [{ freeze: { stopped, from: '' }, stretch: { start: first.start, end: last.end } }] : [];
  };
  return {
    steps,
    freezes: [...over('all-syncs', ['freeze', 'flip', 'review', 'undo']), ...over('auto-sync', ['thaw'])],
  };
}
