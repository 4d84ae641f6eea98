import { describeError, Interrupted } from '../common/errors.ts';
import type { Finding, Result, StepResult } from '../common/result.ts';
import { entryOf } from '../findings/catalogue.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { Execution } from '../machine/execute.ts';
import { markedFindings } from '../machine/invocation-log.ts';
import { ROLLBACK, RUNBOOK } from '../machine/order.ts';
import { type Print, printBare } from '../session/suggestion.ts';
import { isBetweenFlipAndThaw } from '../state/stages.ts';
import { changeControlOf, leftSentence } from './change-control.ts';
import { inOrder, SEVERITIES } from './digest.ts';
import { freezeOf } from './freeze.ts';
import { nextCommands } from './next-commands.ts';
import { appsOf, objectsOf } from './states.ts';
import { isOpenBlocker, summarise } from './summary.ts';

export const EXIT = { ok: 0, error: 1, attention: 2, incomplete: 3, interrupted: 130 } as const;

/** The findings about objects that a run is there to repair. They count only once `verify` has looked. */
const VERIFIED = ['orphan', 'owner-unknown', 'unmigrated', 'wrong-id'];
const CLEARED_BY_ACCEPTING = ['sync-changed-object', 'sync-request-met', 'last-applied-in-git', 'freeze-ignored'];

/** A result with nothing in it but how the command ended. This file alone turns endings into exit codes. */
export function bareResult(command: string, outcome: Result['outcome'], error?: unknown): Result {
  const exitCode = error instanceof Interrupted ? EXIT.interrupted : EXIT[outcome];
  const failure = error !== undefined && !(error instanceof Interrupted) && { error: describeError(error) };
  const summary = error instanceof Interrupted && { summary: 'Interrupted.' };
  return {
    schemaVersion: 1,
    command,
    outcome,
    exitCode,
    ...summary,
    steps: [],
    findings: [],
    apps: [],
    objects: [],
    ...failure,
    ...(error !== undefined && { stopReason: error instanceof Interrupted ? 'interrupted' : 'error' }),
  };
}

export function conclude(command: string, execution: Execution, print: Print = printBare): Result {
  const { installation, record, inventory, ending, error, lastStep } = execution;
  if (!installation || !record) {
    return {
      ...bareResult(command, ending === 'interrupted' ? 'attention' : 'error', error),
      steps: execution.steps,
      stoppedAt: lastStep,
      ...changeControlOf(execution),
    };
  }
  const migration = { installation, record };
  const findings = inOrder(markedFindings(record), SEVERITIES, ({ severity }) => severity);
  const outcome = outcomeOf(migration, execution, findings);
  const control = changeControlOf(execution);
  const left = control.stopReason === 'stage-done' ? ` ${leftSentence(control.left)}` : '';
  return {
    ...bareResult(command, outcome, error),
    stoppedAt: ending === 'done' ? 'done' : lastStep,
    summary: summarise(installation, execution, outcome, findings) + left,
    installation: installationOf(migration),
    steps: stepsOf(migration, execution),
    findings,
    apps: inventory ? appsOf({ ...migration, inventory }) : [],
    objects: inventory ? objectsOf({ ...migration, inventory }) : [],
    freeze: freezeOf(record, installation.session.ports.clock.now()),
    ...control,
    next: nextCommands(migration, execution, findings).map(print),
  };
}

export function installationOf({
  installation,
  record,
}: Pick<Migration, 'installation' | 'record'>): Result['installation'] {
  const { controlPlane } = installation;
  const { checkpoint } = record;
  const { labelKey, method, installationId } = installation.settings;
  const { context, namespace, identity } = controlPlane;
  return {
    context,
    server: identity.server,
    namespace,
    version: installation.versionText,
    labelKey,
    method,
    target: checkpoint.goal.method,
    installationId,
  };
}

function outcomeOf(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  { ending, lastStep }: Execution,
  findings: Finding[],
): Result['outcome'] {
  const { session } = installation;
  const effect = ({ code }: Finding): string | undefined => entryOf(code)?.outcome;
  if (ending === 'failed') return isBetweenFlipAndThaw(record.checkpoint) && session.lease ? 'attention' : 'error';
  // A pipeline tells an outdated plan by its exit code, whatever else the difference has made unreadable.
  if (findings.some(({ code }) => code === 'plan-differs')) return 'attention';
  if (findings.some((found) => effect(found) === 'incomplete')) return 'incomplete';
  if (ending === 'stopped' || ending === 'interrupted' || findings.some(isOpenBlocker)) return 'attention';
  const counts = (found: Finding): boolean => {
    if (VERIFIED.includes(found.code)) return lastStep === 'verify' && !(found.accepted && found.code === 'orphan');
    if (CLEARED_BY_ACCEPTING.includes(found.code)) return !found.accepted;
    return session.options.intent !== 'audit' || found.code !== 'app-held';
  };
  return findings.some((found) => effect(found) === 'attention' && counts(found)) ? 'attention' : 'ok';
}

function stepsOf(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  { ending }: Execution,
): StepResult[] {
  const { session } = installation;
  const { intent } = session.options;
  const whole: readonly string[] = record.isRollback ? ROLLBACK : RUNBOOK;
  const names = intent === 'audit' ? RUNBOOK.slice(0, 4) : intent === 'verify' ? ['preflight', 'verify'] : whole;
  const recorded = new Map(record.checkpoint.steps.map((step) => [step.name, step]));
  return names
    .flatMap((name) => (name === 'review' && recorded.has('undo') ? [name, 'undo'] : name))
    .map((name) => recorded.get(name) ?? { name, status: ending === 'done' ? 'skipped' : 'pending', seconds: 0 });
}
