import { join } from 'node:path';
import { stringifyChunked } from '@discoveryjs/json-ext';
import { needsAttention } from '../../steps/catalogue.ts';
import { Interrupted, RetrackError } from '../common/errors.ts';
import { pluralise } from '../common/text.ts';
import { dig } from '../common/values.ts';
import type { Progress, Question, StepEnd, Ui } from '../installation/ui.ts';
import { visible } from '../report/wording.ts';
import type { Flags } from '../state/options/table.ts';
import type { Result } from '../state/output.ts';
import { saveFile, stateRoot } from '../state/store.ts';
import { causeChain } from './causes.ts';
import { Meter } from './meter.ts';
import { fits, oneScreen, type Screen } from './screen.ts';
import { aimFinding, aimResult } from './suggested-commands.ts';
import { closingLines, findingLines, line, resultLines, styleFor, type Style } from './text.ts';

const WHOLE_OUTPUT = 'last-output.txt';
/** A question, its choices and the hint below them. */
const PROMPT_ROWS = 4;
const HALT_MARKS = { stopped: '!', waiting: '…' };
const REDRAW_MS = 100;
const PLAIN_PROGRESS_MS = 5000;

/** Shows progress and asks questions, with listr2 and inquirer at a terminal and with plain lines anywhere else. */
export class Terminal implements Ui {
  readonly canAsk: boolean;
  /** With `-o json`, stdout is kept for the document. */
  readonly #out: NodeJS.WriteStream;
  readonly #style: Style;
  /** The findings that the gate has shown, which the summary need not repeat. */
  readonly #shown = new Set<string>();

