import { z } from 'zod';
import { keyOf, kindName, objectRef, type GroupKind, type ObjectRef } from '../common/kube-object.ts';
import { MARKS, type Mark } from '../tracking/direction.ts';

/** An operator may answer the id, which is an annotation, and not the label, or the other way round. */
const markSchema = z.enum(MARKS);

/** All that is stored of an owned object. It has nothing that is derived from the object's content. */
const traceSchema = z.object({
  /** As `nameOf` gives it. */
  name: z.string(),
  uid: z.string(),
  /** Its generation, or its resourceVersion if it has none. */
  version: z.string(),
  unwell: z.boolean().optional(),
  /** It may come or go with no write of ours, as a finished Job or the pod of a rollout does. */
  passing: z.boolean().optional(),
  /** Kubernetes made it for a workload, so its creation says nothing that the workload does not. */
  derived: z.boolean().optional(),
  /** The object does not own it. It counts only for as long as its pod template has one of the object's marks. */
  loose: z.boolean().optional(),
});
export type Trace = z.infer<typeof traceSchema>;

const familySchema = z.object({ owner: traceSchema, owned: z.array(traceSchema) });
export type TracedFamily = z.infer<typeof familySchema>;

const verdictSchema = z.object({
  /** The object that was tried. */
  object: objectRef,
  /** What changed in answer. With none, the operator did not react. */
  changes: z.array(z.string()),
  /** The sorts of change that also came to an object of the kind that was not written. */
  noise: z.array(z.string()).optional(),
  /** One of them is to a Secret, a ConfigMap or a volume that was there before. */
  lostData: z.boolean().optional(),
  removal: z.boolean(),
  /** An earlier run found it. */
  inherited: z.boolean().optional(),
});
export type Verdict = z.infer<typeof verdictSchema>;

/** An object that is about to be written, or has been, and has not yet been seen to settle. */
const watchSchema = z.object({
  object: objectRef,
  mark: markSchema,
  removal: z.boolean(),
  /** The value of that mark before the write. */
  was: z.string().optional(),
  before: familySchema,
  /** The sorts of change that came to what it owns before the write. */
  noise: z.array(z.string()).optional(),
  /** Its write is among the `writes`. */
  counted: z.boolean().optional(),
  /** What it has led to is known, and only its health is still awaited. */
  judged: z.boolean().optional(),
});
export type Watch = z.infer<typeof watchSchema>;

/** What a run has learnt about how operators answer its writes. */
export const reactionsSchema = z.object({
  /** By `Kind.group`. */
  verdicts: z.record(z.string(), z.partialRecord(markSchema, verdictSchema)).default({}),
  watches: z.array(watchSchema).default([]),
  /** By `Kind.group` and mark: a try whose changes may have had another cause. */
  doubts: z.record(z.string(), verdictSchema).default({}),
  /** By `keyOf`: how often each object that was watched has been written. */
  writes: z.record(z.string(), z.number()).default({}),
  /** By `keyOf`: what each custom object owned before the run's first write. */
  baseline: z.record(z.string(), familySchema).optional(),
});
export type Reactions = z.infer<typeof reactionsSchema>;

/** What a new run takes over from the last: the reactions that were seen, so that no second object pays for them. */
export function inheritedReactions(earlier: Reactions | undefined): Reactions | undefined {
  if (!earlier) return undefined;
  const reactions = reactionsSchema.parse({ watches: earlier.watches });
  for (const [kind, verdicts] of Object.entries(earlier.verdicts)) {
    for (const mark of markSchema.options) {
      const verdict = verdicts[mark];
      if (verdict?.changes.length) (reactions.verdicts[kind] ??= {})[mark] = { ...verdict, inherited: true };
    }
  }
  return reactions;
}

/** The one way to change that. */
export class ReactionLog {
  constructor(readonly stored: Readonly<Reactions>) {}

  verdictsOn(kind: GroupKind): Partial<Record<Mark, Verdict>> {
    return this.stored.verdicts[kindName(kind)] ?? {};
  }

  doubtOn(kind: GroupKind, mark: Mark): Verdict | undefined {
    return this.stored.doubts[`${kindName(kind)} ${mark}`];
  }

  doubt(mark: Mark, verdict: Verdict): void {
    this.stored.doubts[`${kindName(verdict.object)} ${mark}`] = verdict;
  }

  decide(mark: Mark, verdict: Verdict): void {
    (this.stored.verdicts[kindName(verdict.object)] ??= {})[mark] = verdict;
    delete this.stored.doubts[`${kindName(verdict.object)} ${mark}`];
  }

  open(watch: Watch): Watch {
    this.stored.watches.push(watch);
    return watch;
  }

  noteWritten(watch: Watch): void {
    if (!watch.counted) this.stored.writes[keyOf(watch.object)] = this.timesWritten(watch.object) + 1;
    watch.counted = true;
  }

  noteJudged(watch: Watch): void {
    watch.judged = true;
  }

  close(watch: Watch): void {
    Object.assign(this.stored, { watches: this.stored.watches.filter((other) => other !== watch) });
  }

  timesWritten(object: ObjectRef): number {
    return this.stored.writes[keyOf(object)] ?? 0;
  }

  /** What an earlier invocation has noted of the same object stays. */
  noteBaseline(families: Record<string, TracedFamily>): void {
    Object.assign(this.stored, { baseline: { ...families, ...this.stored.baseline } });
  }
}
