import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { moveTo } from '../../src/tracking/ladder.ts';
import { beginSync } from '../findings/ladder-fixtures.ts';
import { configMap, estate, secret, SELF_HEAL } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';

const BIG = 2 ** 60;
const widget = (size) => manifest('example.com/v1', 'Widget', 'shop/one', { spec: { size } });
const backedUp = ({ apiVersion, kind, metadata }) =>
  manifest(apiVersion, kind, `shop/${metadata.name}`, {}, { labels: { backup: 'daily' } });

function moveOn(site, method, ignored) {
  site.merge(moveTo(site.world.settings, { method, ignored }, { method }).data);
  return site.selfSynced();
}

describe('an app that heals itself', () => {
  const onServer = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };

  it.each([
    ['a label that a sync would wipe', configMap('shop/one'), {}, []],
    ['`labels: null` in Git', configMap('shop/one', undefined, { labels: null }), {}, []],
    ['a diff on the server', configMap('shop/one', undefined, { labels: { tier: 'web' } }), onServer, []],
    ['a small number', widget(3), {}, []],
    ['a number that jq would round', widget(BIG), {}, ['shop']],
  ])(
    'with %s syncs at a bare flip, and under the rule only if that cannot apply',
    (_title, object, plan, underRule) => {
      const site = estate((argo) => {
        addApp(argo, 'shop', { manifests: [object], spec: SELF_HEAL, ...plan });
        byHand(argo, backedUp(object));
      });
      const bare = site.clone();

      expect(moveOn(bare, 'annotation', 'nothing')).toEqual(['shop']);
      expect(moveOn(site, 'annotation+label', 'label')).toEqual([]);
      expect(moveOn(site, 'annotation', 'label')).toEqual(underRule);
    },
  );

  it.each([
    ['nothing', ['shop']],
    ['id', []],
  ])('on the way back to `label` with %s ignored syncs %j', (ignored, synced) => {
    const site = estate((argo) => addApp(argo, 'shop', { manifests: [configMap('shop/one')], spec: SELF_HEAL }), {
      'application.resourceTrackingMethod': 'annotation+label',
    });

    expect(moveOn(site, 'label', ignored)).toEqual(synced);
  });
});

describe('a chart with a random password', () => {
  const withChart = (random = true) =>
    estate((argo) => addApp(argo, 'db', { manifests: [secret('db/password')], helm: true, random, spec: SELF_HEAL }));

  it('gets a new one at each change of method and at each commit, whatever is ignored', () => {
    const site = withChart();
    const password = () => site.get('Secret/db/password').data.password;
    const seen = [password()];

    for (const method of ['annotation+label', 'annotation']) {
      moveOn(site, method, 'label');
      seen.push(password());
    }
    commit(site.argo, 'db', (manifests) => manifests);

    expect(new Set([...seen, password()]).size).toBe(4);
  });

  it('stays in doubt after a rehearsal, which lists the writes of its probe', async () => {
    const result = await rehearseOn(await withChart().snapshot());

    expect([result.exitCode, codesOf(result)]).toEqual([0, expect.arrayContaining(['may-render-at-random'])]);
    expect(result.writes.map(({ sort }) => sort)).toContain('probe');
  });

  it('stays in doubt, and is no blocker, if the snapshot has caught it in the middle of a sync', async () => {
    const site = withChart(false);
    beginSync(site, 'db');
    commit(site.argo, 'db', (manifests) => [...manifests, configMap('db/settings')]);
    expect(site.get('Application/argocd/db')).toMatchObject({
      status: { sync: { status: 'OutOfSync' }, operationState: { phase: 'Running' } },
    });

    const codes = codesOf(await rehearseOn(await site.snapshot()));

    expect(codes.filter((code) => /-random|probe/.test(code))).toEqual(['may-render-at-random']);
  });

  it('cannot be probed in a snapshot', async () => {
    const snapshot = await withChart().snapshot();

    expect(() => rehearseOn(snapshot, 'run', { probe: true })).toThrow(/cannot be probed/);
  });

  it.each([
    [true, 2, ['renders-at-random']],
    [false, 0, []],
  ])('is settled by a rehearsal that probes first (random: %s)', async (random, exitCode, codes) => {
    const site = withChart(random);

    const result = await rehearseOn(await site.snapshot({ probe: true }), 'run', { probe: true });

    expect([result.exitCode, codesOf(result).filter((code) => code.endsWith('-random'))]).toEqual([exitCode, codes]);
    expect([site.world.applications().length, site.selfSynced(), site.method()]).toEqual([1, [], 'label']);
  });
});
