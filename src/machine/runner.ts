import type { GateQuestion, Step, StepOutput } from '../../steps/step.ts';
import { Interrupted } from '../common/errors.ts';
import type { StepResult } from '../common/result.ts';
import { isBeyond, positionOf, type StepName } from '../common/runbook.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import type { Session } from '../installation/session.ts';
import { confirm, type StepEnd } from '../installation/ui.ts';
import type { RunRecord } from '../state/record.ts';
import { InvocationLog } from './invocation-log.ts';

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
  /** It is there once `preflight` has succeeded. */
  log?: InvocationLog;

  constructor(
    readonly session: Session,
    private readonly until: StepName | undefined,
  ) {}

  /** `record` is undefined for `preflight`, which makes it. */
  async perform<Input, Outcome extends string, Made extends Partial<Run>>(
    name: StepName,
    step: Step<Input, Outcome, Made>,
    input: Input,
    record: RunRecord | undefined,
  ): Promise<StepOutput<Outcome> & Made> {
    const { session } = this;
    this.#requireWanted(name);
    // A handover is part of the step that needs the commit, and that step has been agreed to.
    const asks =
      session.options.stepwise && name !== 'preflight' && name !== 'handover' && this.lastStep !== 'handover';
    if (asks && !(await confirm(session.ui, `Go on with ${name}?`, { briefing: [step.about], assumed: undefined }))) {
      throw new Paused();
    }
    const { clock } = session.ports;
    const started = clock.now();
    // Until the step ends, its result says what a kill would make true.
    const result: StepResult = { name, status: 'interrupted', seconds: 0, startedAt: new Date(started).toISOString() };
    this.steps.push(result);
    this.lastStep = name;
    session.enter(name, step.writes);
    let output;
    try {
      await this.#save(record, result);
      if (step.announce) session.ui.tell(step.announce(input));
      output = await showStep(session, name, () => step.perform(input));
      Object.assign(result, { summary: output.summary, status: 'done' }, output.halted && { halted: output.halted });
    } catch (error) {
      if (!(error instanceof Interrupted)) result.status = 'failed';
      throw error;
    } finally {
      result.seconds = Math.round((clock.now() - started) / 100) / 10;
    }
    if (output.installation && output.record) {
      this.log ??= new InvocationLog({ installation: output.installation, record: output.record }, this.steps);
    }
    await this.#save(record ?? output.record, result);
    return output;
  }

  async ask<Outcome extends string>(name: StepName, question: GateQuestion<Outcome>, migration: Migration) {
    this.#requireWanted(name);
    const answer = await question.ask(migration);
    const gate = this.steps.at(-1);
    if (gate?.name === 'gate') {
      if (answer.outcome === 'stop') gate.halted = 'stopped';
      else delete gate.halted;
    }
    this.log?.save();
    return answer;
  }

  #requireWanted(name: StepName): void {
    if (isBeyond(name, this.until)) throw new Paused();
    this.session.signal.throwIfAborted();
  }

  async #save(record: RunRecord | undefined, result: StepResult): Promise<void> {
    if (!record) return;
    const { checkpoint } = record;
    checkpoint.steps = [...checkpoint.steps.filter(({ name }) => !outdates(result.name, name)), result];
    this.log?.save();
    await this.session.save(record);
  }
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

/** Whether beginning a step voids an earlier result: its own, and those of an attempt that is now made again. */
function outdates(begun: string, recorded: string): boolean {
  if (begun === 'gate') return positionOf(recorded) >= positionOf('gate');
  return recorded === begun;
}
