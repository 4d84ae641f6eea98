import { execa } from 'execa';
import { RetrackError } from '../errors.ts';

type Environment = Record<string, string | undefined>;

export interface Finished {
  failed: boolean;
  stdout: string;
  stderr: string;
}

export interface Started {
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
  // A grandchild that inherited the pipes would otherwise keep a killed child's result waiting.
  child.once('exit', (_, signal) => signal && [child.stdout, child.stderr].forEach((pipe) => pipe.destroy()));
  const result = await child;
  const name = [program, ...words.filter((word) => !word.startsWith('-')).slice(0, 3)].join(' ');
  if (result.code === 'ENOENT' || result.code === 'EACCES') {
    throw new RetrackError(`${program} was not found on PATH, or cannot be run.`, INSTALL[program] ?? 'Install it.');
  }
  if (result.isMaxBuffer) {
    throw new RetrackError(`\`${name}\` printed more than 256 MiB.`, 'Split that app, or leave it out with --exclude.');
  }
  if (result.timedOut || result.exitCode === undefined) {
    const what = result.timedOut
      ? `gave no answer in ${options.timeoutMs / 1000} s`
      : `died (${result.signal ?? result.code})`;
    throw new RetrackError(`\`${name}\` ${what}.`, 'Check the connection, or raise --timeout.', 'transient');
  }
  return { failed: result.exitCode !== 0, stdout: result.stdout, stderr: scrub(result.stderr) };
}

/** Starts a program that serves until it is stopped. */
export function startProgram(program: string, words: string[], env: Environment): Started {
  const child = execa(program, words, {
    env,
    stdin: 'ignore',
    reject: false,
    buffer: false,
    forceKillAfterDelay: 1000,
  });
  let tail = '';
  child.stderr.on('data', (chunk: Buffer) => (tail = (tail + chunk.toString()).slice(-2000)));
  const ended = child.then(() => scrub(tail));
  return {
    pid: child.pid,
    ready: new Promise((resolve) => child.stdout.on('data', resolve)),
    ended,
    stderr: () => scrub(tail),
    stop: () => (child.kill(), ended),
  };
}

export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Error text from elsewhere, less anything that looks like a credential. */
export function scrub(text: string): string {
  const token = process.env.ARGOCD_AUTH_TOKEN;
  return (token && token.length >= 8 ? text.replaceAll(token, '***') : text)
    .replace(/(:\/\/)[^/\s@]+@/g, '$1***@')
    .replace(/(Bearer |--auth-token[= ])\S+/gi, '$1***')
    .replace(/eyJ[\w-]+\.[\w-]+\.[\w-]*/g, '***');
}
