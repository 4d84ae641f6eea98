import { beforeAll, describe, expect, it } from 'vitest';
import { rolledOut, rollingSet, startApplicationSets } from '../lab/application-sets.ts';
import { isIdle } from '../lab/apps.ts';
import { mergesRecords } from '../lab/available.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { application, AUTO, configMap, namespace, wave } from '../scenarios/manifests.ts';
import { appStates, exits, expectExit, findings, syncedByUs } from './results.ts';

const WAVES = ['a', 'b', 'c'];
const ROUTES = ['kubectl', 'cli', 'auto', 'rolling', 'grown'];
const MIGRATION_MANAGER = 'argocd.argoproj.io/client-side-apply-migration-manager';
const SERVER_SIDE = { syncOptions: ['ServerSideApply=true'] };

const inWaves = (colour, names = WAVES) => names.map((name, index) => configMap(name, { colour }, wave(index)));
const pairOf = (name) => [name, `${name}-twin`];
const all = (items, work) => Promise.all(items.map(work));

suite('argoCd', 'the syncs that come after ours', () => {
  const lab = useLab();
  const repositories = {};
  let before, result;

  const stateOf = async (name) => (await lab.app(name).get()).status.operationState;
  const coloursOf = (name) => all(WAVES, async (key) => (await lab.get(`ConfigMap/${name}/${key}`))?.data.colour);

  /** Waits for the end of an operation at this commit. The controller can miss one that arrives during a refresh. */
  async function reached(name, commit) {
    const app = lab.app(name);
    const isDone = (live) => isIdle(live) && live.status.operationState?.syncResult?.revision === commit;
    await until(`${name} to sync`, () =>
      until('it', async () => isDone(await app.get()), 10).catch(() => app.refresh().then(isDone)),
    );
  }

  const byKubectl = (name, operation = { sync: {} }) =>
    lab.kubectl(['-n', 'argocd', 'patch', 'application', name, '--type=merge', '-p', JSON.stringify({ operation })]);
  const byCli = (name) => lab.argocd(['app', 'sync', name, '--async']);
  const STARTERS = { kubectl: byKubectl, grown: byKubectl, cli: byCli };

  async function deploy(route, names, colour) {
    const commit = await repositories[route].commit(inWaves(colour));
    await all(names, async (name) => {
      await lab.app(name).refresh();
      await STARTERS[route]?.(name);
      await reached(name, commit);
    });
  }

  /** An app and its twin on one repository. `grown` has one wave at first. */
  async function createPair(route) {
    const repository = (repositories[route] = await lab.repository(inWaves('blue', route === 'grown' ? ['a'] : WAVES)));
    const manifestOf = (name) => application(name, repository.url, { syncPolicy: route === 'auto' ? AUTO : undefined });
    await all(pairOf(route), (name) => lab.api.create(namespace(name)));
    if (route === 'rolling') await lab.api.create(rollingSet(route, pairOf(route), manifestOf));
    await all(pairOf(route), async (name) => {
      if (route !== 'rolling') await lab.api.create(manifestOf(name));
      if (route in STARTERS) await lab.app(name).sync();
      await lab.app(name).waitFor('deployed', (live) => live.status.operationState.phase === 'Succeeded');
      await lab.app(name).synced();
    });
  }

  /** A server-side-applied ConfigMap in which `manager` holds a key that Git does not have. */
  async function sharedWith(name, manager, annotations = {}) {
    const app = await lab.deploy(name, [configMap('settings')], { syncPolicy: SERVER_SIDE });
    await lab.api.patch(`ConfigMap/${name}/settings`, { data: { extra: 'kept' } }, `?fieldManager=${manager}`);
    await app.patch({ metadata: { annotations } });
    await app.refresh();
  }

  beforeAll(async () => {
    await startApplicationSets(lab);
    await Promise.all([
      ...ROUTES.map(createPair),
      sharedWith('helm', 'helm', { [MIGRATION_MANAGER]: 'helm' }),
      sharedWith('default-manager', 'kubectl-client-side-apply'),
      sharedWith('other-manager', 'helm'),
    ]);
    await rolledOut(lab, 'rolling');
    before = await all(ROUTES, stateOf);
    result = await lab.cli(['run', '--yes', ...ROUTES.flatMap((route) => ['--exclude', `${route}-twin`])]);
  });

  it('follow a migration that synced each app but the rolling one, and no twin, and put its last operation back', async () => {
    const states = appStates(expectExit(result, 0));
    for (const route of ROUTES) {
      // A RollingSync asks by a patch, which Argo CD would drop during our operation.
      const isSynced = route !== 'rolling';
      expect(pairOf(route).map((name) => states[`argocd/${name}`])).toEqual([
        isSynced ? 'synced' : 'stamped',
        'stamped',
      ]);
      expect(await all(pairOf(route), async (name) => syncedByUs(await lab.app(name).get()))).toEqual([
        isSynced,
        false,
      ]);
    }
    expect(await all(ROUTES, stateOf)).toEqual(before);
  });

  it.each([
    ['helm', 'stamped'],
    ['default-manager', 'stamped'],
    ['other-manager', 'synced'],
  ])("find another field manager's key still there in %s, which was %s", async (name, state) => {
    expect((await lab.get(`ConfigMap/${name}/settings`)).data.extra).toBe('kept');
    expect(appStates(result)[`argocd/${name}`]).toBe(state);
  });

  describe('deploy a commit as on a twin that we never synced', () => {
    beforeAll(async () => {
      await all(ROUTES, (route) => deploy(route, pairOf(route), 'red'));
      await rolledOut(lab, 'rolling');
    });

    it.each(ROUTES)('%s', async (route) => {
      expect(await all(pairOf(route), coloursOf)).toEqual(Array(2).fill(['red', 'red', 'red']));
      const [ours, twin] = await all(pairOf(route), stateOf);
      expect([ours.phase, ours.operation.sync]).toEqual(['Succeeded', twin.operation.sync]);
      expect(ours.operation.initiatedBy).toEqual(twin.operation.initiatedBy);
    });
  });

  describe.runIf(mergesRecords)('after version 0.1.0, on an Argo CD up to 3.5.1', () => {
    const [INHERITING, AFFECTED] = [
      ['kubectl', 'rolling'],
      ['auto', 'grown', 'kubectl', 'rolling'],
    ];
    const appsWith = (found, code) => findings(found, code).map(({ app }) => app.replace('argocd/', ''));

    /** Syncs the last wave as that version did, and leaves the record as it did. */
    async function syncAsReleased(name) {
      const app = lab.app(name);
      const { revision } = (await app.synced()).status.sync;
      const resources = [{ kind: 'ConfigMap', namespace: name, name: 'c' }];
      const operation = {
        initiatedBy: { username: 'argocd-retrack' },
        info: [{ name: 'argocd-retrack', value: 'run 20261225T080834-6b6105 wave 2' }],
        sync: { revision, resources, syncStrategy: { apply: {} } },
      };
      await app.patch({ operation, status: { operationState: null } });
      await reached(name, revision);
    }

    beforeAll(async () => {
      await all(AFFECTED, syncAsReleased);
      await lab.api.patch('ConfigMap/auto/b', { data: { colour: 'edited' } });
      await all(INHERITING, (route) => deploy(route, [route], 'green'));
      await all(AFFECTED, (name) => lab.app(name).refresh());
    });

    it('have deployed part of a commit, which verify says', async () => {
      expect(await all(INHERITING, coloursOf)).toEqual(Array(2).fill(['green', 'red', 'green']));
      const verified = await exits(2, lab, ['verify']);
      expect(appsWith(verified, 'sync-record-left')).toEqual(AFFECTED);
      expect(appsWith(verified, 'sync-deployed-part')).toEqual(INHERITING);
    });

    it('are whole again once run has repaired the records, which deploys nothing', async () => {
      // Some versions of the ApplicationSet controller keep syncing an OutOfSync app, and now get through.
      const atRest = AFFECTED.filter((name) => name !== 'rolling');
      const colours = await all(atRest, coloursOf);
      const repaired = await exits(0, lab, ['run', '--yes']);
      expect(appsWith(repaired, 'sync-record-repaired').sort()).toEqual(AFFECTED);
      await all(atRest, (name) => lab.app(name).refresh());
      await all(AFFECTED, (name) => lab.app(name).waitFor('idle', isIdle));
      expect(await all(atRest, coloursOf)).toEqual(colours);

      await all(AFFECTED, (route) => deploy(route, route === 'rolling' ? pairOf(route) : [route], 'white'));
      expect(await all(AFFECTED, coloursOf)).toEqual(Array(4).fill(['white', 'white', 'white']));
    });
  });
});
