import { appendFileSync, mkdirSync, statSync, truncateSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { messageOf, RetrackError } from '../common/errors.ts';
import { readDocument, readIfPresent } from '../common/files.ts';
import { TOOL } from '../tracking/id.ts';
import { CHECKPOINT_VERSION, storedSchema, type Checkpoint } from './checkpoint.ts';
import { entrySchema, type InvocationNote, type JournalEntry, type Turn } from './journal.ts';
import { typedCheckpoint, typedEntry } from './released.ts';

/** Where a run keeps its checkpoint and journal. */
export interface Store {
  readonly folder?: string;
  load(): Checkpoint | undefined;
  /** Without the Lease, a run yields to any other that has saved since. */
  save(checkpoint: Checkpoint, holdsLease: boolean): void;
  append(runId: string, entry: JournalEntry): void;
  /** Keeps what an invocation has done so far, for `report`. The lines that are appended from then on name it. */
  note?(invocation: InvocationNote): void;
  /** A torn last line is cut off, unless the journal may belong to a run that is still writing it. */
  turns(runId: string, tornLine?: 'cut' | 'leave'): Turn[];
}

export function stateRoot(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), TOOL);
}

export function defaultFolder({ namespace, uid }: Checkpoint['identity']): string {
  return join(stateRoot(), `${namespace}-${uid.replace(/\W/g, '').slice(0, 12)}`);
}

/** Apps go to the journal, one line each, so that the checkpoint is written per step and never per app. */
export function fileStore(folder: string): Store {
  const file = join(folder, 'checkpoint.json');
  const journal = (runId: string): string => join(folder, `journal-${runId}.jsonl`);
  // A file system hands out a freed inode again, so that alone cannot tell one save from a later one.
  const stamp = (): string | undefined => {
    const stats = statSync(file, { throwIfNoEntry: false, bigint: true });
    return stats && `${stats.ino} ${stats.mtimeNs} ${stats.size}`;
  };
  const remedy = 'Move it aside and use `argocd-retrack run`, which finishes the job from what the cluster shows.';
  let seen: string | undefined;
  let by: string | undefined;
  return {
    folder,
    load() {
      const bytes = readIfPresent(file, 'checkpoint');
      if (!bytes) return undefined;
      seen = stamp();
      const format = { name: 'checkpoint', version: CHECKPOINT_VERSION, remedy };
      return typedCheckpoint(readDocument(file, bytes, format, storedSchema));
    },
    save(checkpoint, holdsLease) {
      writing(file, () => {
        if (!holdsLease && stamp() !== seen) return;
        saveFile(folder, 'checkpoint.json', JSON.stringify(checkpoint));
        seen = stamp();
      });
    },
    append(runId, entry) {
      writing(journal(runId), () => {
        mkdirSync(folder, { recursive: true, mode: 0o700 });
        appendFileSync(journal(runId), `${JSON.stringify({ ...entry, by })}\n`, { mode: 0o600 });
      });
    },
    note(invocation) {
      by = invocation.id;
      saveFile(folder, `invocation-${by}.json`, JSON.stringify(invocation));
    },
    turns(runId, tornLine = 'cut') {
      const bytes = readIfPresent(journal(runId), 'journal') ?? Buffer.alloc(0);
      // A kill or a full disk can tear the last line. Its write was never made.
      const whole = bytes.lastIndexOf('\n') + 1;
      if (whole < bytes.length && tornLine === 'cut') {
        writing(journal(runId), () => truncateSync(journal(runId), whole));
      }
      const turns: Turn[] = [];
      for (const { line, entry } of entriesIn(bytes)) {
        if (!entry) throw new RetrackError(`Line ${line} of the journal ${journal(runId)} is damaged.`, remedy);
        turns.push(...turnIn(entry));
      }
      return turns;
    },
  };
}

/** For a rehearsal, which reads no checkpoint and leaves none. */
export function memoryStore(): Store & { journal: JournalEntry[] } {
  const entries: (JournalEntry & { runId: string })[] = [];
  let saved: Checkpoint | undefined;
  return {
    journal: entries,
    load: () => structuredClone(saved),
    save: (checkpoint) => void (saved = structuredClone(checkpoint)),
    append: (runId, entry) => void entries.push({ ...entry, runId }),
    turns: (runId) => entries.filter((entry) => entry.runId === runId).flatMap(turnIn),
  };
}

/** Replaces a private file whole, or not at all. */
export function saveFile(folder: string, name: string, text: string): void {
  writing(join(folder, name), () => {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileAtomic.sync(join(folder, name), text, { mode: 0o600 });
  });
}

function writing(path: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    if (error instanceof RetrackError) throw error;
    throw new RetrackError(
      `Cannot write ${path}: ${messageOf(error)}`,
      'Free some space, or choose a place that you may write to.',
    );
  }
}

/** The whole lines of a journal. A damaged one has no entry. */
export function* entriesIn(bytes: Buffer): Generator<{ line: number; entry?: JournalEntry }> {
  for (let line = 1, start = 0, end; (end = bytes.indexOf('\n', start)) >= 0; line++, start = end + 1) {
    let entry;
    try {
      entry = typedEntry(entrySchema.parse(JSON.parse(bytes.toString('utf8', start, end))));
    } catch {
      // The caller decides what that means.
    }
    yield { line, entry };
  }
}

const turnIn = ({ app, again = false }: JournalEntry): Turn[] => (app ? [{ app, again }] : []);
