import { listSome, pluralise } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import type { History, JournalledWrite, PastInvocation } from '../state/history.ts';
import type { Result, StepResult } from '../state/output.ts';
import { commandTitle, directionRemark, hasRun, OUTCOMES, when } from './wording.ts';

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

export function dossierOf(result: Result, history?: History, unended = false): Dossier {
  const past = history?.invocations ?? [];
  const progress = result.stopReason === 'done' ? 'Finished' : 'Not finished';
  const invocations = past.map((one, index) => rowOf(one, index, past.slice(index + 1)));
  const writers = invocations.filter(({ heldLease }) => heldLease);
  const rules = new Map<string, InvocationRow>();
  for (const one of writers) for (const rule of one.accepted) rules.set(rule, rules.get(rule) ?? one);
  const ever = (mark: 'accepted' | 'sideEffect'): Finding[] => {
    const all = [...writers.flatMap(({ findings }) => findings), ...result.findings].filter((found) => found[mark]);
    return [...new Map(all.map((found) => [JSON.stringify([found.message, found.object]), found])).values()];
  };
  return {
    result,
    unended,
    standing: past.length > 0 && result.outcome === 'ok' ? progress : undefined,
    gaps: history?.gaps ?? [],
    invocations,
    timelines: timelinesOf(result, invocations),
    acceptedRules: [...rules].map(([rule, invocation]) => ({ rule, invocation })),
    // The decision is made, so the ways round it are no longer advice.
    accepted: ever('accepted').map(({ commands, ...found }) => ({ ...found, fix: '' })),
    sideEffects: ever('sideEffect'),
  };
}

function rowOf(invocation: PastInvocation, index: number, later: PastInvocation[]): InvocationRow {
  const { command, method, exitCode, endedAt, summary, steps, writes } = invocation;
  const title = `${index + 1} ${commandTitle(command, method?.goal)}`;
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

function lifted(writes: JournalledWrite[]): string {
  const projects = writes.flatMap(({ project, outcome }) => (outcome === 'failed' ? [] : (project ?? [])));
  const names = [...new Set(projects)];
  return names.length > 0
    ? `Lifted windows in ${pluralise(names.length, 'project')}: ${listSome(names)}.`
    : 'It lifted no window.';
}

function timelinesOf({ steps: own }: Result, invocations: InvocationRow[]): Dossier['timelines'] {
  const last = invocations.findLast(({ steps }) => steps.length > 0);
  if (!last) return own.length === 0 ? [] : [layOut(own)];
  const drawn = invocations.filter((one) => one === last || (one.heldLease && one.steps.length > 0));
  return drawn.map((invocation) => {
    const { title, startedAt, steps } = invocation;
    const pending = invocation === last ? own.filter(({ status }) => status === 'pending') : [];
    return { title: `${title}, ${when(startedAt)}`, ...layOut([...steps, ...pending]) };
  });
}

/** When an invocation ended, or else was last known to be running. */
export function lastSignOf({ endedAt, startedAt, steps, writes }: InvocationRow): string {
  return endedAt ?? [startedAt, steps.at(-1)?.startedAt ?? '', writes.at(-1)?.at ?? ''].sort()[2] ?? startedAt;
}

export const secondsBetween = (from: string, to: string): number => (Date.parse(to) - Date.parse(from)) / 1000;

/** The title, the outcome in a word, and which invocation that outcome is of. */
export function headlineOf(dossier: Dossier): Record<'title' | 'verdict' | 'scope', string> {
  const { result, invocations, unended, standing, since, team } = dossier;
  const subject = team
    ? `project ${listSome(team.projects)}`
    : invocations.length > 1
      ? `record of ${invocations.length} invocations`
      : result.command.replace(/^rehearse$/, 'rehearsal');
  const rehearsal = result.rehearsal && subject !== 'rehearsal' && 'rehearsal';
  const remarks = [directionRemark(result, subject, invocations.length), rehearsal].filter(Boolean).join(', ');
  const counted = invocations.length > 1 && `The counts and findings are those of the last command that got anywhere.`;
  return {
    title: `Argo CD tracking migration: ${subject}${remarks && ` (${remarks})`}`,
    verdict: unended ? 'No result' : (standing ?? OUTCOMES[result.outcome]),
    scope: team ? '' : [counted, since].filter(Boolean).join(' '),
  };
}

/** A stretch of a timeline, whose whole length is 1. */
export interface Stretch {
  start: number;
  end: number;
}

export interface Timeline {
  steps: { step: StepResult; stretch?: Stretch }[];
}

/** No step is drawn shorter than this share of the working time. */
const SHORTEST = 0.03;

/** Lays steps out on working time alone, because a question or a pause may wait for days. */
export function layOut(steps: StepResult[]): Timeline {
  const ran = steps.filter(hasRun).sort((one, other) => (one.startedAt ?? '').localeCompare(other.startedAt ?? ''));
  const least = SHORTEST * ran.reduce((sum, { seconds }) => sum + seconds, 0) || 1;
  const total = ran.reduce((sum, { seconds }) => sum + Math.max(seconds, least), 0);
  let end = 0;
  const stretches = new Map(
    ran.map((step) => [step, { start: end, end: (end += Math.max(step.seconds, least) / total) }]),
  );
  return { steps: steps.map((step) => ({ step, stretch: stretches.get(step) })) };
}
