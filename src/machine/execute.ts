import { createActor, toPromise } from 'xstate';
import type { Ending, Migration } from '../../steps/step.ts';
import type { StepName } from '../common/runbook.ts';
import type { Session } from '../installation/session.ts';
import type { StopReason } from '../state/output.ts';
import { runbook, type Mode } from './machine.ts';
import { StepRunner } from './runner.ts';

/** How an invocation went, and whatever its steps had made by then. */
export interface Execution extends Pick<StepRunner, 'session' | 'controlPlane' | 'run' | 'lastStep' | 'steps' | 'log'> {
  /** The same as `run`, once there has been a scan. */
  migration?: Migration;
  ending: Ending;
  stopReason: StopReason;
  error?: unknown;
}

/** Runs the machine to its end. */
export async function execute(session: Session, { mode, until }: { mode: Mode; until?: StepName }): Promise<Execution> {
  const runner = new StepRunner(session, until);
  const { ending, reason, error } = await toPromise(createActor(runbook, { input: { mode, runner } }).start());
  const { controlPlane, run, lastStep, steps, log } = runner;
  const migration = run && 'inventory' in run ? run : undefined;
  const done = migration?.record.progress.later(migration.inventory.apps).length ? 'stage-done' : 'done';
  const reasons = {
    done,
    stopped: reason ?? 'halted',
    failed: 'error',
    paused: 'paused',
    interrupted: 'interrupted',
  } as const;
  return { session, controlPlane, run, migration, ending, stopReason: reasons[ending], error, lastStep, steps, log };
}
