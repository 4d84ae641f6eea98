import { describe, expect, it } from 'vitest';
import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { ID_FIELDS } from '../../src/rehearsal/redact.ts';
import { configMap, estate, setMethod } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';
import { failing, ID, listing, METHOD, shop, withProject, withSpoke } from './sites.ts';

const CLASH = 'instance-name-clash';
const theirs = (argo, { app = 'shop', settings = {}, resources = [] } = {}) => {
  const spec = { destination: { server: 'https://kubernetes.default.svc' } };
  byHand(argo, configMap('other/argocd-cm', { [METHOD]: 'annotation', ...settings }));
  byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', `other/${app}`, { spec, status: { resources } }));
};
const idOf = (site, name) => site.get(name).metadata.annotations?.[ID];

it('stops a resume after the flip before it stamps for an app that a new neighbour also has', async () => {
  const site = shop();
  await site.perform('run', { until: 'flip' });
  theirs(site.argo);
  const { metadata, ...rest } = site.get('ConfigMap/shop/settings');
  const { [ID]: _, ...annotations } = metadata.annotations;
  site.world.put(site.world.hub, { ...rest, metadata: { ...metadata, annotations } });

  const result = await site.perform('resume');

  expect([result.exitCode, idOf(site, 'ConfigMap/shop/settings')]).toEqual([2, undefined]);
  expect(codesOf(result)).toContain(CLASH);
});

describe('a neighbour whose cluster Secret limits it', () => {
  const server = 'https://kubernetes.default.svc';
  const TOKEN = Buffer.from('their-bearer-token').toString('base64');
  const limit = (argo, fields, name = 'cluster') => {
    const data = Object.entries({ server, ...fields }).map(([key, text]) => [
      key,
      Buffer.from(text).toString('base64'),
    ]);
    const labels = { 'argocd.argoproj.io/secret-type': 'cluster' };
    const body = { data: { ...Object.fromEntries(data), config: TOKEN } };
    byHand(argo, manifest('v1', 'Secret', `other/${name}`, body, { labels }));
  };
  const beside = (ours, method, ...limits) => {
    const site = shop((argo) => {
      theirs(argo, { resources: [{ kind: 'ConfigMap', namespace: 'theirs', name: 'settings' }] });
      limits.forEach((fields, number) => limit(argo, fields, `cluster-${number}`));
    });
    Object.assign(site.world.state.clusters[0], ours);
    if (method !== 'label') setMethod(site.argo, method);
    return site;
  };
  const [OWN, THEIRS] = [{ namespaces: ['shop'] }, { namespaces: 'theirs' }];

  it.each([
    ['each keeps to its own namespaces', false, OWN, 'label', [THEIRS]],
    ['they share a namespace', true, OWN, 'label', [{ namespaces: 'theirs, shop' }]],
    ['only one sees cluster-scoped objects', false, OWN, 'label', [{ ...THEIRS, clusterResources: 'true' }]],
    ['both do', true, { ...OWN, clusterResources: true }, 'label', [{ ...THEIRS, clusterResources: 'true' }]],
    ['the limit is for another cluster', true, OWN, 'label', [{ ...THEIRS, server: 'https://elsewhere' }]],
    ['a second Secret has no limit', true, OWN, 'label', [THEIRS, {}]],
    ['ours sees everything, and would take its ids after the flip', true, {}, 'label', [THEIRS]],
    ['ours sees everything, and a repair only stamps out of its sight', false, {}, 'annotation', [THEIRS]],
  ])('where %s, is a clash: %s', async (_, isClash, ours, method, limits) => {
    const site = beside(ours, method, ...limits);
    const snapshot = await site.snapshot();
    expect(JSON.stringify(snapshot)).not.toContain(TOKEN);
    const results = [await rehearseOn(snapshot), await site.perform('run')];
    expect(results.map((result) => codesOf(result).includes(CLASH))).toEqual([isClash, isClash]);
  });

  it.each([
    ['shop', false],
    ['*', true],
  ])('where our project permits the namespace %s, is a clash: %s', async (namespace, isClash) => {
    const site = withProject(beside({}, 'label', THEIRS), { destinations: [{ server, namespace }] });
    expect(codesOf(await site.perform('audit')).includes(CLASH)).toBe(isClash);
  });

  it('is a clash if that Secret may not be read', async () => {
    let refused = false;
    const readsSecret = ({ name, args }) => name === 'get' && args[0].kind.kind === 'Secret' && (refused = true);
    const result = await beside(OWN, 'label', THEIRS).perform('audit', failing(readsSecret, 'forbidden'));
    expect([refused, codesOf(result).includes(CLASH)]).toEqual([true, true]);
  });
});

