import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, RetrackError, systemCode } from '../common/errors.ts';
import { TOOL } from '../tracking/id.ts';
import { isAlive, runProgram } from './processes.ts';

/** A socket's path must stay under about 100 bytes. */
const root = (): string => (Buffer.byteLength(tmpdir()) > 60 ? '/tmp' : tmpdir());

/** A private folder for sockets. It also records child process ids, so that a later run can clean up after a kill. */
export class Scratch {
  #folder?: string;

  path(name: string): string {
    try {
      this.#folder ??= mkdtempSync(join(root(), `${TOOL}-${process.pid}-`));
    } catch (error) {
      const why = systemCode(error) === 'ENOENT' ? 'it does not exist' : messageOf(error);
      throw new RetrackError(
        `The temporary folder ${root()} cannot be used: ${why}.`,
        'Set TMPDIR to a folder that exists and that you may write to.',
      ).because(error);
    }
    return join(this.#folder, name);
  }

  noteChild(pid: number): void {
    writeFileSync(this.path(`${pid}.pid`), '');
  }

  remove(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }
}

/** Ends the proxies of runs that were killed, and removes their sockets. */
export async function sweepScratch(): Promise<void> {
  // A folder that cannot be listed is not swept. A command that needs it says what is wrong with it.
  for (const name of await readdir(root()).catch(() => [])) {
    const owner = new RegExp(`^${TOOL}-(\\d+)-\\w{6}$`).exec(name)?.[1];
    if (!owner || isAlive(Number(owner))) continue;
    const folder = join(root(), name);
    try {
      if (statSync(folder).uid !== process.getuid?.()) continue;
      for (const file of readdirSync(folder).filter((entry) => /^\d+\.pid$/.test(entry))) {
        const pid = parseInt(file);
        // Process ids are reused: only a process that was started on a socket in this very folder is ours.
        if (isAlive(pid) && (await argumentsOf(pid)).includes(`--unix-socket=${folder}/`)) process.kill(pid, 'SIGKILL');
      }
      rmSync(folder, { recursive: true, force: true });
    } catch {
      // Another invocation is sweeping the same folder.
    }
  }
}

async function argumentsOf(pid: number): Promise<string> {
  if (existsSync('/proc/self')) return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  return (await runProgram('ps', ['-ww', '-o', 'args=', '-p', String(pid)], { timeoutMs: 5000 })).stdout;
}
