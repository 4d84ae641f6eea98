import { entryOf } from '../../../steps/catalogue.ts';
import { isDiagnosing, type Run } from '../../../steps/step.ts';
import { planOf } from '../../approval/plan-file.ts';
import { byProject, controlsOf, leftSentence } from '../../approval/stage.ts';
import { describeError, Interrupted } from '../../common/errors.ts';
import { RUNBOOK } from '../../common/runbook.ts';
import { pluralise } from '../../common/text.ts';
import { inOrder } from '../../common/values.ts';
import { isOpenBlocker, OF_THE_PAST } from '../../findings/accept.ts';
import { SEVERITIES, type Finding } from '../../findings/finding.ts';
import type { Installation } from '../../installation/installation.ts';
import { factsOf } from '../../installation/inventory/inventory.ts';
import { commitText } from '../../setting/commit-advice.ts';
import { printBare, type Print } from '../../state/options/run-options.ts';
import type { AppResult, Commit, Result, StepResult } from '../../state/output.ts';
import { markedFindings } from '../../state/record.ts';
import type { App } from '../../tracking/app.ts';
import { movesLeft } from '../../tracking/ladder.ts';
import { hasRule } from '../../tracking/settings.ts';
import type { Execution } from '../execute.ts';
import { diagnosisOf } from './diagnosis.ts';
import { nextCommands } from './next-commands.ts';
import { appsOf, objectsOf } from './states.ts';

export const EXIT = { ok: 0, error: 1, attention: 2, incomplete: 3, interrupted: 130 } as const;

/** The findings about objects that a run is there to repair. They count only once `verify` has looked. */
const VERIFIED = ['orphan', 'owner-unknown', 'unmigrated', 'wrong-id', 'selector-broken', 'label-wipe-pending'];
const CLEARED_BY_ACCEPTING = [...OF_THE_PAST, 'last-applied-in-git', 'reacted-to-removal'];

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
  const { run, migration, ending, error, lastStep } = execution;
  if (!run) {
    return {
      ...bareResult(command, ending === 'interrupted' ? 'attention' : 'error', error),
      steps: execution.steps,
      stoppedAt: lastStep,
      ...changeControlOf(execution),
    };
  }
  const { installation, record } = run;
  const findings = inOrder(markedFindings(record), SEVERITIES, ({ severity }) => severity);
  const outcome = outcomeOf(run, execution, findings);
  const control = changeControlOf(execution);
  const left = control.stopReason === 'stage-done' ? ` ${leftSentence(control.left)}` : '';
  const isWhole = migration && ending === 'done' && isDiagnosing(installation);
  const diagnosis = isWhole ? diagnosisOf(migration, findings) : undefined;
  return {
    // Ctrl-C is the usual way to end the wait for a commit, and is no interruption of anything.
    ...bareResult(command, outcome, control.stopReason === 'handover' ? undefined : error),
    stoppedAt: ending === 'done' ? 'done' : lastStep,
    summary: summarise(installation, execution, outcome, findings, diagnosis) + left,
    diagnosis,
    installation: installationOf(run),
    steps: stepsOf(run, execution),
    ...withProjects(migration?.inventory.apps ?? [], findings, migration ? appsOf(migration) : []),
    objects: migration ? objectsOf(migration) : [],
    handover: handoverOf(run),
    ...control,
    next: nextCommands(run, execution, findings, diagnosis).map(print),
  };
}

/** The commits that the owner of argocd-cm has still to make, if it has an owner. */
export function handoverOf(
  { installation, record, owner }: Run,
  settings = installation.settings,
): Commit[] | undefined {
  return (
    owner &&
    movesLeft(settings, record.checkpoint.goal).map((move) => ({
      ...move,
      text: commitText(installation, owner, move),
    }))
  );
}

export function withProjects(
  apps: App[],
  findings: Finding[],
  results: AppResult[],
): Pick<Result, 'findings' | 'apps'> {
  const projects = new Map<string | undefined, string>(apps.map(({ name, project }) => [name, project]));
  return {
    findings: findings.map((found) =>
      projects.has(found.app) ? { ...found, project: projects.get(found.app) } : found,
    ),
    apps: results.map((result) => ({ ...result, project: projects.get(result.name) })),
  };
}

export function installationOf({ installation, record }: Run): Result['installation'] {
  const { context, namespace, identity, versionText: version } = installation;
  const { labelKey, method, installationId } = installation.settings;
  return {
    context,
    server: identity.server,
    namespace,
    version,
    labelKey,
    method,
    target: record.checkpoint.goal.method,
    installationId,
  };
}