it('does not take a neighbour for absent because ConfigMaps may not be listed', async () => {
  const byName = (call) => listing('ConfigMap')(call) && call.args[1].name === 'argocd-cm';
  let refused = false;
  const result = await shop(theirs).perform(
    'audit',
    failing((call) => byName(call) && (refused = true), 'forbidden'),
  );
  expect(refused).toBe(true);
  expect(codesOf(result)).toContain(CLASH);
});

it.each([
  [LABEL_KEY, true],
  ['example.com/theirs', false],
])('a rollback beside a neighbour that tracks by the label %s is stopped: %s', async (key, isStopped) => {
  const site = shop();
  await site.perform('run');
  theirs(site.argo, { settings: { [METHOD]: 'label', 'application.instanceLabelKey': key } });
  const result = await site.perform('rollback');
  expect([codesOf(result).includes(CLASH), site.method()]).toEqual([isStopped, isStopped ? 'annotation' : 'label']);
});

it("takes a cluster that only Argo CD reaches for one that may be the neighbour's", async () => {
  const site = withSpoke([configMap('spoke/settings')], { more: ({ argo }) => theirs(argo, { app: 'spoke' }) });
  expect(codesOf(await site.perform('audit'))).toContain(CLASH);
});

it('stamps the objects of an app that does not render, although a neighbour still lists them', async () => {
  const role = manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', 'reader');
  const manifests = [configMap('shop/settings'), configMap('monitoring/dashboard'), role];
  const resources = manifests.map(({ kind, metadata: { namespace, name } }) => {
    return { kind, namespace, name, ...(!namespace && { group: 'rbac.authorization.k8s.io' }) };
  });
  const site = estate((argo) => {
    addApp(argo, 'shop', { manifests });
    theirs(argo, { resources });
  });
  site.world.state.repositories['argocd/shop'].manifests = undefined;
  site.argo.refreshAll();
  expect(site.get('Application/argocd/shop').status.sync.status).toBe('Unknown');
  await site.perform('run', { accepted: [CLASH, 'render-failed'], until: 'stamp' });
  expect(resources.map(({ kind, namespace = '', name }) => idOf(site, `${kind}/${namespace}/${name}`))).toEqual([
    'shop:/ConfigMap:shop/settings',
    'shop:/ConfigMap:monitoring/dashboard',
    'shop:rbac.authorization.k8s.io/ClusterRole:shop/reader',
  ]);
});

const ITS_ID = { annotations: { [ID]: 'shop:/ConfigMap:theirs/other' } };
const OUR_LABEL = { labels: { [LABEL_KEY]: 'shop' } };

it.each([
  ['its id, in another namespace', ['theirs', 'annotation', ITS_ID]],
  ['its id, in our namespace', ['shop', 'annotation', { annotations: { [ID]: 'shop:/ConfigMap:shop/other' } }]],
  ['its id and our label key, in another namespace', ['theirs', 'annotation+label', { ...ITS_ID, ...OUR_LABEL }]],
  ['a label by which it tracks too, in another namespace', ['theirs', 'label', OUR_LABEL]],
])("leaves alone a neighbour's object with %s, although our app of that name does not render", async (_, how) => {
  const [at, method, marks] = how;
  const site = shop((argo) => {
    const settings = { [METHOD]: method, 'application.instanceLabelKey': LABEL_KEY };
    theirs(argo, { settings, resources: [{ kind: 'ConfigMap', namespace: at, name: 'other' }] });
    const managedFields = [{ manager: 'argocd-controller', fieldsV1: marks.annotations && ID_FIELDS }];
    byHand(argo, configMap(`${at}/other`, undefined, { ...marks, managedFields }));
  });
  site.world.state.repositories['argocd/shop'].manifests = undefined;
  site.argo.refreshAll();
  const before = structuredClone(site.get(`ConfigMap/${at}/other`));
  expect(site.get('Application/argocd/shop').status.sync.status).toBe('Unknown');

  const result = await site.perform('run', { accepted: [CLASH, 'render-failed'], until: 'stamp' });

  expect(result.objects.map(({ object }) => object.name)).toEqual(['settings']);
  expect([result.stopReason, site.get(`ConfigMap/${at}/other`)]).toEqual(['paused', before]);
});

