import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { nameOf, refOf } from '../../src/common/kube-object.ts';
import { listApps } from '../../src/installation/apps.ts';
import { rescan, catchUp } from '../../src/installation/inventory/inventory.ts';
import { takeStock } from '../../steps/inventory.ts';
import { preflight } from '../../steps/preflight.ts';
import { configMap, estate, labelled, plainApp, secret, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';

const widget = (path, metadata = {}) => manifest('example.com/v1', 'Widget', path, {}, metadata);
const seen = ({ items, gaps }) => ({
  items: items.map(({ ref, state, app, id, labels, inGit }) => ({ ref, state, app: app?.name, id, labels, inGit })),
  gaps,
});
const states = ({ items }) => Object.fromEntries(items.map(({ ref, state }) => [nameOf(ref), state]));

/** Scans, lets `meanwhile` happen, and catches up. The outcome must be that of a whole new scan. */
async function caughtUp(site, meanwhile, fails = () => false) {
  let calls = [];
  const intercept = (call, proceed) => {
    calls.push(call);
    return fails(call) ? Promise.reject(new RetrackError('Unavailable.', 'Wait.', 'transient')) : proceed();
  };
  const { made: run } = await preflight.perform({ session: site.begin('audit', { intercept }) });
  const migration = await takeStock(run);
  meanwhile(site.argo);
  site.argo.settle();
  const list = await listApps(run.installation);
  calls = [];
  await catchUp(migration, list);
  const [inventory, made] = [{ ...migration.inventory }, calls];
  calls = [];
  await rescan(migration);
  expect(seen(inventory)).toEqual(seen(migration.inventory));
  return { inventory, calls: made, lists: made.filter(({ name }) => name === 'list').map(({ args }) => args) };
}

const remove = (site, id) => site.world.remove(refOf(site.world.hub, site.get(id)));

it('lists the Applications once in an audit, and still sees the label on a child app', async () => {
  const site = estate((argo) => {
    const child = manifest('argoproj.io/v1alpha1', 'Application', 'elsewhere/child', { spec: { destination: {} } });
    addApp(argo, 'root', { manifests: [child] });
  });
  const listed = [];
  const intercept = ({ name, args }, proceed) => (name === 'list' && listed.push(args[0].kind), proceed());
  const { made: run } = await preflight.perform({ session: site.begin('audit', { intercept }) });
  expect(states((await takeStock(run)).inventory)['Application/elsewhere/child']).toBe('unmigrated');
  expect(listed.filter((kind) => kind === 'Application')).toHaveLength(1);
});

describe('the catch-up', () => {
  it('lists only the kinds that apps have, and carries the others over', async () => {
    const site = estate((argo) => {
      plainApp(argo, 'shop', { spec: SELF_HEAL });
      byHand(argo, widget('shop/stray', labelled('nobody')));
    });
    const { inventory, calls, lists } = await caughtUp(site, (argo) =>
      commit(argo, 'shop', (manifests) => [...manifests, configMap('shop/new')]),
    );
    expect(states(inventory)).toMatchObject({ 'ConfigMap/shop/new': 'unmigrated', 'Widget/shop/stray': 'stranger' });
    expect(lists).toMatchObject([[{ kind: 'ConfigMap' }, { metadataOnly: true }]]);
    expect(calls.map(({ name }) => name)).toEqual(['get', 'list']);
  });

  it('finds a kind that is newer than discovery', async () => {
    const site = estate((argo) => plainApp(argo, 'shop'));
    const { inventory } = await caughtUp(site, (argo) => addApp(argo, 'late', { manifests: [widget('late/one')] }));
    expect(states(inventory)['Widget/late/one']).toBe('unmigrated');
  });

  it.each([1, 20])('reads %i listed objects that have an id and have lost the label', async (count) => {
    const paths = Array.from({ length: count }, (_, index) => `shop/c${index}`);
    const site = estate((argo) => addApp(argo, 'shop', { manifests: paths.map((path) => configMap(path)) }));
    const { inventory } = await caughtUp(site, (argo) => {
      for (const path of paths) {
        const annotations = { [TRACKING_ID]: `shop:/ConfigMap:${path}` };
        byHand(argo, configMap(path, undefined, { annotations, ...labelled(null) }));
      }
    });
    expect(Object.values(states(inventory))).toEqual(paths.map(() => 'migrated'));
  });

  it('forgets what went with a deleted app, and sees what it left behind', async () => {
    const site = estate((argo) => addApp(argo, 'old', { manifests: [configMap('old/left'), secret('old/gone')] }));
    const { inventory } = await caughtUp(site, () => {
      remove(site, 'Application/argocd/old');
      remove(site, 'Secret/old/gone');
    });
    expect(states(inventory)).toEqual({ 'ConfigMap/old/left': 'orphan' });
  });

  it('reads a kind that only the last operation names', async () => {
    const site = estate((argo) => plainApp(argo, 'shop'));
    const { inventory } = await caughtUp(site, (argo) => {
      byHand(argo, manifest('batch/v1', 'Job', 'shop/hook', {}, labelled('shop')));
      const resources = [{ group: 'batch', version: 'v1', kind: 'Job', namespace: 'shop', name: 'hook' }];
      const status = { operationState: { syncResult: { resources } } };
      byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/shop', { status }));
    });
    expect(states(inventory)).toHaveProperty(['Job/shop/hook']);
  });

  it('finds a new app under annotation tracking', async () => {
    const site = estate((argo) => setMethod(argo, 'annotation'));
    const { inventory } = await caughtUp(site, (argo) => plainApp(argo, 'shop'));
    expect(states(inventory)).toEqual({ 'ConfigMap/shop/settings': 'migrated' });
  });

  it('does not ask an API that the scan found broken, and keeps its gap', async () => {
    const site = estate((argo) => addApp(argo, 'shop', { manifests: [widget('shop/one'), configMap('shop/two')] }));
    const isWidgets = ({ name, args }) => name === 'list' && args[0].kind === 'Widget';
    const { inventory, calls } = await caughtUp(site, () => {}, isWidgets);
    expect(inventory.gaps).toMatchObject([{ kind: 'Widget' }]);
    expect(calls.filter(isWidgets)).toEqual([]);
  });
});
