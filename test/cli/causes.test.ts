import { load } from 'js-yaml';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { causeChain } from '../../src/cli/causes.ts';
import { Terminal } from '../../src/cli/terminal.ts';
import { runProgram } from '../../src/cluster/processes.ts';
import { describeError, RetrackError } from '../../src/common/errors.ts';
import { readDocument } from '../../src/common/files.ts';
import { bareResult } from '../../src/machine/result/conclude.ts';

const failure = (cause) => new RetrackError('No.', 'Ask.').because(cause);
const thrownBy = async (work) => work();

function printed(flags, error) {
  const written = { stdout: '', stderr: '' };
  const spies = Object.keys(written).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => ((written[name] += text), true)),
  );
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
  new Terminal(flags, new AbortController().signal).finish({
    ...bareResult('run', 'error'),
    error: describeError(error),
  });
  return written;
}

it('shows every cause with its stack under -v, and keeps them out of the JSON', () => {
  const { stdout, stderr } = printed(
    { output: 'json', verbose: true },
    failure(new Error('a', { cause: new TypeError('b') })),
  );
  expect(stderr).toMatch(
    /RetrackError: No\.\n( {4}at .*\n)+Caused by: Error: a\n( {4}at .*\n)+Caused by: TypeError: b\n {4}at /,
  );
  expect(JSON.parse(stdout).error).toEqual({ message: 'No.', remedy: 'Ask.' });
});

it('shows no cause without -v', () => {
  expect(printed({ output: 'text' }, failure(new Error('a'))).stderr).toBe('Error: No.\nAsk.\n');
});

const format = { name: 'snapshot', version: 1, remedy: 'Ask.' };
const hangs = ['-e', 'console.log("\\n    at hunter2"); setTimeout(() => {}, 9000)', '--', '--patch=hunter2'];

it.each([
  ['SyntaxError', () => readDocument('file', Buffer.from('{"a":\n    at hunter2}'), format, z.any())],
  ['YAMLException', () => load('password: *hunter2')],
  ['ZodError', () => z.strictObject({}).parse({ hunter2: 1 })],
  [
    'ExecaError',
    () => runProgram(process.execPath, hangs, { timeoutMs: 500 }).catch(({ cause }) => Promise.reject(cause)),
  ],
  ['ExecaError [ENOENT]', () => runProgram('no-such-program', ['--patch=hunter2'], { timeoutMs: 5000 })],
])('does not repeat what a %s quotes', async (name, work) => {
  const text = causeChain(await thrownBy(work).catch(failure));
  expect(text).toContain(`Caused by: ${name}: (not shown`);
  expect(text).not.toContain('hunter2');
});

it('scrubs credentials and control characters', () => {
  const text = causeChain(failure(new Error('https://bob:hunter2@example.com\u001b[2J\nBearer hunter2')));
  expect(text).toContain('Caused by: Error: https://***@example.com\\u{1b}[2J Bearer ***\n');
});

it('ends at a cause that is circular or no error', () => {
  const error = failure(undefined);
  expect(causeChain(error.because(error))).not.toContain('Caused by');
  expect(causeChain(failure('hunter2'))).toMatch(/Caused by: a thrown string$/);
});
