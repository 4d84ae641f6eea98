import { setMaxListeners } from 'node:events';
import pMap from 'p-map';
import { guard } from '../cluster/guard.ts';
import type { Ports } from '../cluster/ports.ts';
import type { Write, WritePermit } from '../cluster/writes.ts';
import { hasFault, type RetrackError } from '../common/errors.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import type { JournalEntry } from '../state/journal.ts';
import type { RunOptions } from '../state/options/run-options.ts';
import type { Store } from '../state/store.ts';
import { NO_PROGRESS, type Progress, type Ui } from './ui.ts';

export interface Surroundings {
  ports: Ports;
  ui: Ui;
  signal: AbortSignal;
  openStore(identity: Checkpoint['identity']): Store;
}

const TIDYING_MS = 30_000;

/** One invocation's way to the world and to the operator: guarded ports, the terminal, waits and retries. */
export class Session {
  readonly ports: Ports;
  readonly ui: Ui;
  readonly openStore: Surroundings['openStore'];
  readonly concurrency: number;
  timeoutMs: number;
  progress: Progress = NO_PROGRESS;
  /** The step that is running, and the sorts of write that it may make. */
  step = 'preflight';
  allowed: readonly Write[] = [];
  /** Writes are refused without it. */
  lease?: WritePermit;
  /** Where writes are journalled. If it is `optional`, a full disk does not stop them. */
  #journal?: { store: Store; runId: string; optional: boolean };
  readonly #failure = new AbortController();
  #signal: AbortSignal;

  constructor(
    readonly options: RunOptions,
    surroundings: Surroundings,
  ) {
    this.ui = surroundings.ui;
    this.openStore = (identity) => surroundings.openStore(identity);
    this.#signal = anyOf(surroundings.signal, this.#failure.signal);
    this.timeoutMs = options.timeoutMs;
    this.concurrency = options.concurrency;
    this.ports = guard(surroundings.ports, this);
  }

  /** Says when the caller's calls and waits have to end. */
  get signal(): AbortSignal {
    return this.#signal;
  }

  enter(step: string, allowed: readonly Write[]): void {
    this.step = step;
    this.allowed = allowed;
  }

  journalTo(store: Store, runId: string, optional = false): void {
    this.#journal = { store, runId, optional };
  }

  journal(entry: Omit<JournalEntry, 'at' | 'step'>): void {
    if (entry.command) this.ui.detail(entry.command);
    // The run that took the Lease over may be writing the same journal.
    if (this.lease?.isLost) this.#failure.signal.throwIfAborted();
    try {
      const at = new Date(this.now()).toISOString();
      this.#journal?.store.append(this.#journal.runId, { at, step: this.step, ...entry });
    } catch (error) {
      if (!this.#journal?.optional) throw error;
    }
  }

  /** Ends the run from outside a step, as when the Lease is lost. */
  fail(error: unknown): void {
    this.#failure.abort(error);
  }

  /** From here on nothing interrupts the run, and no wait is long: what is left is tidying. */
  windUp(): void {
    this.#signal = anyOf();
    this.timeoutMs = Math.min(this.timeoutMs, TIDYING_MS);
    this.progress = NO_PROGRESS;
    // The probes and the Lease have to go even if the journal cannot be written.
    if (this.#journal) this.#journal.optional = true;
  }

  now(): number {
    return this.ports.clock.now();
  }

  sleep(milliseconds: number): Promise<void> {
    return this.ports.clock.sleep(milliseconds, this.signal);
  }

  onRetry(error: RetrackError): void {
    this.ui.detail(`retrying: ${error.message}`);
  }

  /** Works on several items at a time. After a failure it starts no more, and lets those under way finish first. */
  async map<T, R>(items: readonly T[], work: (item: T) => Promise<R>, label?: string, most = Infinity): Promise<R[]> {
    if (label) this.progress.begin(label, items.length);
    const failures: unknown[] = [];
    const attempt = async (item: T): Promise<R | undefined> => {
      if (failures.length > 0) return undefined;
      const result = await work(item).catch((error: unknown) => void failures.push(error));
      if (label) this.progress.advance();
      return result;
    };
    const results = await pMap(items, attempt, { concurrency: Math.min(this.concurrency, most) });
    if (failures.length > 0) throw failures[0];
    return results as R[];
  }

  /** Polls until `look` gives something, or until a deadline that is fixed at the first look. */
  async poll<T>(look: () => Promise<T | undefined>, limitMs = this.timeoutMs): Promise<T | undefined> {
    const deadline = this.now() + limitMs;
    for (let pause = 150; ; pause = Math.min(pause * 1.4, 3000)) {
      const seen = await look();
      if (seen !== undefined || this.now() >= deadline) return seen;
      await this.sleep(Math.min(pause, deadline - this.now()));
    }
  }

  /** Repeats a read-then-write for as long as someone else gets there first. */
  async retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
    const deadline = this.now() + this.timeoutMs;
    for (let tries = 1, pause = 20; ; tries++, pause = Math.min(pause * 2, 2000)) {
      try {
        return await attempt();
      } catch (error) {
        // A process that was suspended past the deadline meets one conflict, which is no reason to give up.
        if (!hasFault(error, 'conflict') || (tries > 1 && this.now() >= deadline)) throw error;
        this.onRetry(error);
        await this.sleep(pause * Math.random());
      }
    }
  }
}

function anyOf(...signals: AbortSignal[]): AbortSignal {
  const signal = AbortSignal.any(signals);
  // Every call under way listens to it.
  setMaxListeners(0, signal);
  return signal;
}