  constructor(
    private readonly flags: Flags,
    private readonly signal: AbortSignal,
  ) {
    this.#out = flags.output === 'json' ? process.stderr : process.stdout;
    this.#style = styleFor(this.#out, Boolean(flags.verbose));
    this.canAsk = Boolean(process.stdin.isTTY && this.#out.isTTY);
  }

  async step(name: string, work: (progress: Progress) => Promise<StepEnd>): Promise<void> {
    const draws = this.#out === process.stdout && this.#out.isTTY && !this.flags.verbose && process.env.TERM !== 'dumb';
    return draws ? this.#drawn(name, work) : this.#plain(name, work);
  }

  async ask<Answer extends string>(question: Question<Answer>): Promise<Answer> {
    const { briefing = [], findings = [], text, choices, assumed, cautious, optional } = question;
    const settled = this.flags.yes && assumed !== undefined ? assumed : this.canAsk ? undefined : cautious;
    if (optional && settled !== undefined) return settled;
    const unseen = findings.filter((found) => found.severity !== 'info' && !this.#shown.has(found.message));
    const aimed = unseen.map((found) => aimFinding(found, this.flags));
    const brief = briefing.map((text) => this.#style.fold(visible(text).trimStart(), /^ */.exec(text)?.[0]));
    const tail = brief.length > 0 ? ['', ...brief, ''] : [''];
    const lines = [...findingLines(aimed, this.#style), ...tail];
    const room = { columns: this.#out.columns, rows: this.#out.rows - PROMPT_ROWS };
    const file = aimed.length > 0 && this.#keepRest(lines, room, (style) => findingLines(aimed, style));
    this.say(file ? oneScreen(aimed, ['All findings are in', file, ...tail], this.#style, room) : lines);
    if (!file) for (const { message } of unseen) this.#shown.add(message);
    if (settled !== undefined) return settled;

    const { default: inquirer } = await import('inquirer');
    const prompt = inquirer.createPromptModule({ output: this.#out, signal: this.signal });
    const options = choices.map(({ value, label }) => ({ value, name: label }));
    try {
      const { answer } = await prompt<{ answer: string }>({
        type: 'select',
        name: 'answer',
        message: visible(text),
        choices: options,
        default: cautious,
      });
      return answer as Answer;
    } catch (error) {
      // Ctrl-C at a prompt reaches inquirer, and not the process's own handler.
      if (error instanceof Error && /^(Exit|Abort)PromptError$/.test(error.name)) throw new Interrupted();
      throw error;
    }
  }

  detail(text: string): void {
    if (this.flags.verbose) this.say([`  ${visible(text)}`]);
  }

  tell(lines: string[]): void {
    this.say(lines.map(visible));
  }

  say(lines: string[]): void {
    this.#out.write(lines.map((line) => `${line}\n`).join(''));
  }

  warn(text: string): void {
    process.stderr.write(`\n${text}\n`);
  }

  /** Prints a result as text. Findings that were already shown are left out, unless they need attention. */
  show(result: Result): void {
    const fresh = result.findings.filter(
      (found) => !this.#shown.has(found.message) || found.sideEffect || needsAttention(found),
    );
    const lines = resultLines(result, fresh, this.#style);
    const file = this.#keepRest(lines, this.#out, (style) => resultLines(result, result.findings, style));
    if (file) {
      const { handover = [], next } = result;
      const commits =
        handover.length > 0 ? `, with ${pluralise(handover.length, 'commit')} for the owner of argocd-cm,` : '';
      const closing = closingLines({ ...result, next: next?.slice(0, 1) }, this.#style);
      this.say(oneScreen(fresh, [`The whole result${commits} is in`, file, ...closing], this.#style, this.#out));
    } else this.say(lines);
    for (const { message } of fresh) this.#shown.add(message);
  }

  finish(result: Result): void {
    const spelt = aimResult(result, this.flags);
    if (this.flags.output === 'json') {
      // The document can have tens of megabytes. Parts that wait for a pipe take far less memory as bytes than as text.
      for (const part of stringifyChunked(spelt)) process.stdout.write(Buffer.from(part));
      process.stdout.write('\n');
    } else this.show(spelt);
    if (!spelt.error) return;
    const { bad } = styleFor(process.stderr, false);
    process.stderr.write(`${bad('Error:')} ${visible(spelt.error.message)}\n${visible(spelt.error.remedy)}\n`);
    const error = this.flags.verbose ? dig(result.error, 'cause') : undefined;
    if (error !== undefined) this.warn(causeChain(error));
  }

  /** If `lines` do not fit, it saves what `-v` would print, and gives the file. Where that fails, the terminal takes it all. */
  #keepRest(lines: string[], room: Screen, whole: (style: Style) => string[]): string | undefined {
    if (!this.#out.isTTY || !(room.rows > 0) || this.flags.verbose || fits(lines, room)) return undefined;
    const folder = this.flags.stateDir ?? stateRoot();
    try {
      saveFile(folder, WHOLE_OUTPUT, `${whole(styleFor({}, true)).join('\n')}\n`);
      return line(join(folder, WHOLE_OUTPUT));
    } catch (error) {
      if (error instanceof RetrackError) return undefined;
      throw error;
    }
  }

  async #plain(name: string, work: (progress: Progress) => Promise<StepEnd>): Promise<void> {
    const meter = new Meter();
    const timer = setInterval(() => meter.label && this.say([`[${name}] ${meter.text()}`]), PLAIN_PROGRESS_MS);
    this.say([`[${name}] started`]);
    try {
      const { summary, halted } = await work(meter);
      this.say([`[${name}] ${halted ? `${halted} after` : 'done in'} ${meter.elapsed()}: ${visible(summary)}`]);
    } catch (error) {
      this.say([`[${name}] ${error instanceof Interrupted ? 'interrupted' : 'failed'}`]);
      throw error;
    } finally {
      clearInterval(timer);
    }
  }

  /** Draws one task with a counter, on a timer. With a subtask per app, drawing would take quadratic time. */
  async #drawn(name: string, work: (progress: Progress) => Promise<StepEnd>): Promise<void> {
    const { Listr } = await import('listr2');
    const title = name.padEnd(15);
    let failure: { error: unknown } | undefined;
    let mark = '';
    const task = async (_: unknown, self: { title: string; skip(): void }): Promise<void> => {
      const meter = new Meter();
      const timer = setInterval(() => {
        self.title = `${title} ${this.signal.aborted ? 'stopping safely; Ctrl-C again stops at once' : meter.text()}`;
      }, REDRAW_MS);
      try {
        const { summary, halted } = await work(meter);
        self.title = `${title} ${visible(summary)} ${this.#style.dim(`(${meter.elapsed()})`)}`;
        // A skipped task is the only kind that listr2 ends with neither a tick nor a cross.
        if (!halted) return;
        mark = HALT_MARKS[halted];
        self.skip();
      } catch (error) {
        failure = { error };
        throw new Error(`${title} ${error instanceof Interrupted ? 'interrupted' : 'failed'}`, { cause: error });
      } finally {
        clearInterval(timer);
      }
    };
    // The SIGINT handler of listr2 would exit before the run has wound down.
    const rendererOptions = { icon: { SKIPPED_WITH_COLLAPSE: () => mark }, suffixSkips: false };
    await new Listr([{ title, task }], { registerSignalListeners: false, exitOnError: false, rendererOptions }).run();
    if (failure) throw failure.error;
  }
}
