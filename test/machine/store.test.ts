import {
  appendFileSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  existsSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fileStore } from '../../src/state/store.ts';
import { estate, everyRoute, plainApp } from '../memory/estates.ts';

const scratch = () => mkdtempSync(join(tmpdir(), 'store-'));

async function afterRun() {
  const folder = scratch();
  await everyRoute().perform('run', { store: fileStore(folder) });
  const { runId } = fileStore(folder).load();
  return { folder, runId, journal: join(folder, `journal-${runId}.jsonl`) };
}

it('keeps its files private', async () => {
  const { folder } = await afterRun();
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

it('drops a torn last line of the journal, and refuses a damaged earlier one', async () => {
  const { folder, runId, journal } = await afterRun();
  const whole = readFileSync(journal, 'utf8');
  appendFileSync(journal, '{"at":"20');
  expect(fileStore(folder).turns(runId)).toHaveLength(3);
  expect(readFileSync(journal, 'utf8')).toBe(whole);

  appendFileSync(journal, 'nonsense\n');
  expect(() => fileStore(folder).turns(runId)).toThrow(/journal .* is damaged/);
});

it.skipIf(!existsSync('/dev/full'))('names a full disk', async () => {
  const { folder, runId, journal } = await afterRun();
  rmSync(journal);
  symlinkSync('/dev/full', journal);
  expect(() => fileStore(folder).append(runId, { at: '', step: 'stamp' })).toThrow(/Cannot write .*no space left/);
});

it('lets a run without the Lease yield to one that has saved since', async () => {
  const { folder } = await afterRun();
  const [slow, quick] = [fileStore(folder), fileStore(folder)];
  const old = slow.load();
  quick.save({ ...quick.load(), startedAt: 'newer' }, true);

  slow.save(old, false);

  expect(fileStore(folder).load().startedAt).toBe('newer');
});

it('saves the checkpoint as often for forty apps as for four', async () => {
  const saves = async (apps) => {
    const site = estate((argo) => Array.from({ length: apps }, (_, number) => plainApp(argo, `app-${number}`)));
    let count = 0;
    await site.perform('run', { store: { ...site.store, save: () => count++ } });
    return count;
  };
  expect(await saves(40)).toBe(await saves(4));
});
