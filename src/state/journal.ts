import { z } from 'zod';
import { writeLineSchema } from '../cluster/writes.ts';
import { findingSchema } from '../findings/finding.ts';
import { appSchema, stepSchema } from './output.ts';

/** One `run`, `resume`, `rollback` or `release`, as it was last noted. */
export const invocationSchema = z.object({
  format: z.literal('argocd-retrack/invocation'),
  version: z.literal(1),
  id: z.string().regex(/^[\w-]+$/),
  /** A `resume` has the id of the run that it goes on with. */
  runId: z.string(),
  command: z.string(),
  /** The local user, host and process, as the Lease names them. */
  by: z.string().optional(),
  context: z.string().optional(),
  startedAt: z.string(),
  /** It is absent until the invocation has ended, and so for one that was killed. */
  endedAt: z.string().optional(),
  /** The tracking method when it began, when it was last read, and that which it aimed at. */
  method: z.object({ found: z.string(), left: z.string(), goal: z.string() }).optional(),
  /** Whether it took the Lease, without which it can have written nothing. */
  heldLease: z.boolean(),
  exitCode: z.number().optional(),
  summary: z.string().optional(),
  planId: z.string().optional(),
  /** The flags that chose the apps to finish, where only some were. */
  stage: z.string().optional(),
  /** The rules given with --accept, or by a plan. */
  accepted: z.array(z.string()),
  /** The findings that were accepted, and the side effects. A later run starts with none of them. */
  findings: z.array(findingSchema),
  steps: z.array(stepSchema),
});

export type InvocationNote = z.infer<typeof invocationSchema>;

/** One line of the journal: a write that is about to be made, one that then failed, or an app that has had its turn. */
export const entrySchema = writeLineSchema.extend({
  at: z.string(),
  step: z.string(),
  /** The id of the invocation. Version 0.1.0 and `release` give none. */
  by: z.string().optional(),
  app: appSchema.optional(),
  /** Something is left to do on that app, so it gets another turn. */
  again: z.boolean().optional(),
});
export type JournalEntry = z.infer<typeof entrySchema>;
export type Turn = Required<Pick<JournalEntry, 'app' | 'again'>>;
