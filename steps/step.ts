import type { Route } from '../src/apps/sync/route.ts';
import type { Write } from '../src/cluster/writes.ts';
import type { AppList } from '../src/installation/apps.ts';
import type { Installation } from '../src/installation/installation.ts';
import type { Inventory } from '../src/installation/inventory/inventory.ts';
import type { StepEnd } from '../src/installation/ui.ts';
import type { Marker } from '../src/marks/marker.ts';
import { reactionFindings } from '../src/marks/reactions/verdicts.ts';
import type { Owner } from '../src/setting/owner.ts';
import type { Found } from '../src/state/checkpoint.ts';
import type { StopReason } from '../src/state/output.ts';
import type { RunRecord } from '../src/state/record.ts';

/** What `preflight` makes. */
export interface Run {
  installation: Installation;
  record: RunRecord;
  /** Who has to write argocd-cm, if we must not. */
  owner?: Owner;
  /** The apps as `preflight` listed them, which the first scan need not list again. */
  listed?: AppList;
}

/** All that the steps after the first scan work on. They hand each wing the parts that it needs. */
export interface Migration extends Run {
  inventory: Inventory;
  marker: Marker;
  /** The route of each app: as `sync-scan` expects it, and then as `sync` has taken it. */
  routes: Map<string, Route>;
  /** By app with auto-sync: its last deploy when this invocation settled whether it renders at random. */
  judged: Map<string, number>;
  /** By app: the revision and spec at which its manifests were read, and as JSON the few that may be synced as its proof. */
  readings: Map<string, { occasion: string; forProof?: string }>;
}

export interface StepOutput<Outcome extends string = never> extends StepEnd {
  /** They replace what was found before on the same topics. */
  findings?: Found;
  /** What the later steps work on, from a step that makes it. */
  made?: Run | Migration;
  /** Without one, the run goes on to the next step. */
  outcome?: Outcome;
  /** Why, if the outcome is `stop`. Without it, the open blockers give the reason. */
  reason?: StopReason;
}

/** The output of a step from which the run cannot go on. */
export function stop({ marker }: Migration, summary: string, findings?: Found): StepOutput<'stop'> {
  return {
    summary,
    outcome: 'stop',
    halted: 'stopped',
    findings: { ...findings, reactions: reactionFindings(marker) },
  };
}

/**
 * One step of the runbook. It looks at the cluster and does only what is missing, so a resume is the same as a run. Each
 * of its calls is retried until `--timeout` while a server is away, and it writes only while the Lease is still ours. The
 * table of steps in docs/architecture.md is written from `about`, `writes` and `asks`.
 */
export interface Step<Outcome extends string = never, Input = Migration> {
  /** What it does, which `--step` also shows. */
  about: string;
  /** All that it may write besides the Lease. The guard refuses anything else, and any write without the Lease. */
  writes: readonly Write[];
  /** The other ways in which it can end than by going on. The statechart says where each leads. */
  outcomes: Record<Outcome, string>;
  /** It only prepares the change of method, so nothing of it is missing once that has been made. */
  prepares?: true;
  /** It only asks, and is neither shown as progress nor recorded. Its one write, after a yes, is the Lease. */
  asks?: true;
  /** Lines for the operator to act on, which are printed just before the step begins. */
  announce?(input: Input): string[];
  perform(input: Input): Promise<StepOutput<Outcome>>;
}

/** How a command ends. `stopped` needs an operator, and `paused` is the operator's own wish. */
export type Ending = 'done' | 'paused' | 'stopped' | 'failed' | 'interrupted';

/** Whether a command only looks at an installation that tracks by annotation, and so can say whether it is harmed. */
export function isDiagnosing({ session, settings }: Installation): boolean {
  return settings.method !== 'label' && ['audit', 'verify'].includes(session.options.intent);
}
