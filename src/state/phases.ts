import type { Checkpoint } from './checkpoint.ts';

export type Phase = Checkpoint['stage'];

/**
 * The phase says how far the cluster has got, which is not where the machine is. It moves only by these events, and the
 * checkpoint stores it as `stage`. Each event lists the phases that it may come in, and where it leads.
 */
export const PHASE_EVENTS = {
  flipped: {
    when: 'argocd-cm has the method of the goal. A repair gets here with no write of argocd-cm.',
    moves: { 'before-flip': 'flipped' },
  },
  'work-found': {
    when: '`inventory` finds an object without its mark, and the ignore rule is out.',
    moves: { flipped: 'before-flip', finished: 'before-flip' },
  },
  'only-records-left': {
    when: '`gate` finds nothing to do but remove what earlier runs have left.',
    moves: { 'before-flip': 'finished' },
  },
  verified: {
    when: '`verify` finds the method in place, every app finished and the ignore rule out.',
    moves: { 'before-flip': 'finished', flipped: 'finished', finished: 'finished' },
  },
} as const satisfies Record<string, { when: string; moves: Partial<Record<Phase, Phase>> }>;

export type PhaseEvent = keyof typeof PHASE_EVENTS;

export function phaseAfter(phase: Phase, event: PhaseEvent): Phase {
  const moves: Partial<Record<Phase, Phase>> = PHASE_EVENTS[event].moves;
  const next = moves[phase];
  if (!next) throw new Error(`The event ${event} cannot come in the phase ${phase}.`);
  return next;
}

/** Such a run is not put to the gate again when it is resumed. */
export const isFlipped = ({ stage }: Checkpoint): boolean => stage !== 'before-flip';

export function hasPassedGate({ steps }: Checkpoint): boolean {
  return steps.some(({ name }) => ['probe', 'stamp', 'restore-labels', 'flip'].includes(name));
}

/** Whether a run has begun to write, and has not come to its end. */
export function isUnfinished(checkpoint: Checkpoint): boolean {
  return checkpoint.stage !== 'finished' && (isFlipped(checkpoint) || hasPassedGate(checkpoint));
}

export const hasStamped = ({ steps }: Checkpoint): boolean => steps.some(({ name }) => name === 'stamp');