function outcomeOf({ installation }: Run, { ending, lastStep }: Execution, findings: Finding[]): Result['outcome'] {
  const { session } = installation;
  const effect = ({ code }: Finding): string | undefined => entryOf(code)?.outcome;
  if (ending === 'failed') return 'error';
  // A pipeline tells an outdated plan by its exit code, whatever else the difference has made unreadable.
  if (findings.some(({ code }) => code === 'plan-differs')) return 'attention';
  if (findings.some((found) => effect(found) === 'incomplete')) return 'incomplete';
  if (ending === 'stopped' || ending === 'interrupted' || findings.some(isOpenBlocker)) return 'attention';
  // A stage or a pause leaves the rule in by design, but exit code 0 from `verify` means that the migration is finished.
  if (session.options.intent === 'verify' && hasRule(installation.settings)) return 'attention';
  const counts = (found: Finding): boolean => {
    if (VERIFIED.includes(found.code)) {
      return (
        lastStep === 'verify' &&
        !(found.accepted && ['orphan', 'selector-broken', 'label-wipe-pending'].includes(found.code))
      );
    }
    if (CLEARED_BY_ACCEPTING.includes(found.code)) return !found.accepted;
    return session.options.intent !== 'audit' || found.code !== 'app-held';
  };
  return findings.some((found) => effect(found) === 'attention' && counts(found)) ? 'attention' : 'ok';
}

function stepsOf({ installation, record }: Run, { ending }: Execution): StepResult[] {
  const { session } = installation;
  const { intent, probe } = session.options;
  const audited = [...RUNBOOK.slice(0, 4), ...(probe ? ['probe'] : [])];
  const whole: readonly string[] = record.direction.steps;
  const names = intent === 'audit' ? audited : intent === 'verify' ? ['preflight', 'verify'] : whole;
  const recorded = new Map(record.checkpoint.steps.map((step) => [step.name, step]));
  return names.map(
    (name) => recorded.get(name) ?? { name, status: ending === 'done' ? 'skipped' : 'pending', seconds: 0 },
  );
}

/** How the command ended, in a sentence or two. */
function summarise(
  installation: Installation,
  { ending, stopReason, lastStep, steps }: Execution,
  outcome: Result['outcome'],
  findings: Finding[],
  diagnosis: Result['diagnosis'],
): string {
  const { session } = installation;
  const blockers = pluralise(findings.filter(isOpenBlocker).length, 'blocker');
  const blocked = findings.some(isOpenBlocker);
  const written = session.lease ? '' : ' Nothing was written.';
  const orKeep = findings.every((found) => found.curedByLabel || !isOpenBlocker(found)) && stopReason !== 'label-kept';
  const fixFirst = blocked
    ? ` Carry out the Fix of each blocker ${orKeep ? 'and repeat this command, or keep the label with --to annotation+label' : 'first'}.`
    : '';
  const caveat = {
    ok: '',
    error: '',
    attention: ' Some things need attention.',
    incomplete: ' Not everything could be read.',
  }[outcome];
  if (stopReason === 'handover') {
    return 'Stopped while waiting for a commit to argocd-cm. Everyone can deploy. Do not merge it until a run is waiting again.';
  }
  if (ending === 'interrupted') {
    return `Interrupted ${steps.at(-1)?.status === 'done' ? 'after' : 'in'} ${lastStep}.${written}`;
  }
  if (ending === 'failed') return `Failed in ${lastStep}.${written}`;
  if (ending === 'paused' && session.options.rehearsing) return `A run would pause after ${lastStep}.${caveat}`;
  if (ending === 'paused') return `Paused after ${lastStep}.${written}${caveat}`;
  if (ending === 'stopped') {
    if (stopReason === 'label-kept') {
      return `The review found ${blockers}, so the label stays. Argo CD tracks by ${installation.settings.method}.${fixFirst}`;
    }
    if (!session.lease) return `Stopped at the gate: ${blocked ? blockers : 'not confirmed'}.${written}${fixFirst}`;
    if (session.options.rehearsing) return `A run would stop in ${lastStep}: ${steps.at(-1)?.summary}.`;
    return `Stopped in ${lastStep}: ${steps.at(-1)?.summary}.`;
  }
  if (session.options.intent === 'audit') {
    if (diagnosis && diagnosis.state !== 'sound') {
      return `Argo CD already tracks by ${installation.settings.method}. ${diagnosis.verdict} ${blocked ? `A repair would stop for ${blockers}.` : 'Nothing blocks a repair.'}${fixFirst}`;
    }
    return `The audit found ${blocked ? blockers : 'no blocker'}.${outcome === 'incomplete' ? caveat : ''}${fixFirst}`;
  }
  const { method } = installation.settings;
  const end = `${steps.at(-1)?.summary}.${caveat}`;
  if (!session.options.rehearsing) return `Argo CD tracks by ${method}; ${end}`;
  const lead = blocked ? `A run would stop for ${blockers}. With all accepted, it` : 'A run';
  return `${lead} would leave Argo CD tracking by ${method}, with ${end}`;
}

/** The fields that a pipeline or a change review reads. */
function changeControlOf({ session, migration, ending, stopReason }: Execution): Partial<Result> {
  if (!migration) return { stopReason, planId: session.options.plan?.id };
  const { installation, record, inventory } = migration;
  const makesPlan =
    session.options.rehearsing && session.options.intent === 'run' && ending === 'done' && !record.checkpoint.plan;
  return {
    stopReason,
    ...controlsOf(record.checkpoint),
    left: stopReason === 'stage-done' ? byProject(record.progress.todo(inventory.apps)) : undefined,
    plan: makesPlan ? planOf(installation, factsOf(migration), record.checkpoint) : undefined,
  };
}
