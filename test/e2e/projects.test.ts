import { beforeAll, describe, expect, it } from 'vitest';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { randomChart } from '../scenarios/charts.ts';
import { ALWAYS, configMap, object, ownedBy, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { describeMigration } from './migration.ts';
import { appStates, exits, findings, marksIn, trackingId } from './results.ts';

/** A window that opens half a day from now. */
const closedNow = (kind) => {
  const schedule = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
  return { kind, schedule, duration: '1h', timeZone: 'UTC', applications: ['*'] };
};

const GLOBAL_PROJECT = {
  globalProjects: JSON.stringify([{ projectName: 'global', labelSelector: { matchLabels: { inherits: 'global' } } }]),
};

suite('argoCd', 'projects, windows and owners of apps', () => {
  const lab = useLab();
  const setWindows = (name, ...syncWindows) => lab.api.patch(`AppProject/argocd/${name}`, { spec: { syncWindows } });
  const marks = async (name) => marksIn(await lab.get(`AppProject/argocd/${name}`));

  describe('projects in Git that declare their own windows', () => {
    let before;

    beforeAll(async () => {
      for (const [name, content] of Object.entries({ calm: [configMap('settings')], random: randomChart() })) {
        const manifest = project(name, { syncWindows: [closedNow('deny')] });
        await lab.deploy(`${name}-parent`, [manifest], { into: 'argocd', syncPolicy: SELF_HEAL });
        await lab.deploy(name, content, { project: name, syncPolicy: SELF_HEAL });
      }
      before = await lab.settle();
    });

    it('stay frozen though their parents self-heal', async () => {
      await exits(2, lab, ['run', '--yes', '--until', 'flip']);
      await lab.refreshAll();
      await lab.settle();
      for (const name of ['calm', 'random']) expect(await marks(name)).toEqual(['argocd-retrack:freeze']);
    });

    it('keep a hold, by holding only the parent that would remove it', async () => {
      const states = appStates(await exits(2, lab, ['resume', '--yes']));
      await lab.refreshAll();
      const after = await lab.settle();

      expect(
        Object.keys(states)
          .filter((name) => states[name] === 'held')
          .sort(),
      ).toEqual(['argocd/random', 'argocd/random-parent']);
      expect(await marks('random')).toEqual([expect.stringMatching(/^argocd-retrack:hold:/)]);
      expect(await marks('calm')).toEqual([]);
      expect(judge(before, after, { holds: true })).toEqual([]);
    });
  });

  async function armWindows() {
    const projects = [
      project('global'),
      project('heir', {}, { labels: { inherits: 'global' } }),
      project('night'),
      project('day'),
    ];
    await Promise.all(projects.map((manifest) => lab.api.create(manifest)));
    await Promise.all(
      ['heir', 'night', 'day'].map((name) => lab.deploy(name, [configMap('settings')], { project: name })),
    );
    await setWindows('global', { kind: 'deny', ...ALWAYS, applications: ['heir'] });
    await setWindows('night', closedNow('allow'));
    await setWindows('day', { kind: 'allow', ...ALWAYS, applications: ['*'], manualSync: true });
  }

  const windows = { name: 'windows', reset: { settings: GLOBAL_PROJECT }, arm: armWindows };
  describeMigration('global projects and allow windows', lab, windows, (migration) => {
    it.each([
      ["a global project's deny window", 'heir', 'stamped'],
      ['an allow window that is closed', 'night', 'stamped'],
      ['an allow window that is open', 'day', 'synced'],
    ])('respects %s', (_title, name, state) => {
      expect(appStates(migration.result)[`argocd/${name}`]).toBe(state);
    });
  });

  it('freezes manual syncs under every kind of window, and release --all leaves the lists as they were', async () => {
    await lab.reset({ settings: GLOBAL_PROJECT });
    await armWindows();
    const before = await lab.settle();
    await exits(2, lab, ['run', '--yes', '--until', 'flip']);

    for (const name of ['heir', 'night', 'day']) {
      const { stderr } = await lab.argocd(['app', 'sync', name], { reject: false });
      expect(stderr, name).toContain('blocked by sync window');
    }
    await exits(0, lab, ['release', '--all', '--yes']);
    expect(judge(before, await lab.settle())).toEqual([]);
  });

  const owners = {
    name: 'owners',
    async arm() {
      const template = { metadata: {}, spec: { project: 'default', destination: {} } };
      const set = object(
        'argoproj.io/v1alpha1',
        'ApplicationSet',
        'fleet',
        { spec: { generators: [], template } },
        { namespace: 'argocd' },
      );
      await lab.deploy('generated', [configMap('settings')], {
        syncPolicy: SELF_HEAL,
        metadata: ownedBy(await lab.api.create(set)),
      });
      for (const name of ['first', 'second'])
        await lab.deploy(name, [configMap('common'), configMap(name)], { into: 'shared' });
    },
  };
  describeMigration("an ApplicationSet's app, and an object that two apps claim", lab, owners, (migration) => {
    it("syncs the ApplicationSet's app", () => {
      expect(appStates(migration.result)['argocd/generated']).toBe('synced');
    });

    it('reports the shared object before any write, and keeps its present owner', async () => {
      const reported = findings(migration.rehearsal.live, 'shared-object').map((found) => found.object);
      expect(reported).toContain('ConfigMap/shared/common');
      expect(trackingId(await lab.get('ConfigMap/shared/common'))).toBe('second:/ConfigMap:shared/common');
    });
  });
});
