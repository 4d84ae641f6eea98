import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, labelled, plainApp, secret, setMethod, syncApp } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';
import { childOf, deploying } from './operators-fixtures.ts';
import { audit, METHOD, monitor, monitored, run, script, service, SHARED, shop } from './sites.ts';

const found = (result, code) => result.findings.filter((one) => one.code === code);
const verify = (site, options = undefined) => site.perform('verify', options);
const ANNOTATION = { [METHOD]: 'annotation' };
const BLAME = /change to annotation/;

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
  /** The model does not date its writes. */
  function dated(site, name, created, written = created) {
    const live = site.get(name);
    const managedFields = live.metadata.managedFields.map((entry) => ({ ...entry, time: `2026-${written}T00:00:00Z` }));
    const metadata = { ...live.metadata, creationTimestamp: `2026-${created}T00:00:00Z`, managedFields };
    site.world.put(site.world.hub, { ...live, metadata });
  }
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
  expect((await verify(site)).diagnosis).toMatchObject({
    state: 'at-risk',
    toCome: [expect.stringContaining('argocd/db')],
  });

  syncApp(site.argo, 'db');
  expect((await verify(site)).diagnosis.state).toBe('sound');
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
