import { appendFileSync, mkdirSync, statSync, truncateSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { messageOf, RetrackError } from '../common/errors.ts';
import { readDocument, readIfPresent } from '../common/files.ts';
import type { InvocationNote } from '../common/history.ts';
import { type AppResult, appSchema } from '../common/result.ts';
import { TOOL } from '../tracking/id.ts';
import { type Checkpoint, CHECKPOINT_VERSION, checkpointSchema } from './checkpoint.ts';

/** One line of the journal: a write that is about to be made, one that then failed, or an app that is finished. */
const entrySchema = z.object({
  at: z.string(),
  step: z.string(),
  /** The id of the invocation. Version 0.1.0 and `release` give none. */
  by: z.string().optional(),
  command: z.string().optional(),
  replaced: z.record(z.string(), z.unknown()).optional(),
  failed: z.object({ command: z.string(), mayBeMade: z.boolean() }).optional(),
  app: appSchema.optional(),
});
export type JournalEntry = z.infer<typeof entrySchema>;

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
  finishedApps(runId: string, tornLine?: 'cut' | 'leave'): AppResult[];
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
      return readDocument(file, bytes, format, checkpointSchema);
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
    finishedApps(runId, tornLine = 'cut') {
      const bytes = readIfPresent(journal(runId), 'journal') ?? Buffer.alloc(0);
      // A kill or a full disk can tear the last line. Its write was never made.
      const whole = bytes.lastIndexOf('\n') + 1;
      if (whole < bytes.length && tornLine === 'cut') {
        writing(journal(runId), () => truncateSync(journal(runId), whole));
      }
      const apps: AppResult[] = [];
      for (const { line, entry } of entriesIn(bytes)) {
        if (!entry) throw new RetrackError(`Line ${line} of the journal ${journal(runId)} is damaged.`, remedy);
        if (entry.app) apps.push(entry.app);
      }
      return apps;
    },
  };
}

/** The whole lines of a journal. A damaged one has no entry. */
export function* entriesIn(bytes: Buffer): Generator<{ line: number; entry?: JournalEntry }> {
  for (let line = 1, start = 0, end; (end = bytes.indexOf('\n', start)) >= 0; line++, start = end + 1) {
    let entry;
    try {
      entry = entrySchema.parse(JSON.parse(bytes.toString('utf8', start, end)));
    } catch {
      // The caller decides what that means.
    }
    yield { line, entry };
  }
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
    finishedApps: (runId) => entries.flatMap((entry) => (entry.runId === runId ? (entry.app ?? []) : [])),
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
