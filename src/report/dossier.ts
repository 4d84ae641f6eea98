import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { isOpenBlocker } from '../findings/accept.ts';
import { needsAttention } from '../findings/catalogue.ts';
import type { History, JournalledWrite, PastInvocation } from '../state/history.ts';
import type { Result } from '../state/output.ts';
import { commandIn } from '../state/released.ts';
import { holdsIn, isFreeze, type SyncWindow } from '../tracking/windows.ts';
import { pastFreezes, windowsWritten, type PastFreeze } from './past-freezes.ts';
import { layOut, withForetoldFreeze, type Timeline } from './timeline.ts';
import { duration, isRollback, OUTCOMES, when } from './wording.ts';

/** What both reports show: the last result and, where there is a state folder, all that led up to it. */
export interface Dossier {
  result: Result;
  /** The last invocation has left no result, so `result` is only what its checkpoint says. */
  unended: boolean;
  /** Where the migration stands, in a word, if that is not just how one command ended. */
  standing?: string;
  /** What became of a later command that got nowhere. */
  since?: string;
  /** It is the part for these projects alone. */
  team?: { projects: string[]; notice: string[] };
  gaps: string[];
  invocations: InvocationRow[];
  freezes: PastFreeze[];
  timelines: (Timeline & { title?: string })[];
  /** The rules of --accept under which something was written, each with the first invocation that had it. */
  acceptedRules: { rule: string; invocation: InvocationRow }[];
  accepted: Finding[];
  sideEffects: Finding[];
}

/** `repeated` is for an attempt that failed, of a write that was then made. */
export type WriteRow = Omit<JournalledWrite, 'outcome'> & { outcome: JournalledWrite['outcome'] | 'repeated' };

export interface InvocationRow extends Omit<PastInvocation, 'writes'> {
  writes: WriteRow[];
  /** Its number and command, as in `2 resume`. */
  title: string;
  tone: 'ok' | 'attention' | 'error' | 'killed' | 'ended';
  ending: string;
}

export const FREEZES: Record<PastFreeze['stopped'], { name: string; meaning: string }> = {
  'all-syncs': { name: 'no syncs', meaning: 'Nobody can sync' },
  'auto-sync': { name: 'manual syncs only', meaning: 'People can sync, and auto-sync waits' },
};

export function dossierOf(last: Result, history?: History, unended = false): Dossier {
  const past = history?.invocations ?? [];
  const releases = past.slice(past.findLastIndex(({ command, heldLease }) => heldLease && command !== 'release') + 1);
  const result = afterReleases(last, new Set(releases.flatMap(({ writes }) => liftedHolds(writes))));
  const isFinished = past.length > 0 && result.stopReason === 'done' && result.outcome === 'ok';
  const invocations = past.map((one, index) => rowOf(one, index, past.slice(index + 1)));
  const writers = invocations.filter(({ heldLease }) => heldLease);
  const freezes = past.length > 0 ? pastFreezes(past) : (result.freeze?.periods ?? []);
  const rules = new Map<string, InvocationRow>();
  for (const one of writers) for (const rule of one.accepted) rules.set(rule, rules.get(rule) ?? one);
  const ever = (mark: 'accepted' | 'sideEffect'): Finding[] => {
    const all = [...writers.flatMap(({ findings }) => findings), ...result.findings].filter((found) => found[mark]);
    return [...new Map(all.map((found) => [JSON.stringify([found.message, found.object]), found])).values()];
  };
  return {
    result,
    unended,
    standing: isFinished ? 'Finished' : result === last ? undefined : OUTCOMES[result.outcome],
    gaps: history?.gaps ?? [],
    invocations,
    freezes,
    timelines: timelinesOf(result, invocations, freezes),
    acceptedRules: [...rules].map(([rule, invocation]) => ({ rule, invocation })),
    // The decision is made, so the ways round it are no longer advice.
    accepted: ever('accepted').map(({ commands, ...found }) => ({ ...found, fix: '' })),
    sideEffects: ever('sideEffect'),
  };
}

function rowOf(invocation: PastInvocation, index: number, later: PastInvocation[]): InvocationRow {
  const { command, method, exitCode, endedAt, summary, steps, writes } = invocation;
  const title = `${index + 1} ${command}${method?.goal === 'label' && command !== 'rollback' ? ' (rollback)' : ''}`;
  if (endedAt) {
    const tone = exitCode === undefined ? 'ended' : exitCode === 0 ? 'ok' : exitCode === 1 ? 'error' : 'attention';
    const ending = summary ?? (command === 'release' ? lifted(writes) : 'Its result was not kept.');
    return { ...invocation, writes: writeRows(writes), title, tone, ending };
  }
  const last = steps.at(-1);
  const where = last ? `${last.status === 'done' ? 'after' : 'in'} ${last.name}` : `in ${writes.at(-1)?.step}`;
  const isOver = later.some(({ heldLease }) => heldLease);
  const ending = isOver ? `It was killed ${where}.` : `It is still running, or it was killed, ${where}.`;
  return { ...invocation, writes: writeRows(writes), title, tone: 'killed', ending };
}

function writeRows(writes: JournalledWrite[]): WriteRow[] {
  const lastMade = new Map(
    writes.flatMap(({ command, outcome }, index) => (outcome === 'made' ? [[command, index]] : [])),
  );
  return writes.map((write, index) =>
    write.outcome === 'failed' && (lastMade.get(write.command) ?? 0) > index
      ? { ...write, outcome: 'repeated' }
      : write,
  );
}

