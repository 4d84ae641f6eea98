import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, RetrackError } from '../common/errors.ts';
import { readDocument, readPresent } from '../common/files.ts';
import { positionOf } from '../common/runbook.ts';
import { commandLine } from '../common/text.ts';
import { isAccepted } from '../findings/accept.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Execution } from '../machine/execute.ts';
import { bareResult } from '../machine/result/conclude.ts';
import { dossierOf, type Dossier } from '../report/dossier.ts';
import { directionOf } from '../report/wording.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import { readHistory, type History } from '../state/history.ts';
import type { AppResult, Result, StepResult } from '../state/output.ts';
import { AppProgress } from '../state/progress.ts';
import { loadCheckpoint } from '../state/reconcile.ts';
import { findingsIn } from '../state/record.ts';
import { savedResultSchema, typedResult } from '../state/released.ts';
import { fileStore, saveFile, stateRoot } from '../state/store.ts';

export const DEMO_FOLDER = 'demo';
const LAST_RESULT = 'result.json';
/** The result that a run which wrote nothing has replaced. It has the findings, apps and objects of the migration. */
const EARLIER_RESULT = 'result-earlier.json';

/** What `verify` has last found in an installation with a finished migration. */
const VERIFIED_RESULT = 'result-verified.json';

export function saveLastResult(folder: string, result: Result): void {
  saveFile(folder, LAST_RESULT, JSON.stringify(result));
}

/** Keeps a run's result for `report`, however it ended. A full disk must not cost the operator the result itself. */
export function recordResult({ session, controlPlane, run, log }: Execution, result: Result): void {
  log?.save(result);
  try {
    const folder = run?.record.beginning.store?.folder ?? (controlPlane && folderWithEarlierResult(controlPlane));
    if (folder === undefined) return;
    if (session.options.intent === 'verify') return saveFile(folder, VERIFIED_RESULT, JSON.stringify(result));
    if (!session.lease) keepEarlier(folder);
    saveLastResult(folder, result);
  } catch (error) {
    if (!(error instanceof RetrackError)) throw error;
    session.ui.detail(`The result was not saved for \`report\`: ${error.message}`);
  }
}

function keepEarlier(folder: string): void {
  try {
    const { standing } = resultsIn(folder);
    if (standing) saveFile(folder, EARLIER_RESULT, JSON.stringify(standing));
  } catch (error) {
    // A damaged result is no record, and is simply replaced.
    if (!(error instanceof RetrackError)) throw error;
  }
}

const resultIn = (folder: string, name: string): Result | undefined =>
  existsSync(join(folder, name)) ? readResult(join(folder, name)).result : undefined;

const isRecord = (result: Result): boolean => result.stoppedAt === 'done' || hasWritten(result);

/** The last result, and the one that says where things stand. That is an earlier one if the last has added nothing. */
function resultsIn(folder: string): { last?: Result; standing?: Result } {
  const last = resultIn(folder, LAST_RESULT);
  const earlier = last && !isRecord(last) ? resultIn(folder, EARLIER_RESULT) : undefined;
  const method = last?.installation?.method;
  const stands = earlier && (method === undefined || (isRecord(earlier) && method === earlier.installation?.method));
  return { last, standing: stands ? earlier : last };
}

/** A result also lists the steps of the invocations that it went on from, which began before its own `preflight`. */
function hasWritten({ steps }: Result): boolean {
  const begun = steps.find(({ name }) => name === 'preflight')?.startedAt ?? '';
  return steps.some(
    ({ name, startedAt }) =>
      startedAt && startedAt >= begun && name !== 'verify' && positionOf(name) > positionOf('gate'),
  );
}

/** `verify` and a run that fails in `preflight` have no folder of their own, but must not leave an earlier result standing. */
function folderWithEarlierResult({ session, identity }: ControlPlane): string | undefined {
  const store = session.openStore(identity);
  // This refuses the folder of another installation.
  loadCheckpoint(store, identity);
  return store.folder !== undefined && existsSync(join(store.folder, LAST_RESULT)) ? store.folder : undefined;
}

export function readResult(source: string): { source: string; result: Result } {
  const remedy = 'Save it with `-o json > FILE` from audit, rehearse, run or verify.';
  const format = { name: 'JSON output', version: 1, versionField: 'schemaVersion', remedy };
  return {
    source,
    result: typedResult(readDocument(source, readPresent(source, 'JSON output'), format, savedResultSchema)),
  };
}

