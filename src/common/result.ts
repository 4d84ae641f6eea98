import { z } from 'zod';
import { CHANGE_CONTROL_FIELDS } from './change-control.ts';
import { freezeSchema } from './freeze.ts';

const objectRef = z.object({
  cluster: z.string(),
  group: z.string(),
  kind: z.string(),
  namespace: z.string(),
  name: z.string(),
});

export const findingSchema = z.object({
  code: z.string().describe('Stable; `argocd-retrack explain CODE` describes it.'),
  severity: z.enum(['blocker', 'warning', 'info']),
  message: z.string(),
  fix: z.string(),
  app: z.string().optional().describe('namespace/name'),
  object: objectRef.optional().describe('The thing to fix: for a selector, the object that holds it.'),
  related: z.array(objectRef).optional().describe('For a selector, every object that it stops or starts matching.'),
  file: z.string().optional(),
  line: z.number().optional(),
  commands: z.array(z.string()).optional().describe('Commands for a person to choose from. The tool runs none.'),
  accepted: z.boolean().optional(),
  sideEffect: z.boolean().optional().describe('It is about a change to something that one of our objects owns.'),
});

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
  state: z.enum(['pending', 'synced', 'stamped', 'held', 'failed']),
  reason: z.string(),
});

const objectSchema = z.object({
  object: objectRef,
  app: z.string().optional(),
  state: z.enum(['migrated', 'unmigrated', 'wrong-id', 'orphan', 'stranger', 'copy', 'exempt']),
  evidence: z.string().describe('What was read from the live object to give it this state.'),
  route: z.string().optional().describe('Why a sync passes over this object, where it does.'),
});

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
    .array(z.object({ step: z.string(), command: z.string() }))
    .optional()
    .describe('In a rehearsal, every write as the command that a person would type.'),
  run: z
    .object({
      stage: z.string().optional().describe('From the checkpoint: before-flip, flipping, flipped, thawed or finished.'),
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
  freeze: freezeSchema.optional().describe('How long the freeze is expected to last, and how long it did.'),
  ...CHANGE_CONTROL_FIELDS,
  next: z.array(z.string()).optional().describe('The commands to type next.'),
  error: z.object({ message: z.string(), remedy: z.string() }).optional(),
});

export type Result = z.infer<typeof resultSchema>;
export type Finding = z.infer<typeof findingSchema>;
export type StepResult = z.infer<typeof stepSchema>;
export type AppResult = z.infer<typeof appSchema>;
export type ObjectResult = z.infer<typeof objectSchema>;
