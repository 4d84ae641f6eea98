import { existsSync, openSync, statSync } from 'node:fs';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { EXECUTABLE, sandbox } from './sandbox.ts';

it.skipIf(!existsSync('/dev/full'))('exits 1 if its output could not be written (needs /dev/full)', () => {
  const { cwd, env } = sandbox();
  const stdio = ['ignore', openSync('/dev/full', 'w'), 'pipe'];
  const { status, stderr } = spawnSync(process.execPath, [EXECUTABLE, 'demo', '-o', 'json'], { cwd, env, stdio });
  expect(String(stderr)).toContain('The output could not be written: ENOSPC');
  expect(status).toBe(1);
});

it('exits 1 if only a part of its output could be written', async () => {
  const { cwd, env, cli } = sandbox();
  await cli('demo');
  // A limit on the size of files cuts a write short, as a disk does that fills up.
  const limited = ['-c', 'ulimit -f 2; exec "$@" > record.md', 'sh', process.execPath, EXECUTABLE];
  const { status, stderr } = spawnSync('/bin/sh', [...limited, 'report', '-'], { cwd, env });
  expect([status, String(stderr)]).toEqual([1, expect.stringContaining('The output could not be written')]);
});

it('puts no file in the place of a pipe or a device', async () => {
  const { cwd, cli } = sandbox();
  spawnSync('mkfifo', ['pipe.md'], { cwd });
  await cli('demo');
  for (const command of ['report', 'snapshot']) {
    expect((await cli(command, 'pipe.md')).stderr).toContain('pipe.md is not a regular file');
  }
  expect(statSync(join(cwd, 'pipe.md')).isFIFO()).toBe(true);
});

it.skipIf(!existsSync('/dev/zero'))('names the limit for a snapshot that has no end (needs /dev/zero)', () => {
  const { cwd, env } = sandbox();
  // The cap on memory keeps a build without the limit from taking all that the machine has.
  const capped = ['-c', 'ulimit -d 2500000; exec "$@"', 'sh', process.execPath, EXECUTABLE];
  const { status, stdout, stderr } = spawnSync('/bin/sh', [...capped, 'rehearse', '--snapshot', '/dev/zero'], {
    cwd,
    env,
  });
  expect(`${stdout}${stderr}`).toContain('larger than the limit of 500 MiB');
  expect(status).toBe(1);
});
