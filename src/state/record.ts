import { packageVersion } from '../common/process.ts';
import type { Estimate, Finding, FreezePeriod } from '../common/result.ts';
import { isAccepted, openBlockers } from '../findings/accept.ts';
import type { ObjectRef } from '../kube/object.ts';
import type { Method } from '../tracking/settings.ts';
import type { Hold, Project } from '../tracking/windows.ts';
import type { Checkpoint, Exemptions } from './checkpoint.ts';
import { phaseAfter, type PhaseEvent } from './phases.ts';
import { AppProgress } from './progress.ts';
import type { Store } from './store.ts';

const RELEASE = packageVersion();

/** Findings are kept by topic, so that a step which looks again replaces what was found before. */
type Topic =
  | 'installation'
  | 'gaps'
  | 'survey-gaps'
  | 'harm'
  | 'freeze-ignored'
  | 'cures'
  | 'damage'
  | 'objects'
  | 'selectors'
  | 'mentions'
  | 'routes'
  | 'trial'
  | 'policies'
  | 'stamp'
  | 'review'
  | 'manifests'
  | 'exported'
  | 'flip-effects'
  | 'holds'
  | 'threats'
  | 'ownership'
  | 'stamps'
  | 'settings'
  | 'sync'
  | 'requests'
  | 'estimate'
  | 'limit'
  | 'ambiguous'
  | 'unreviewed'
  | 'ids'
  | 'foreseen'
  | 'reactions'
  | 'side-effects'
  | 'plan'
  | 'freeze';

/** The one object of an app that is synced, or why none is. */
export interface Route {
  object?: ObjectRef;
  obstacle?: string;
  /** The objects that their manifests ruled out, by `keyOf`, with the reason. */
  passed?: Map<string, string>;
}

/** What the cluster showed when the run's stage was decided. `confirm` checks that it still does. */
export interface Premise {
  method: Method;
  freeze: 'none' | 'expiring' | 'permanent';
}

export interface Beginning {
  premise: Premise;
  /** The commands that only read have none. */
  store?: Store;
  /** It would replace another run's unfinished checkpoint, which stays until this run has passed its gate. */
  supersedes: boolean;
  /** Blockers are reported and stop nothing, as in a rehearsal. */
  rehearsing: boolean;
}

/** What a run has decided, done and found: its checkpoint, the progress of its apps, and its findings. */
export class RunRecord {
  readonly premise: Premise;
  readonly store?: Store;
  readonly supersedes: boolean;
  readonly progress: AppProgress;
  /** The route of each app: as `sync-scan` expects it, and then as `sync` has taken it. */
  readonly routes = new Map<string, Route>();
  /** The holds as they were last read from the cluster. */
  holds: Hold[] = [];
  /** The projects whose windows were then still in our name, though none of them was ours. */
  unreturned: Project[] = [];
  /** How long the freeze is expected to last. It is undefined if this invocation needs none. */
  estimate?: Estimate;
  /** In a repair, the only projects that are frozen. */
  freezeScope?: Set<string>;
  /** The operator was asked at the gate, and did not say yes. */
  declined = false;
  readonly #rehearsing: boolean;
  /** The period of the freeze that lasts now. */
  #period?: FreezePeriod;

  constructor(
    readonly checkpoint: Checkpoint,
    { premise, store, supersedes, rehearsing }: Beginning,
  ) {
    this.premise = premise;
    this.store = store;
    this.supersedes = supersedes;
    this.#rehearsing = rehearsing;
    this.progress = new AppProgress(checkpoint, store?.turns(checkpoint.runId));
    // The freeze of a run that was killed may have ended since, at a time that nobody saw.
    const last = checkpoint.freezes?.at(-1);
    if (premise.freeze !== 'none' && !last?.to) this.#period = last;
  }

  get isRollback(): boolean {
    return this.checkpoint.goal.method === 'label';
  }

  get exemptions(): Exemptions {
    return this.checkpoint.exemptions;
  }

  get findings(): Finding[] {
    return findingsIn(this.checkpoint);
  }

  isInFreezeScope({ project }: { project: string }): boolean {
    return this.freezeScope?.has(project) ?? true;
  }

  under(...topics: Topic[]): Finding[] {
    return topics.flatMap((topic) => this.checkpoint.findings[topic] ?? []);
  }

  /** Notes what the freeze stops from now on, or that it is over. */
  noteFreeze(stopped: FreezePeriod['stopped'] | 'nothing', now: number): void {
    if (this.#period?.stopped === stopped) return;
    const at = new Date(now).toISOString();
    if (this.#period) this.#period.to = at;
    this.#period = stopped === 'nothing' ? undefined : { stopped, from: at };
    if (this.#period) (this.checkpoint.freezes ??= []).push(this.#period);
  }

  advance(event: PhaseEvent): void {
    this.checkpoint.stage = phaseAfter(this.checkpoint.stage, event);
  }

  report(topic: Topic, findings: Finding[]): void {
    this.checkpoint.findings[topic] = findings;
  }

  add(topic: Topic, ...findings: Finding[]): void {
    for (const found of findings) (this.checkpoint.findings[topic] ??= []).push(found);
  }

  clear(...topics: Topic[]): void {
    for (const topic of topics) this.report(topic, []);
  }

  keep(topic: Topic, stands: (found: Finding) => boolean): void {
    this.report(topic, this.under(topic).filter(stands));
  }

  /** Replaces what a topic has about one app. */
  replace(topic: Topic, app: string, findings: Finding[]): void {
    this.keep(topic, (found) => found.app !== app);
    this.add(topic, ...findings);
  }

  accepts(finding: Parameters<typeof isAccepted>[1]): boolean {
    return isAccepted(this.checkpoint.choices.accepted, finding);
  }

  /** The blockers that stop the run here. */
  blockers(findings = this.findings): Finding[] {
    return this.#rehearsing ? [] : openBlockers(this.checkpoint.choices.accepted, findings);
  }

  save(holdsLease: boolean): void {
    // Only a checkpoint that version 0.2.0 could not read has format 2.
    const version = this.checkpoint.choices.sync === 'none' ? 2 : (this.checkpoint.plan?.version ?? 1);
    this.store?.save({ ...this.checkpoint, version, release: RELEASE, unread: [...this.progress.unread] }, holdsLease);
  }
}

/** A gap of the first scan stays a finding although a later scan can read that kind, since it hid selectors. */
export function findingsIn({ findings }: Checkpoint): Finding[] {
  const { 'survey-gaps': firstGaps = [], ...rest } = findings;
  const others = Object.values(rest).flat();
  return [...others, ...firstGaps.filter(({ message }) => !rest.gaps?.some((gap) => gap.message === message))];
}
