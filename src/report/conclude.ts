import { Interrupted, messageOf, RetrackError } from '../errors.ts';
import { entryOf } from '../findings/catalogue.ts';
import { isExposed } from '../machine/checkpoint.ts';
import type { Execution } from '../machine/execute.ts';
import { RUNBOOK } from '../machine/machine.ts';
import type { Run } from '../runbook/run.ts';
import { itemsByApp } from '../runbook/items.ts';
import { count } from '../runbook/ui.ts';
import { evidenceFor } from '../tracking/classify.ts';
import { keyOf } from '../tracking/object.ts';
import { HOLD_REASONS } from '../tracking/windows.ts';
import { inOrder, SEVERITIES } from './digest.ts';
import type { AppResult, Finding, ObjectResult, Result, StepResult } from './result.ts';

export const EXIT = { ok: 0, error: 1, attention: 2, incomplete: 3, interrupted: 130 } as const;

const ROLLBACK = [
  'preflight',
  'inventory',
  'rollback-scan',
  'gate',
  'freeze',
  'restore-labels',
  'flip',
  'review',
  'unstamp',
  'thaw',
  'handover',
  'verify',
];

/** The findings about objects that a run is there to repair. They count only once `verify` has looked. */
const VERIFIED = ['orphan', 'unmigrated', 'wrong-id'];

/** A result with nothing in it but how the command ended. This file alone turns endings into exit codes. */
export function bareResult(command: string, outcome: Result['outcome'], error?: unknown): Result {
  const exitCode = error instanceof Interrupted ? EXIT.interrupted : EXIT[outcome];
  const remedy =
    error instanceof RetrackError
      ? error.remedy
      : 'This is a bug in argocd-retrack. Please report it, with the output of -v.';
  const failure = error !== undefined &&
    !(error instanceof Interrupted) && { error: { message: messageOf(error), remedy } };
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
  };
}

export function conclude(command: string, run: Run, execution: Execution): Result {
  const { ending, error, lastStep } = execution;
  if (!execution.steps.some(({ name, status }) => name === 'preflight' && status === 'done')) {
    return {
      ...bareResult(command, ending === 'interrupted' ? 'attention' : 'error', error),
      steps: execution.steps,
      stoppedAt: lastStep,
    };
  }
  const findings = inOrder(run.findings, SEVERITIES, ({ severity }) => severity).map((found) =>
    run.accepts(found) ? { ...found, accepted: true } : found,
  );
  const outcome = outcomeOf(run, execution, findings);
  const scanned = execution.steps.some(
    ({ name, status }) => (name === 'inventory' || name === 'verify') && status === 'done',
  );
  return {
    ...bareResult(command, outcome, error),
    stoppedAt: ending === 'done' ? 'done' : lastStep,
    summary: summarise(run, execution, outcome, findings),
    installation: installationOf(run),
    steps: stepsOf(run, execution),
    findings,
    apps: scanned ? appsOf(run) : [],
    objects: scanned ? objectsOf(run) : [],
    next: nextCommands(run, execution, findings),
  };
}

export function installationOf({ hub, site, checkpoint }: Run): Result['installation'] {
  const { labelKey, method, installationId } = site.settings;
  const { context, namespace, identity } = hub;
  return {
    context,
    server: identity.server,
    namespace,
    version: site.versionText,
    labelKey,
    method,
    target: checkpoint.goal.method,
    installationId,
  };
}

function outcomeOf(run: Run, { ending, lastStep }: Execution, findings: Finding[]): Result['outcome'] {
  const effect = ({ code }: Finding): string | undefined => entryOf(code)?.outcome;
  if (ending === 'failed') return isExposed(run.checkpoint) && run.lease ? 'attention' : 'error';
  if (findings.some((found) => effect(found) === 'incomplete')) return 'incomplete';
  if (ending === 'stopped' || ending === 'interrupted' || findings.some(isOpenBlocker)) return 'attention';
  const counts = (found: Finding): boolean => {
    if (VERIFIED.includes(found.code)) return lastStep === 'verify' && !(found.accepted && found.code === 'orphan');
    if (found.code === 'sync-changed-object') return !found.accepted;
    return run.options.intent !== 'audit' || found.code !== 'app-held';
  };
  return findings.some((found) => effect(found) === 'attention' && counts(found)) ? 'attention' : 'ok';
}

const isOpenBlocker = ({ severity, accepted }: Finding): boolean => severity === 'blocker' && !accepted;

function stepsOf(run: Run, { ending }: Execution): StepResult[] {
  const { intent } = run.options;
  const whole: readonly string[] = run.isRollback ? ROLLBACK : RUNBOOK;
  const names = intent === 'audit' ? RUNBOOK.slice(0, 4) : intent === 'verify' ? ['preflight', 'verify'] : whole;
  const recorded = new Map(run.checkpoint.steps.map((step) => [step.name, step]));
  return names
    .flatMap((name) => (name === 'review' && recorded.has('undo') ? [name, 'undo'] : name))
    .map((name) => recorded.get(name) ?? { name, status: ending === 'done' ? 'skipped' : 'pending', seconds: 0 });
}

