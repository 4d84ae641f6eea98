import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { World } from '../../src/rehearsal/world.ts';
import { fileStore } from '../../src/state/store.ts';
import { appStates, inMemory } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';

// Each folder holds the checkpoint and journal that a release wrote, and the installation at that moment.
// `before.json` has its objects before the migration. These folders are never rewritten.
const STORED = join(import.meta.dirname, '../fixtures/stored');
// `manual` has a prune pending, so only the release that wrote the files has synced it.
const MIGRATED = { manual: 'stamped', waves: 'synced', random: 'held' };

async function resume(name) {
  const folder = mkdtempSync(join(tmpdir(), 'stored-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join(STORED, name), folder, { recursive: true });
  const read = (file) => JSON.parse(readFileSync(join(folder, file), 'utf8'));
  const state = read('installation.json');
  // The resume comes later, when the Lease of a killed run has expired.
  const takenAt = new Date(Date.parse(state.takenAt) + 5 * 60_000).toISOString();
  const site = inMemory(new World({ ...state, takenAt }));
  const from = fileStore(folder).load();

  const result = await site.perform('resume', { store: fileStore(folder) });

  expect(result.error).toBeUndefined();
  expect(fileStore(folder).load()).toMatchObject({ runId: from.runId, stage: 'finished' });
  const faults = (options) => judge(read('before.json'), site.state(), options);
  return { site, result, from, faults };
}

it('resumes a run that was left between the flip and the thaw', async () => {
  const { result } = await resume('format-1');

  expect(appStates(result)).toEqual(MIGRATED);
  expect(result.findings.find(({ code }) => code === 'app-held').message).toContain('the flip turned it OutOfSync');
});

it.each([
  ['format-1-before-flip', 'before-flip'],
  ['format-1-flipping', 'flipping'],
  ['format-1-flipping-written', 'flipping'],
  ['format-1-flipped', 'flipped'],
  ['format-1-thawed', 'thawed'],
  ['format-1-finished', 'finished'],
])('resumes %s to a finished migration', async (name, stage) => {
  const { site, result, from, faults } = await resume(name);

  expect(from.stage).toBe(stage);
  expect(site.method()).toBe('annotation');
  expect(faults({ holds: true })).toEqual([]);
  expect(site.windows()).toHaveLength(1);
  expect(appStates(result)).toEqual({ ...MIGRATED, ...(stage === 'finished' && { manual: 'synced' }) });
  expect(result.exitCode).toBe(2);
});

it('resumes a rollback as a rollback', async () => {
  const { site, result, from, faults } = await resume('format-1-rollback-flipped');

  expect(from.stage).toBe('flipped');
  expect(site.method()).toBe('label');
  expect(faults({ method: 'label' })).toEqual([]);
  expect(result.exitCode).toBe(0);
});

it('leaves the label on an object whose `relabel-refused` was accepted', async () => {
  const { site, result, from, faults } = await resume('format-1-thawed-relabel-refused');

  expect(from.stage).toBe('thawed');
  expect(faults({ holds: true })).toEqual([]);
  expect(site.get('ConfigMap/manual/settings').metadata.labels).toEqual({ 'argocd.argoproj.io/instance': 'manual' });
  expect(appStates(result)).toEqual(MIGRATED);
  expect(result.findings.find(({ code }) => code === 'relabel-refused').accepted).toBe(true);
});
