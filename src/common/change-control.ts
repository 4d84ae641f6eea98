import { z } from 'zod';

const names = z.array(z.string());

export const SYNC_SCOPES = ['all', 'canary', 'none'] as const;
export type SyncScope = (typeof SYNC_SCOPES)[number];

/** The format of a plan or checkpoint. Format 2 adds `--sync none`, and only a file that needs it has that number. */
export const formatFor = (...scopes: (SyncScope | undefined)[]): 1 | 2 => (scopes.includes('none') ? 2 : 1);

const stageSchema = z.object({
  projects: names.optional(),
  selector: z.string().optional().describe('On the labels of Applications.'),
});

/** What a rehearsal would do, in the terms in which a run is held to it. */
export const planSchema = z.object({
  version: z.literal([1, 2], 'expected the number 1 or 2; for a higher one, upgrade argocd-retrack'),
  id: z.string().describe('A checksum of the other fields but `madeAt`. It shows damage, and is no signature.'),
  madeAt: z.string(),
  installation: z.object({
    uid: z.string().describe("The UID of Argo CD's namespace, which is the same through every context and address."),
    namespace: z.string(),
    server: z.string(),
    labelKey: z.string(),
    method: z.string().describe('The tracking method before the run.'),
    installationId: z.string().optional(),
  }),
  options: z.object({
    to: z.enum(['annotation', 'annotation+label']),
    installationId: z.string().optional(),
    sync: z.enum(SYNC_SCOPES),
    canary: z.string().optional(),
    excluded: names,
    accepted: names,
    grep: names,
    maxFreezeMs: z.number().optional(),
    settleMs: z.number().optional(),
    ...stageSchema.shape,
  }),
  apps: names,
  chosen: names.optional().describe('In the plan of one stage, the apps that it finishes.'),
  clusters: names.describe('The address of each cluster that an app deploys to.'),
  blockers: names.describe('Every blocker, accepted or not, and every accepted orphan, as --accept would name it.'),
  writes: z.array(z.enum(['stamp', 'freeze', 'flip', 'sync', 'relabel'])).describe('The sorts of write.'),
});
export type ChangePlan = z.infer<typeof planSchema>;

const STOP_REASONS = {
  done: 'It came to its end.',
  'stage-done': 'It finished the chosen apps, and others are left.',
  paused: '--until or --step paused it.',
  handover: 'It waits for the setting to be committed to Git and rolled out. This is expected.',
  declined: 'Nobody said yes.',
  blocker: 'A blocker is not accepted.',
  'plan-differs': 'The installation is not as in the plan.',
  reaction: 'An operator changed something in answer to a write.',
  'freeze-limit': 'The freeze reached --max-freeze before the flip, and was lifted.',
  undone: 'The review found a blocker, and the flip was undone.',
  halted: 'Something else went wrong that the findings name, such as a sync that failed.',
  interrupted: 'Ctrl-C or a signal ended it.',
  error: 'It failed; see `error`.',
};
export type StopReason = keyof typeof STOP_REASONS;

/** The fields of the result that a pipeline or a change review reads. */
export const CHANGE_CONTROL_FIELDS = {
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
  stage: stageSchema.optional().describe('The choice of apps to finish, where there was one.'),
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
    .describe('In `status`, every hold.'),
};
