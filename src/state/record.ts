import { formatFor } from '../common/change-control.ts';
import type { Estimate } from '../common/freeze.ts';
import type { AppResult, Finding } from '../common/result.ts';
import { isAccepted, openBlockers } from '../findings/accept.ts';
import type { ObjectRef } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import type { Method } from '../tracking/settings.ts';
import type { Hold } from '../tracking/windows.ts';
import type { Checkpoint, Exemptions } from './checkpoint.ts';
import { stageAfter, type StageEvent } from './stages.ts';
import type { Store } from './store.ts';

/** Findings are kept by topic, so that a step which looks again replaces what was found before. */
type Topic =
  | 'installation'
  | 'gaps'
  | 'survey-gaps'
  | 'harm'
  | 'freeze-ignored'
  | 'cures'
  | 'objects'
  | 'selectors'
  | 'mentions'
  | 'routes'
  | 'trial'
  | 'stamp'
  | 'review'
  | 'manifests'
  | 'exported'
  | 'flip-effects'
  | 'holds'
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
  pastBlockers: boolean;
}

/** What a run has decided, done and found: its checkpoint, the apps in its journal, and its findings. */
export class RunRecord {
  readonly premise: Premise;
  readonly store?: Store;
  readonly supersedes: boolean;
  readonly finishedApps: Map<string, AppResult>;
  /** The apps that render, and whose manifests could not be read. */
  readonly unread: Set<string>;
  /** The route of each app: as `sync-scan` expects it, and then as `sync` has taken it. */
  readonly routes = new Map<string, Route>();
  /** The holds as they were last read from the cluster. */
  holds: Hold[] = [];
  /** How long the freeze is expected to last. It is undefined if this invocation needs none. */
  estimate?: Estimate;
  /** How long lifting the freeze is expected to take, which `--max-freeze` has to leave time for. */
  liftingMs = 0;
  /** When this invocation began its freeze. */
  frozenAt?: number;
  /** When it last ended catching up under that freeze. */
  caughtUpAt = -Infinity;
  /** Whether that freeze has reached `--max-freeze`. */
  reachedLimit = false;
  /** For each cluster, the app for which the controller has last answered since the flip. */
  readonly witnesses = new Map<string, App>();
  /** The clusters for which the controller answered no refresh just before the freeze, as when a shard is dead. */
  silentClusters = new Set<string>();
  /** The clusters whose apps the controller still compared under the old method when the review gave up on them. */
  readonly unswitchedClusters = new Set<string>();
  /** The operator was asked at the gate, and did not say yes. */
  declined = false;
  readonly #pastBlockers: boolean;

  constructor(
    readonly checkpoint: Checkpoint,
    { premise, store, supersedes, pastBlockers }: Beginning,
  ) {
    this.premise = premise;
    this.store = store;
    this.supersedes = supersedes;
    this.#pastBlockers = pastBlockers;
    this.finishedApps = new Map(store?.finishedApps(checkpoint.runId).map((app) => [app.name, app]));
    this.unread = new Set(checkpoint.unread);
  }

  get isRollback(): boolean {
    return this.checkpoint.goal.method === 'label';
  }

  get exemptions(): Exemptions {
    return this.checkpoint.exemptions;
  }

  /** A gap of the first scan stays a finding although a later scan can read that kind, since it hid selectors. */
  get findings(): Finding[] {
    const { 'survey-gaps': firstGaps = [], ...rest } = this.checkpoint.findings;
    const others = Object.values(rest).flat();
    return [...others, ...firstGaps.filter(({ message }) => !rest.gaps?.some((gap) => gap.message === message))];
  }

  advance(event: StageEvent): void {
    this.checkpoint.stage = stageAfter(this.checkpoint.stage, event);
  }

  report(topic: Topic, findings: Finding[]): void {
    this.checkpoint.findings[topic] = findings;
  }

  add(topic: Topic, ...findings: Finding[]): void {
    for (const found of findings) (this.checkpoint.findings[topic] ??= []).push(found);
  }

  /** Replaces what a topic has about one app. */
  replace(topic: Topic, app: string, findings: Finding[]): void {
    const earlier = this.checkpoint.findings[topic] ?? [];
    this.report(topic, [...earlier.filter((found) => found.app !== app), ...findings]);
  }

  accepts(finding: Parameters<typeof isAccepted>[1]): boolean {
    return isAccepted(this.checkpoint.choices.accepted, finding);
  }

  /** The blockers that stop the run here. */
  blockers(findings = this.findings): Finding[] {
    return this.#pastBlockers ? [] : openBlockers(this.checkpoint.choices.accepted, findings);
  }

  save(holdsLease: boolean): void {
    const version = formatFor(this.checkpoint.choices.sync, this.checkpoint.plan?.options.sync);
    this.store?.save({ ...this.checkpoint, version, unread: [...this.unread] }, holdsLease);
  }
}