it('keeps a window in the snapshot as it is, although it has the word of a denial', async () => {
  const syncWindows = [{ kind: 'allow', schedule: '* * * * *', duration: '1h', applications: ['default-deny'] }];
  const project = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/other', { spec: { syncWindows } });
  expect(JSON.stringify(await shop((argo) => byHand(argo, project)).snapshot())).toContain('"default-deny"');
});

describe("what carries an app's label outside the limits of its project", () => {
  const server = 'https://kubernetes.default.svc';
  const everywhere = [{ server: '*', namespace: '*' }];
  const written = { labels: { [LABEL_KEY]: 'shop' }, managedFields: [{ manager: 'argocd-controller' }] };
  const OTHERS = [
    configMap('theirs/settings', undefined, written),
    manifest('v1', 'Service', 'shop/theirs', {}, written),
    manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', 'theirs', {}, written),
  ];

  it.each([
    [{ destinations: [{ server, namespace: 'sho*' }] }, ['Service']],
    [{ destinations: [...everywhere, { server, namespace: '!theirs' }] }, ['Service']],
    [{ destinations: everywhere, namespaceResourceBlacklist: [{ group: '', kind: 'Service' }] }, ['ConfigMap']],
    [{ destinations: everywhere, namespaceResourceWhitelist: [{ group: '*', kind: 'ConfigMap' }] }, ['ConfigMap']],
    [
      { destinations: everywhere, clusterResourceWhitelist: [{ group: '*', kind: '*' }] },
      ['ClusterRole', 'ConfigMap', 'Service'],
    ],
  ])('is left out of a rehearsal and a repair under %j', async (spec, kinds) => {
    const site = withProject(shop(), spec);
    setMethod(site.argo, 'annotation');
    for (const object of OTHERS) byHand(site.argo, object);
    const orphansIn = ({ objects }) =>
      objects.flatMap(({ state, object }) => (state === 'orphan' ? object.kind : [])).sort();

    expect(orphansIn(await rehearseOn(await site.snapshot()))).toEqual(kinds);
    expect(orphansIn(await site.perform('run'))).toEqual(kinds);
  });

  it.each([true, false])('is not stamped in a rehearsal or a run, where the app renders: %s', async (renders) => {
    const site = withProject(shop(), { destinations: [{ server, namespace: 'shop' }] });
    byHand(site.argo, OTHERS[0]);
    if (!renders) site.world.state.repositories['argocd/shop'].manifests = undefined;
    site.argo.refreshAll();
    const options = { accepted: ['render-failed'] };
    for (const { objects } of [await rehearseOn(await site.snapshot(), options), await site.perform('run', options)]) {
      expect(new Set(objects.map(({ object }) => object.namespace))).toEqual(new Set(['shop']));
    }
    expect([site.method(), idOf(site, 'ConfigMap/theirs/settings')]).toEqual(['annotation', undefined]);
  });
});

it('stamps nothing on a spoke whose Applications it may not list', async () => {
  const site = withSpoke([configMap('spoke/settings')]);
  const edge = site.world.state.clusters.at(-1);
  const gap = { group: 'argoproj.io', kind: 'Application', reason: 'It is forbidden.' };
  Object.assign(edge, { context: 'edge', kinds: site.world.state.clusters[0].kinds, gaps: [gap] });

  const result = await site.clone().perform('run');

  expect([result.stopReason, codesOf(result)]).toEqual(['blocker', expect.arrayContaining([CLASH, 'scan-gap'])]);
});
