import type { ChildProcess } from 'node:child_process';
import { writeSync } from 'node:fs';
import { execa } from 'execa';
import { RetrackError, systemCode, type Fault } from '../common/errors.ts';

type Environment = Record<string, string | undefined>;

export interface Finished {
  failed: boolean;
  stdout: string;
  stderr: string;
}

export interface Serving {
  pid: number | undefined;
  /** Resolves once it has printed something. */
  ready: Promise<unknown>;
  /** Resolves with what it said on stderr once it has ended. */
  ended: Promise<string>;
  stderr(): string;
  stop(): Promise<unknown>;
}

const OUTPUT_BYTES = 256 * 1024 * 1024;
const INSTALL: Record<string, string> = {
  kubectl: 'Install it (https://kubernetes.io/docs/tasks/tools/) and put it on PATH.',
  argocd: 'Install it (https://argo-cd.readthedocs.io/en/stable/cli_installation/) and put it on PATH.',
};

/** Runs a program to its end. This module is the only one that starts processes, and it uses no shell. */
export async function runProgram(
  program: string,
  words: string[],
  options: { env?: Environment; timeoutMs: number; signal?: AbortSignal },
): Promise<Finished> {
  const child = execa(program, words, {
    env: options.env,
    stdin: 'ignore',
    reject: false,
    maxBuffer: OUTPUT_BYTES,
    timeout: options.timeoutMs,
    cancelSignal: options.signal,
    forceKillAfterDelay: 1000,
  });
  releasePipesOnKill(child);
  const result = await child;
  const name = [program, ...words.filter((word) => !word.startsWith('-')).slice(0, 3)].join(' ');
  const error = (message: string, remedy: string, fault?: Fault) =>
    new RetrackError(message, remedy, fault).because(result);
  if (result.code === 'ENOENT' || result.code === 'EACCES') {
    throw error(`${program} was not found on PATH, or cannot be run.`, INSTALL[program] ?? 'Install it.');
  }
  if (result.code === 'E2BIG') {
    const remedy = 'Add the cluster to your kubeconfig, so that the object is patched through kubectl.';
    throw error(`The arguments of \`${name}\` are too long for this system.`, remedy, 'refused');
  }
  if (result.isMaxBuffer) {
    throw error(`\`${name}\` printed more than 256 MiB.`, 'Split that app, or leave it out with --exclude.');
  }
  if (result.timedOut || result.exitCode === undefined) {
    const what = result.timedOut
      ? `gave no answer in ${options.timeoutMs / 1000} s`
      : `died (${result.signal ?? result.code})`;
    const said = promptIn(scrub(result.stderr)).slice(-500);
    throw error(
      `\`${name}\` ${what}.${said && ` It printed: ${said}`}`,
      'Check the connection, or raise --timeout.',
      'transient',
    );
  }
  return { failed: result.exitCode !== 0, stdout: result.stdout, stderr: scrub(result.stderr) };
}

/** Starts a kubectl that serves until it is stopped. */
export function startKubectl(words: string[], env: Environment, onStderr: (text: string) => void): Serving {
  const child = execa('kubectl', words, {
    env,
    stdin: 'ignore',
    reject: false,
    buffer: false,
    forceKillAfterDelay: 1000,
  });
  releasePipesOnKill(child);
  let tail = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    tail = (tail + text).slice(-2000);
    onStderr(scrub(text));
  });
  const ended = child.then(() => scrub(tail));
  return {
    pid: child.pid,
    ready: new Promise((resolve) => child.stdout.on('data', resolve)),
    ended,
    stderr: () => scrub(tail),
    stop: () => (child.kill(), ended),
  };
}

/** Closes a killed child's pipes. A grandchild that holds them, such as a credential plugin, would block the result. */
function releasePipesOnKill(child: Pick<ChildProcess, 'once' | 'stdout' | 'stderr'>): void {
  child.once('exit', (_, signal) => signal && [child.stdout, child.stderr].forEach((pipe) => pipe?.destroy()));
}

export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return true;
  } catch (error) {
    return systemCode(error) === 'EPERM';
  }
}

/** Masks anything that looks like a credential in error text from another program. */
export function scrub(text: string): string {
  const token = process.env.ARGOCD_AUTH_TOKEN;
  return (token && token.length >= 8 ? text.replaceAll(token, '***') : text)
    .replace(/(:\/\/)[^/\s@]+@/g, '$1***@')
    .replace(/(Bearer |--auth-token[= ])\S+/gi, '$1***')
    .replace(/eyJ[\w-]+\.[\w-]+\.[\w-]*/g, '***');
}

/** The lines that kubectl itself logs, and those with which it ends. */
const KUBECTL_SAYS = /^([IWEF]\d{4} \d\d:|\d{4}\/\d\d\/\d\d \S+ (http|httputil): |error: )/;
/** The task list erases the last lines of the terminal when it redraws, so blank lines follow a prompt. */
const CLEARANCE = '\n'.repeat(4);

/** Extracts what a credential plugin wrote to kubectl's stderr, without control characters. */
export function promptIn(stderr: string): string {
  return stderr
    .split('\n')
    .filter((line) => !KUBECTL_SAYS.test(line))
    .map((line) => line.replace(/\p{Cc}(\[[\d;]*m)?/gu, ''))
    .join('\n')
    .trim();
}

/** Writes to the file descriptor, because the task list buffers `process.stderr` until its step has ended. */
export function showPrompt(text: string): void {
  try {
    writeSync(2, `${text}\n${process.stderr.isTTY ? CLEARANCE : ''}`);
  } catch {
    // Stderr is closed. If the login is not answered, the error repeats the prompt.
  }
}
