import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { rolledOut, rollingSet, startApplicationSets } from '../lab/application-sets.ts';
import { isIdle } from '../lab/apps.ts';
import { argoVersion } from '../lab/available.ts';
import { METHOD, PART_OF, settingsData } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { randomChart } from '../scenarios/charts.ts';
import { application, AUTO, configMap, namespace, NEVER, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { appStates, exits, expectExit, findings, marksIn, ourWindows } from './results.ts';

const CONTROLLER = 'argocd-application-controller';
const held = (result) => Object.keys(appStates(result)).filter((name) => appStates(result)[name] === 'held');

suite('argoCd', 'a generated password', () => {
  const lab = useLab();
  const password = async (name) => (await lab.get(`Secret/${name}/password`)).data.password;
  const syncByHand = (name) => lab.argocd(['app', 'sync', name, '--async'], { reject: false });
  const marks = async (name) => marksIn(await lab.get(`AppProject/argocd/${name}`));

  describe('in apps that something syncs unasked', () => {
    const RANDOM = ['by-hand', 'db', 'first', 'nulls'];
    const [refusals, repositories] = [{}, {}];
    // The ApplicationSet controller of 3.3 asks for a sync only at a new revision.
    const needsCommit = argoVersion?.startsWith('3.3.');
    let before, result, frozen;

    /** The ApplicationSet controller rewrites a set's status without end while one of its apps is OutOfSync. */
    async function letControllersAct() {
      await lab.refreshAll();
      const isDecided = (app) =>
        isIdle(app) ? app.status.sync.status === 'Synced' : /blocked by/.test(app.status.operationState.message);
      await Promise.all(
        ['first', 'by-hand'].map((name) =>
          until(`${name} to be synced or blocked`, () => lab.app(name).refresh().then(isDecided)),
        ),
      );
      await lab.refreshAll();
    }

    async function rollOut(name, names, content) {
      const { url } = (repositories[name] = await lab.repository(content));
      await Promise.all(names.map((one) => lab.api.create(namespace(one))));
      await lab.api.create(rollingSet(name, names, (one) => application(one, url, { syncPolicy: AUTO })));
      await rolledOut(lab, name);
    }

    beforeAll(async () => {
      await startApplicationSets(lab);
      const source = { helm: { valuesObject: { limit: null } } };
      await lab.deploy('platform', [project('team', { syncWindows: [NEVER] })], { into: 'argocd' });
      await Promise.all([
        rollOut('stores', ['first'], randomChart()),
        rollOut('touched', ['by-hand'], randomChart()).then(() => lab.app('by-hand').sync()),
        rollOut('calm', ['calm'], [configMap('settings')]),
        lab.deploy('nulls', randomChart(), { syncPolicy: AUTO, source }),
        lab.deploy('db', randomChart(), { project: 'team', syncPolicy: SELF_HEAL }),
        lab.deploy('manual', [configMap('settings')]),
      ]);
      await lab.settle();
      before = await Promise.all(RANDOM.map(password));

      const run = await lab.start(['run', '--yes']);
      await run.pauseAt(/\[thaw\] started/, async () => {
        for (const name of ['platform', 'calm', 'manual']) refusals[name] = (await syncByHand(name)).stderr;
        await (needsCommit ? lab.refreshAll() : letControllersAct());
        frozen = await marks('team');
      });
      result = await run.result;
      if (needsCommit) await Promise.all([repositories.stores, repositories.touched].map(({ commit }) => commit({})));
      await letControllersAct();
    });

    it.each([
      ['a RollingSync', 'first'],
      ['a RollingSync, after a sync by hand', 'by-hand'],
      ['auto-sync, with a null in the values', 'nulls'],
      ['self-heal, in a project that is in Git', 'db'],
    ])('is held and kept under %s', async (_title, name) => {
      expect(await password(name)).toBe(before[RANDOM.indexOf(name)]);
      expect(appStates(expectExit(result, 2))[`argocd/${name}`]).toBe('held');
    });

    it('leaves no other hold than on the app that would remove one', () => {
      expect(held(result).sort()).toEqual([...RANDOM, 'platform'].map((name) => `argocd/${name}`));
    });

    it('keeps the manager of a project and the apps of a RollingSync closed while others open', () => {
      expect(frozen).toContain('argocd-retrack:freeze');
      const blocked = expect.stringContaining('blocked by sync window');
      expect(refusals).toEqual({ platform: blocked, calm: blocked, manual: '' });
    });

    it('refuses a sync of that manager, and of a held app of a RollingSync, after the run', async () => {
      for (const name of ['platform', 'first']) expect((await syncByHand(name)).stderr).toContain('blocked by sync');
      expect(await marks('team')).toEqual([expect.stringContaining(':hold:flip:argocd/db')]);
    });

    it('opens the manager only for a release that names the hold at risk, and then reports the loss', async () => {
      const refused = await exits(2, lab, ['release', 'platform', '--yes']);
      expect(refused.stdout).toContain('--accept hold-at-risk=argocd/db');
      await exits(0, lab, ['release', 'platform', '--yes', '--accept', 'hold-at-risk=argocd/db']);
      await lab.app('platform').sync();

      expect(await marks('team')).toEqual([]);
      for (const command of ['status', 'verify']) {
        expect(findings(await exits(2, lab, [command]), 'hold-vanished')).toMatchObject([{ app: 'argocd/db' }]);
      }
    });

    it('leaves nothing, and no operation waiting, once all is released', async () => {
      await exits(0, lab, ['release', '--all', '--yes']);
      await Promise.all(RANDOM.map((name) => lab.app(name).waitFor('idle', isIdle)));
      expect(await ourWindows(lab)).toEqual([]);
      await exits(0, lab, ['status']);
    });
  });

  it('gets its hold back from `resume`, which says that the hold had vanished', async () => {
    await lab.reset();
    await lab.deploy('db', randomChart(), { syncPolicy: AUTO });
    const before = await password('db');
    await exits(2, lab, ['run', '--yes']);
    await lab.api.patch('AppProject/argocd/default', { spec: { syncWindows: null } });

    const [found] = findings(await exits(2, lab, ['resume', '--yes']), 'hold-vanished');

    expect(found.message).toMatch(/has not synced since.*held again/);
    expect([await ourWindows(lab), await password('db')]).toEqual([[expect.stringContaining(':argocd/db')], before]);
  });

  it('is not called safe by `release` while the controller is away', async () => {
    await lab.reset();
    await lab.deploy('db', randomChart(), { syncPolicy: SELF_HEAL });
    const run = await lab.start(['run', '--yes', '--max-freeze', '20s', '--timeout', '25s', '--until', 'thaw']);
    await run.pauseAt(/\[flip\] started/, () => lab.argoCd().stopComponent(CONTROLLER));
    onTestFinished(() => lab.argoCd().startComponent(CONTROLLER));
    expect(held(await run.result)).toEqual(['argocd/db']);

    const { stderr, json } = await exits(2, lab, ['release', 'db', '--timeout', '5s']);

    expect(stderr).toMatch(/argocd\/db: .*is not known/);
    expect([stderr.includes('nothing to do'), json.next]).toEqual([false, []]);
  });

  describe('under a root app that manages its own project and argocd-cm', () => {
    const rootOf = (method) => [
      project('root', { syncWindows: [NEVER] }),
      configMap('argocd-cm', settingsData({ method }), { labels: PART_OF }),
    ];
    const arm = async (content) => {
      await lab.reset();
      await lab.api.create(project('root'));
      const root = await lab.deploy('root', rootOf('label'), {
        into: 'argocd',
        project: 'root',
        syncPolicy: SELF_HEAL,
      });
      await lab.deploy('db', content, { project: 'root', syncPolicy: SELF_HEAL });
      expect((await exits(2, lab, ['run', '--yes'])).json.stopReason).toBe('handover');
      await root.commit(rootOf('annotation'));
      return root;
    };
    const expectFinished = async (root) => {
      await root.refresh();
      await root.synced();
      expect([await ourWindows(lab), (await lab.get('ConfigMap/argocd/argocd-cm')).data[METHOD]]).toEqual([
        [],
        'annotation',
      ]);
      await exits(0, lab, ['verify']);
    };

    it('is no obstacle where there is none', async () => {
      const root = await arm([configMap('settings')]);
      await exits(0, lab, ['resume', '--yes']);
      await expectFinished(root);
    });

    it('keeps the root closed past the handover, until its hold is released', async () => {
      const root = await arm(randomChart());
      const before = await password('db');

      const result = await exits(2, lab, ['resume', '--yes']);
      await lab.refreshAll();
      await lab.settle();

      expect([result.json.stoppedAt, await password('db')]).toEqual(['done', before]);
      expect(findings(result, 'commit-not-applied')).toMatchObject([{ app: 'argocd/root' }]);
      await exits(0, lab, ['release', 'db', '--yes']);
      await expectFinished(root);
    });
  });
});
