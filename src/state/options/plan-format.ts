import { z } from 'zod';
import { schemaOf } from './table.ts';

const names = z.array(z.string());

/** What a rehearsal would do, in the terms in which a run is held to it. */
export const planSchema = z.object({
  version: z.literal([1, 2, 3], 'expected the number 1, 2 or 3; for a higher one, upgrade argocd-retrack'),
  id: z
    .string()
    .describe(
      'A checksum of the whole output but its dates, or in format 1 of the plan alone. It shows damage, and is no signature.',
    ),
  madeAt: z.string(),
  installation: z.object({
    uid: z.string().describe("The UID of Argo CD's namespace, which is the same through every context and address."),
    namespace: z.string(),
    server: z.string(),
    labelKey: z.string(),
    method: z.string().describe('The tracking method before the run.'),
    installationId: z.string().optional(),
  }),
  options: schemaOf('planned', 'to'),
  apps: names,
  chosen: names.optional().describe('In the plan of one stage, the apps that it finishes.'),
  clusters: names.describe('The address of each cluster that an app deploys to.'),
  blockers: names.describe('Every blocker, accepted or not, and every accepted orphan, as --accept would name it.'),
  writes: z
    .array(z.enum(['probe', 'stamp', 'flip', 'ignore-rule', 'sync', 'relabel', 'freeze']))
    .describe('The sorts of write. Only formats 1 and 2 have `freeze`.'),
});
export type ChangePlan = z.infer<typeof planSchema>;

export const approvedPlanSchema = planSchema.extend({ file: z.string() });

export type ApprovedPlan = z.infer<typeof approvedPlanSchema>;
