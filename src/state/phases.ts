import { type Goal, needsFlip, type Settings } from '../tracking/settings.ts';
import type { Checkpoint } from './checkpoint.ts';

export type Phase = Checkpoint['stage'];

/**
 * The phase says how far the cluster has got, which is not where the machine is: a resumed run enters `freeze` with the
 * flip already made. It moves only by these events. The checkpoint stores it as `stage`. Each event lists the phases that it may come in, and where it leads.
 */
export const PHASE_EVENTS = {
  'flip-begun': {
    when: '`flip` is about to make the freeze permanent and write argocd-cm.',
    moves: { 'before-flip': 'flipping' },
  },
  'flip-written': {
    when: 'argocd-cm has the new method, or an operator may write it at any moment.',
    moves: { flipping: 'flipped', flipped: 'flipped' },
  },
  'flip-not-written': {
    when: 'The flip was called off or never arrived, or someone has undone it and lifted the freeze.',
    moves: { flipping: 'before-flip', flipped: 'before-flip' },
  },
  'flip-found': {
    when: 'A run finds the permanent freeze of a flip that another run has made, and takes it over.',
    moves: { 'before-flip': 'flipped', thawed: 'flipped', finished: 'flipped' },
  },
  thawed: {
    when: '`thaw` has lifted the freeze. A repair of an installation that was already flipped makes no flip first.',
    moves: { 'before-flip': 'thawed', flipped: 'thawed' },
  },
  'thawed-after-undo': {
    when: '`thaw` has lifted the freeze after `undo` put the method back.',
    moves: { 'before-flip': 'before-flip', flipped: 'before-flip' },
  },
  'work-found': {
    when: '`inventory` finds an object without its mark.',
    moves: { thawed: 'before-flip', finished: 'before-flip' },
  },
  'comparison-due': {
    when: '`inventory` finds that an app which was left uncompared, or is held in doubt, can now be compared.',
    moves: { finished: 'thawed' },
  },
  'only-records-left': {
    when: '`gate` finds nothing to do but remove the records of earlier syncs, which needs no freeze.',
    moves: { 'before-flip': 'finished' },
  },
  verified: {
    when: '`verify` finds the method in place, no app failed and no manifest unread.',
    moves: { 'before-flip': 'finished', thawed: 'finished', finished: 'finished' },
  },
} as const satisfies Record<string, { when: string; moves: Partial<Record<Phase, Phase>> }>;

export type PhaseEvent = keyof typeof PHASE_EVENTS;

export function phaseAfter(phase: Phase, event: PhaseEvent): Phase {
  const moves: Partial<Record<Phase, Phase>> = PHASE_EVENTS[event].moves;
  const next = moves[phase];
  if (!next) throw new Error(`The event ${event} cannot come in the phase ${phase}.`);
  return next;
}

/** What became of a flip that broke off. argocd-operator may still carry it out, so under one it counts as written. */
export function outcomeOfAttempt(settings: Settings, goal: Goal): PhaseEvent {
  return needsFlip(settings, goal) && !settings.operatorResource ? 'flip-not-written' : 'flip-written';
}

/** In these phases, lifting the freeze without deciding on holds could let auto-sync deploy. */
export function isBetweenFlipAndThaw({ stage }: Checkpoint): boolean {
  return stage === 'flipping' || stage === 'flipped';
}

export function isPastThaw({ stage }: Checkpoint): boolean {
  return stage === 'thawed' || stage === 'finished';
}

function hasPassedGate({ steps }: Checkpoint): boolean {
  return steps.some(({ name }) => ['stamp', 'restore-labels', 'freeze', 'thaw'].includes(name));
}

/** Whether a run has begun to write, and has not come to its end. */
export function isUnfinished(checkpoint: Checkpoint): boolean {
  return checkpoint.stage !== 'finished' && (checkpoint.stage !== 'before-flip' || hasPassedGate(checkpoint));
}

/** Where a run goes on once `preflight` and `inventory` have read the installation again. */
export const RESUME_POINTS = {
  gate: 'It is audited and put to the gate like a new run. Steps then write only what is missing.',
  freeze: 'It asks, and goes on at `freeze`. `flip` finds the method set, so `review` is the first step with work.',
  thaw: 'It repeats `selector-audit` unless it is a rollback. Then it asks, and goes on at `thaw` with the apps that are still to be compared. There is no freeze.',
  'selector-audit':
    'It repeats `selector-audit`, since labels have yet to go. Then it asks, and goes on at `handover`.',
  handover: 'It asks, and goes on at `handover`. No app that is finished is synced again.',
};

export type ResumePoint = keyof typeof RESUME_POINTS;

export function resumePoint(checkpoint: Checkpoint, settings: Settings): ResumePoint {
  const { stage, goal } = checkpoint;
  if (stage === 'thawed' && checkpoint.unreviewed?.length) return 'thaw';
  if (stage === 'thawed' && goal.method !== 'label') return 'selector-audit';
  if (isPastThaw(checkpoint)) return 'handover';
  return stage === 'flipped' && hasPassedGate(checkpoint) && !needsFlip(settings, goal) ? 'freeze' : 'gate';
}

export const hasStamped = ({ steps }: Checkpoint): boolean => steps.some(({ name }) => name === 'stamp');
