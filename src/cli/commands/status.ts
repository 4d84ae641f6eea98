import { finding, needsAttention } from '../../../steps/catalogue.ts';
import { holdsIn, oldWindowFindings, releaseSuggestions } from '../../../steps/old-windows.ts';
import { byProject, controlsOf, isStageOver } from '../../approval/stage.ts';
import { probeFindings } from '../../apps/probe/lifetime.ts';
import { ruleFindings } from '../../audit/installation.ts';
import { stampsLeft } from '../../audit/objects.ts';
import { tolerate } from '../../common/errors.ts';
import { positionOf } from '../../common/runbook.ts';
import { listSome, pluralise } from '../../common/text.ts';
import { listApps } from '../../installation/apps.ts';
import { findControlPlane, listProjects, readSettingsMap } from '../../installation/control-plane.ts';
import { leaseHolder } from '../../installation/lease.ts';
import { missingToRead, requireAll } from '../../installation/permissions.ts';
import type { Session } from '../../installation/session.ts';
import { bareResult, withProjects } from '../../machine/result/conclude.ts';
import { UNDIAGNOSED } from '../../machine/result/diagnosis.ts';
import { nextStage } from '../../machine/result/next-commands.ts';
import { duration, standingOf, visible } from '../../report/wording.ts';
import { hasBegun, hasPassedGate, isFlipped, isUnfinished, type Checkpoint } from '../../state/checkpoint.ts';
import { stageWords, type Print, type Suggestion } from '../../state/options/run-options.ts';
import type { AppResult, Result } from '../../state/output.ts';
import { AppProgress } from '../../state/progress.ts';
import { loadCheckpoint } from '../../state/reconcile.ts';
import { directionTo } from '../../tracking/direction.ts';
import { IGNORE_KEY, type Ignored } from '../../tracking/ignore-rule.ts';
import { dataOf, LABEL_KEY_KEY, METHOD_KEY, parseSettings } from '../../tracking/settings.ts';
import { withSession, type Action } from '../invocation.ts';

/** It uses kubectl alone, so that it works when Argo CD does not. */
export const status: Action = (invocation) =>
  withSession(invocation, 'status', 'read', async (session) => {
    const result = await readStatus(session, invocation.print);
    if (invocation.flags.output !== 'json') {
      invocation.terminal.say(statusLines(result, Boolean(invocation.flags.verbose)).map(visible));
    }
    return result;
  });

const UNKNOWN_HOLDER = '(you may not read the Lease)';
const unlessForbidden = (error: unknown): string => tolerate('forbidden')(error) ?? UNKNOWN_HOLDER;

async function readStatus(session: Session, print: Print): Promise<Result> {
  const controlPlane = await findControlPlane(session);
  requireAll(await missingToRead(controlPlane));
  const store = session.openStore(controlPlane.identity);
  const checkpoint = loadCheckpoint(store, controlPlane.identity);
  const [configMap, projects, { apps, probes }, holder] = await Promise.all([
    readSettingsMap(controlPlane),
    listProjects(controlPlane),
    listApps(controlPlane),
    leaseHolder(controlPlane).then((found) => found?.name, unlessForbidden),
  ]);
  // Only these keys are read, so that a mistake in another does not stop it. The version decides what unset means.
  const entries = Object.entries(dataOf(configMap)).filter(([key]) =>
    [METHOD_KEY, LABEL_KEY_KEY, IGNORE_KEY].includes(key),
  );
  const settings = parseSettings({ ...configMap, data: Object.fromEntries(entries) }, { major: 3, minor: 0, patch: 0 });
  const method = settings.writtenMethod || 'unset';
  const holds = holdsIn(projects);
  const reverted =
    checkpoint &&
    isFlipped(checkpoint) &&
    checkpoint.origin.method !== checkpoint.goal.method &&
    (checkpoint.rung ?? checkpoint.goal).method === checkpoint.goal.method &&
    // What an unset method means depends on the version, which only a run that began with it unset has shown.
    (method === 'unset' ? !checkpoint.origin.written : method !== checkpoint.goal.method);
  const isStamped =
    checkpoint?.stage === 'before-flip' && checkpoint.origin.method === 'label' && hasBegun(checkpoint, 'stamp');
  const findings = [
    ...oldWindowFindings(projects),
    ...ruleFindings(settings),
    // The probes of a run that is under way are not left over.
    ...probeFindings(holder ? [] : probes, controlPlane.context),
    ...(isStamped ? [stampsLeft()] : []),
    ...(reverted
      ? [finding('settings-reverted', `argocd-cm says ${method}, but the run set ${checkpoint.goal.method}.`)]
      : []),
  ];
  const progress = checkpoint && new AppProgress(checkpoint, store.turns(checkpoint.runId, 'leave'));
  const left = progress?.todo(apps) ?? [];
  const known = new Map<string, AppResult>([
    ...(progress?.standings(apps, 'not finished yet') ?? []),
    ...holds.map(({ app }) => [app, { name: app, state: 'held', reason: 'an earlier release held it' }] as const),
  ]);
  const unfinished = checkpoint !== undefined && checkpoint.stage !== 'finished';
  const results = apps.flatMap(({ name }) => known.get(name) ?? []);
  const frozen = findings.some(({ code }) => code === 'freeze-left');
  const failed = results.some(({ state }) => state === 'failed');
  const attention = findings.some(needsAttention) || failed;
  const state = reverted ? 'has been undone' : unfinished ? 'is unfinished' : 'is finished';
  const standing = checkpoint ? `The run to ${checkpoint.goal.method} ${state}.` : 'There is no checkpoint.';
  const isLive = holder !== undefined && holder !== UNKNOWN_HOLDER;
  const isOurs = checkpoint && (isFlipped(checkpoint) || (hasPassedGate(checkpoint) && method === 'annotation+label'));
  const isUnexamined = method !== 'label' && !isLive && !isOurs;
  const brokenOff = frozen || Boolean(reverted);
  const goesOn = checkpoint && isStageOver(checkpoint) && left.length > 0 && !brokenOff && !failed;
  const first = goesOn ? nextStage(checkpoint) : onward(checkpoint, method, brokenOff, settings.rule.ignored);
  const next = [first, ...releaseSuggestions(findings)];
  // A hold has the time of the API server, from which this machine's may differ.
  const now = holds.length > 0 ? await controlPlane.kube.time() : 0;
  return {
    ...bareResult('status', attention ? 'attention' : 'ok'),
    summary: isLive
      ? 'A run is under way. Let it finish.'
      : isUnexamined
        ? `${standing} ${UNDIAGNOSED.verdict}`
        : standing,
    diagnosis: isUnexamined ? UNDIAGNOSED : undefined,
    stoppedAt: unfinished ? checkpoint.steps.at(-1)?.name : undefined,
    installation: {
      context: controlPlane.context,
      server: controlPlane.identity.server,
      namespace: controlPlane.namespace,
      version: '',
      labelKey: settings.labelKey,
      method,
      target: checkpoint?.goal.method ?? '',
    },
    run: { stage: checkpoint?.stage, startedAt: checkpoint?.startedAt, stateDir: store.folder, leaseHolder: holder },
    steps: checkpoint?.steps ?? [],
    ...withProjects(apps, findings, results),
    ...(checkpoint && controlsOf(checkpoint)),
    left: checkpoint && byProject(left),
    holds: holds.map(({ app, reason, since }) => ({
      app,
      reason,
      ...(since !== undefined && {
        since: new Date(since).toISOString(),
        ageSeconds: Math.max(0, Math.round((now - since) / 1000)),
      }),
    })),
    next: isLive ? [] : next.map(print),
  };
}

