import { isDeepStrictEqual } from 'node:util';
import type { WritePermit } from '../cluster/writes.ts';
import { keyOf, type ObjectRef } from '../common/kube-object.ts';
import { packageVersion } from '../common/process.ts';
import { isAccepted, type Subject } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import type { App } from '../tracking/app.ts';
import { directionTo, type Direction } from '../tracking/direction.ts';
import { CHECKPOINT_VERSION, type Checkpoint, type Found, type Topic } from './checkpoint.ts';
import type { RunOptions } from './options/run-options.ts';
import { AppProgress } from './progress.ts';
import { ReactionLog, reactionsSchema } from './reactions.ts';
import type { Store } from './store.ts';

const RELEASE = packageVersion();
type Course = 'runId' | 'startedAt' | 'firstStartedAt' | 'goal' | 'origin' | 'rung';
type Decisions = 'choices' | 'exemptions' | 'stampedAt' | 'labelsNeeded' | 'remembered';

/** What a run is heading for, and what it has decided on the way. It is all that a check may know of the run. */
export interface Aim extends Readonly<Pick<Checkpoint, Course | Decisions>> {
  direction: Direction;
  accepts: (found: Subject) => boolean;
}

export interface Beginning {
  /** The commands that only read have none. */
  store?: Store;
  /** It would replace another run's unfinished checkpoint, which stays until this run has passed its gate. */
  supersedes: boolean;
  /** The invocation. In a rehearsal, blockers are reported and stop nothing. */
  session: { options: RunOptions; lease?: WritePermit };
}

/** What a run has decided, done and found. Only steps see its checkpoint; others go through its methods. */
export class RunRecord {
  readonly progress: AppProgress;
  readonly reactions: ReactionLog;
  /** The operator was asked at the gate, and did not say yes. */
  declined = false;

  constructor(
    readonly checkpoint: Checkpoint,
    readonly beginning: Beginning,
  ) {
    this.progress = new AppProgress(checkpoint, beginning.store?.turns(checkpoint.runId));
    this.reactions = new ReactionLog((checkpoint.reactions ??= reactionsSchema.parse({})));
  }

  get direction(): Direction {
    return directionTo(this.checkpoint.goal);
  }

  get aim(): Aim {
    const { runId, startedAt, firstStartedAt, goal, origin, rung } = this.checkpoint;
    const { choices, exemptions, stampedAt, labelsNeeded, remembered } = this.checkpoint;
    const { direction, accepts } = this;
    return {
      runId,
      startedAt,
      firstStartedAt,
      goal,
      origin,
      rung,
      choices,
      exemptions,
      stampedAt,
      labelsNeeded,
      remembered,
      direction,
      accepts,
    };
  }

  get findings(): Finding[] {
    return findingsIn(this.checkpoint);
  }

  under(...topics: Topic[]): Finding[] {
    return topics.flatMap((topic) => this.checkpoint.findings[topic] ?? []);
  }

  report(found: Found): void {
    for (const [topic, findings] of Object.entries(found)) {
      this.checkpoint.findings[topic] = findings.filter(({ code }) => !this.direction.moot.includes(code));
    }
  }

  /** Adds a finding at once, for what must outlive an error or a kill in the middle of a step. */
  note(topic: Topic, found: Finding): void {
    const findings = (this.checkpoint.findings[topic] ??= []);
    if (!findings.some((other) => isSame(found, other))) findings.push(found);
  }

  drop(topic: Topic, isOver: (found: Finding) => boolean): void {
    this.report({ [topic]: this.under(topic).filter((found) => !isOver(found)) });
  }

  /** Has the run leave an object's marks as they are. */
  exempt(object: ObjectRef): void {
    this.checkpoint.exemptions.marks.push(keyOf(object));
  }

  async remember(labels: Checkpoint['remembered']): Promise<void> {
    if (isDeepStrictEqual(labels, this.checkpoint.remembered)) return;
    this.checkpoint.remembered = labels;
    await this.save();
  }

  /** Nothing in the cluster will show that a request was lost, so this saves at once. It stands until a later deploy. */
  async noteLostRequests({ name, lastDeploy }: Pick<App, 'name' | 'lastDeploy'>, findings: Finding[]): Promise<void> {
    if (findings.length === 0) return;
    for (const found of findings) this.note('events', found);
    this.checkpoint.metAfter = { ...this.checkpoint.metAfter, [name]: lastDeploy };
    await this.save();
  }

  readonly accepts = (found: Subject): boolean => isAccepted(this.checkpoint.choices.accepted, found);

  /** The blockers that stop the run here. */
  blockers(findings = this.findings): Finding[] {
    if (this.beginning.session.options.rehearsing) return [];
    return findings.filter((found) => found.severity === 'blocker' && !this.accepts(found));
  }

  /** Saves the checkpoint under the Lease. Until the run has one, only `wind-down` may save. */
  async save(): Promise<void> {
    const { lease } = this.beginning.session;
    await lease?.require();
    if (lease) this.saveNow(true);
  }

  saveNow(holdsLease: boolean): void {
    this.beginning.store?.save({ ...this.checkpoint, version: CHECKPOINT_VERSION, release: RELEASE }, holdsLease);
  }
}

const isSame = (one: Finding, other: Finding): boolean =>
  one.message === other.message && one.code === other.code && isDeepStrictEqual(one.object, other.object);

/** What was kept from earlier is left out where the latest scan shows it too. */
export function findingsIn({ findings }: Checkpoint): Finding[] {
  const { 'first-scan': firstGaps = [], events = [], ...latest } = findings;
  const kept = [...events, ...firstGaps].filter((found) => !latest.scan?.some((other) => isSame(found, other)));
  return [...Object.values(latest).flat(), ...kept];
}

/** A run's findings, of which those that were accepted and the side effects say so. */
export function markedFindings(record: RunRecord): Finding[] {
  const sideEffects = new Set(record.under('side-effects'));
  return record.findings.map((found) => ({
    ...found,
    ...(record.accepts(found) && { accepted: true }),
    ...(sideEffects.has(found) && { sideEffect: true }),
  }));
}
