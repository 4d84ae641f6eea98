import { randomBytes } from 'node:crypto';
import { RetrackError } from '../common/errors.ts';
import type { StepResult } from '../common/result.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { ownName } from '../installation/lease.ts';
import type { InvocationNote } from '../state/journal.ts';
import { stageWords } from '../state/options/suggestion.ts';
import type { Result } from '../state/output.ts';

/** Keeps a note of one invocation up to date, so that `report` knows of it even if it is killed. */
export class InvocationLog {
  readonly #id = randomBytes(4).toString('hex');
  readonly #foundMethod: string;

  constructor(
    private readonly run: Run,
    private readonly steps: StepResult[],
  ) {
    this.#foundMethod = run.installation.settings.method;
  }

  /** With a result, it notes the end. A full disk stops a run at its checkpoint or journal, and never here. */
  save(result?: Result): void {
    const { installation, record } = this.run;
    try {
      record.store?.note?.(this.#note(result));
    } catch (error) {
      if (!(error instanceof RetrackError)) throw error;
      installation.session.ui.detail(`This invocation was not noted for \`report\`: ${error.message}`);
    }
  }

  #note(result?: Result): InvocationNote {
    const { installation, record } = this.run;
    const { session, controlPlane, settings } = installation;
    const { runId, goal, choices, startedAt, plan, chosen } = record.checkpoint;
    return {
      format: 'argocd-retrack/invocation',
      version: 1,
      id: this.#id,
      runId,
      command: session.options.intent,
      by: ownName(),
      context: controlPlane.context,
      startedAt: this.steps[0]?.startedAt ?? startedAt,
      endedAt: result && new Date(session.ports.clock.now()).toISOString(),
      method: { found: this.#foundMethod, left: settings.method, goal: goal.method },
      heldLease: session.lease !== undefined,
      exitCode: result?.exitCode,
      summary: result && [result.summary, result.error?.message].filter(Boolean).join(' '),
      planId: plan?.id,
      stage: chosen && stageWords(choices),
      accepted: choices.accepted,
      findings: markedFindings(record).filter(({ accepted, sideEffect }) => accepted ?? sideEffect),
      steps: this.steps,
    };
  }
}

/** A run's findings, of which those that were accepted and the side effects say so. */
export function markedFindings(record: Migration['record']): Result['findings'] {
  const sideEffects = new Set(record.under('side-effects'));
  return record.findings.map((found) => ({
    ...found,
    ...(record.accepts(found) && { accepted: true }),
    ...(sideEffects.has(found) && { sideEffect: true }),
  }));
}