/** None of these has consent: whoever asks for the status may never have seen the plan. */
function onward(checkpoint: Checkpoint | undefined, method: string, brokenOff: boolean, ignored: Ignored): Suggestion {
  // `rollback` goes on with a rollback too, and unlike `resume` it says so.
  const resume = { command: checkpoint ? directionTo(checkpoint.goal).resumedBy : 'resume' };
  if (brokenOff || (checkpoint && isUnfinished(checkpoint))) return resume;
  if (ignored !== 'nothing') return { command: ignored === 'id' ? 'rollback' : 'run' };
  if (checkpoint?.labelKept) return { command: 'run', flags: { to: 'annotation' } };
  return { command: (method === 'unset' ? checkpoint?.goal.method : method) === 'label' ? 'audit' : 'verify' };
}

function statusLines(
  { installation, run, steps, planId, stage, left = [], holds = [] }: Result,
  whole: boolean,
): string[] {
  const few = (title: string, lines: string[]): string[] => {
    const more = `  … and ${lines.length - 7} more; -v or -o json shows all`;
    return lines.length === 0 ? [] : [title, ...(whole || lines.length <= 8 ? lines : [...lines.slice(0, 7), more])];
  };
  const leftIn = ({ project, apps }: (typeof left)[number]): string =>
    `  ${project}: ${pluralise(apps.length, 'app')} (${listSome(apps, whole ? Infinity : 3)})`;
  const ageOf = ({ app, since, ageSeconds = 0 }: (typeof holds)[number]): string =>
    `  ${app}: ${since ? `for ${duration(ageSeconds)}, since ${since}` : 'of unknown age, since version 0.1.0 did not record it'}`;
  return [
    `Argo CD in ${installation?.context}/${installation?.namespace}: the tracking method is ${installation?.method}`,
    ...(run?.leaseHolder ? [`Running now: ${run.leaseHolder}`] : []),
    ...(run?.startedAt ? [`Checkpoint in ${run.stateDir}, begun at ${run.startedAt}:`] : []),
    ...steps
      .filter(({ name }) => positionOf(name) >= 0)
      .toSorted((one, other) => positionOf(one.name) - positionOf(other.name))
      .map((step) => {
        const { name, seconds, summary = '' } = step;
        const state = standingOf(step);
        const word = state === 'interrupted' && run?.leaseHolder ? 'running' : state;
        return `  ${name.padEnd(15)} ${word.padEnd(11)} ${duration(seconds).padStart(8)}  ${summary}`;
      }),
    ...(planId ? [`Held to the plan ${planId}`] : []),
    ...(stage ? [`Last stage: ${stageWords(stage)}`] : []),
    ...few('Left to finish, by project:', left.map(leftIn)),
    ...few('Holds:', holds.map(ageOf)),
  ];
}
