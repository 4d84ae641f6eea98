import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { json } from 'node:stream/consumers';
import writeFileAtomic from 'write-file-atomic';
import { listen, LOOPBACK, signalGroup } from './processes.ts';

/** RETRACK_BIN names another build, such as the last release, to see a new test fail on it. */
export const EXECUTABLE = process.env.RETRACK_BIN ?? join(import.meta.dirname, '../../bin/argocd-retrack.js');
const HOLD_AT = join(import.meta.dirname, 'hold-at.js');

/** Serves the shim's calls to `hook`, and returns the variables that put the shim on PATH. */
async function interceptArgocd(lab, hook, errors) {
  const server = createServer(async (request, response) => {
    try {
      await hook(await json(request));
    } catch (error) {
      errors.push(error);
    }
    response.end();
  });
  const folder = mkdtempSync(join(lab.dir, 'shim-'));
  symlinkSync(join(import.meta.dirname, 'argocd-shim.js'), join(folder, 'argocd'));
  const env = {
    PATH: folder + delimiter + lab.env.PATH,
    LAB_ARGOCD: join(lab.bin, 'argocd'),
    LAB_HOOK_URL: `http://${LOOPBACK}:${await listen(server)}`,
  };
  return { env, close: () => server.close() };
}

function parse(stdout) {
  try {
    return JSON.parse(stdout);
  } catch {
    return undefined;
  }
}

/**
 * Starts the built CLI with `-o json`.
 *
 * - `env` adds or replaces variables.
 * - `executable` is another build of the tool.
 * - `wrapper` is a command that is given the CLI's command line and becomes it.
 * - `beforeArgocd(args, run)` is awaited before each call that the CLI makes to `argocd`.
 */
export async function startCli(lab, args, options = {}) {
  const { env = {}, beforeArgocd = undefined, wrapper = [], executable = EXECUTABLE } = options;
  const errors = [];
  const shim = beforeArgocd && (await interceptArgocd(lab, (call) => beforeArgocd(call, run), errors));
  const holdFile = join(lab.dir, `hold-${randomUUID()}`);
  const [program, ...words] = [...wrapper, process.execPath, '--import', HOLD_AT, executable, ...args, '-o', 'json'];
  const child = spawn(program, words, {
    env: { ...lab.env, ...shim?.env, LAB_HOLD_FILE: holdFile, ...env },
    cwd: lab.dir,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  lab.processes.adopt(`cli-${child.pid}`, child);
  let [stdout, stderr] = ['', ''];
  child.stdout.setEncoding('utf8').on('data', (data) => (stdout += data));
  child.stderr.setEncoding('utf8').on('data', (data) => (stderr += data));

  const result = once(child, 'close').then(([exitCode, signal]) => {
    shim?.close();
    if (errors.length > 0) throw errors[0];
    return { exitCode, signal, endedAt: performance.now(), json: parse(stdout), stdout, stderr };
  });

  const run = {
    result,
    pid: child.pid,
    /** The step that started last. */
    step: () => [...stderr.matchAll(/\[([a-z-]+)\] started/g)].at(-1)?.[1],
    /** Signals the CLI alone. */
    kill: (signal) => child.kill(signal),
    /** Signals the CLI and its children, as Ctrl-C in a terminal does. */
    interrupt: () => signalGroup(child, 'SIGINT'),
    /** Resolves to true once stderr matches, or to false if the CLI ends first. */
    printed: (pattern) =>
      new Promise((resolve) => {
        const check = () => pattern.test(stderr) && resolve(true);
        child.stderr.on('data', check);
        result.then(() => resolve(false), resolve);
        check();
      }),
    /** Suspends the CLI for as long as `action` takes. */
    async pause(action) {
      child.kill('SIGSTOP');
      try {
        return await action();
      } finally {
        child.kill('SIGCONT');
      }
    },
    /** The same, right after it has printed a line that matches. */
    async pauseAt(pattern, action) {
      writeFileAtomic.sync(holdFile, pattern.source);
      if (!(await run.printed(pattern))) throw new Error(`The CLI never printed ${pattern}:\n${stderr}`);
      return run.pause(() => (rmSync(holdFile), action()));
    },
  };
  return run;
}

/**
 * A `beforeArgocd` hook that runs `actions[APP]` once, as the sync step is about to sync that app: after the CLI has
 * chosen it, and before its operation is written. `fired` lists the apps for which that has happened.
 */
export function beforeSyncOf(actions) {
  const fired = [];
  const hook = async (args, run) => {
    const app = args.find((arg) => arg in actions);
    if (!app || !args.includes('manifests') || run.step() !== 'sync' || fired.includes(app)) return;
    fired.push(app);
    await actions[app](run);
  };
  return Object.assign(hook, { fired });
}
