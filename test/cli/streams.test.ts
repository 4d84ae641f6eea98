import { existsSync, openSync } from 'node:fs';
import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { EXECUTABLE, sandbox } from './sandbox.ts';

it.skipIf(!existsSync('/dev/full'))('exits 1 if its output could not be written (needs /dev/full)', () => {
  const { cwd, env } = sandbox();
  const stdio = ['ignore', openSync('/dev/full', 'w'), 'pipe'];
  const { status, stderr } = spawnSync(process.execPath, [EXECUTABLE, 'demo', '-o', 'json'], { cwd, env, stdio });
  expect(String(stderr)).toContain('The output could not be written: ENOSPC');
  expect(status).toBe(1);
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
