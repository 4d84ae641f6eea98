import type { Method } from '../tracking/settings.ts';
import type { ApprovedPlan, Choices } from './checkpoint.ts';

export interface RunOptions extends Partial<Choices> {
  intent: 'audit' | 'verify' | 'run' | 'resume' | 'rollback' | 'status' | 'release' | 'snapshot';
  context?: string;
  namespace?: string;
  to?: Method;
  installationId?: string;
  plan?: ApprovedPlan;
  concurrency: number;
  timeoutMs: number;
  /** Ask before each step. */
  stepwise?: boolean;
  /** Report blockers and go on, as a rehearsal does. */
  pastBlockers?: boolean;
}
