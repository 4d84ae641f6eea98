import { beforeAll, describe, expect, it } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { suite, useLab } from '../lab/suite.ts';
import { binding, configMap, deployment, object, rbac, READ_PODS, service } from '../scenarios/manifests.ts';
import { appStates, exits } from './results.ts';

const MODES = { client: [], server: ['ServerSideApply=true'] };
const KINDS = ['ConfigMap', 'Deployment', 'Role', 'RoleBinding', 'Secret', 'Service'];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const all = (items, work) => Promise.all(items.map(work));

/** The ServiceAccount is the one object that our sync takes. Every other is patched. */
const ACCOUNT = object('v1', 'ServiceAccount', 'web');
const FIRST = [
  deployment('web', 0, { labels: { tier: 'web' } }),
  service('web'),
  configMap('settings', { colour: 'blue', retired: 'soon' }),
  configMap('pruned'),
  configMap('moved'),
  object('v1', 'Secret', 'token', { data: { token: btoa('one') } }),
  rbac('Role', 'reader', { rules: READ_PODS }),
  binding('Role', 'reader', 'ada'),
];
const UPDATED = [
  deployment('web', 0, { annotations: { note: 'new' } }),
  service('web', { labels: { tier: 'web' } }),
  configMap('settings', { colour: 'red' }),
  ...FIRST.slice(3, 5),
  object('v1', 'Secret', 'token', { data: { other: btoa('two') } }),
  rbac('Role', 'reader', { rules: [{ ...READ_PODS[0], verbs: ['list'] }] }),
  binding('Role', 'reader', 'bob'),
];
const less = (...names) => UPDATED.filter(({ metadata }) => !names.includes(metadata.name));

suite('argoCd', 'a patched object and its twin that was born under annotations', () => {
  const lab = useLab();
  const apps = {};

  async function create(mode, age) {
    const name = `${mode}-${age}`;
    const syncPolicy = { syncOptions: MODES[mode] };
    apps[name] = await lab.deploy(name, [ACCOUNT, ...FIRST], { syncPolicy });
    apps[`${name}-heir`] = await lab.deploy(`${name}-heir`, [configMap('heir')], { syncPolicy, into: name });
    await lab.api.patch(`ConfigMap/${name}/settings`, { metadata: { labels: { backup: 'daily' } } });
  }

  /** All that an app's owner can see of it and its objects, with its name taken out. */
  async function sight(name) {
    const objects = (await all(KINDS, (kind) => lab.api.list(kind, name))).flat().map((live) => {
      const { labels, annotations: { [LAST_APPLIED]: applied, ...annotations } = {} } = live.metadata;
      const { clusterIP, clusterIPs, ...spec } = live.spec ?? {};
      return { ...live, spec, status: undefined, metadata: { name: live.metadata.name, labels, annotations } };
    });
    const statuses = await all([name, `${name}-heir`], async (app) => {
      const { sync, resources, conditions = [] } = (await apps[app].refresh()).status;
      return [sync.status, conditions.map(({ type }) => type), resources.map((one) => [one.name, one.status])];
    });
    return JSON.parse(JSON.stringify({ objects, statuses }).replaceAll(name, 'APP'));
  }

  /** Does the same to both, requires that they look the same, and returns that. */
  async function onBoth(mode, action) {
    const pair = [`${mode}-old`, `${mode}-new`];
    await all(pair, (name) => action(apps[name], apps[`${name}-heir`]));
    await lab.settle();
    const [patched, twin] = await all(pair, sight);
    expect(patched).toEqual(twin);
    return (name) => patched.objects.find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === name);
  }
  const deploy = (app, manifests) => app.commit([ACCOUNT, ...manifests]).then(() => app.sync({ prune: true }));

  beforeAll(async () => {
    await all(Object.keys(MODES), (mode) => create(mode, 'old'));
    await lab.refreshAll();
    expect(new Set(Object.values(appStates(await exits(0, lab, ['run', '--yes']))))).toEqual(new Set(['synced']));
    await all(Object.keys(MODES), (mode) => create(mode, 'new'));
  });

  describe.each(Object.keys(MODES))('under %s-side apply', (mode) => {
    it('is the same after the migration', async () => {
      expect((await onBoth(mode, () => {}))('settings').metadata.labels).toEqual({ backup: 'daily' });
    });

    it('is pruned and moved to another app, with no apply of its own app in between', async () => {
      const named = await onBoth(mode, async (app, heir) => {
        await app.commit([ACCOUNT, ...FIRST.filter(({ metadata }) => !['pruned', 'moved'].includes(metadata.name))]);
        await heir.commit([configMap('heir'), configMap('moved')]);
        await heir.sync();
        await app.waitFor(
          'rid of it',
          async () => !(await app.refresh()).status.resources.some(({ name }) => name === 'moved'),
        );
        await app.sync({ prune: true, resources: [{ kind: 'ConfigMap', name: 'pruned' }] });
      });
      expect(named('pruned')).toBeUndefined();
      expect(named('moved').metadata.annotations['argocd.argoproj.io/tracking-id']).toMatch(/^APP-heir:/);
    });

    it('is updated', async () => {
      const named = await onBoth(mode, (app) => deploy(app, less('pruned', 'moved')));
      expect([named('settings').data, named('settings').metadata.labels]).toEqual([
        { colour: 'red' },
        { backup: 'daily' },
      ]);
    });

    it('is rolled back to its first deploy', async () => {
      const named = await onBoth(mode, async (app) => {
        await app.refreshDuring(lab.argocd(['app', 'rollback', app.name, '0']));
        await app.waitFor('idle', isIdle);
      });
      expect([named('settings').data, named('pruned').data]).toEqual([FIRST[2].data, FIRST[3].data]);
    });
  });

  it('is the same after the migration itself is rolled back', async () => {
    await all(Object.keys(MODES), (mode) => onBoth(mode, (app) => deploy(app, less('moved'))));
    await all(Object.keys(MODES), (mode) => onBoth(mode, (_app, heir) => heir.sync()));
    await exits(0, lab, ['rollback', '--yes']);
    for (const mode of Object.keys(MODES)) {
      expect((await onBoth(mode, (app) => deploy(app, less('moved', 'pruned'))))('pruned')).toBeUndefined();
    }
  });
});
