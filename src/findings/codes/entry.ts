import type { Finding } from '../../common/result.ts';

export interface Entry {
  severity: Finding['severity'];
  title: string;
  reason: string;
  fix: string;
  /** Keeping the label removes it, and its fix says so. */
  curedByLabel?: true;
  /** What it makes of the outcome, beyond what its severity does. */
  outcome?: 'attention' | 'incomplete';
}

type Text = Omit<Entry, 'severity'>;
export const blocker = (text: Text): Entry => ({ severity: 'blocker', ...text });
export const warning = (text: Text): Entry => ({ severity: 'warning', ...text });
export const info = (text: Text): Entry => ({ severity: 'info', ...text });

export const KEEP_LABEL = 'Keep the label with `--to annotation+label`';
