import { expect, it } from 'vitest';
import { suite, useLab } from '../lab/suite.ts';
import { ALWAYS, configMap, object, ownedBy, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { describeMigration } from './migration.ts';
import { appStates, findings, trackingId } from './results.ts';

/** A window that opens half a day from now. */
const closedNow = (kind) => {
  const schedule = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
  return { kind, schedule, duration: '1h', timeZone: 'UTC', applications: ['*'] };
};

const GLOBAL_PROJECT = {
  globalProjects: JSON.stringify([{ projectName: 'global', labelSelector: { matchLabels: { inherits: 'global' } } }]),
};

suite('argoCd', 'projects, windows and owners of apps', () => {
  const lab = useLab({ settings: GLOBAL_PROJECT });
  const setWindows = (name, ...syncWindows) => lab.api.patch(`AppProject/argocd/${name}`, { spec: { syncWindows } });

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

  const windows = { name: 'windows', reset: false, arm: armWindows };
  describeMigration('global projects and allow windows', lab, windows, (migration) => {
    it.each([
      ["a global project's deny window", 'heir', 'stamped'],
      ['an allow window that is closed', 'night', 'stamped'],
      ['an allow window that is open', 'day', 'synced'],
    ])('respects %s', (_title, name, state) => {
      expect(appStates(migration.result)[`argocd/${name}`]).toBe(state);
    });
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
      const syncWindows = [{ ...closedNow('deny'), applications: ['nobody'] }];
      await lab.deploy('parent', [project('declared', { syncWindows })], { into: 'argocd', syncPolicy: SELF_HEAL });
      await lab.deploy('child', [configMap('settings')], { project: 'declared', syncPolicy: SELF_HEAL });
      for (const name of ['first', 'second'])
        await lab.deploy(name, [configMap('common'), configMap(name)], { into: 'shared' });
    },
  };
  describeMigration(
    "an ApplicationSet's app, a project in Git, and an object that two apps claim",
    lab,
    owners,
    (migration) => {
      it("syncs the ApplicationSet's app", () => {
        expect(appStates(migration.result)['argocd/generated']).toBe('synced');
      });

      it('migrates the project, and syncs its app', async () => {
        expect(trackingId(await lab.get('AppProject/argocd/declared'))).toBe(
          'parent:argoproj.io/AppProject:argocd/declared',
        );
        expect(appStates(migration.result)['argocd/child']).toBe('synced');
      });

      it('reports the shared object before any write, and keeps its present owner', async () => {
        const reported = findings(migration.rehearsal.live, 'shared-object').map((found) => found.object);
        expect(reported).toContain('ConfigMap/shared/common');
        expect(trackingId(await lab.get('ConfigMap/shared/common'))).toBe('second:/ConfigMap:shared/common');
      });
    },
  );
});
