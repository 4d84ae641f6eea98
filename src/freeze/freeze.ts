import { LimitReached } from '../common/errors.ts';
import type { FreezePeriod } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { App } from '../tracking/app.ts';

/** The freeze that this invocation has begun, with what the steps learn under it. The step `freeze` makes it. */
export class Freeze {
  /** How long lifting it is expected to take, which `--max-freeze` has to leave time for. */
  liftingMs = 0;
  /** When the run last ended catching up under it. */
  caughtUpAt?: number;
  reachedLimit = false;
  /** For each cluster, the app for which the controller has last answered since the flip. */
  readonly witnesses = new Map<string, App>();
  /** The clusters whose apps the controller still compared under the old method when the review gave up on them. */
  readonly unswitchedClusters = new Set<string>();
  readonly #began: number;

  constructor(
    private readonly run: Run,
    /** The clusters for which the controller answered no refresh just before, as when a shard is dead. */
    readonly silentClusters = new Set<string>(),
  ) {
    this.#began = run.installation.session.ports.clock.now();
    noteFreeze(run, 'all-syncs');
  }

  /**
   * Does work that the freeze waits for, and breaks it off in time to lift the freeze within `--max-freeze`. It resolves
   * with undefined if it did so. A write that is under way is never broken off.
   */
  async within<T extends NonNullable<unknown>>(work: () => Promise<T>): Promise<T | undefined> {
    const { installation, record } = this.run;
    const { session } = installation;
    const { maxFreezeMs } = record.checkpoint.choices;
    // The time that a rehearsal takes on its copy says nothing about the real freeze.
    if (maxFreezeMs === undefined || session.options.rehearsing) return work();
    try {
      return await session.until(this.#began + maxFreezeMs - this.liftingMs, work);
    } catch (error) {
      if (!(error instanceof LimitReached)) throw error;
      const message = `The freeze reached the limit of ${maxFreezeMs / 1000} s in the step ${session.step}.`;
      if (!this.reachedLimit) record.report('limit', [finding('freeze-limit-reached', message)]);
      this.reachedLimit = true;
      return undefined;
    }
  }
}

/** What the steps between `freeze` and `thaw` work on. */
export interface Frozen extends Migration {
  freeze: Freeze;
}

export function noteFreeze({ installation, record }: Run, stopped: FreezePeriod['stopped'] | 'nothing'): void {
  record.noteFreeze(stopped, installation.session.ports.clock.now());
}
