import { operatorAt } from '../cli/operator.ts';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { cliOperation, commit } from '../../src/cli/demo/builder.ts';
import { readRecord, readResult } from '../../src/cli/last-result.ts';
import { fileStore } from '../../src/state/store.ts';
import { holdsIn } from '../../steps/old-windows.ts';
import { leftBy, stored } from '../findings/released-fixtures.ts';
import { appStates, codesOf } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';

// Each folder holds the checkpoint and journal that a release wrote, and the installation at that moment.
// `before.json` has its objects before the migration. These folders are never rewritten.
const STORED = join(import.meta.dirname, '../fixtures/stored');
const NAMES = readdirSync(STORED, { recursive: true })
  .flatMap((path) => (String(path).endsWith('/checkpoint.json') ? String(path).replace('/checkpoint.json', '') : []))
  .sort();
const RULE = 'resource.customizations.ignoreDifferences.all';

/** The model of those releases recorded a sync with none of the fields that show it to have come from the CLI. */
function asFromCli({ spec, status: { operationState: state } }) {
  if (state?.syncResult && !state.operation.info && !state.operation.initiatedBy?.automated) {
    state.operation = cliOperation(spec, state.syncResult.revision);
  }
}

function open(name) {
  const folder = mkdtempSync(join(tmpdir(), 'stored-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join(STORED, name), folder, { recursive: true });
  const read = (file) => stored(`${name}/${file}`);
  const site = leftBy(name);
  for (const application of site.world.applications()) asFromCli(application);
  const operator = operatorAt(site, folder);
  const type = async (line) => {
    const result = await operator.type(`argocd-retrack ${line} --state-dir ${folder}`);
    expect(result.error, line).toBeUndefined();
    return result;
  };
  return { folder, read, site, type, faults: (options = {}) => judge(read('before.json'), site.state(), options) };
}

/** The Fix of the chart that renders at random: Git gets the password that is live. */
function pinPassword({ world, argo, get }) {
  const { data } = get('Secret/random/password');
  world.state.repositories['argocd/random'].random = false;
  commit(argo, 'random', (manifests) => manifests.map((one) => (one.kind === 'Secret' ? { ...one, data } : one)));
}

const blockersOf = ({ findings }) =>
  findings.flatMap(({ severity, accepted, code, app }) =>
    severity === 'blocker' && !accepted ? `${code} ${app}` : [],
  );

describe('a checkpoint of an earlier release', () => {
  it.each(NAMES)('opens in %s, with a whole record', (name) => {
    const { folder, read } = open(name);
    const { stage, runId } = read('checkpoint.json');

    const { dossier } = readRecord(folder);

    expect(fileStore(folder).load()).toMatchObject({
      runId,
      stage: { flipping: 'before-flip', thawed: 'flipped' }[stage] ?? stage,
    });
    expect([dossier.gaps, dossier.invocations.length > 0]).toEqual([[], true]);
    if (existsSync(join(folder, 'result.json'))) {
      expect(readResult(join(folder, 'result.json')).result.findings).toEqual(read('result.json').findings);
    }
  });

  const OTHERS = /rollback|undone|handover|under-plan/;

  it.each(NAMES.filter((name) => !OTHERS.test(name)))('is resumed from %s to a finished migration', async (name) => {
    const { folder, read, site, type, faults } = open(name);
    const [{ runId, stage }, { data }] = [read('checkpoint.json'), site.get('Secret/random/password') ?? {}];
    const isHeld = holdsIn([site.get('AppProject/argocd/default')]).length > 0;

    let result = await type('resume --yes');
    if (data && !isHeld) {
      const isFlipped = stage === 'flipped' || name.endsWith('written');
      expect(blockersOf(result)).toEqual([`${isFlipped ? 'flip-starts-sync' : 'renders-at-random'} argocd/random`]);
      pinPassword(site);
      result = await type('resume --yes');
    }

    expect([result.stopReason, result.exitCode, site.windows().length]).toEqual([
      'done',
      isHeld ? 2 : 0,
      Number(isHeld),
    ]);
    expect(fileStore(folder).load()).toMatchObject({ runId, stage: 'finished', version: 3 });
    expect([site.method(), site.get('ConfigMap/argocd/argocd-cm').data[RULE]]).toEqual(['annotation', undefined]);
    expect([site.get('Secret/random/password')?.data, site.selfSynced()]).toEqual([data, []]);
    // In that one, the only app to sync gets its last record back from the checkpoint, where it looks like a patch.
    expect(Object.values(appStates(result))).toContain(name === '0.3.0/syncing' ? 'stamped' : 'synced');
    if (existsSync(join(folder, 'before.json'))) expect(faults({ holds: true })).toEqual([]);
  });

  it.each(NAMES.filter((name) => name.includes('rollback')))('is resumed from %s as a rollback', async (name) => {
    const { site, type, faults } = open(name);
    // Before its flip it is probed like any rollback, and the held app has to be mended first.
    if (name.endsWith('frozen')) pinPassword(site);

    const result = await type('resume --yes');

    expect([result.stopReason, site.method(), site.selfSynced()]).toEqual(['done', 'label', []]);
    expect(codesOf(result)).not.toContain('freeze-left');
    expect(faults({ method: 'label', holds: true })).toEqual([]);
  });

  it.each(['undone', 'undone-thawed'])('keeps the label when it is resumed from %s', async (name) => {
    const { site, type } = open(`0.3.0/${name}`);
    pinPassword(site);

    const { stopReason } = await type('resume --yes');

    expect([stopReason, site.method(), site.windows(), site.selfSynced()]).toEqual([
      'label-kept',
      'annotation+label',
      [],
      [],
    ]);
  });

  it('frees every other app while one keeps the freeze, under the ignore rule', async () => {
    const { site, type } = open('0.3.0/flipped');

    const { exitCode } = await type('resume --yes');

    expect([exitCode, site.windows().map(({ applications }) => applications)]).toEqual([
      2,
      [['random', 'argocd-retrack:freeze']],
    ]);
    expect(site.get('ConfigMap/argocd/argocd-cm').data[RULE]).toContain('/metadata/labels/');
    expect((await type('resume --yes --accept flip-starts-sync=random')).stopReason).toBe('done');
    expect([site.windows(), site.selfSynced()]).toEqual([[], ['random']]);
  });

  it('waited for a commit, and its held owner is released only once that is made', async () => {
    const { site, type } = open('0.3.0/handover');

    const [resumed, refused] = [await type('resume --yes'), await type('release argo --yes')];
    commit(site.argo, 'argo', (manifests) => JSON.parse(JSON.stringify(manifests).replace('"label"', '"annotation"')));

    expect([resumed.stopReason, refused.exitCode]).toEqual(['done', 2]);
    expect([(await type('release argo --yes')).exitCode, site.windows(), site.method()]).toEqual([0, [], 'annotation']);
  });

  it('leaves the label on an object whose `relabel-refused` was accepted', async () => {
    const { site, type } = open('format-1-thawed-relabel-refused');

    const { findings } = await type('resume --yes');

    expect(site.get('ConfigMap/manual/settings').metadata.labels).toEqual({ 'argocd.argoproj.io/instance': 'manual' });
    expect(findings.find(({ code }) => code === 'relabel-refused').accepted).toBe(true);
  });

  it.each(['thawed', 'finished'])('does not sync an app again that 0.2.0 had synced, from %s', async (name) => {
    const result = await open(`0.2.0/${name}`).type('resume --yes');

    expect(appStates(result)).toEqual({ manual: 'synced', waves: 'synced', random: 'stamped' });
    expect(result.apps[0].reason).toMatch(/^1 of 2 objects synced/);
  });

  it('may have accepted a code that has gone, which no printed command repeats', async () => {
    const { folder, type } = open('0.3.0/stamped');
    const saved = fileStore(folder).load();
    fileStore(folder).save({ ...saved, choices: { ...saved.choices, accepted: ['freeze-too-long', 'orphan'] } }, true);

    expect((await type('run --yes')).next[0]).toMatch(/^argocd-retrack run --accept orphan --state-dir/);
  });
});

describe.each([
  ['0.2.0', 1],
  ['0.3.0', 2],
])('what version %s wrote', (release, version) => {
  it('has a stage under a plan, after which `run` finishes the other apps', async () => {
    const { folder, type, faults } = open(`${release}/stage-under-plan`);
    expect(fileStore(folder).load()).toMatchObject({ chosen: ['argocd/cart'], plan: { version } });

    const [resumed, rest] = [await type('resume --yes'), await type('run --yes')];

    expect([resumed.stopReason, rest.stopReason, faults({ holds: true })]).toEqual(['stage-done', 'done', []]);
    expect(appStates(rest)).toEqual({ manual: 'stamped', waves: 'synced', random: 'stamped', cart: 'synced' });
  });

  it('has a plan that opens, and needs a new approval since it has not flipped', async () => {
    const { read, site, type } = open(`${release}/files`);

    const { planId, stopReason, next } = await type('run --plan plan.json --yes');

    expect([planId, stopReason, site.method()]).toEqual([read('plan.json').plan.id, 'plan-differs', 'label']);
    expect(next[0]).toMatch(/^argocd-retrack rehearse/);
  });

  it('has a snapshot that can be rehearsed on', async () => {
    const result = await open(`${release}/files`).type('rehearse --snapshot snapshot.json');

    expect(appStates(result)).toEqual({ manual: 'stamped', waves: 'stamped', random: 'stamped' });
    expect(result.objects.filter(({ state }) => state === 'migrated')).not.toEqual([]);
  });

  it('has a hold that `status` names and `release` lifts', async () => {
    const { folder, site, type } = open(`${release}/${version === 1 ? 'finished' : 'finished-held'}`);

    const { holds, next } = await type('status');
    const { exitCode } = await type('release random --yes');

    expect(holds).toEqual([
      expect.objectContaining({ app: 'argocd/random', reason: 'flip', since: expect.any(String) }),
    ]);
    expect(next).toContainEqual(expect.stringContaining('release argocd/random'));
    expect([exitCode, site.windows()]).toEqual([0, []]);
    expect(readRecord(folder).dossier.invocations.at(-1).ending).toBe('Lifted windows in 1 project: default.');
  });

  it.each(['finished', 'flipped', 'rollback-flipped'])('has a record that `report` shows in %s', async (name) => {
    const { folder, type } = open(`${release}/${name}`);

    await type('report ticket.md');

    const ticket = readFileSync(join(folder, 'ticket.md'), 'utf8');
    for (const text of ['operator@workstation', 'resourceTrackingMethod', 'syncWindows', '`freeze`']) {
      expect(ticket).toContain(text);
    }
  });
});

it('refuses to resume under a plan of 0.3.0 that has not flipped, and goes on under one that has', async () => {
  const [stamped, staged] = [open('0.3.0/stamped-under-plan'), open('0.3.0/stage-under-plan')];

  expect([(await stamped.type('resume --yes')).stopReason, stamped.site.method()]).toEqual(['plan-differs', 'label']);
  expect((await staged.type('run --plan plan.json --yes')).stopReason).toBe('done');
});
