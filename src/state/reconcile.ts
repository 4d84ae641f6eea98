import { randomBytes } from 'node:crypto';
import { RetrackError } from '../common/errors.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { choicesOf, requireAgreement, type Choices, type RunOptions } from '../options/run-options.ts';
import { needsFlip, type Goal, type Settings } from '../tracking/settings.ts';
import { CHECKPOINT_VERSION, type Checkpoint } from './checkpoint.ts';
import {
  isBetweenFlipAndThaw,
  isPastThaw,
  isUnfinished,
  outcomeOfAttempt,
  phaseAfter,
  type PhaseEvent,
} from './phases.ts';
import { inheritedReactions } from './reactions.ts';
import type { Store } from './store.ts';

/** What `preflight` has read, from which the checkpoint of this invocation follows. */
export interface Situation {
  options: RunOptions;
  identity: Checkpoint['identity'];
  settings: Settings;
  /** Whether a project has the permanent freeze that a flip leaves until its thaw. */
  frozen: boolean;
  now: number;
}

/** The checkpoint of this installation, if it has one. */
export function loadCheckpoint(store: Store, identity: Checkpoint['identity']): Checkpoint | undefined {
  const saved = store.load();
  if (saved && (saved.identity.uid !== identity.uid || saved.identity.namespace !== identity.namespace)) {
    throw new RetrackError(
      `The checkpoint in ${store.folder} belongs to another cluster or installation: namespace ` +
        `${saved.identity.namespace} on ${saved.identity.server}.`,
      'Aim --context and -n at that installation, or give this one another --state-dir.',
    );
  }
  return saved;
}

/** The same for a command that has to do without it if it cannot be read. */
export function readLastRun(store: Store, identity: Checkpoint['identity']): Reading<Checkpoint | undefined> {
  try {
    return known(loadCheckpoint(store, identity));
  } catch (error) {
    if (!(error instanceof RetrackError)) throw error;
    return unknown(error.message);
  }
}

/** Whether this invocation goes on with a saved run. `run` does so once that run has begun to write. */
export function continues({ intent, to, installationId }: RunOptions, saved: Checkpoint): boolean {
  if (intent === 'resume') return true;
  const { method } = saved.goal;
  if (!isUnfinished(saved)) return false;
  if (intent === 'rollback') return method === 'label';
  const sameId = installationId === undefined || installationId === saved.goal.installationId;
  return method !== 'label' && (to ?? method) === method && sameId;
}

/** The saved run, with the flags that were given again, and with its stage corrected to what the cluster shows. */
export function resumed(situation: Situation, saved: Checkpoint): Checkpoint {
  const { options, settings, frozen } = situation;
  // `resume` stays under the plan of its run. `run` is held to the one that it names, or to none.
  const plan = options.intent === 'resume' ? saved.plan : options.plan;
  if (plan) requireAgreement(options, plan);
  const choices = choicesOf(options, options.plan ? keptUnderPlan(saved) : saved.choices);
  const checkpoint = { ...saved, plan, choices, findings: { ...saved.findings, plan: [] } };
  if (saved.stage === 'flipping') return after(outcomeOfAttempt(settings, saved.goal), checkpoint);
  if (needsFlip(settings, saved.goal)) {
    if (isPastThaw(saved)) return { ...fresh(situation, saved.goal, saved), choices, plan };
    // Someone may have undone a flip since the run was saved. An undo of ours goes back to what argocd-cm says now.
    const unflipped = { ...checkpoint, origin: originOf(settings) };
    return saved.stage === 'flipped' && !frozen ? after('flip-not-written', unflipped) : unflipped;
  }
  if (saved.stage === 'flipped' || !frozen) return checkpoint;
  // Someone else has flipped since, and stopped before the thaw. Our baseline says nothing about their flip.
  return after('flip-found', { ...checkpoint, baseline: undefined, scope: undefined });
}

/** A new run. If an earlier one left the installation frozen after its flip, this one takes over that duty. */
export function started(situation: Situation, saved: Checkpoint | undefined): Checkpoint {
  const { options, settings, frozen } = situation;
  const checkpoint = fresh(situation, goalOf(options, settings), saved);
  if (!frozen || (settings.method === 'label' && !isFlippedBack(checkpoint, saved))) return checkpoint;
  const baseline = saved && isBetweenFlipAndThaw(saved) ? saved.baseline : undefined;
  return after('flip-found', { ...checkpoint, baseline });
}

function after(event: PhaseEvent, checkpoint: Checkpoint): Checkpoint {
  return { ...checkpoint, stage: phaseAfter(checkpoint.stage, event) };
}

/** Under label tracking, a permanent freeze means a flip that never landed, unless it is a rollback that did. */
function isFlippedBack(checkpoint: Checkpoint, saved: Checkpoint | undefined): boolean {
  return saved
    ? saved.stage === 'flipped' || (saved.stage === 'flipping' && saved.goal.method === 'label')
    : checkpoint.goal.method === 'label';
}

/** A plan replaces the earlier choices. Blockers that the flip has already gone past stay accepted. */
function keptUnderPlan({ choices, stage }: Checkpoint): Partial<Choices> {
  return { clusterContexts: choices.clusterContexts, accepted: stage === 'before-flip' ? [] : choices.accepted };
}

export function originOf({ method, writtenMethod, installationId }: Settings): Checkpoint['origin'] {
  return { method, written: writtenMethod, installationId };
}

function fresh({ options, identity, settings, now }: Situation, goal: Goal, saved?: Checkpoint): Checkpoint {
  const startedAt = new Date(now).toISOString();
  return {
    format: 'argocd-retrack/checkpoint',
    version: CHECKPOINT_VERSION,
    runId: `${startedAt.replace(/\W/g, '').slice(0, 15)}-${randomBytes(3).toString('hex')}`,
    startedAt,
    identity,
    goal,
    origin: originOf(settings),
    stage: 'before-flip',
    choices: choicesOf(options),
    plan: options.plan,
    reactions: inheritedReactions(saved?.reactions),
    holds: saved?.holds,
    steps: [],
    findings: {},
    exemptions: { marks: [], relabel: [] },
  };
}

function goalOf({ intent, to, installationId }: RunOptions, settings: Settings): Goal {
  if (intent === 'rollback') return { method: 'label', installationId: settings.installationId };
  if (installationId !== undefined && installationId !== settings.installationId) {
    if (settings.installationId !== undefined) {
      throw new RetrackError(
        `This installation already has the id "${settings.installationId}".`,
        'Leave out --installation-id: the id that is set is the one stamped.',
      );
    }
    if (settings.method !== 'label') {
      throw new RetrackError(
        'An installation id can only be added while Argo CD tracks by label: under annotations, every object would be untracked between its stamp and the flip.',
        'Use `argocd-retrack rollback` first, then run with --installation-id.',
      );
    }
  }
  const method = to ?? (settings.method === 'label' ? 'annotation' : settings.method);
  return { method, installationId: installationId ?? settings.installationId };
}
