import type { Write } from '../src/cluster/writes.ts';
import { pluralise } from '../src/common/text.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import type { StepEnd } from '../src/installation/ui.ts';
import { overwritten } from '../src/marks/marks.ts';
import type { StopReason } from '../src/state/output.ts';
import type { RunRecord } from '../src/state/record.ts';
import { describeRung, rungOf } from '../src/tracking/ladder.ts';

export interface StepOutput<Outcome extends string = never> extends StepEnd {
  /** Without one, the run goes on to the next step. */
  outcome?: Outcome;
  /** Why, if the outcome is `stop`. */
  reason?: StopReason;
}

/** The output of a step from which the run cannot go on.  The open blockers give the reason. */
export function stop(record: RunRecord, summary: string): StepOutput<'stop'> {
  const codes = record.blockers().map(({ code }) => code);
  const reacted = codes.includes('operator-reacted') || codes.includes('stayed-unhealthy');
  const cause = reacted ? 'reaction' : codes.length > 0 ? 'blocker' : 'halted';
  return {
    summary,
    outcome: 'stop',
    halted: 'stopped',
    reason: codes.includes('plan-differs') ? 'plan-differs' : cause,
  };
}

/** The outcomes of a step that moves argocd-cm. */
export const CLIMBING = {
  handover: 'argocd-cm has an owner, who has to commit the next rung.',
  stop: 'The next rung is not safe yet: there is a new blocker, an object does not keep its mark, or a sync does not end.',
};

/** The output of such a step, if it has not got as far as it has to. */
export function endOfClimb(migration: Migration, climbed: 'handover' | 'held-up'): StepOutput<keyof typeof CLIMBING> {
  const { installation, record } = migration;
  if (climbed === 'handover') return { summary: 'ready for the next commit', outcome: 'handover' };
  const blockers = record.blockers().length;
  const unkept = overwritten(migration).length;
  const cause =
    blockers > 0
      ? pluralise(blockers, 'new blocker')
      : unkept > 0
        ? `${pluralise(unkept, 'object')} did not keep the mark`
        : 'a sync has not ended';
  return stop(record, `argocd-cm stays at ${describeRung(rungOf(installation.settings))}: ${cause}`);
}

/**
 * One step of the runbook. It looks at the cluster and does only what is missing, so it is safe to repeat. Each of its
 * calls is retried until `--timeout` while a server is away, and it writes only while the Lease is still ours. The table
 * of steps in docs/architecture.md is written from these fields.
 */
export interface Step<Input, Outcome extends string = never, Made = object> {
  /** What it does, which `--step` also shows. */
  about: string;
  /**
   * All that it may write, besides the Lease itself. The guard refuses anything else, and any write without the Lease,
   * which `audit` and `verify` never take. `marks` are an object's tracking label and id, `settings` argocd-cm,
   * `probe` a temporary copy of an Application, `windows` the removal of an earlier release's freeze,
   * `operation` an app's sync, and `refresh` the request that Argo CD compare an app again.
   */
  writes: readonly Write[];
  /** The other ways in which it can end than by going on. The statechart says where each leads. */
  outcomes: Record<Outcome, string>;
  /** Lines for the operator to act on, which are printed just before the step begins. */
  announce?(input: Input): string[];
  perform(input: Input): Promise<StepOutput<Outcome> & Made>;
}

/** A step that only asks. It is neither shown as progress nor recorded, and its one write, after a yes, is the Lease. */
export interface GateQuestion<Outcome extends string> extends Omit<Step<Migration, Outcome>, 'perform'> {
  ask(migration: Migration): Promise<Pick<StepOutput<Outcome>, 'outcome' | 'reason'>>;
}

/** How a command ends. `stopped` needs an operator, and `paused` is the operator's own wish. */
export type Ending = 'done' | 'paused' | 'stopped' | 'failed' | 'interrupted';
