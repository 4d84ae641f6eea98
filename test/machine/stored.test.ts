import { operatorAt } from '../cli/operator.ts';
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { World } from '../../src/rehearsal/world.ts';
import { fileStore } from '../../src/state/store.ts';
import { appStates, inMemory } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';

// Each folder holds the checkpoint and journal that a release wrote, and the installation at that moment.
// `before.json` has its objects before the migration. These folders are never rewritten.
const STORED = join(import.meta.dirname, '../fixtures/stored');
// `manual` has a prune pending, so only the release that wrote the files has synced it.
const MIGRATED = { manual: 'stamped', waves: 'synced', random: 'held' };

function open(name) {
  const folder = mkdtempSync(join(tmpdir(), 'stored-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join(STORED, name), folder, { recursive: true });
  const read = (file) => JSON.parse(readFileSync(join(folder, file), 'utf8'));
  const state = read('installation.json');
  // The resume comes later, when the Lease of a killed run has expired.
  const takenAt = new Date(Date.parse(state.takenAt) + 5 * 60_000).toISOString();
  return { folder, read, site: inMemory(new World({ ...state, takenAt })) };
}

async function resume(name, intent = 'resume') {
  const { folder, read, site } = open(name);
  const from = fileStore(folder).load();

  const result = await site.perform(intent, { store: fileStore(folder) });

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
  ['0.2.0/before-flip', 'before-flip'],
  ['0.2.0/flipping', 'flipping'],
  ['0.2.0/flipping-written', 'flipping'],
  ['0.2.0/flipped', 'flipped'],
  ['0.2.0/syncing', 'thawed'],
  ['0.2.0/manifests-unread', 'thawed'],
])('resumes %s to a finished migration', async (name, stage) => {
  const { site, result, from, faults } = await resume(name);

  expect(from.stage).toBe(stage);
  expect(site.method()).toBe('annotation');
  expect(faults({ holds: true })).toEqual([]);
  expect(site.windows()).toHaveLength(1);
  expect(appStates(result)).toEqual({ ...MIGRATED, ...(stage === 'finished' && { manual: 'synced' }) });
  expect(result.exitCode).toBe(2);
});

it.each(['format-1-rollback-flipped', '0.2.0/rollback-flipped'])('resumes %s as a rollback', async (name) => {
  const { site, result, from, faults } = await resume(name);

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

describe('what version 0.2.0 wrote', () => {
  const typed = (name, line) => {
    const { folder, site } = open(`0.2.0/${name}`);
    return operatorAt(site, folder)
      .type(`argocd-retrack ${line.replace('FOLDER', folder)}`)
      .then((result) => (expect(result.error).toBeUndefined(), { ...result, site, folder }));
  };

  it.each(['thawed', 'finished'])('is resumed from %s, and its synced app is not synced again', async (name) => {
    const { result, faults } = await resume(`0.2.0/${name}`);

    expect(faults({ holds: true })).toEqual([]);
    expect(appStates(result)).toEqual({ manual: 'synced', waves: 'synced', random: 'held' });
    expect(result.apps[0].reason).toMatch(/^1 of 2 objects synced/);
  });

  it('has a stage under a plan, after which `run` finishes the other apps', async () => {
    const { result, from, faults } = await resume('0.2.0/stage-under-plan', 'run');

    expect(from).toMatchObject({ chosen: ['argocd/cart'], plan: { version: 1 } });
    expect(faults({ holds: true })).toEqual([]);
    expect(appStates(result)).toEqual({ ...MIGRATED, cart: 'synced' });
  });

  it('has a plan that a run can be held to', async () => {
    const { planId, site, folder } = await typed('files', 'run --plan plan.json --yes');

    expect(planId).toBe(JSON.parse(readFileSync(join(folder, 'plan.json'), 'utf8')).plan.id);
    expect(site.method()).toBe('annotation');
  });

  it('has a snapshot that can be rehearsed on', async () => {
    const result = await typed('files', 'rehearse --snapshot snapshot.json');

    // No rehearsal can foretell that a chart renders at random.
    expect(appStates(result)).toEqual({ ...MIGRATED, random: 'stamped' });
  });

  it('has a hold that `status` reads and `release` lifts', async () => {
    const { holds } = await typed('finished', 'status --state-dir FOLDER');
    const { site } = await typed('finished', 'release random --yes --state-dir FOLDER');

    expect(holds).toEqual([
      expect.objectContaining({ app: 'argocd/random', reason: 'flip', since: expect.any(String) }),
    ]);
    expect(site.windows()).toEqual([]);
  });

  it.each(['finished', 'flipped', 'rollback-flipped'])(
    'has invocations and a journal that `report` reads in %s',
    async (name) => {
      const { folder } = await typed(name, 'report ticket.md --state-dir FOLDER');

      const ticket = readFileSync(join(folder, 'ticket.md'), 'utf8');
      expect(ticket).toContain('operator@workstation');
      expect(ticket).toContain('resourceTrackingMethod');
      expect(ticket).toContain('syncWindows');
    },
  );
});