const ABOUT_A_HOLD = ['app-held', 'hold-at-risk', 'hold-stalls-rollout', 'hold-ambiguous', 'commit-not-applied'];

/** A run's result, less the holds that have been released since. */
function afterReleases(result: Result, released: Set<string | undefined>): Result {
  if (released.size === 0) return result;
  const findings = result.findings.filter(({ code, app }) => !(released.has(app) && ABOUT_A_HOLD.includes(code)));
  const isClear = !findings.some((found) => !found.accepted && (isOpenBlocker(found) || needsAttention(found)));
  const isSettled = isClear && result.outcome === 'attention' && result.stoppedAt === 'done';
  const reason = 'it was held, and has been released';
  return {
    ...result,
    findings,
    apps: result.apps.map((app) =>
      released.has(app.name) && app.state === 'held' ? { ...app, state: 'stamped', reason } : app,
    ),
    next: result.next?.filter((line) => !isClear || commandIn(line) !== 'release'),
    ...(isSettled && {
      outcome: 'ok',
      summary: `Argo CD tracks by ${result.installation?.method}, and every hold has been released.`,
    }),
  };
}

function liftedHolds(writes: JournalledWrite[]): string[] {
  const changes = writes.flatMap((write) => windowsWritten(write) ?? []);
  const held = (syncWindows: SyncWindow[]): string[] =>
    holdsIn([{ apiVersion: '', kind: '', metadata: { name: '' }, spec: { syncWindows } }]).map(({ app }) => app);
  return changes.flatMap(({ before, after }) => held(before).filter((app) => !held(after).includes(app)));
}

/** What a `release` did, from the windows that its writes replaced. */
function lifted(writes: JournalledWrite[]): string {
  const [changes, apps] = [writes.flatMap((write) => windowsWritten(write) ?? []), liftedHolds(writes)];
  const thawed = changes.filter(({ before, after }) => before.some(isFreeze) && !after.some(isFreeze)).length;
  const parts = [
    apps.length > 0 && `the hold on ${listSome(apps)}`,
    thawed > 0 && `the freeze on ${pluralise(thawed, 'project')}`,
  ].filter(Boolean);
  return parts.length > 0 ? `Lifted ${parts.join(' and ')}.` : 'It lifted no window.';
}

function timelinesOf(result: Result, invocations: InvocationRow[], freezes: PastFreeze[]): Dossier['timelines'] {
  const last = invocations.findLast(({ steps }) => steps.length > 0);
  if (!last) {
    const only = layOut(result.steps, freezes);
    return result.steps.length === 0 ? [] : [result.rehearsal ? withForetoldFreeze(only) : only];
  }
  const drawn = invocations.filter((one) => one === last || (one.heldLease && one.steps.length > 0));
  return drawn.map((invocation) => {
    const { title, startedAt, steps } = invocation;
    const end = lastSignOf(invocation);
    const pending = invocation === last ? result.steps.filter(({ status }) => status === 'pending') : [];
    const during = freezes.filter(({ from, to }) => from <= end && (!to || to > startedAt));
    const marked = during.map((one) => ({ ...one, reachesBeyond: one.from < startedAt || !one.to || one.to > end }));
    return { title: `${title}, ${when(startedAt)}`, ...layOut([...steps, ...pending], marked) };
  });
}

/** When an invocation ended, or else was last known to be running. */
export function lastSignOf({ endedAt, startedAt, steps, writes }: InvocationRow): string {
  return endedAt ?? [startedAt, steps.at(-1)?.startedAt ?? '', writes.at(-1)?.at ?? ''].sort()[2] ?? startedAt;
}

export const secondsBetween = (from: string, to: string): number => (Date.parse(to) - Date.parse(from)) / 1000;

export function meaningOf({ stopped, reachesBeyond }: PastFreeze): string {
  return FREEZES[stopped].meaning + (reachesBeyond ? ', outside this invocation too' : '');
}

export function lengthOf(freezes: PastFreeze[]): string {
  const seconds = freezes.reduce((sum, { from, to }) => sum + (to ? secondsBetween(from, to) : 0), 0);
  if (freezes.some(({ to }) => !to)) {
    return seconds > 0 ? `${duration(seconds)}, and not seen to end` : 'not seen to end';
  }
  return `${freezes.some(({ atMost }) => atMost) ? 'up to ' : ''}${duration(seconds)}`;
}

/** The title, the outcome in a word, and which invocation that outcome is of. */
export function headlineOf({
  result,
  invocations,
  unended,
  standing,
  since,
  team,
}: Dossier): Record<'title' | 'verdict' | 'scope', string> {
  const subject = team
    ? `project ${listSome(team.projects)}`
    : invocations.length > 1
      ? `record of ${invocations.length} invocations`
      : result.command.replace(/^rehearse$/, 'rehearsal');
  const rollback =
    isRollback(result) && subject !== 'rollback' && (invocations.length > 1 ? 'ending in a rollback' : 'rollback');
  const remarks = [rollback, result.rehearsal && subject !== 'rehearsal' && 'rehearsal'].filter(Boolean).join(', ');
  return {
    title: `Argo CD tracking migration: ${subject}${remarks && ` (${remarks})`}`,
    verdict: unended ? 'No result' : (standing ?? OUTCOMES[result.outcome]),
    scope: team
      ? ''
      : [
          invocations.length > 1 &&
            `The counts and findings are those of the last ${result.command} that got anywhere, less the holds released since.`,
          since,
        ]
          .filter(Boolean)
          .join(' '),
  };
}