/** The record of the one installation that is meant. A last command that was refused or declined changes nothing. */
export function readRecord(stateDir: string | undefined): { source: string; dossier: Dossier } {
  const folder = folderOfRun(stateDir ?? stateRoot());
  const { last, standing } = resultsIn(folder);
  const checkpoint = fileStore(folder).load();
  const history = readHistory(folder, checkpoint);
  const saved = [standing, last].find(
    (one) => one && (one.command === 'demo' || latest(one.steps) >= latest(checkpoint?.steps ?? [])),
  );
  const dossier = saved
    ? dossierOf(checkpoint?.stage === 'finished' ? asVerified(folder, saved) : saved, history)
    : dossierOf(resultSoFar(folder, checkpoint, history), history, true);
  const since =
    last && last !== standing && saved !== last
      ? `A later ${last.command} wrote nothing: ${last.error?.message ?? last.summary}`
      : undefined;
  return { source: folder, dossier: { ...dossier, since } };
}

/** The result of a finished migration, brought up to date by a later `verify`. */
function asVerified(folder: string, run: Result): Result {
  const verified = resultIn(folder, VERIFIED_RESULT);
  if (!verified || latest(verified.steps) < latest(run.steps) || !directionOf(run).checkedBy) return run;
  return { ...verified, command: run.command, steps: run.steps, planId: run.planId };
}

/** What the checkpoint says, for an invocation that has left no result. */
function resultSoFar(folder: string, checkpoint: Checkpoint | undefined, { invocations }: History): Result {
  const last = invocations.findLast(({ runId }) => runId === checkpoint?.runId);
  const findings = checkpoint ? findingsIn(checkpoint) : [];
  const why = last?.endedAt ? '' : ': it is still running, or it was killed';
  return {
    ...bareResult(last?.command ?? 'run', 'incomplete'),
    summary: `The last run has left no result${why}. This is what its checkpoint and journal say.`,
    installation: checkpoint && {
      ...{ context: last?.context ?? '', version: '', labelKey: '', method: '', target: checkpoint.goal.method },
      server: checkpoint.identity.server,
      namespace: checkpoint.identity.namespace,
    },
    steps: checkpoint?.steps ?? [],
    apps: checkpoint ? appsSoFar(folder, checkpoint) : [],
    findings: findings.map((found) => ({ ...found, accepted: isAccepted(checkpoint?.choices.accepted ?? [], found) })),
    next: ['argocd-retrack status'],
  };
}

function appsSoFar(folder: string, checkpoint: Checkpoint): AppResult[] {
  const { projectOf, runId, scope } = checkpoint;
  if (!projectOf) return [];
  const [progress, due] = [
    new AppProgress(checkpoint, fileStore(folder).turns(runId, 'leave')),
    scope && new Set(scope),
  ];
  const untouched = (name: string): AppResult =>
    (due?.has(name) ?? true)
      ? { name, state: 'pending', reason: 'its turn has not come' }
      : { name, state: 'stamped', reason: 'it needs no repair' };
  return Object.entries(projectOf).map(([name, project]) => ({
    ...(progress.resultOf(name) ?? untouched(name)),
    project,
  }));
}

const latest = (steps: StepResult[]): string =>
  steps.reduce((newest, { startedAt = '' }) => (startedAt > newest ? startedAt : newest), '');

function folderOfRun(root: string): string {
  const hasRun = (folder: string): boolean =>
    [LAST_RESULT, 'checkpoint.json'].some((name) => existsSync(join(folder, name)));
  if (hasRun(root)) return root;
  const names = namesIn(root).filter((name) => hasRun(join(root, name)));
  const real = names.filter((name) => name !== DEMO_FOLDER);
  const [only, ...others] = real.length > 0 ? real : names;
  if (only === undefined) {
    throw new RetrackError(
      `No run has left its result in ${root}.`,
      'For an audit or a rehearsal, save its `-o json` output and name it with --from.',
    );
  }
  if (others.length === 0) return join(root, only);
  const choices = real.map((name) => `\n  ${commandLine(['--state-dir', join(root, name)])}${whose(join(root, name))}`);
  throw new RetrackError(`${root} has runs of ${real.length} installations.`, `Add one of these:${choices.join('')}`);
}

function whose(folder: string): string {
  try {
    const identity = fileStore(folder).load()?.identity;
    return identity ? `  (${identity.namespace} on ${identity.server})` : '';
  } catch (error) {
    if (error instanceof RetrackError) return '  (its checkpoint cannot be read)';
    throw error;
  }
}

function namesIn(root: string): string[] {
  try {
    return statSync(root, { throwIfNoEntry: false }) ? readdirSync(root).sort() : [];
  } catch (error) {
    throw new RetrackError(
      `Cannot read the folder ${root}: ${messageOf(error)}`,
      'Check --state-dir and its permissions.',
    );
  }
}
