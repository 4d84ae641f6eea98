import { z } from 'zod';

/** A stretch of time in which a window of ours was on at least one whole project. */
export const freezePeriodSchema = z.object({
  stopped: z.enum(['all-syncs', 'auto-sync']).describe('`auto-sync` follows `all-syncs` once people can sync again.'),
  from: z.string(),
  to: z.string().optional().describe('It is absent while the freeze lasts, or if the run did not see it end.'),
});
export type FreezePeriod = z.infer<typeof freezePeriodSchema>;

const rangeSchema = z.object({ low: z.number(), high: z.number() });

export const estimateSchema = z.object({
  allSyncsSeconds: rangeSchema,
  autoSyncSeconds: rangeSchema.describe('The whole freeze, which --max-freeze bounds.'),
  basis: z.string().describe('What was timed on this installation, and what was assumed.'),
});
export type Estimate = z.infer<typeof estimateSchema>;

export const freezeSchema = z.object({
  estimate: estimateSchema.optional(),
  allSyncsSeconds: z.number().optional().describe('For how long nobody could sync.'),
  autoSyncSeconds: z.number().optional().describe('For how long auto-sync was stopped, that time included.'),
  periods: z.array(freezePeriodSchema).optional(),
});
