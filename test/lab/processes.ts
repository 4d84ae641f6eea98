import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const LOOPBACK = '127.0.0.1';

/** Starts a server on a free loopback port and returns that port. */
export async function listen(server) {
  await once(server.listen(0, LOOPBACK), 'listening');
  return server.address().port;
}

const handedOut = new Set();

/** A free port below the range that the kernel gives to outgoing connections, so that it stays free. */
export async function freePort() {
  for (;;) {
    const port = 15_000 + Math.floor(Math.random() * 15_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const server = createServer();
    try {
      await once(server.listen(port, LOOPBACK), 'listening');
    } catch {
      continue;
    }
    await once(server.close(), 'close');
    return port;
  }
}

/** Polls until `probe` returns something truthy, and returns that. A probe that throws is tried again. */
export async function until(what, probe, seconds = 120) {
  const deadline = Date.now() + seconds * 1000;
  let cause;
  while (Date.now() < deadline) {
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(200);
  }
  throw new Error(`Gave up after ${seconds} s waiting for ${what}`, { cause });
}

/** The lab has no periodic refresh, so an app that is compared before its repo server listens would stay Unknown. */
export const untilListening = (port) =>
  until(`port ${port} to open`, async () => {
    const socket = connect(port, LOOPBACK);
    await once(socket, 'connect');
    return socket.destroy();
  });

export function signalGroup(child, signal) {
  try {
    process.kill(-child.pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

/** The lab's child processes, each in a process group of its own so that its children end with it. */
export function createProcesses(logFolder) {
  const children = new Map();
  const killAll = () => children.forEach((child) => signalGroup(child, 'SIGKILL'));
  const die = () => process.exit(1);
  process.once('exit', killAll).once('SIGINT', die).once('SIGTERM', die);

  async function stop(...names) {
    for (const name of names) {
      const child = children.get(name);
      if (!child) continue;
      children.delete(name);
      const running = child.exitCode === null && child.signalCode === null;
      signalGroup(child, 'SIGKILL');
      if (running) await once(child, 'exit');
    }
  }

  /** Like a kubelet, it restarts what crashes. Argo CD 3.5.1's controller can, if argocd-cm changes just after a CRD is added. */
  function start(name, program, args, env) {
    const log = openSync(join(logFolder, name), 'a');
    const child = spawn(program, args.map(String), {
      env,
      cwd: logFolder,
      detached: true,
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    children.set(name, child);
    child.once('exit', () => setTimeout(() => children.get(name) === child && start(name, program, args, env), 500));
  }

  return {
    stop,
    signal: (name, signal) => signalGroup(children.get(name), signal),
    adopt: (name, child) => children.set(name, child),
    log: (name) => readFileSync(join(logFolder, name), 'utf8'),
    start,
    async stopAll() {
      await stop(...[...children.keys()].reverse());
      process.off('exit', killAll).off('SIGINT', die).off('SIGTERM', die);
    },
  };
}

/** `{ a: 1 }` as `['--a=1']`. */
export const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);
