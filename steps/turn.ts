import { hasFault } from '../src/common/errors.ts';
import type { AppResult } from '../src/state/output.ts';
import { finding } from './catalogue.ts';
import type { Migration } from './step.ts';

/** How an app's turn has ended. One that failed gets another turn in any case. */
export type Ended = AppResult & { again?: boolean };

/** A logged-out CLI or a dead API server would fail every app alike, so only an answer about this app fails just it. */
export function failedTurn(name: string, error: unknown): Ended {
  if (!hasFault(error, 'refused', 'forbidden', 'conflict')) throw error;
  return { name, state: 'failed', reason: error.message };
}

export function endTurn({ installation, record }: Migration, { again = false, ...result }: Ended): void {
  const { name, state, reason } = result;
  const turn = { app: result, again: again || state === 'failed' };
  installation.session.journal(turn);
  record.progress.finish(turn);
  if (state === 'failed') record.note('sync', finding('sync-failed', `${name}: ${reason}`, { app: name }));
}
