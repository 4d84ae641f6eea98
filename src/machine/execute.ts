import { createActor, toPromise } from 'xstate';
import type { Ending } from '../../steps/step.ts';
import type { StepResult } from '../common/result.ts';
import type { StepName } from '../common/runbook.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import type { Session } from '../installation/session.ts';
import type { StopReason } from '../state/output.ts';
import type { Mode } from './actors.ts';
import type { InvocationLog } from './invocation-log.ts';
import { runbook } from './machine.ts';
import { StepRunner } from './runner.ts';

/** How an invocation went, and whatever its steps had made by then. */
export interface Execution extends Partial<Migration> {
  session: Session;
  controlPlane?: ControlPlane;
  ending: Ending;
  stopReason: StopReason;
  error?: unknown;
  lastStep: StepName;
  steps: StepResult[];
  log?: InvocationLog;
}

/** Runs the machine to its end. */
export async function execute(session: Session, { mode, until }: { mode: Mode; until?: StepName }): Promise<Execution> {
  const runner = new StepRunner(session, until);
  const actor = createActor(runbook, { input: { mode, runner } }).start();
  const { installation, record, inventory, ending, reason, error } = await toPromise(actor);
  const { controlPlane, lastStep, steps, log } = runner;
  const hasLater = inventory && record?.progress.later(inventory.apps).length;
  const reasons = {
    done: hasLater ? 'stage-done' : 'done',
    stopped: reason ?? 'halted',
    failed: 'error',
    paused: 'paused',
    interrupted: 'interrupted',
  } as const;
  return {
    session,
    controlPlane,
    installation,
    record,
    inventory,
    ending,
    stopReason: reasons[ending],
    error,
    lastStep,
    steps,
    log,
  };
}
