import { z } from 'zod';

export const objectRef = z.object({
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
  project: z.string().optional().describe('The project of that app.'),
  object: objectRef.optional().describe('The thing to fix: for a selector, the object that holds it.'),
  related: z.array(objectRef).optional().describe('For a selector, every object that it stops or starts matching.'),
  file: z.string().optional(),
  line: z.number().optional(),
  commands: z.array(z.string()).optional().describe('Commands for a person to choose from. The tool runs none.'),
  path: z.string().optional().describe('For a selector, where it is in the object that holds it.'),
  curedByLabel: z.boolean().optional().describe('`--to annotation+label` would remove this finding.'),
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
  project: z.string().optional(),
  state: z.enum(['pending', 'synced', 'stamped', 'held', 'failed']),
  reason: z.string(),
  restored: z.boolean().optional().describe('In a rollback, whether the app is back under the label.'),
});

export const writeSortSchema = z.enum([
  'marks',
  'windows',
  'settings',
  'operation',
  'refresh',
  'probe',
  'lease-taken',
  'lease-released',
]);
export type WriteSort = z.infer<typeof writeSortSchema>;

export const objectSchema = z.object({
  object: objectRef,
  app: z.string().optional(),
  state: z.enum(['migrated', 'unmigrated', 'wrong-id', 'orphan', 'stranger', 'copy', 'exempt']),
  evidence: z.string().describe('What was read from the live object to give it this state.'),
  route: z.string().optional().describe('Why a sync passes over this object, where it does.'),
});

export type Finding = z.infer<typeof findingSchema>;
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
