import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { Interrupted } from '../../src/common/errors.ts';
import { LEGACY_KEY } from '../../src/tracking/id.ts';
import { configMap, labelled, plainApp, secret, setMethod, syncApp } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';
import { ANSWERS, operate, WATCHES, widgets } from '../reactions/operator.ts';
import { childOf, deploying, externalSecret } from './operators-fixtures.ts';
import { audit, ID, METHOD, monitor, monitored, run, script, service, SHARED, shop } from './sites.ts';

const found = (result, code) => result.findings.filter((one) => one.code === code);
const verify = (site, options = undefined) => site.perform('verify', options);
const ANNOTATION = { [METHOD]: 'annotation' };
const DEFAULT_KEY = { 'application.instanceLabelKey': SHARED };
const BLAME = /change to annotation/;

/** The model does not date its writes. */
function dated(site, name, created, written = created) {
  const live = site.get(name);
  const managedFields = live.metadata.managedFields.map((entry) => ({ ...entry, time: `2026-${written}T00:00:00Z` }));
  const metadata = { ...live.metadata, creationTimestamp: `2026-${created}T00:00:00Z`, managedFields };
  site.world.put(site.world.hub, { ...live, metadata });
}

describe('a manifest with labels: null', () => {
  const nulled = (argo) =>
    addApp(argo, 'mesh', { manifests: [manifest('v1', 'Namespace', 'mesh', {}, { labels: null })] });

  it('keeps the label although its object has no other yet', async () => {
    const site = shop(nulled);
    const result = await run(site);
    expect([result.stopReason, site.method()]).toEqual(['label-kept', 'annotation+label']);
    expect(found(result, 'wipe-not-defused')).toHaveLength(1);
  });

  it('leaves the installation at risk where that was accepted', async () => {
    const site = shop(nulled);
    expect((await run(site, { accepted: ['wipe-not-defused'] })).exitCode).toBe(0);
    const { exitCode, diagnosis } = await verify(site);
    expect([exitCode, diagnosis.state]).toEqual([0, 'at-risk']);
  });

  it('is found by verify from the last sync', async () => {
    const { exitCode, diagnosis, next } = await verify(shop(nulled, ANNOTATION));
    expect([exitCode, diagnosis.state, next]).toEqual([2, 'at-risk', ['run --to annotation+label']]);
  });
});

describe('an object with a label that is not from Git stops the run', () => {
  const tagged = (more) =>
    shop((argo) => (byHand(argo, configMap('shop/settings', undefined, { labels: { backup: 'daily' } })), more(argo)));

  it.each([
    ['if its app does not render', (argo) => commit(argo, 'shop', () => undefined), 'does not render'],
    [
      'if a source hydrator commits the tracking label',
      (argo) =>
        byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/shop', { spec: { sourceHydrator: {} } })),
      'hydrator',
    ],
  ])('%s', async (_, more, words) => {
    const site = tagged(more);
    const result = await run(site);
    expect([result.stopReason, site.method()]).toEqual(['blocker', 'label']);
    expect(found(result, 'wipe-not-defused')).toMatchObject([{ message: expect.stringContaining(words) }]);
  });
});

describe('with no sign of a change of method, verify blames none', () => {
  it('and names a selector that matches nothing', async () => {
    const result = await verify(shop(monitored(LABEL_KEY), ANNOTATION));
    expect(result.diagnosis).toMatchObject({
      state: 'at-risk',
      wrongNow: [expect.stringContaining('ServiceMonitor/web/web')],
    });
    expect([result.exitCode, BLAME.test(JSON.stringify(result))]).toEqual([2, false]);
  });

  it('but not one that matches another object', async () => {
    const declared = manifest('v1', 'Service', 'web/metrics', {}, labelled('web'));
    const site = shop(
      (argo) => addApp(argo, 'web', { manifests: [service, declared, monitor(LABEL_KEY, 'web')] }),
      ANNOTATION,
    );
    dated(site, 'Service/web/web', '01-01');
    expect((await verify(site)).diagnosis.state).toBe('sound');
  });

  it('and takes no label that Git gives a CRD for a sign of one', async () => {
    const labels = { [SHARED]: 'web' };
    const crd = manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.com', {}, { labels });
    const site = shop((argo) => addApp(argo, 'web', { manifests: [crd] }), { ...ANNOTATION, ...DEFAULT_KEY });
    expect((await verify(site)).diagnosis.state).toBe('sound');
  });

  it('and names what a deleted app has left', async () => {
    const site = shop((argo) => plainApp(argo, 'gone'), ANNOTATION);
    site.world.remove(site.world.applicationRef('argocd/gone'));
    const result = await verify(site);
    expect([found(result, 'orphan').length, result.diagnosis.done]).toEqual([1, []]);
    expect(JSON.stringify(result)).not.toMatch(BLAME);
  });
});

