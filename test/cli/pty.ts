import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { onTestFinished } from 'vitest';
import { commandLine } from '../../src/common/text.ts';
import { which } from '../lab/available.ts';
import { EXECUTABLE } from './sandbox.ts';

export const KEYS = { enter: '\r', down: '\x1b[B', ctrlC: '\x03' };

const SCRIPT = which('script');
export const hasPty = Boolean(SCRIPT && spawnSync(SCRIPT, ['--version']).stdout?.includes('util-linux'));
if (!hasPty) process.stderr.write('Skipping the tests at a terminal: they need `script` from util-linux.\n');

/** The built CLI in a real pseudo-terminal, whose keyboard the test has. */
export function atTerminal(args, { cwd, env, columns = 160, rows = 50 }) {
  // `script` gives its terminal no size when it has none itself, and takes its command as text.
  const size = commandLine([which('stty'), 'cols', String(columns), 'rows', String(rows)]);
  const line = `${size}; exec ${commandLine([process.execPath, EXECUTABLE, ...args])}`;
  const child = spawn(SCRIPT, ['--quiet', '--return', '--flush', '--command', line, '/dev/null'], {
    cwd,
    env: { ...env, SHELL: '/bin/sh', TERM: 'xterm-256color' },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  // A key may be pressed just as the CLI ends.
  child.stdin.on('error', () => {});
  let raw = '';
  let readTo = 0;
  child.stdout.setEncoding('utf8').on('data', (data) => (raw += data));
  const text = () => stripVTControlCharacters(raw);
  const closed = once(child, 'close');

  /** Waits for text that comes after whatever was last waited for. */
  async function shows(wanted) {
    for (let ended = false; ;) {
      const at = text().indexOf(wanted, readTo);
      if (at >= 0) return void (readTo = at + wanted.length);
      if (ended) throw new Error(`The terminal never showed "${wanted}":\n${text()}`);
      ended = await Promise.race([once(child.stdout, 'data').then(() => false), closed.then(() => true)]);
    }
  }
  const press = (key) => child.stdin.write(key);
  /** Waits until the prompt for this question takes keys. */
  const asks = async (question) => (await shows(question), shows('Yes'));

  return {
    shows,
    press,
    asks,
    async agree(question) {
      await asks(question);
      press(KEYS.down);
      await shows('❯ Yes');
      press(KEYS.enter);
    },
    ended: async () => ({ exitCode: (await closed)[0], text: text(), raw }),
  };
}
