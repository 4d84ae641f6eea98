import { fstatSync, writeFileSync } from 'node:fs';
import { CommanderError } from 'commander';
import { sweepScratch } from '../cluster/scratch.ts';
import { Interrupted, RetrackError, systemCode } from '../common/errors.ts';
import { keepHeapSmall } from '../common/process.ts';
import { bareResult, EXIT } from '../machine/result/conclude.ts';
import type { Flags } from '../state/options/table.ts';
import type { Result } from '../state/output.ts';
import type { Action } from './invocation.ts';
import { buildProgram } from './program.ts';
import { printer } from './suggested-commands.ts';
import { Terminal } from './terminal.ts';

/** A wrapper such as npx or sudo repeats the terminal's Ctrl-C, so signals this close together count as one. */
const ECHO_MS = 300;

/** Runs one command line, and resolves with its exit code. */
export async function main(words: string[]): Promise<number> {
  let exitCode = 0;
  keepHeapSmall('inventory');
  // Whatever becomes of the output, the run must go on, or it would be left half done.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  process.stdout.once('error', failAtExit);
  if (fstatSync(1).isFile()) process.stdout._write = writeWhole;
  try {
    const program = buildProgram(async (command, action, args, flags) => {
      exitCode = await perform(command, action, args, flags);
    });
    await program.parseAsync(words, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && error.code.startsWith('commander.help')) return error.exitCode;
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    const command = words[0]?.startsWith('-') ? '' : (words[0] ?? '');
    const json = /(^| )(-o ?|--output[ =])json( |$)/.test(words.join(' '));
    const verbose = words.includes('-v') || words.includes('--verbose') || undefined;
    const terminal = new Terminal({ output: json ? 'json' : 'text', verbose }, new AbortController().signal);
    terminal.finish(
      bareResult(command, 'error', error instanceof CommanderError ? usageError(error, command, words) : error),
    );
    return EXIT.error;
  }
}

/** Node.js drops the rest of a write that a file takes only in part, as on a disk that fills up, and raises no error. */
function writeWhole(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
  try {
    writeFileSync(1, chunk);
  } catch (error) {
    return done(error as Error);
  }
  done();
}

/** A reader such as `head` may close the pipe, and a terminal may go. Any other failure loses what someone has asked for. */
function failAtExit(error: Error): void {
  if (systemCode(error) === 'EPIPE' || process.stdout.isTTY) return;
  process.stderr.write(`The output could not be written: ${error.message}. Make room, or send it elsewhere.\n`);
  process.once('exit', () => (process.exitCode = EXIT.error));
}

async function perform(command: string, action: Action, args: string[], flags: Flags): Promise<number> {
  const interruption = new AbortController();
  const terminal = new Terminal(flags, interruption.signal);
  let firstAt: number | undefined;
  const interrupt = (signal: string): void => {
    firstAt ??= performance.now();
    // A closing terminal can send SIGHUP several times, so a repeated SIGHUP does not force an exit.
    if (performance.now() - firstAt > ECHO_MS && signal !== 'SIGHUP') {
      terminal.warn('Stopping at once. See what is left with `argocd-retrack status`.');
      process.exit(EXIT.interrupted);
    }
    interruption.abort(new Interrupted());
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, interrupt);

  let result: Result | undefined;
  try {
    await sweepScratch();
    const print = printer(flags, terminal.canAsk);
    result = await action({ command, args, flags, terminal, print, signal: interruption.signal });
  } catch (error) {
    result = bareResult(command, error instanceof Interrupted ? 'attention' : 'error', error);
  }
  if (result) terminal.finish(result);
  return result?.exitCode ?? EXIT.ok;
}

/** The words of earlier releases that have gone, each with what takes its place. */
const RETIRED: [RegExp, string][] = [
  [/--max-freeze\b/, 'Leave it out. --timeout still limits each wait.'],
  [/--until[ =]freeze\b/, 'Use `--until stamp`, which stops before the flip.'],
  [/--until[ =]thaw\b/, 'Use `--until review`, which stops before any sync or relabel.'],
];

function usageError(error: CommanderError, command: string, words: string[]): RetrackError {
  for (const [pattern, remedy] of RETIRED) {
    const given = pattern.exec(words.join(' '))?.[0];
    if (given) return new RetrackError(`${given} is gone, because a run no longer freezes anything.`, remedy);
  }
  const { message, code } = error;
  const help = code === 'commander.unknownCommand' || !command ? '--help' : `${command} --help`;
  const text = message.replace(/^error: /, '').replaceAll('\n', ' ');
  return new RetrackError(text.charAt(0).toUpperCase() + text.slice(1), `See \`argocd-retrack ${help}\`.`).because(
    error,
  );
}
