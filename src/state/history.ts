import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { RetrackError } from '../common/errors.ts';
import { readDocument, readPresent } from '../common/files.ts';
import { listSome } from '../common/text.ts';
import { directionTo } from '../tracking/direction.ts';
import type { Checkpoint } from './checkpoint.ts';
import { invocationSchema, type InvocationNote, type JournalEntry } from './journal.ts';
import { entriesIn } from './store.ts';

export interface JournalledWrite extends Omit<JournalEntry, 'by' | 'failed' | 'app' | 'again'> {
  command: string;
  /** `unconfirmed` is for one that got no answer, and for those of a step in which the process was killed. */
  outcome: 'made' | 'failed' | 'unconfirmed';
}

export interface PastInvocation extends Omit<InvocationNote, 'format' | 'version' | 'id'> {
  writes: JournalledWrite[];
}

/** All that has been done to an installation from one state folder. */
export interface History {
  /** The earliest first. */
  invocations: PastInvocation[];
  /** What could not be read, and is therefore missing. */
  gaps: string[];
}

/** It changes no file, since a run may be under way. */
export function readHistory(folder: string, checkpoint: Checkpoint | undefined): History {
  const gaps: string[] = [];
  const noted = new Map<string | undefined, PastInvocation>(
    readNotes(folder, gaps).map(({ format, version, id, ...note }) => [id, { ...note, writes: [] }]),
  );
  const unnoted: PastInvocation[] = [];
  readEach(folder, /^journal-(.+)\.jsonl$/, 'journal', gaps, (file, bytes, runId) => {
    const damaged: string[] = [];
    const own: PastInvocation[] = [];
    for (const { line, entry } of entriesIn(bytes)) {
      if (!entry) damaged.push(String(line));
      else if (!entry.app) take(noted.get(entry.by) ?? invocationOf(entry, runId, own), entry);
    }
    if (damaged.length > 0) gaps.push(`The journal ${file} is damaged at line ${listSome(damaged)}.`);
    if (runId === checkpoint?.runId) complete(own, checkpoint, [...noted.values()]);
    unnoted.push(...own);
  });
  const invocations = [...noted.values(), ...unnoted].sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  for (const invocation of invocations) if (!invocation.endedAt) doubtLastWrites(invocation);
  return { invocations, gaps };
}

export function readNotes(folder: string, gaps: string[] = []): InvocationNote[] {
  const notes: InvocationNote[] = [];
  readEach(folder, /^invocation-(.+)\.json$/, 'invocation', gaps, (file, bytes) => {
    notes.push(readDocument(file, bytes, { name: 'invocation', version: 1, remedy: '' }, invocationSchema));
  });
  return notes;
}

function readEach(
  folder: string,
  pattern: RegExp,
  what: string,
  gaps: string[],
  read: (file: string, bytes: Buffer, id: string) => void,
): void {
  for (const name of readdirSync(folder).sort()) {
    const [id, file] = [pattern.exec(name)?.[1], join(folder, name)];
    try {
      if (id !== undefined) read(file, readPresent(file, what), id);
    } catch (error) {
      if (!(error instanceof RetrackError)) throw error;
      gaps.push(error.message);
    }
  }
}

function take({ writes }: PastInvocation, { by, command, failed, ...details }: JournalEntry): void {
  if (command !== undefined) writes.push({ ...details, command, outcome: 'made' });
  const write = failed && writes.findLast((one) => one.command === failed.command && one.outcome === 'made');
  if (write) write.outcome = failed.mayBeMade ? 'unconfirmed' : 'failed';
}

/** `release` and version 0.1.0 leave no note, but their lines begin by taking the Lease, which names its holder. */
function invocationOf({ at, step, sort, holder: by }: JournalEntry, runId: string, earlier: PastInvocation[]) {
  let current = earlier.at(-1);
  const isRetry = current?.by === by && current?.writes.every((write) => write.sort === 'lease-taken');
  if (!current || (by !== undefined && !isRetry)) {
    const name = runId === 'release' ? runId : current ? 'resume' : 'run';
    const empty = { accepted: [], findings: [], steps: [], writes: [] };
    earlier.push((current = { runId, command: name, by, startedAt: at, heldLease: true, ...empty }));
  }
  if (step === 'restore-labels' || step === 'unstamp') current.command = 'rollback';
  if (sort === 'lease-released') current.endedAt = at;
  return current;
}

/** Gives the invocations without a note what the checkpoint of their run still knows. */
function complete(unnoted: PastInvocation[], checkpoint: Checkpoint, noted: PastInvocation[]): void {
  const { goal, origin, choices, steps } = checkpoint;
  const known = new Set(noted.flatMap((one) => one.steps.map(({ startedAt }) => startedAt)));
  for (const step of steps.filter(({ startedAt }) => !known.has(startedAt))) {
    const { startedAt = '' } = step;
    const last = unnoted.at(-1);
    const owner = unnoted.find(({ writes }) => startedAt <= (writes.at(-1)?.at ?? ''));
    (owner ?? (last?.endedAt ? undefined : last))?.steps.push(step);
  }
  let method: string = origin.method;
  for (const invocation of unnoted) {
    const found = method;
    const flips = invocation.writes.filter(({ sort }) => sort === 'settings');
    if (flips.length > 0) method = flips.at(-1)?.step === 'undo' ? origin.method : goal.method;
    invocation.method = { found, left: method, goal: goal.method };
    invocation.accepted = choices.accepted;
    const { command, resumedBy } = directionTo(goal);
    invocation.command = { run: command, resume: resumedBy }[invocation.command] ?? invocation.command;
  }
}

function doubtLastWrites({ writes, steps }: PastInvocation): void {
  const step = writes.at(-1)?.step;
  if (steps.findLast(({ name }) => name === step)?.status === 'done') return;
  for (const write of writes.slice(writes.findLastIndex((one) => one.step !== step) + 1)) {
    if (write.outcome === 'made') write.outcome = 'unconfirmed';
  }
}
