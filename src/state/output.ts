import { z } from 'zod';
import { appSchema, commitSchema, findingSchema, objectSchema, stepSchema, writeSortSchema } from '../common/result.ts';
import { planSchema } from './options/plan-format.ts';

const names = z.array(z.string());

const STOP_REASONS = {
  done: 'It came to its end.',
  'stage-done': 'It finished the chosen apps, and others are left.',
  paused: '--until or --step paused it.',
  handover: 'It stopped while it waited for a commit to argocd-cm. Do not merge that until a run is waiting again.',
  declined: 'Nobody said yes.',
  blocker: 'A blocker is not accepted.',
  'plan-differs': 'The installation is not as in the plan.',
  reaction: 'An operator changed something in answer to a write.',
  'label-kept': 'The review found that the label is still needed, so Argo CD tracks by annotation+label.',
  halted: 'Something else went wrong that the findings name, such as a sync that failed.',
  interrupted: 'Ctrl-C or a signal ended it.',
  error: 'It failed; see `error`.',
};

export type StopReason = keyof typeof STOP_REASONS;

/** The one document that `-o json` prints. Fields may be added, never changed. */
export const resultSchema = z.object({
  schemaVersion: z.literal(1),
  command: z.string(),
  outcome: z.enum(['ok', 'attention', 'incomplete', 'error']),
  exitCode: z.number(),
  rehearsal: z.boolean().optional().describe('True when the steps ran on an in-memory copy.'),
  stoppedAt: z.string().optional().describe('The state of the statechart in which the command ended.'),
  summary: z.string().optional(),
  installation: z
    .object({
      context: z.string(),
      server: z.string(),
      namespace: z.string(),
      version: z.string(),
      labelKey: z.string(),
      method: z.string().describe('The effective tracking method when it was last read.'),
      target: z.string(),
      installationId: z.string().optional(),
    })
    .optional(),
  steps: z.array(stepSchema),
  findings: z.array(findingSchema),
  apps: z.array(appSchema),
  objects: z.array(objectSchema),
  writes: z
    .array(
      z.object({
        step: z.string(),
        command: z.string(),
        sort: writeSortSchema.optional(),
        of: z.string().optional().describe('The app that is written, or whose object is.'),
        project: z.string().optional().describe('The project whose windows are written.'),
      }),
    )
    .optional()
    .describe('In a rehearsal, every write as the command that a person would type.'),
  run: z
    .object({
      stage: z.string().optional().describe('From the checkpoint: before-flip, flipped or finished.'),
      startedAt: z.string().optional(),
      stateDir: z.string().optional(),
      leaseHolder: z.string().optional().describe('Who is running a migration now.'),
    })
    .optional()
    .describe('Where the saved run stands, from `status`.'),
  present: z
    .object({ method: z.string(), objects: z.record(z.string(), z.number()) })
    .optional()
    .describe('In a rehearsal, the real installation: its tracking method, and how many objects are in each state.'),
  handover: z
    .array(commitSchema)
    .optional()
    .describe('Where argocd-cm has an owner, the commits that are left, in their order.'),
  stopReason: z
    .enum(Object.keys(STOP_REASONS) as StopReason[])
    .optional()
    .describe(
      Object.entries(STOP_REASONS)
        .map(([reason, meaning]) => `${reason}: ${meaning}`)
        .join('\n'),
    ),
  plan: planSchema.optional().describe('In a rehearsal that came to its end, what `run --plan` holds a run to.'),
  planId: z.string().optional().describe('The id of the plan that the run was held to.'),
  stage: z
    .object({ projects: names.optional(), selector: z.string().optional().describe('On the labels of Applications.') })
    .optional()
    .describe('The choice of apps to finish, where there was one.'),
  left: z
    .array(z.object({ project: z.string(), apps: names }))
    .optional()
    .describe('After a stage, and in `status`, the apps that are still to be finished.'),
  holds: z
    .array(
      z.object({
        app: z.string(),
        reason: z.string(),
        since: z.string().optional(),
        ageSeconds: z.number().optional().describe('A hold that version 0.1.0 made has neither this nor `since`.'),
      }),
    )
    .optional()
    .describe('In `status`, every hold that an earlier release has left.'),
  diagnosis: z
    .object({
      state: z.enum(['harmed', 'at-risk', 'unknown', 'sound']),
      verdict: z.string(),
      done: names.describe('The damage done, in sentences. The findings name every object.'),
      toCome: names,
      notKnown: names,
    })
    .optional()
    .describe('From `verify`, `audit` and `status`, whether an installation that tracks by annotation is harmed.'),
  next: z.array(z.string()).optional().describe('The commands to type next.'),
  error: z.object({ message: z.string(), remedy: z.string() }).optional(),
});

export type Result = z.infer<typeof resultSchema>;
