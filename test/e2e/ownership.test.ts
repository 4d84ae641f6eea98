import { beforeAll, describe, expect, it } from 'vitest';
import { isArgoCd2 } from '../lab/available.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { nameOf, TRACKING_ID } from '../oracle/tracked.ts';
import { configMap } from '../scenarios/manifests.ts';
import * as arm from '../scenarios/ownership.ts';
import { appStates, blockers, exits, expectExit, findings, objectStates, trackingId } from './results.ts';

const RUN = ['run', '--yes', '--timeout', '60s'];
const CRD = 'CustomResourceDefinition//gizmos.example.com';
const RESTORED = ['data', 'logs'].map((name) => `PersistentVolumeClaim/restored/${name}`);

/** A printed command as its words. None here needs quotes. */
const words = (line) => line.split(' ');
/** The commands in backticks in a fix. */
const quoted = ({ fix }) => [...fix.matchAll(/`([^`]+)`/g)].map(([, line]) => words(line));
const findingOn = (result, code, object) => findings(result, code).find((found) => found.object === object);
const commandsOn = ({ json }, part) =>
  json.findings
    .filter(({ object }) => object && nameOf(object).includes(part))
    .flatMap(({ commands }) => commands ?? []);
const evidenceOf = ({ json }, name) => json.objects.find(({ object }) => nameOf(object) === name).evidence;
const statesIn = (result, part) =>
  Object.entries(objectStates(result)).flatMap(([name, state]) => (name.includes(part) ? state : []));

suite('argoCd', 'whose an object is', () => {
  const lab = useLab();

  async function follow(line) {
    const [program, ...args] = words(line);
    expect(program).toBe('kubectl');
    await lab.kubectl(args);
  }

  describe('in a migration', () => {
    let audit, before, rehearsal, result;
    beforeAll(async () => {
      const { idInSpec, restoredVolumes, crdWithNamespace, unlabelledJobs, appliedByHand, leftoverId } = arm;
      const builders = [idInSpec, restoredVolumes, crdWithNamespace, unlabelledJobs, appliedByHand, leftoverId];
      await Promise.all(builders.map((build) => build(lab)));
      await lab.refreshAll();
      audit = await lab.cli(['audit']);
      for (const line of commandsOn(audit, '/tidy/')) await follow(line);
      before = await lab.state();
      rehearsal = await lab.cli(['rehearse']);
      result = await lab.cli(RUN);
      await lab.refreshAll();
    });

    it('blocks only on the leftover id, which its command removes', async () => {
      expect(blockers(audit).map(({ code, object }) => [code, nameOf(object)])).toEqual([
        ['leftover-id', 'ConfigMap/tidy/old'],
      ]);
      expectExit(result, 0);
      expect(await lab.get('ConfigMap/tidy/old')).toBeDefined();
    });

    it('changes nothing but the marks', async () => {
      // The judge, too, takes copied managedFields for Argo CD's.
      expect(judge(before, await lab.state()).filter(({ object }) => !RESTORED.includes(object))).toEqual([]);
    });

    it('leaves an id from managedNamespaceMetadata alone', async () => {
      expect(trackingId(await lab.get('Namespace//shop'))).toBe(arm.SPEC_ID);
      expect([audit, result].flatMap((one) => statesIn(one, 'Namespace/'))).toEqual([]);
    });

    it.each(RESTORED)('takes %s for a stranger, despite its managedFields', async (name) => {
      const live = await lab.get(name);
      expect(live.metadata.managedFields.map(({ manager }) => manager)).toContain('argocd-controller');
      expect([objectStates(result)[name], trackingId(live)]).toEqual(['stranger', undefined]);
    });

    it('marks a CRD whose manifest has a namespace if Argo CD does', async () => {
      expect([objectStates(result)[CRD], trackingId(await lab.get(CRD))]).toEqual(
        isArgoCd2
          ? ['exempt', undefined]
          : ['migrated', 'gizmos:apiextensions.k8s.io/CustomResourceDefinition:gizmos/gizmos.example.com'],
      );
      expect((await lab.app('gizmos').get()).status.sync.status).toBe('Synced');
    });

    it.each(['Job/jobs/client-side', 'Job/jobs/server-side'])('migrates %s, which has no labels', async (name) => {
      expect(objectStates(result)[name]).toBe('migrated');
      expect((await lab.get(name)).metadata.labels).not.toHaveProperty([LABEL_KEY]);
    });

    it('foretells that it will not sync a server-side-applied object that someone applied by hand', () => {
      expect([rehearsal, result].map((one) => appStates(one)['argocd/applied'])).toEqual(['stamped', 'stamped']);
    });

    it('ends as rehearsed', () => {
      expect(appStates(expectExit(rehearsal, 0))).toEqual(appStates(result));
      expect(objectStates(rehearsal)).toEqual(objectStates(result));
    });

    it('rolls back once the fixes for the restored volumes are followed', async () => {
      const stopped = await exits(2, lab, ['rollback', '--yes']);
      const [first, second, ...more] = findings(stopped, 'rollback-prunes');
      expect([first.object, second.object, ...more]).toEqual(RESTORED);
      await follow(first.commands[0]);
      await exits(0, lab, ['rollback', '--yes', ...quoted(second)[0]]);
      expect(trackingId(await lab.get('Namespace//shop'))).toBe(arm.SPEC_ID);
      expect(trackingId(await lab.get(CRD))).toBeUndefined();
    });
  });

  describe('after a flip by hand', () => {
    const UNKNOWN = ['PersistentVolumeClaim/moved/data', 'ConfigMap/theirs/cache'];
    let repair, first;
    const refresh = (...names) => Promise.all(names.map((name) => lab.app(name).refresh()));

    beforeAll(async () => {
      for (const app of await lab.api.list('Application'))
        await lab.api.remove(`Application/argocd/${app.metadata.name}`);
      for (const kind of ['ConfigMap', 'PersistentVolumeClaim', 'Job', 'CustomResourceDefinition']) {
        await lab.kubectl(['label', kind, '--all-namespaces', '--selector', LABEL_KEY, `${LABEL_KEY}-`]);
      }
      await lab.api.patch('Namespace//shop', { metadata: { annotations: null } });
      await lab.setMethod('label');
      const { unreadableRepository, hooks, paused, moved, theirs, realOrphans } = arm;
      [repair] = await Promise.all(
        [unreadableRepository, hooks, paused, moved, theirs, realOrphans].map((build) => build(lab)),
      );
      const contested = configMap('contested');
      await lab.deploy('heir', [contested]);
      const metadata = { labels: null, annotations: { [TRACKING_ID]: 'former:/ConfigMap:heir/contested' } };
      await lab.api.patch('ConfigMap/heir/contested', { metadata }, '?fieldManager=argocd-controller');
      await lab.setMethod('annotation');
      await until('the flip to show', async () => (await lab.app('left').refresh()).status.resources.length === 1);
      await refresh('unread', 'hooks', 'moved', 'heir');
      first = await lab.cli(['verify']);
    });

    it.each([
      ['an app whose repository cannot be read', '/unread/', 3],
      ['hooks, and an object that Git skips', '/hooks/', 5],
      ['a paused app', '/paused/', 2],
      ['an app whose destination has moved', '/moved/', 1],
      ['an app of another Argo CD', '/theirs/', 1],
    ])('finds no orphan, and prints no command, for %s', (_title, part, length) => {
      expect(statesIn(first, part)).toEqual(Array(length).fill('unmigrated'));
      expect(commandsOn(first, part)).toEqual([]);
    });

    it('gives the reason for each doubt', () => {
      expect(evidenceOf(first, 'PersistentVolumeClaim/unread/data')).toContain(
        'cannot render or compare argocd/unread',
      );
      expect(evidenceOf(first, 'Secret/hooks/helm')).toContain('hook');
      expect(evidenceOf(first, 'ConfigMap/paused/late')).toContain('not to reconcile');
      expect(evidenceOf(first, UNKNOWN[0])).toContain('now deploys to renamed');
      expect(evidenceOf(first, UNKNOWN[1])).toContain('their-argocd/theirs');
    });

    it('prints a delete command for each proven orphan that may be deleted', () => {
      const deletable = findings(first, 'orphan').filter(({ commands }) =>
        commands.some((line) => / delete /.test(line)),
      );
      expect(deletable.map(({ object }) => object)).toEqual([
        'ConfigMap/gone/settings',
        ...['accepted', 'annotated', 'deleted'].map((name) => `ConfigMap/left/${name}`),
      ]);
    });

    it('advises a run only for the apps that it would help', () => {
      const apps = findings(first, 'unmigrated').map(({ app }) => app);
      expect(apps.sort()).toEqual(['argocd/hooks', 'argocd/left', 'argocd/paused', 'argocd/unread']);
    });

    it('comes to an end when every fix is followed', async () => {
      const orphan = (name) => findingOn(first, 'orphan', `ConfigMap/${name}`);
      await follow(orphan('gone/settings').commands[0]);
      await follow(orphan('left/deleted').commands[0]);
      await follow(orphan('left/annotated').commands[1]);
      await follow(orphan('left/kept').commands[0]);
      await follow(findingOn(first, 'wrong-id', 'ConfigMap/heir/contested').commands[0]);
      await lab.app('moved').patch({ spec: { destination: { name: 'in-cluster' } } });
      await refresh('moved');
      const accepted = [orphan('left/accepted'), findingOn(first, 'owner-unknown', UNKNOWN[1])];
      const result = await exits(0, lab, [...RUN, ...accepted.flatMap((found) => quoted(found).at(-1).slice(1))]);

      expect(
        ['/unread/', '/hooks/', '/paused/', '/left/', '/heir/', '/moved/'].flatMap((part) => statesIn(result, part)),
      ).toEqual(Array(16).fill('migrated'));
      expect(trackingId(await lab.get(UNKNOWN[1]))).toBeUndefined();
      expect((await repair()).status.sync.status).toBe('Synced');
    });
  });
});