describe('where every app has been synced under annotation tracking', () => {
  const declared = manifest('v1', 'Service', 'web/metrics', {}, labelled('web'));

  describe.each([
    ['a Namespace with no labels in Git', [manifest('v1', 'Namespace', 'web')], 'Namespace//web'],
    ['a Service that a selector passes over', [service, declared, monitor(LABEL_KEY, 'web')], 'Service/web/web'],
  ])('%s', (_, manifests, name) => {
    function madeOn(day) {
      const site = shop((argo) => addApp(argo, 'web', { manifests }), ANNOTATION);
      dated(site, 'ConfigMap/shop/settings', '02-01');
      dated(site, name, day, '04-01');
      return site;
    }

    it('is not called sound if it is older than every sign of that method', async () => {
      const { exitCode, diagnosis } = await verify(madeOn('01-01'));
      expect([exitCode, diagnosis.state, diagnosis.done]).toEqual([0, 'unknown', []]);
      expect((await verify(madeOn('01-01'), { accepted: ['past-unknown'] })).diagnosis.state).toBe('sound');
    });

    it('raises no doubt if it was made later', async () => {
      const result = await verify(madeOn('03-01'));
      expect([result.diagnosis.state, found(result, 'past-unknown')]).toEqual(['sound', []]);
    });
  });
});

it("says that a manual app's new password is to come, until the app has been synced", async () => {
  const site = shop((argo) => addApp(argo, 'db', { manifests: [secret('db/password')], random: true }));
  expect(codesOf(await run(site))).toContain('flip-out-of-sync');
  await run(site);
  expect((await verify(site)).diagnosis).toMatchObject({
    state: 'at-risk',
    toCome: [expect.stringContaining('argocd/db')],
  });

  syncApp(site.argo, 'db');
  expect((await verify(site)).diagnosis.state).toBe('sound');
});

it.each([
  ['annotation', 'annotation+label', ['annotation+label']],
  ['annotation', 'annotation', ['annotation+label']],
  ['annotation+label', 'annotation+label', ['annotation']],
  ['annotation', 'annotation+label', ['annotation+label', 'annotation']],
])('says so too where a run to %s was stopped under %s, and runs to %j take its place', async (goal, method, later) => {
  const site = shop((argo) => addApp(argo, 'db', { manifests: [secret('db/password')], random: true }));
  const interrupt = new AbortController();
  const intercept = (_, proceed) => {
    if (site.method() === method) interrupt.abort(new Interrupted());
    return proceed();
  };
  await run(site, { to: goal, intercept, signal: interrupt.signal });
  site.argo.refreshAll();
  expect([interrupt.signal.aborted, site.method()]).toEqual([true, method]);

  for (const to of later.slice(0, -1)) await run(site, { to, until: 'stamp' });
  expect(codesOf(await run(site, { to: later.at(-1) }))).toContain('flip-out-of-sync');
  expect(site.method()).toBe(later.at(-1));
});

describe('verify finds a script that selects child apps by the label', () => {
  const COMMAND = `argocd app sync -l ${LABEL_KEY}=parent`;
  const child = manifest('argoproj.io/v1alpha1', 'Application', 'argocd/child', {
    spec: { destination: { name: 'in-cluster' } },
  });
  function upgraded(more = undefined) {
    const site = shop((argo) => (addApp(argo, 'parent', { manifests: [child] }), more?.(argo)));
    setMethod(site.argo, 'annotation');
    for (const name of ['parent', 'shop']) syncApp(site.argo, name);
    return site;
  }

  it.each([
    ['in a file', () => verify(upgraded(), script(COMMAND))],
    ['in a ConfigMap', () => verify(upgraded((argo) => byHand(argo, configMap('ci/scripts', { deploy: COMMAND }))))],
  ])('%s', async (_, result) => {
    const { exitCode, diagnosis } = await result();
    expect([exitCode, diagnosis.toCome]).toEqual([2, [expect.stringContaining('1 script')]]);
  });
});

it('gives each value that the label takes, with its count', async () => {
  const declaring = (name, value) =>
    manifest('v1', 'Service', `web/${name}`, { spec: { selector: { [LABEL_KEY]: value } } }, labelled(value));
  const manifests = [declaring('a', 'one'), declaring('b', 'two'), configMap('web/c'), configMap('web/d')];
  const [{ message }] = found(await audit(shop((argo) => addApp(argo, 'web', { manifests }))), 'label-changes-value');
  for (const part of ['one on 1 object', 'two on 1 object', 'no value on 2 objects']) expect(message).toContain(part);
});

