import type { JournalEntry } from '../state/store.ts';

/** A merge patch, with the reading that it was made from. */
export interface Change {
  patch: object;
  before?: object;
}

/** The journal's line for a write. */
export function entryOfWrite(command: string, _change?: Change): Omit<JournalEntry, 'at' | 'step'> {
  return { command };
}
