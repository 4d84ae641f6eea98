import { fromPromise } from 'xstate';
import { STEPS } from '../../steps/index.ts';
import type { Ending, GateQuestion, Step } from '../../steps/step.ts';
import type { StepName } from '../common/runbook.ts';
import type { AppList } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Installation } from '../installation/installation.ts';
import type { Inventory, Migration } from '../installation/inventory/inventory.ts';
import type { StopReason } from '../state/output.ts';
import type { RunRecord } from '../state/record.ts';
import type { StepRunner } from './runner.ts';

export type Mode = 'audit' | 'verify' | 'migrate';

/** What the machine carries from step to step. The optional parts are there once the step that makes them is done. */
export interface Context {
  mode: Mode;
  runner: StepRunner;
  /** Made by `preflight`, with the apps as it listed them, which the first scan need not list again. */
  installation?: Installation;
  record?: RunRecord;
  listed?: AppList;
  /** Made by `inventory`, or by `verify` where that is the only scan. */
  inventory?: Inventory;
  /** The step that is waiting in `handover` for a commit. */
  waiting?: 'restore-labels' | 'flip' | 'verify';
  ending: Ending;
  /** Why a step has stopped the run. */
  reason?: StopReason;
  error?: unknown;
}

function made<T>(part: T | undefined): T {
  if (part === undefined) throw new Error('The statechart has reached a step before the one that makes its input.');
  return part;
}

const found = ({ installation, record }: Context) => ({ installation: made(installation), record: made(record) });
const migration = (context: Context): Migration => ({ ...found(context), inventory: made(context.inventory) });

function actor<Input, Outcome extends string, Made extends object>(
  name: StepName,
  step: Step<Input, Outcome, Made>,
  inputOf: (context: Context) => Input,
) {
  return fromPromise(({ input: context }: { input: Context }) =>
    context.runner.perform(name, step, inputOf(context), context.record),
  );
}

function question<Outcome extends string>(name: StepName, step: GateQuestion<Outcome>) {
  return fromPromise(({ input: context }: { input: Context }) => context.runner.ask(name, step, migration(context)));
}

/** One actor for each step. Its output has the step's own outcomes, so an edge for any other does not compile. */
export const ACTORS = {
  preflight: actor('preflight', STEPS.preflight, ({ runner }) => ({
    session: runner.session,
    onFound: (controlPlane: ControlPlane) => void (runner.controlPlane = controlPlane),
  })),
  inventory: actor('inventory', STEPS.inventory, (context) => ({ ...found(context), listed: made(context.listed) })),
  'selector-audit': actor('selector-audit', STEPS['selector-audit'], migration),
  'sync-scan': actor('sync-scan', STEPS['sync-scan'], migration),
  'rollback-scan': actor('rollback-scan', STEPS['rollback-scan'], migration),
  gate: actor('gate', STEPS.gate, migration),
  confirm: question('confirm', STEPS.confirm),
  'confirm-resume': question('confirm-resume', STEPS['confirm-resume']),
  probe: actor('probe', STEPS.probe, migration),
  stamp: actor('stamp', STEPS.stamp, migration),
  'restore-labels': actor('restore-labels', STEPS['restore-labels'], migration),
  flip: actor('flip', STEPS.flip, migration),
  review: actor('review', STEPS.review, migration),
  unstamp: actor('unstamp', STEPS.unstamp, migration),
  handover: actor('handover', STEPS.handover, migration),
  sync: actor('sync', STEPS.sync, migration),
  verify: actor('verify', STEPS.verify, (context) => ({
    ...found(context),
    earlier: context.inventory,
    listed: context.listed,
  })),
  'wind-down': fromPromise(async ({ input }: { input: Context }) => {
    const { runner, installation, record, inventory, ending } = input;
    // A run that failed in `preflight` has nothing to put right.
    if (!installation || !record) return;
    runner.session.enter('wind-down', STEPS['wind-down'].writes);
    await STEPS['wind-down'].perform({ installation, record, inventory, ending });
  }),
} satisfies Record<StepName, unknown>;
