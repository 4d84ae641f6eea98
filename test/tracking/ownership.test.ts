import { expect, it } from 'vitest';
import { OBJECT_CODES } from '../../src/audit/codes/objects.ts';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { TRACKING_ID } from '../../src/tracking/id.ts';
import { readMarks } from '../../src/tracking/marks.ts';
import { FIXTURES } from '../findings/fixtures.ts';
import { failing, isStamp, leftGit, SHARED, shop, stranger } from '../findings/sites.ts';
import { configMap, estate, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';

const SETTINGS = 'ConfigMap/shop/settings';
const stateOf = (result, name = 'settings') => result.objects.find(({ object }) => object.name === name);
const found = (result, code) => result.findings.find((finding) => finding.code === code);
const idOf = (site, name) => site.get(name).metadata.annotations?.[TRACKING_ID];

/** `shop/settings` has left Git after a flip, but the app stands as `change` says, and the controller leaves it so. */
function withApp(change) {
  const site = shop(leftGit);
  const application = site.get('Application/argocd/shop');
  site.world.onChange = () => {};
  site.world.put(site.world.hub, { ...application, ...change(application) });
  return site;
}

it.each([
  ['was never compared', () => ({ status: undefined }), 'cannot render or compare'],
  ['is being deleted', ({ metadata }) => ({ metadata: { ...metadata, deletionTimestamp: 'now' } }), 'being deleted'],
  [
    'has a new source',
    ({ spec }) => ({ spec: { ...spec, source: { ...spec.source, path: 'new' } } }),
    'since its source',
  ],
  [
    'has no status for that kind',
    ({ status }) => ({ status: { ...status, resources: [{ ...status.resources[0], status: 'Unknown' }] } }),
    'no status for its kind',
  ],
  [
    'was last compared before the flip',
    ({ status }) => {
      const listed = { kind: 'ConfigMap', namespace: 'shop', name: 'settings', status: 'OutOfSync' };
      return { status: { ...status, resources: [{ ...listed, requiresPruning: true }] } };
    },
    'still lists it',
  ],
])('finds no orphan in an app that %s', async (_title, change, reason) => {
  const result = await withApp(change).perform('verify');

  expect(stateOf(result)).toMatchObject({ state: 'unmigrated', evidence: expect.stringContaining(reason) });
  expect(result.findings.flatMap(({ commands }) => commands ?? [])).toEqual([]);
  expect(result.exitCode).toBe(2);
});

it('does not advise a run for an orphan, which a run leaves', async () => {
  const site = shop(leftGit);
  expect((await site.perform('verify')).next).not.toContain('run');
});

it('does not hand an object to an app that is being deleted', async () => {
  const site = withApp(({ metadata }) => ({ metadata: { ...metadata, deletionTimestamp: 'now' } }));
  const result = await site.perform('run');

  expect([codesOf(result), idOf(site, SETTINGS)]).toEqual([['owner-unknown'], undefined]);
});

it('finds no orphan where an app that fails to render may have taken over from a deleted one', async () => {
  const site = shop((argo) => {
    addApp(argo, 'renamed', { spec: { destination: { name: 'in-cluster', namespace: 'shop' } }, synced: false });
    argo.world.remove(argo.world.applicationRef('argocd/shop'));
    setMethod(argo, 'annotation');
  });

  expect(found(await site.perform('verify'), 'owner-unknown').message).toContain('argocd/renamed');
});

it('does not advise taking a label off before a rollback while it is unknown what Git has', async () => {
  const site = shop(stranger);
  await site.perform('run');
  commit(site.argo, 'shop', () => undefined);

  const blocker = found(await site.perform('rollback'), 'rollback-prunes');

  expect(blocker.message).toContain('cannot render or compare argocd/shop');
  expect(blocker.commands).toBeUndefined();
});

it('restores the label of an owned object whose app fails to render', async () => {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'owner' }];
  const site = shop((argo) => byHand(argo, configMap('shop/settings', undefined, { ownerReferences })));
  await site.perform('run');
  commit(site.argo, 'shop', () => undefined);

  await site.perform('rollback');

  expect([site.get(SETTINGS).metadata.labels, idOf(site, SETTINGS)]).toEqual([{ [LABEL_KEY]: 'shop' }, undefined]);
});

it('takes an object that Git skips for no pending prune, in the model as in Argo CD', async () => {
  const site = estate((argo) => addApp(argo, 'shop', { manifests: [configMap('shop/settings')], spec: SELF_HEAL }));
  const annotations = { 'argocd.argoproj.io/hook': 'Skip' };
  commit(site.argo, 'shop', () => [configMap('shop/settings', { colour: 'red' }, { annotations })]);

  expect(stateOf(await site.perform('run')).state).toBe('migrated');
  expect(site.get(SETTINGS).data).toEqual({ colour: 'blue' });
});

it("leaves a CRD exempt whose label is its chart's", async () => {
  const labels = { [SHARED]: 'shop', 'helm.sh/chart': 'shop-1.0.0' };
  const crd = manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'toys.example.com', {}, { labels });
  const site = estate((argo) => addApp(argo, 'shop', { manifests: [crd] }), { 'application.instanceLabelKey': SHARED });

  expect(stateOf(await site.perform('run'), 'toys.example.com').state).toBe('exempt');
  expect(idOf(site, 'CustomResourceDefinition//toys.example.com')).toBeUndefined();
});

it.each([
  ['as it was created', '2025-01-01T10:00:00Z', undefined, true],
  ['in the second before, as admission may take', '2025-01-01T09:59:59Z', undefined, true],
  ['long before', '2024-01-01T10:00:00Z', undefined, false],
  ['long before, under this very name', '2024-01-01T10:00:00Z', configMap('shop/settings'), true],
  ['under another name', '2025-01-01T10:00:00Z', configMap('shop/original'), false],
])('tells whether Argo CD wrote an object that it applied %s', (_title, time, applied, expected) => {
  const object = configMap('shop/settings', undefined, {
    creationTimestamp: '2025-01-01T10:00:00Z',
    managedFields: [{ manager: 'argocd-controller', time }],
    annotations: applied && { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(applied) },
  });

  expect(readMarks('in-cluster', object, LABEL_KEY).writtenByArgo).toBe(expected);
});

const ABOUT_OBJECTS = [
  ...Object.keys(OBJECT_CODES),
  'stamp-refused',
  'stamp-mutated',
  'relabel-refused',
  'id-overwritten',
];

it.each(Object.keys(FIXTURES).filter((name) => ABOUT_OBJECTS.includes(name.split('.')[0])))(
  'names the object in every --accept of %s, and leaves no placeholder',
  async (name) => {
    const [code] = name.split('.');
    const { fix } = found(await FIXTURES[name](), code);

    expect(fix).not.toMatch(/OBJECT|APP|--accept [\w-]+(?![\w=-])/);
  },
);

it('goes past a refused stamp with the flag that its fix prints', async () => {
  const site = shop();
  const refusing = failing(isStamp, 'refused');
  const [, rule] = /--accept (\S+)`/.exec(found(await site.perform('run', refusing), 'stamp-refused').fix);

  await site.perform('run', { ...refusing, accepted: [rule] });

  expect(site.method()).toBe('annotation');
});

it('says to take a shared object out of the app that would not prune it', async () => {
  expect(found(await FIXTURES['shared-object'](), 'shared-object').fix).toContain('from the Git of argocd/rival.');
});
