import { hasFault, RetrackError } from '../common/errors.ts';
import { dig, isRecord } from '../common/values.ts';
import type { JournalEntry } from '../state/store.ts';
import { LAST_APPLIED } from '../tracking/id.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY } from '../tracking/settings.ts';

/** A merge patch, with the reading that it was made from. */
export interface Change {
  patch: object;
  before?: object;
}

type Entry = Omit<JournalEntry, 'at' | 'step'>;

export const NOT_KEPT = '(not kept)';
/** The maps in which a patch changes single fields. Any other field is replaced whole. */
const MAPS = ['metadata', 'metadata/labels', 'metadata/annotations', 'data', 'spec', 'spec/extraConfig', 'status'];
/** Beside the labels and annotations that we write, the only fields whose values are known to hold no secret. */
const KEPT = ['syncWindows', 'resourceTrackingMethod', METHOD_KEY, INSTALLATION_ID_KEY];

/** The journal's line for a write. `replaced` has the shape of the patch, and null for a field that was absent. */
export function entryOfWrite(command: string, change?: Change): Entry {
  return { command, replaced: change?.before && replacedBy(change.patch, change.before, []) };
}

function replacedBy(patch: object, before: object, parent: string[]): Record<string, unknown> {
  const isMark = parent.length === 2 && parent[0] === 'metadata';
  const fields = Object.entries(patch).flatMap(([field, value]: [string, unknown]): [string, unknown][] => {
    if (value === undefined || field === 'resourceVersion') return [];
    const path = [...parent, field];
    if (isRecord(value) && MAPS.includes(path.join('/'))) {
      const inner = replacedBy(value, before, path);
      return Object.keys(inner).length > 0 ? [[field, inner]] : [];
    }
    const old = dig(before, ...path) ?? null;
    return [[field, old === null || (isMark ? field !== LAST_APPLIED : KEPT.includes(field)) ? old : NOT_KEPT]];
  });
  return Object.fromEntries(fields);
}

interface Journal {
  beforeWrite(command: string, change?: Change): void;
  journal(entry: Entry): void;
}

/** One write on its way. Its line in the journal comes first, so a second line has to say if it then failed. */
export class PendingWrite {
  #noted = false;
  /** An attempt got no clear refusal. It may have been made, and may be why the next attempt is refused. */
  #unanswered = false;

  constructor(
    private readonly journal: Journal,
    private readonly command: string,
    private readonly change?: Change,
  ) {}

  /** Journals the write, once for all its attempts. */
  note(): void {
    if (!this.#noted) this.journal.beforeWrite(this.command, this.change);
    this.#noted = true;
  }

  async attempt<T>(send: () => Promise<T>): Promise<T> {
    try {
      return await send();
    } catch (error) {
      const throttled = error instanceof RetrackError && error.retryAfterMs !== undefined;
      this.#unanswered ||= !throttled && !hasFault(error, 'conflict', 'forbidden', 'refused', 'missing');
      throw error;
    }
  }

  /** Journals that no attempt succeeded, and throws the error on. Its message is left out, as it can quote an object. */
  fail(error: unknown): never {
    try {
      if (this.#noted) this.journal.journal({ failed: { command: this.command, mayBeMade: this.#unanswered } });
    } catch {
      // The operator needs the error of the write more than that of the journal, which its next line will raise.
    }
    throw error;
  }
}