function appsOf(run: Run): AppResult[] {
  const items = itemsByApp(run.inventory.items.filter(({ tracked }) => tracked));
  const holds = new Map(run.holds.map(({ app, reason }) => [app, HOLD_REASONS[reason]]));
  const byLabel = run.site.settings.method === 'label';
  const awaitsSync = run.store !== undefined && run.checkpoint.stage !== 'finished';
  const scope = run.checkpoint.scope && new Set(run.checkpoint.scope);
  const unseen = new Map(
    run.findings
      .filter(({ code }) => code === 'cluster-unreachable' || code === 'unreadable-objects')
      .map(({ app, message }) => [app, message]),
  );
  return run.inventory.apps.map(({ name }): AppResult => {
    const own = items.get(name) ?? [];
    const finished = run.finishedApps.get(name);
    const held = holds.get(name);
    const behind = own.filter(({ state }) => state !== 'migrated').length;
    const pending = (reason: string): AppResult => ({ name, state: 'pending', reason });
    if (held) return { name, state: 'held', reason: held };
    if (finished?.state === 'failed') return finished;
    if (unseen.has(name)) return pending(unseen.get(name) ?? '');
    if (byLabel) return pending(run.plans.get(name) ?? 'tracked by label');
    if (behind > 0) return pending(`${count(behind, 'object')} without the right id`);
    if (finished) return finished;
    if (awaitsSync && (scope?.has(name) ?? true)) return pending('stamped; its sync is still to come');
    return {
      name,
      state: own.some(({ appliedWithId }) => appliedWithId) ? 'synced' : 'stamped',
      reason: 'every object has its id',
    };
  });
}

function objectsOf(run: Run): ObjectResult[] {
  return run.inventory.items.map((item) => ({
    object: item.ref,
    app: item.app?.name,
    state: item.state,
    evidence: evidenceFor(item, run.site.settings.labelKey, run.checkpoint.goal),
    route: run.routes.get(keyOf(item.ref)),
  }));
}

function summarise(
  run: Run,
  { ending, lastStep, steps }: Execution,
  outcome: Result['outcome'],
  findings: Finding[],
): string {
  const blockers = count(findings.filter(isOpenBlocker).length, 'blocker');
  const blocked = findings.some(isOpenBlocker);
  const written = run.lease ? '' : ' Nothing was written.';
  const caveat = {
    ok: '',
    error: '',
    attention: ' Some things need attention.',
    incomplete: ' Not everything could be read.',
  }[outcome];
  if (ending === 'interrupted') return `Interrupted in ${lastStep}.${written}`;
  if (ending === 'failed') return `Failed in ${lastStep}.${written}`;
  if (ending === 'paused') return `Paused after ${lastStep}.${written}${caveat}`;
  if (ending === 'stopped') {
    if (steps.some(({ name }) => name === 'undo'))
      return `The review found ${blockers}. Every label is as it was, and the method is ${run.site.settings.method}.`;
    if (!run.lease) return `Stopped at the gate: ${blocked ? blockers : 'not confirmed'}.${written}`;
    return `Stopped in ${lastStep}: ${steps.at(-1)?.summary}.`;
  }
  if (run.options.intent === 'audit')
    return `The audit found ${blocked ? blockers : 'no blocker'}.${outcome === 'incomplete' ? caveat : ''}`;
  const past = run.options.pastBlockers && blocked ? `A run would stop for ${blockers}. With all accepted: ` : '';
  return `${past}Argo CD tracks by ${run.site.settings.method}; ${steps.at(-1)?.summary}.${caveat}`;
}

function nextCommands(run: Run, { ending }: Execution, findings: Finding[]): string[] {
  const { intent, pastBlockers } = run.options;
  const has = (...codes: string[]): boolean => findings.some(({ code }) => codes.includes(code));
  const start = run.isRollback ? 'rollback' : 'run';
  const open = [...new Set(findings.filter(isOpenBlocker).map(({ code }) => code))];
  if (has('freeze-left')) return ['resume', 'release --all'];
  if (open.length > 0 && intent !== 'verify') {
    const keep =
      open.includes('selector-breaks') && run.checkpoint.goal.method === 'annotation'
        ? ['run --to annotation+label']
        : [];
    return [...keep, `${start} --accept ${open.join(',')}`];
  }
  if (intent === 'audit') return ['rehearse'];
  if (pastBlockers) return [start];
  if (ending === 'stopped' && !run.lease) return [intent];
  if (ending !== 'done' || has('sync-failed', 'settings-reverted')) return [intent === 'verify' ? 'verify' : 'resume'];
  const held = run.holds.filter(({ reason }) => reason !== 'unreachable').map(({ app }) => app);
  return [
    ...(has('unmigrated', 'still-label-tracking', 'rollback-unfinished', 'cluster-unreachable') ? [start] : []),
    ...(held.length > 0 ? [`release ${held.length > 3 ? '--all' : held.join(' ')}`] : []),
    ...(intent === 'verify' ? [] : ['report migration.html']),
  ];
}