describe("under the default key, a pod template with the app's name", () => {
  const SETTINGS = { 'application.instanceLabelKey': SHARED };
  const listener = (name) => manifest('triggers.example.com/v1', 'EventListener', `db/${name}`);
  const PODS = { spec: { template: { metadata: { labels: { [SHARED]: 'db' } } } } };
  const loose = (manager, creationTimestamp) =>
    manifest('apps/v1', 'Deployment', 'elsewhere/worker', PODS, { creationTimestamp, managedFields: [{ manager }] });

  it.each([
    ['is a copy under an owner of another name', 'github', childOf(listener('github'), PODS), true],
    ['is none under an owner of that name', 'db', childOf(listener('db'), PODS), false],
    [
      'is a copy where a controller made it later, in another namespace',
      'github',
      loose('triggers', '2026-02-01T00:00:00Z'),
      true,
    ],
    ['is none where it was there first', 'github', loose('triggers', '2025-12-01T00:00:00Z'), false],
    ['is none where Helm made it', 'github', loose('helm', '2026-02-01T00:00:00Z'), false],
  ])('%s', async (_, name, workload, isCopy) => {
    const site = deploying([listener(name)], [workload], SETTINGS);
    site.get(`EventListener/db/${name}`).metadata.creationTimestamp = '2026-01-01T00:00:00Z';
    expect(codesOf(await audit(site)).includes('operator-restarts-pods')).toBe(isCopy);
  });
});

it.each([
  ['public', 'istio.io/gateway-controller', true],
  ['istio-like', 'example.com/gateways', false],
])('knows whether Istio serves the GatewayClass %s by its controller %s', async (name, controllerName, isIstio) => {
  const ofGateways = (kind, path, spec) => manifest('gateway.networking.k8s.io/v1', kind, path, { spec });
  const site = deploying(
    [ofGateways('Gateway', 'db/edge', { gatewayClassName: name })],
    [ofGateways('GatewayClass', name, { controllerName })],
  );
  for (const result of [await audit(site), await rehearseOn(await site.snapshot())]) {
    expect(codesOf(result).includes('operator-restarts-pods')).toBe(isIstio);
  }
});

it('blames no migration for a selector of an app that was made after it', async () => {
  const site = shop();
  await run(site, { sync: 'none' });
  addApp(site.argo, 'web', { manifests: [service, monitor(LABEL_KEY, 'web')] });
  dated(site, 'ConfigMap/shop/settings', '01-01', '02-01');
  dated(site, 'Service/web/web', '03-01');

  expect((await verify(site)).diagnosis).toMatchObject({ state: 'at-risk', done: [], wrongNow: [expect.any(String)] });
});

describe('after a run that stamped and was given up, an upgrade and a sync of every app', () => {
  async function givenUp(more) {
    const settings = configMap('web/settings', undefined, { labels: { tier: 'web' } });
    const site = shop((argo) => (addApp(argo, 'web', { manifests: [settings] }), more?.(argo)));
    await run(site, { until: 'stamp' });
    return site;
  }
  /** The sync leaves our id as it is, with the date of the stamp. */
  function syncedSince(site, name) {
    dated(site, name, '01-01', '04-01');
    const live = site.get(name);
    const fieldsV1 = { 'f:metadata': { 'f:annotations': { [`f:${ID}`]: {} } } };
    const managedFields = [
      { manager: 'argocd-retrack', fieldsV1, time: '2026-02-01T00:00:00Z' },
      { manager: 'argocd-controller', time: '2026-04-01T00:00:00Z' },
    ];
    site.world.put(site.world.hub, { ...live, metadata: { ...live.metadata, managedFields } });
  }
  const mesh = (argo) => addApp(argo, 'mesh', { manifests: [manifest('v1', 'Namespace', 'mesh')] });

  it.each([
    ['before', true],
    ['after', false],
  ])('a Namespace from %s the stamp may have lost labels', async (_, isStamped) => {
    const site = await givenUp(isStamped ? mesh : undefined);
    if (!isStamped) mesh(site.argo);
    setMethod(site.argo, 'annotation');
    for (const name of ['web', 'mesh']) syncApp(site.argo, name);
    syncedSince(site, 'ConfigMap/web/settings');
    if (isStamped) syncedSince(site, 'Namespace//mesh');
    else dated(site, 'Namespace//mesh', '03-01', '04-01');

    const doubted = found(await verify(site), 'past-unknown').map(({ object }) => object?.name);

    expect(doubted).toContain('mesh');
  });
});

