import type { ObjectRef } from '../common/kube-object.ts';
import { packageVersion } from '../common/process.ts';
import type { Finding } from '../common/result.ts';
import { isAccepted, openBlockers } from '../findings/accept.ts';
import type { Rung } from '../tracking/ladder.ts';
import { CHECKPOINT_VERSION, type Checkpoint, type Exemptions } from './checkpoint.ts';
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
  | 'cures'
  | 'damage'
  | 'objects'
  | 'selectors'
  | 'mentions'
  | 'routes'
  | 'renders'
  | 'probes'
  | 'trial'
  | 'policies'
  | 'stamp'
  | 'rungs'
  | 'rule'
  | 'operations'
  | 'label-kept'
  | 'flip-effects'
  | 'manifests'
  | 'exported'
  | 'old-windows'
  | 'old-freeze'
  | 'stamps'
  | 'settings'
  | 'sync'
  | 'requests'
  | 'unreviewed'
  | 'ids'
  | 'foreseen'
  | 'reactions'
  | 'side-effects'
  | 'plan';

/** The one object of an app that is synced, or why none is. */
export interface Route {
  object?: ObjectRef;
  obstacle?: string;
  /** The objects that their manifests ruled out, by `keyOf`, with the reason. */
  passed?: Map<string, string>;
}

/** What the cluster showed when the run's stage was decided. `confirm` checks that it still does. */
export interface Premise {
  rung: Rung;
  /** An earlier release has left a freeze, which the run has to lift. */
  oldFreeze: boolean;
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
  /** The operator was asked at the gate, and did not say yes. */
  declined = false;
  readonly #rehearsing: boolean;

  constructor(
    readonly checkpoint: Checkpoint,
    { premise, store, supersedes, rehearsing }: Beginning,
  ) {
    this.premise = premise;
    this.store = store;
    this.supersedes = supersedes;
    this.#rehearsing = rehearsing;
    this.progress = new AppProgress(checkpoint, store?.turns(checkpoint.runId));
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

  under(...topics: Topic[]): Finding[] {
    return topics.flatMap((topic) => this.checkpoint.findings[topic] ?? []);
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
    const version = CHECKPOINT_VERSION;
    this.store?.save({ ...this.checkpoint, version, release: RELEASE, unread: [...this.progress.unread] }, holdsLease);
  }
}

/** A gap of the first scan stays a finding although a later scan can read that kind, since it hid selectors. */
export function findingsIn({ findings }: Checkpoint): Finding[] {
  const { 'survey-gaps': firstGaps = [], ...rest } = findings;
  const others = Object.values(rest).flat();
  return [...others, ...firstGaps.filter(({ message }) => !rest.gaps?.some((gap) => gap.message === message))];
}
