import { randomBytes } from 'node:crypto';
import type { Run } from '../../steps/step.ts';
import { RetrackError } from '../common/errors.ts';
import { ownName } from '../installation/lease.ts';
import type { InvocationNote } from '../state/journal.ts';
import { stageWords } from '../state/options/suggestion.ts';
import type { Result, StepResult } from '../state/output.ts';
import { markedFindings } from '../state/record.ts';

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
      record.beginning.store?.note?.(this.#note(result));
    } catch (error) {
      if (!(error instanceof RetrackError)) throw error;
      installation.session.ui.detail(`This invocation was not noted for \`report\`: ${error.message}`);
    }
  }

  #note(result?: Result): InvocationNote {
    const { installation, record } = this.run;
    const { session, context, settings } = installation;
    const { runId, goal, choices, startedAt, plan, chosen } = record.checkpoint;
    return {
      format: 'argocd-retrack/invocation',
      version: 1,
      id: this.#id,
      runId,
      command: session.options.intent,
      by: ownName(),
      context,
      startedAt: this.steps[0]?.startedAt ?? startedAt,
      endedAt: result && new Date(session.now()).toISOString(),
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
