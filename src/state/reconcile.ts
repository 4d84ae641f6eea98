import { randomBytes } from 'node:crypto';
import { RetrackError } from '../common/errors.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { hasRule, needsFlip, type Goal, type Settings } from '../tracking/settings.ts';
import {
  CHECKPOINT_VERSION,
  hasPassedGate,
  hasStoppedShort,
  isFlipped,
  isUnfinished,
  type Checkpoint,
} from './checkpoint.ts';
import { choicesOf, requireAgreement, type Choices, type RunOptions } from './options/run-options.ts';
import { inheritedReactions } from './reactions.ts';
import type { Store } from './store.ts';

/** What `preflight` has read, from which the checkpoint of this invocation follows. */
export interface Situation {
  options: RunOptions;
  identity: Checkpoint['identity'];
  settings: Settings;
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
  const { options, settings } = situation;
  // `resume` stays under the plan of its run. `run` is held to the one that it names, or to none.
  const plan = options.intent === 'resume' ? saved.plan : options.plan;
  if (plan) requireAgreement(options, plan);
  const choices = choicesOf(options, options.plan ? keptUnderPlan(saved) : saved.choices);
  const checkpoint = { ...saved, plan, choices, findings: { ...saved.findings, plan: [] } };
  if (saved.labelKept && saved.stage !== 'finished') return checkpoint;
  if (needsFlip(settings, saved.goal)) {
    if (!isFlipped(saved)) return checkpoint;
    // Someone has changed the method back.
    return { ...fresh(situation, saved.goal, saved), choices, plan, stampedAt: saved.stampedAt };
  }
  // The run was killed just after its write, or the last change of method came while no run was there.
  const hasArrived = !isFlipped(saved) && hasPassedGate(saved) && saved.origin.method !== settings.method;
  return hasArrived ? { ...checkpoint, stage: 'flipped' } : checkpoint;
}

export function started(situation: Situation, saved: Checkpoint | undefined): Checkpoint {
  const checkpoint = fresh(situation, goalOf(situation.options, situation.settings), saved);
  if (!saved) return checkpoint;
  const isUnderWay = hasRule(situation.settings);
  // A baseline that no review has used stays, unless its run took it and then changed nothing.
  const isNeedless = !isUnderWay && saved.stampedAt !== undefined && saved.origin.method === situation.settings.method;
  // The labels that an unfinished migration has remembered may still have to be put back.
  const remembered = isUnderWay ? saved.remembered : undefined;
  return { ...checkpoint, remembered, baseline: isNeedless ? undefined : saved.baseline };
}

/** The baseline that `started` has taken over, until the run's first stamp replaces it with its own. */
export const inheritedBaseline = ({ stampedAt, baseline }: Checkpoint): Checkpoint['baseline'] =>
  stampedAt === undefined ? baseline : undefined;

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
    firstStartedAt: saved && firstStartOf(saved),
    identity,
    goal,
    origin: originOf(settings),
    stage: 'before-flip',
    choices: choicesOf(options),
    plan: options.plan,
    reactions: inheritedReactions(saved?.reactions),
    steps: [],
    // The next sync of such an app still applies a new render, and no later look could find that out.
    findings: { events: saved?.findings.events?.filter(({ code }) => code === 'flip-out-of-sync') ?? [] },
    exemptions: { marks: [], relabel: [] },
  };
}

/** When the migration began that this run has left for the next. One that stopped before its gate only hands that on. */
function firstStartOf(run: Checkpoint): string | undefined {
  if (hasStoppedShort(run) && hasPassedGate(run)) return run.firstStartedAt ?? run.startedAt;
  return run.stage === 'finished' ? undefined : run.firstStartedAt;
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
  const method = to ?? (settings.method === 'label' || hasRule(settings) ? 'annotation' : settings.method);
  return { method, installationId: installationId ?? settings.installationId };
}
