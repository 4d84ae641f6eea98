import { z } from 'zod';
import { writeSortSchema } from '../cluster/writes.ts';
import { objectRef } from '../common/kube-object.ts';
import { findingSchema } from '../findings/finding.ts';
import { OBJECT_STATE_NAMES } from '../tracking/ownership.ts';
import { planSchema } from './options/run-options.ts';

const names = z.array(z.string());

export const stepSchema = z.object({
  name: z.string(),
  status: z.enum(['done', 'skipped', 'pending', 'failed', 'interrupted']),
  halted: z
    .enum(['waiting', 'stopped'])
    .optional()
    .describe('The step is `done`, but the run could not go on from it. `waiting` is for a commit, and is expected.'),
  seconds: z.number(),
  startedAt: z.string().optional(),
  summary: z.string().optional(),
});

export const appSchema = z.object({
  name: z.string().describe('namespace/name'),
  project: z.string().optional(),
  state: z.enum(['pending', 'synced', 'stamped', 'held', 'failed']),
  reason: z.string(),
  restored: z.boolean().optional().describe('In a rollback, whether the app is back under the label.'),
});

export const objectSchema = z.object({
  object: objectRef,
  app: z.string().optional(),
  state: z.enum(OBJECT_STATE_NAMES),
  evidence: z.string().describe('What was read from the live object to give it this state.'),
  route: z.string().optional().describe('Why a sync passes over this object, where it does.'),
});

export type StepResult = z.infer<typeof stepSchema>;
export type AppResult = z.infer<typeof appSchema>;
export type ObjectResult = z.infer<typeof objectSchema>;

/** One commit that the owner of argocd-cm has to make. */
export const commitSchema = z.object({
  method: z.string().describe('The tracking method once it has arrived.'),
  ignored: z.string().describe('The mark that the ignore rule then hides: nothing, label or id.'),
  data: z.record(z.string(), z.string().nullable()).describe('The keys of argocd-cm to set. null removes one.'),
  text: z.string().describe("The same in the owner's own form, to paste."),
});
export type Commit = z.infer<typeof commitSchema>;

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

const MEANINGS = Object.entries(STOP_REASONS).map(([reason, meaning]) => `${reason}: ${meaning}`);

export type StopReason = keyof typeof STOP_REASONS;

/** The one document that `-o json` prints. Fields may be added. One that changes or goes needs an upgrade step in the changelog. */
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
    .describe(MEANINGS.join('\n')),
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
      wrongNow: names.optional().describe('What is wrong, with nothing to show that a change of method caused it.'),
      toCome: names,
      notKnown: names,
    })
    .optional()
    .describe('From `verify`, `audit` and `status`, whether an installation that tracks by annotation is harmed.'),
  next: z.array(z.string()).optional().describe('The commands to type next.'),
  error: z.object({ message: z.string(), remedy: z.string() }).optional(),
});

export type Result = z.infer<typeof resultSchema>;