it('counts a copy of the label in pods as to come, in audit and verify alike', async () => {
  const listener = manifest('triggers.example.com/v1', 'EventListener', 'db/github');
  const pods = { spec: { template: { metadata: { labels: { [LABEL_KEY]: 'db' } } } } };
  const site = deploying([listener], [childOf(listener, pods)], { [METHOD]: 'annotation+label' });
  setMethod(site.argo, 'annotation');

  for (const result of [await audit(site), await verify(site)]) {
    expect([result.diagnosis.state, found(result, 'operator-restarts-pods').length]).toEqual(['at-risk', 1]);
  }
});

describe('an app that does not render', () => {
  const broken = (manifests, settings = undefined) =>
    shop((argo) => (addApp(argo, 'web', { manifests }), commit(argo, 'web', () => undefined)), settings);

  it.each([
    ['a selector that most likely breaks', [service, monitor(SHARED, 'web')], 'selector-may-break'],
    ['a Namespace that has no other label yet', [manifest('v1', 'Namespace', 'web')], 'wipe-not-defused'],
  ])('stops a run for %s', async (_, manifests, code) => {
    const result = await run(broken(manifests, DEFAULT_KEY));
    expect([result.stopReason, found(result, code).length]).toEqual(['blocker', 1]);
  });

  it('leaves the verdict unknown', async () => {
    expect((await verify(broken([service], ANNOTATION))).diagnosis.state).toBe('unknown');
  });

  it('leaves the verdict unknown after it has been paused', async () => {
    const site = broken([service], ANNOTATION);
    const annotations = { 'argocd.argoproj.io/skip-reconcile': 'true' };
    byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/web', {}, { annotations }));
    const result = await verify(site);
    expect([result.diagnosis.state, found(result, 'reconcile-paused').length]).toEqual(['unknown', 1]);
  });
});

describe('a selector on a Service that an operator has made', () => {
  const owner = (name) => manifest('example.com/v1', 'Database', `db/${name}`);
  const site = (key, name, labels, settings = {}) => {
    const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Database', name }];
    const selector = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'db/db', {
      spec: { selector: { matchLabels: { [key]: 'db' } } },
    });
    const made = manifest('v1', 'Service', 'db/made', {}, { labels, ownerReferences });
    return deploying([owner(name), selector], [made], { 'application.instanceLabelKey': key, ...settings });
  };

  it.each([
    [LABEL_KEY, 'main', true],
    [SHARED, 'main', true],
    [SHARED, 'db', false],
  ])('under the key %s, with the label of an owner named %s, is a blocker: %s', async (key, name, isBlocker) => {
    const copied = site(key, name, { [key]: 'db' });
    for (const result of [await audit(copied), await rehearseOn(await copied.snapshot())]) {
      expect(codesOf(result).includes('selector-may-break')).toBe(isBlocker);
    }
  });

  it('is named by verify once it matches nothing', async () => {
    const result = await verify(site(LABEL_KEY, 'main', {}, ANNOTATION));
    expect([result.diagnosis.state, found(result, 'selector-broken').length]).toEqual(['at-risk', 1]);
  });
});

describe('verify counts as to come', () => {
  it('a reaction to the loss of the label, until the last such object has lost it', async () => {
    const site = widgets(3);
    operate(site, WATCHES.labels, ANSWERS.rewrites);
    for (const intent of ['run', 'run', 'resume']) {
      await site.perform(intent);
      const { exitCode, diagnosis } = await verify(site);
      expect([exitCode, diagnosis.toCome]).toEqual([2, [expect.stringContaining('whose operator will restart')]]);
    }

    const unlabelled = { labels: { [LABEL_KEY]: null } };
    for (const app of ['w1', 'w2'])
      byHand(site.argo, manifest('example.com/v1', 'Widget', `${app}/main`, {}, unlabelled));
    expect((await verify(site)).diagnosis.toCome).toEqual([]);
  });

  it('each object whose id an operator overwrites, once', async () => {
    const merged = (name) => [externalSecret({ target: { creationPolicy: 'Merge' } }, name), secret(`db/${name}`)];
    const site = deploying(['one', 'two'].flatMap(merged), [], ANNOTATION);
    for (const { diagnosis } of [await audit(site), await verify(site)]) {
      expect(diagnosis.toCome).toEqual(['2 objects whose id an operator overwrites: Secret/db/one, Secret/db/two.']);
    }
  });

  it('the restart that the legacy key causes, once, until every app has been synced', async () => {
    const site = shop((argo) => plainApp(argo, 'web'), { 'application.instanceLabelKey': LEGACY_KEY });
    const restarts = async () => (await verify(site)).diagnosis.toCome.filter((line) => line.includes('legacy'));
    setMethod(site.argo, 'annotation');
    expect(await restarts()).toHaveLength(1);

    for (const name of ['shop', 'web']) syncApp(site.argo, name);
    expect(await restarts()).toEqual([]);
  });
});
