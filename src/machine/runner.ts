import { randomBytes } from 'node:crypto';
import { STEPS } from '../../steps/index.ts';
import type { Ending, Migration, Run, Step, StepOutput } from '../../steps/step.ts';
import { Interrupted, RetrackError } from '../common/errors.ts';
import { isBeyond, positionOf, type StepName } from '../common/runbook.ts';
import type { Finding } from '../findings/finding.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import { ownName } from '../installation/lease.ts';
import type { Session } from '../installation/session.ts';
import { agrees, type StepEnd } from '../installation/ui.ts';
import { isFlipped } from '../state/checkpoint.ts';
import type { InvocationNote } from '../state/journal.ts';
import { stageWords } from '../state/options/run-options.ts';
import type { Result, StepResult, StopReason } from '../state/output.ts';
import { markedFindings } from '../state/record.ts';
import { describeRung, rungOf } from '../tracking/ladder.ts';

/** The operator has asked the run to rest, with `--until` or by declining a `--step`. */
export class Paused extends Error {}

/** Runs one step for the machine: it honours `--until` and `--step`, shows progress, and records how the step ended. */
export class StepRunner {
  /** The steps of this invocation, with how each ended. */
  readonly steps: StepResult[] = [];
  /** The last step that began. */
  lastStep: StepName = 'preflight';
  /** Known as soon as `preflight` has found it, even if that step then fails. */
  controlPlane?: ControlPlane;
  /** These are there once `preflight` has succeeded. */
  run?: Run | Migration;
  log?: InvocationLog;

  constructor(
    readonly session: Session,
    private readonly until: StepName | undefined,
  ) {}

  /** The statechart comes to each step only after the one that makes its input. */
  async perform(name: StepName, ending: Ending): Promise<StepOutput<string>> {
    const { session, run } = this;
    const step = STEPS[name] as Step<string, unknown>;
    if (name === 'wind-down') {
      session.enter(name, step.writes);
      // A run that failed in `preflight` has nothing to put right.
      return run ? step.perform({ ...run, ending }) : { summary: ending };
    }
    if (step.prepares && run && isFlipped(run.record.checkpoint)) return { summary: 'nothing is missing' };
    if (isBeyond(name, this.until)) throw new Paused();
    session.signal.throwIfAborted();
    const output = await (step.asks ? this.#ask(step) : this.#work(name, step));
    return output.outcome === 'stop'
      ? { ...output, reason: output.reason ?? reasonOf(this.run?.record.blockers()) }
      : output;
  }

  async #work(name: StepName, step: Step<string, unknown>): Promise<StepOutput<string>> {
    const { session } = this;
    // A handover is part of the step that needs the commit, and that step has been agreed to.
    const isHandover = name === 'handover' || this.lastStep === 'handover';
    if (session.options.stepwise && session.lease && this.run && !isHandover) {
      const rung = describeRung(rungOf(this.run.installation.settings));
      const briefing = [
        step.about,
        `No leaves argocd-cm at ${rung}. Everyone can deploy, and \`resume\` goes on from here.`,
      ];
      if (!(await agrees(session.ui, `Go on with ${name}?`, { briefing, assumed: undefined }))) throw new Paused();
    }
    const started = session.now();
    // Until the step ends, its result says what a kill would make true.
    const result: StepResult = { name, status: 'interrupted', seconds: 0, startedAt: new Date(started).toISOString() };
    this.steps.push(result);
    this.lastStep = name;
    session.enter(name, step.writes);
    let output;
    try {
      await this.#save(result);
      if (step.announce) session.ui.tell(step.announce(this.run));
      output = await showStep(session, name, () => step.perform(this.run ?? this));
      Object.assign(result, { summary: output.summary, status: 'done' }, output.halted && { halted: output.halted });
    } catch (error) {
      if (!(error instanceof Interrupted)) result.status = 'failed';
      throw error;
    } finally {
      result.seconds = Math.round((session.now() - started) / 100) / 10;
    }
    this.run = output.made ?? this.run;
    this.log ??= this.run && new InvocationLog(this.run, this.steps);
    this.run?.record.report(output.findings ?? {});
    await this.#save(result);
    return output;
  }

  /** The answer decides how the gate has ended. */
  async #ask(step: Step<string, unknown>): Promise<StepOutput<string>> {
    const answer = await step.perform(this.run);
    this.run?.record.report(answer.findings ?? {});
    const gate = this.steps.at(-1);
    if (gate?.name === 'gate') gate.halted = answer.outcome === 'stop' ? 'stopped' : undefined;
    this.log?.save();
    return answer;
  }

  async #save(result: StepResult): Promise<void> {
    if (!this.run) return;
    const { checkpoint } = this.run.record;
    // The gate begins an attempt anew, which voids the results of all that follows it.
    const isVoid = ({ name }: StepResult): boolean =>
      result.name === 'gate' ? positionOf(name) >= positionOf('gate') : name === result.name;
    checkpoint.steps = [...checkpoint.steps.filter((earlier) => !isVoid(earlier)), result];
    this.log?.save();
    await this.run.record.save();
  }
}

function reasonOf(blockers: Finding[] = []): StopReason {
  const has = (...codes: string[]): boolean => blockers.some(({ code }) => codes.includes(code));
  if (has('plan-differs')) return 'plan-differs';
  return has('operator-reacted', 'stayed-unhealthy') ? 'reaction' : blockers.length > 0 ? 'blocker' : 'halted';
}

/** Shows a piece of work as one step, with its progress and then its summary. */
export async function showStep<Output extends StepEnd>(
  session: Session,
  name: string,
  work: () => Promise<Output>,
): Promise<Output> {
  let output: Output | undefined;
  await session.ui.step(name, async (progress) => {
    session.progress = progress;
    output = await work();
    return output;
  });
  return output as Output;
}

/** Keeps a note of one invocation up to date, so that `report` knows of it even if it is killed. */
export class InvocationLog {
  readonly #id = randomBytes(4).toString('hex');
  readonly #foundMethod: string;

  constructor(
    private readonly run: Run,
    private readonly steps: StepResult[],
  ) {
    this.#foundMethod = run.installation.settings.method;
  }

  /** With a result, it notes the end. A full disk stops a run at its checkpoint or journal, and never here. */
  save(result?: Result): void {
    const { installation, record } = this.run;
    try {
      record.beginning.store?.note?.(this.#note(result));
    } catch (error) {
      if (!(error instanceof RetrackError)) throw error;
      installation.session.ui.detail(`This invocation was not noted for \`report\`: ${error.message}`);
    }
  }

  #note(result?: Result): InvocationNote {
    const { installation, record } = this.run;
    const { session, context, settings } = installation;
    const { runId, goal, choices, startedAt, plan, chosen } = record.checkpoint;
    return {
      format: 'argocd-retrack/invocation',
      version: 1,
      id: this.#id,
      runId,
      command: session.options.intent,
      by: ownName(),
      context,
      startedAt: this.steps[0]?.startedAt ?? startedAt,
      endedAt: result && new Date(session.now()).toISOString(),
      method: { found: this.#foundMethod, left: settings.method, goal: goal.method },
      heldLease: session.lease !== undefined,
      exitCode: result?.exitCode,
      summary: result && [result.summary, result.error?.message].filter(Boolean).join(' '),
      planId: plan?.id,
      stage: chosen && stageWords(choices),
      accepted: choices.accepted,
      findings: markedFindings(record).filter(({ accepted, sideEffect }) => accepted ?? sideEffect),
      steps: this.steps,
    };
  }
}
