import { expect, it } from 'vitest';
import { atTerminal, hasPty, KEYS } from '../cli/pty.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { index } from '../oracle/tracked.ts';
import { plainApps } from '../scenarios/estates.ts';
import { configMap, service } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { describeMigration } from './migration.ts';
import { appStates, blockers, exits, expectExit, objectStates, trackingId, withoutWrites } from './results.ts';

const labelsOf = (state) =>
  Object.fromEntries([...index(state)].map(([key, { object }]) => [key, object.metadata.labels ?? {}]));

suite('argoCd', 'plain apps', () => {
  const lab = useLab();
  let apps, original;

  async function arm() {
    apps = await plainApps(lab);
    // The controller compares an app again after its first sync, and a busy one does so late.
    await lab.refreshAll();
    original = await lab.settle();
  }

  describeMigration('run', lab, { name: 'plain', reset: false, arm }, (migration) => {
    it('syncs every app', () => {
      expect(appStates(migration.result)).toEqual(Object.fromEntries(apps.map(({ name }) => [name, 'synced'])));
    });

    it('swaps the label for the annotation', async () => {
      const live = await lab.get('ConfigMap/plain-1/settings');
      expect(trackingId(live)).toBe('plain-1:/ConfigMap:plain-1/settings');
      expect(live.metadata.labels?.[LABEL_KEY]).toBeUndefined();
      expect(await lab.method()).toBe('annotation');
    });

    it('writes nothing the second time', async () => {
      await withoutWrites(lab, () => exits(0, lab, ['run', '--yes']));
    });

    it('calls an annotated object under another name a copy', async () => {
      const { annotations } = (await lab.get('ConfigMap/plain-1/settings')).metadata;
      await lab.api.create(configMap('duplicate', undefined, { namespace: 'plain-1', annotations }));
      const result = await exits(0, lab, ['verify']);
      await lab.api.remove('ConfigMap/plain-1/duplicate');
      expect(objectStates(result)['ConfigMap/plain-1/duplicate']).toBe('copy');
    });
  });

  const rollback = { name: 'rollback', reset: false, command: 'rollback', judged: { method: 'label' } };
  describeMigration('rollback after that run', lab, rollback, (migration) => {
    it('leaves every label as it was at first, and no annotation', async () => {
      expect(await lab.method()).toBe('label');
      expect(labelsOf(migration.after)).toEqual(labelsOf(original));
      expect(judge(original, migration.after, { method: 'label' })).toEqual([]);
    });

    it('leaves pruning at work', async () => {
      await apps[1].commit([service('web')]);
      await apps[1].refresh();
      await expect(until('the prune', async () => !(await lab.get('ConfigMap/plain-2/settings')))).resolves.toBe(true);
    });
  });

  const both = {
    name: 'to-both',
    reset: false,
    args: ['--to', 'annotation+label'],
    judged: { method: 'annotation+label' },
  };
  describeMigration('run --to annotation+label', lab, both, () => {
    it('sets that method, and stays there unless told to go on', async () => {
      await withoutWrites(lab, () => exits(0, lab, ['run', '--yes']));
      expect(await lab.method()).toBe('annotation+label');
    });
  });

  describeMigration(
    'and on to annotation',
    lab,
    { name: 'from-both', reset: false, args: ['--to', 'annotation'] },
    () => {
      it('drops the label', async () => {
        expect(await lab.method()).toBe('annotation');
        expect((await lab.get('Service/plain-1/web')).metadata.labels?.[LABEL_KEY]).toBeUndefined();
      });
    },
  );

  it('refuses to roll back while label tracking would prune a copy of the label', async () => {
    await lab.api.create(configMap('theirs', undefined, { namespace: 'plain-2', labels: { [LABEL_KEY]: 'plain-2' } }));
    const result = await withoutWrites(lab, () => exits(2, lab, ['rollback', '--yes']));
    expect(blockers(result).map(({ code }) => code)).toEqual(['rollback-prunes']);
  });

  it('writes nothing in audit, or in a run without --yes', async () => {
    await lab.reset();
    await arm();
    await withoutWrites(lab, async () => {
      await exits(0, lab, ['audit']);
      expectExit(await lab.cli(['run']), 2);
    });
  });

  it.skipIf(!hasPty)('asks before each step that writes under --step, and stops for Ctrl-C at a question', async () => {
    const terminal = atTerminal(['run', '--step', '--until', 'flip'], { cwd: lab.dir, env: lab.env });

    await terminal.agree('Migrate?');
    await terminal.agree('Go on with probe?');
    await terminal.asks('Go on with stamp?');
    terminal.press(KEYS.ctrlC);

    const { exitCode, text } = await terminal.ended();
    expect([exitCode, await lab.method()], text).toEqual([130, 'label']);
    expect(text).toContain('Next: argocd-retrack resume --until flip --step');
  });

  it('stamps, and leaves argocd-cm alone, with --until stamp', async () => {
    await exits(0, lab, ['run', '--yes', '--until', 'stamp']);
    expect(await lab.method()).toBe('label');
    expect(judge(original, await lab.settle())).toEqual([]);
  });

  it('rolls back from a run that stopped at the flip', async () => {
    const conduct = await watchConduct(lab);
    await exits(0, lab, ['run', '--yes', '--until', 'flip']);
    expect(await lab.method()).toBe('annotation');
    await exits(0, lab, ['rollback', '--yes']);
    expect(await lab.method()).toBe('label');
    expect(judge(original, await lab.settle(), { method: 'label' })).toEqual([]);
    expect(await conduct()).toEqual([]);
  });
});
