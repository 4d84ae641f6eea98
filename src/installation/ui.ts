import type { Finding } from '../findings/finding.ts';
import type { StepResult } from '../state/output.ts';

export interface Progress {
  /** Starts a part of the step that has a count. */
  begin(label: string, total?: number): void;
  advance(by?: number): void;
}

export interface Question<Answer extends string> {
  /** What the operator should read first. It is shown even when `--yes` answers. */
  briefing?: string[];
  findings?: Finding[];
  /** It is an offer, left out altogether where nobody can answer. */
  optional?: boolean;
  text: string;
  choices: { value: Answer; label: string }[];
  /** The answer under `--yes`. Without one, it is asked all the same. */
  assumed?: Answer;
  /** The answer with no terminal, and the one that Enter gives. */
  cautious: Answer;
}

/** A line that sums a step up, and whether the run cannot go on from it. */
export type StepEnd = { summary: string } & Pick<StepResult, 'halted'>;

/** How steps tell and ask. They know nothing of the terminal. */
export interface Ui {
  /** Someone is at a terminal, and can end a wait with Ctrl-C. */
  readonly canAsk: boolean;
  /** Prints lines that the operator has to act on, exactly as they are. Never called while a step is shown. */
  tell(lines: string[]): void;
  /** Shows one step while it runs. */
  step(name: string, work: (progress: Progress) => Promise<StepEnd>): Promise<void>;
  /** Never called while a step is shown. */
  ask<Answer extends string>(question: Question<Answer>): Promise<Answer>;
  /** Something for `-v`: a write, or a retry. */
  detail(text: string): void;
}

export const NO_PROGRESS: Progress = { begin() {}, advance() {} };

/** It shows nothing, and answers every question as `--yes` would. */
export const UNSEEN: Ui = {
  canAsk: false,
  tell() {},
  step: async (_, work) => void (await work(NO_PROGRESS)),
  ask: async ({ assumed, cautious }) => assumed ?? cautious,
  detail() {},
};

export async function agrees(ui: Ui, text: string, more: Partial<Question<string>> = {}): Promise<boolean> {
  const choices = [
    { value: 'no', label: 'No, stop here' },
    { value: 'yes', label: 'Yes' },
  ];
  return (await ui.ask({ text, choices, assumed: 'yes', cautious: 'no', ...more })) === 'yes';
}
