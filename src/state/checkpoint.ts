import { z } from 'zod';
import type { StepName } from '../common/runbook.ts';
import { findingSchema, type Finding } from '../findings/finding.ts';
import { baselineSchema } from '../tracking/auto-sync.ts';
import { IGNORED } from '../tracking/ignore-rule.ts';
import { METHODS } from '../tracking/settings.ts';
import { approvedPlanSchema, planSchema } from './options/run-options.ts';
import { schemaOf } from './options/table.ts';
import { stepSchema } from './output.ts';
import { reactionsSchema } from './reactions.ts';

export const CHECKPOINT_VERSION = 3;

const rungSchema = z.object({ method: z.enum(METHODS), ignored: z.enum(IGNORED) });

/** The objects, by `keyOf`, that admission will not let us mark or relabel, and that the run therefore leaves alone. */
const exemptionsSchema = z.object({ marks: z.array(z.string()), relabel: z.array(z.string()) });
export type Exemptions = z.infer<typeof exemptionsSchema>;

/**
 * The record of one run. It is our own, not an XState snapshot, which has no version and hangs silently once the
 * machine has changed. A resumed run starts a fresh machine, and each step does only what is missing.
 */
export const storedSchema = z.object({
  format: z.literal('argocd-retrack/checkpoint'),
  version: z.literal([1, 2, CHECKPOINT_VERSION]),
  /** The release that wrote it. Those before 0.3.0 do not say, and released.ts reads what they left in words. */
  release: z.string().optional(),
  runId: z.string().regex(/^[\w-]+$/),
  startedAt: z.string(),
  /** If this run takes up a migration that earlier runs left short of its end, when the first of them began. */
  firstStartedAt: z.string().optional(),
  /** The UID of Argo CD's namespace, which is the same through every context and address. */
  identity: z.object({ uid: z.string(), namespace: z.string(), server: z.string() }),
  /** A method of `label` makes the run a rollback. */
  goal: z.object({ method: z.enum(METHODS), installationId: z.string().optional() }),
  /** What argocd-cm said before the flip, to the letter, so that it can be put back. */
  origin: z.object({ method: z.enum(METHODS), written: z.string().optional(), installationId: z.string().optional() }),
  /** The phase: how far the cluster has got. It has nothing to do with the stages that `--project` chooses. */
  stage: z.enum(['before-flip', 'flipping', 'flipped', 'thawed', 'finished']),
  /** The rung of the ladder on which the run last saw argocd-cm. */
  rung: rungSchema
    .extend({
      /** The controller has been seen to work on this rung. */
      settled: z.boolean(),
      /** When it was first seen to use this method, in milliseconds by the API server's clock. */
      switchedAt: z.number().optional(),
      /** The rung that the run is about to write. */
      next: rungSchema.optional(),
    })
    .optional(),
  /** The review found that the label is still needed, and changed the goal to annotation+label. */
  labelKept: z.boolean().optional(),
  /** When the stamp began, in milliseconds by the API server's clock. What Argo CD has written since is its app's. */
  stampedAt: z.number().optional(),
  /** By `keyOf`, the labels of each object that a sync around the flip could wipe. */
  remembered: z
    .record(z.string(), z.object({ uid: z.string().optional(), labels: z.record(z.string(), z.string()) }))
    .optional(),
  choices: schemaOf('stored'),
  /** The apps that `projects` and `selector` chose when the last invocation began. Absent means all. */
  chosen: z.array(z.string()).optional(),
  /** The project of each app when the last invocation began, for a team's report if that leaves no result. */
  projectOf: z.record(z.string(), z.string()).optional(),
  /** The plan that the run is held to. It is kept whole, so that `resume` needs no file. */
  plan: approvedPlanSchema.optional(),
  /** Under a plan that allows new apps, those that appeared before the flip. */
  admitted: z.array(z.string()).optional(),
  /** What was put to the gate, from which a rehearsal makes its plan. */
  atGate: planSchema.pick({ blockers: true, writes: true }).optional(),
  baseline: baselineSchema.optional(),
  /** On an installation that was already flipped, the apps that had work left. Absent means all. */
  scope: z.array(z.string()).optional(),
  /** For each app that has work again, how many of its turns in the journal no longer count. */
  reopened: z.record(z.string(), z.number()).optional(),
  /** The apps that Argo CD did not compare after the flip. They are neither synced nor relabelled. */
  unreviewed: z.array(z.string()).optional(),
  /** For each app on which someone's request met our sync, the number of its last deploy at that time. */
  metAfter: z.record(z.string(), z.number()).optional(),
  exemptions: exemptionsSchema.optional(),
  /** By `keyOf`, what admission said to the loss of a label that Git may yet turn out to declare. */
  labelsNeeded: z.record(z.string(), z.string()).optional(),
  reactions: reactionsSchema.optional(),
  steps: z.array(stepSchema),
  findings: z.record(z.string(), z.array(findingSchema)),
});

export type StoredCheckpoint = z.infer<typeof storedSchema>;
export type Checkpoint = Omit<StoredCheckpoint, 'stage'> & {
  stage: 'before-flip' | 'flipped' | 'finished';
  exemptions: Exemptions;
};

export const isFlipped = ({ stage }: Checkpoint): boolean => stage !== 'before-flip';

export const hasBegun = ({ steps }: Checkpoint, ...names: StepName[]): boolean =>
  steps.some(({ name }) => names.some((wanted) => wanted === name));

export const hasPassedGate = (run: Checkpoint): boolean => hasBegun(run, 'probe', 'stamp', 'restore-labels', 'flip');

/** Whether a run has begun to write, and has not come to its end. */
export const isUnfinished = (run: Checkpoint): boolean =>
  run.stage !== 'finished' && (isFlipped(run) || hasPassedGate(run));

/** Whether a run has set out to give objects their ids, and has not taken the installation all the way to `annotation`. */
export const hasStoppedShort = (run: Checkpoint): boolean =>
  run.goal.method === 'annotation+label' || (run.goal.method === 'annotation' && isUnfinished(run));

/** What a step has looked at. Its findings on a topic replace all that was found there before. */
export type Topic =
  | 'installation'
  | 'windows'
  | 'settings'
  | 'scan'
  /** The gaps of the scan that read the selectors, which a later scan of metadata does not make up for. */
  | 'first-scan'
  | 'neighbours'
  | 'selectors'
  | 'mentions'
  | 'apps'
  | 'operators'
  | 'renders'
  | 'plan'
  | 'marks'
  | 'reactions'
  | 'operations'
  | 'manifests'
  | 'policies'
  | 'unreviewed'
  | 'label-kept'
  | 'sync'
  | 'side-effects'
  | 'left'
  /** What has happened, and no later look could find again. */
  | 'events';

export type Found = Partial<Record<Topic, Finding[]>>;
