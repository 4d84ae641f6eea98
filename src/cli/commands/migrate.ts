import { basename, dirname, resolve } from 'node:path';
import { otherInstallation } from '../../approval/plan-differences.ts';
import { gapFindings } from '../../audit/installation.ts';
import { RetrackError } from '../../common/errors.ts';
import { MAX_FILE_BYTES, readIfPresent, requireReplaceable } from '../../common/files.ts';
import { findControlPlane } from '../../installation/control-plane.ts';
import { factsOf } from '../../installation/inventory/inventory.ts';
import type { Session } from '../../installation/session.ts';
import { execute, type Execution } from '../../machine/execute.ts';
import { bareResult, conclude, installationOf } from '../../machine/result/conclude.ts';
import { newPlan } from '../../machine/result/next-commands.ts';
import { capture } from '../../rehearsal/capture.ts';
import { rehearse } from '../../rehearsal/rehearse.ts';
import { readSnapshot, type Snapshot } from '../../rehearsal/snapshot.ts';
import type { Print } from '../../state/options/run-options.ts';
import type { Result } from '../../state/output.ts';
import { saveFile } from '../../state/store.ts';
import { runOptions, withSession, type Action, type Invocation } from '../invocation.ts';
import { recordResult } from '../last-result.ts';
import { aimResult, fixUnderPlan, printer } from '../suggested-commands.ts';

/** A dry run shows whether a policy owns argocd-cm. Only a probe is really written. */
const accessOf = ({ flags }: Invocation) => (flags.probe ? 'write' : 'dry-run');

export const audit: Action = (invocation) =>
  withSession(invocation, 'audit', accessOf(invocation), async (live) =>
    resultOf(invocation, await execute(live, { mode: 'audit' })),
  );

export const verify: Action = (invocation) =>
  withSession(invocation, 'verify', 'read', async (live) => {
    const execution = await execute(live, { mode: 'verify' });
    const result = resultOf(invocation, execution);
    if (result.stoppedAt === 'done') recordResult(execution, aimResult(result, invocation.flags));
    return result;
  });

export const rehearsal: Action = (invocation) => onCopy(invocation, 'run');

export const run: Action = (invocation) =>
  invocation.flags.dryRun ? onCopy(invocation, 'run') : migrate(invocation, 'run');

export const rollback: Action = (invocation) =>
  invocation.flags.dryRun ? onCopy(invocation, 'rollback') : migrate(invocation, 'rollback');

export const resume: Action = (invocation) => migrate(invocation, 'resume');

export const snapshot: Action = async (invocation) => {
  const file = resolve(invocation.args[0] ?? '');
  requireReplaceable(file);
  const present = readIfPresent(file, 'file');
  if (present?.length && !present.subarray(0, 200).includes('argocd-retrack/snapshot')) {
    throw new RetrackError(`${file} exists and is not a snapshot.`, 'Choose another name, or remove it.');
  }
  return withSession(invocation, 'snapshot', 'read', async (live) => {
    const { snapshot: copy, migration } = await capture(live);
    saveFile(dirname(file), basename(file), serialise(copy));
    const findings = gapFindings(factsOf(migration));
    return {
      ...bareResult(invocation.command, findings.length > 0 ? 'incomplete' : 'ok'),
      summary: `Saved ${file}.`,
      installation: installationOf(migration),
      findings,
      next: [printer({ snapshot: file }, true)({ command: 'rehearse' })],
    };
  });
};

function serialise(copy: Snapshot): string {
  try {
    const text = `${JSON.stringify(copy)}\n`;
    if (Buffer.byteLength(text) <= MAX_FILE_BYTES) return text;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new RetrackError(
    'The snapshot would be larger than the limit of 500 MiB.',
    'Use `rehearse` on the live cluster instead.',
  );
}

function resultOf({ command, flags, print }: Invocation, execution: Execution): Result {
  const { ending, lastStep } = execution;
  // --until stays on the next command until its step is reached. Under --step, a pause may come before that.
  const reached = ending === 'done' || (ending === 'paused' && (!flags.stepwise || lastStep === flags.until));
  const beyond: Print = (next) => print({ ...next, flags: { until: undefined, ...next.flags } });
  const result = conclude(command, execution, reached ? beyond : print);
  const checkpoint = execution.run?.record.checkpoint;
  if (!checkpoint?.plan) return result;
  const { flags: planned = {} } = newPlan(checkpoint);
  return { ...result, findings: result.findings.map((found) => ({ ...found, fix: fixUnderPlan(found.fix, planned) })) };
}

function migrate(invocation: Invocation, intent: 'run' | 'resume' | 'rollback'): Promise<Result> {
  const { flags, terminal } = invocation;
  if (flags.snapshot !== undefined) {
    throw new RetrackError('A snapshot can only be rehearsed on.', 'Add --dry-run, or leave out --snapshot.');
  }
  if (flags.stepwise && !terminal.canAsk) {
    throw new RetrackError('--step needs a terminal to ask at.', 'Use --until STEP and `resume` instead.');
  }
  return withSession(invocation, intent, 'write', async (live) => {
    const refusal = await refuseForeignPlan(invocation, live);
    if (refusal) return refusal;
    const execution = await execute(live, { mode: 'migrate', until: flags.until });
    const result = resultOf(invocation, execution);
    recordResult(execution, aimResult(result, flags));
    return result;
  });
}

/** This comes before the steps, which would read all of the wrong installation and save a result in its folder. */
async function refuseForeignPlan({ command }: Invocation, live: Session): Promise<Result | undefined> {
  const { plan } = live.options;
  if (!plan) return undefined;
  const controlPlane = await findControlPlane(live);
  // There is no UID if it may not be read, and `preflight` names the permission for that.
  const findings = controlPlane.identity.uid === '' ? [] : otherInstallation(plan, controlPlane);
  if (findings.length === 0) return undefined;
  const summary = 'The plan is for another installation. Nothing was written.';
  return { ...bareResult(command, 'attention'), stopReason: 'plan-differs', planId: plan.id, summary, findings };
}

async function onCopy(invocation: Invocation, intent: 'run' | 'rollback'): Promise<Result> {
  const { command, flags, terminal, signal, print } = invocation;
  const common = { command, print, options: runOptions(intent, flags), until: flags.until, ui: terminal, signal };
  if (flags.snapshot !== undefined) return rehearse({ ...common, snapshot: readSnapshot(flags.snapshot) });
  return withSession(invocation, 'snapshot', accessOf(invocation), async (live) =>
    rehearse({ ...common, snapshot: (await capture(live)).snapshot, live: live.ports }),
  );
}
