import { createActor, toPromise } from 'xstate';
import type { StepName } from '../../steps/index.ts';
import type { Ending } from '../../steps/step.ts';
import type { StepResult } from '../common/result.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { Session } from '../session/session.ts';
import type { Mode } from './actors.ts';
import type { InvocationLog } from './invocation-log.ts';
import { runbook } from './machine.ts';
import { StepRunner } from './runner.ts';

export interface Plan {
  mode: Mode;
  until?: StepName;
}

/** How an invocation went, and whatever its steps had made by then. */
export interface Execution extends Partial<Migration> {
  session: Session;
  controlPlane?: ControlPlane;
  ending: Ending;
  error?: unknown;
  lastStep: StepName;
  steps: StepResult[];
  log?: InvocationLog;
}

/** Runs the machine to its end. */
export async function execute(session: Session, { mode, until }: Plan): Promise<Execution> {
  const runner = new StepRunner(session, until);
  const actor = createActor(runbook, { input: { mode, runner } }).start();
  const { installation, record, inventory, ending, error } = await toPromise(actor);
  const { controlPlane, lastStep, steps, log } = runner;
  return { session, controlPlane, installation, record, inventory, ending, error, lastStep, steps, log };
}
