import { describe, expect, it } from 'vitest';
import { commit } from '../../src/cli/demo/builder.ts';
import { shop } from '../findings/sites.ts';
import { patchSync, plainApp, SELF_HEAL, setMethod, syncApp } from '../memory/estates.ts';
import { appStates, startsSync } from '../memory/harness.ts';

const later = (site) => site.ports.clock.sleep(5000, new AbortController().signal);
const deployWeb = async (site) => (await later(site), syncApp(site.argo, 'web'), await later(site));

async function finish(site, intent = 'run', options = {}) {
  const started = [];
  const intercept = (call, proceed) => (startsSync(call) && started.push(call.args[0].name), proceed());
  const result = await site.perform(intent, { ...options, intercept });
  expect(result.exitCode).toBe(0);
  return { started, states: appStates(result), reason: result.apps.find(({ name }) => name === 'argocd/web').reason };
}

it.each([
  ["Argo CD's own example", { sync: { syncStrategy: { hook: {} } } }],
  ['a pinned commit', { sync: { revision: '1' } }],
  ['a pinned commit and a strategy', { sync: { revision: '1', syncStrategy: { hook: {} } } }],
  ['a RollingSync', { initiatedBy: { automated: true, username: 'applicationset-controller' }, sync: {} }],
])('starts no sync on an app that was last deployed by a patch with %s', async (_, operation) => {
  const site = shop((argo) => (plainApp(argo, 'web', { synced: false }), patchSync(argo, 'web', operation)));

  expect(await finish(site)).toEqual({
    started: ['shop'],
    states: { shop: 'synced', web: 'stamped' },
    reason: expect.stringContaining('by a patch'),
  });
});

it('tells a patch that has inherited the shape of a sync with the CLI by its revision', async () => {
  const site = shop((argo) => plainApp(argo, 'web'));
  commit(site.argo, 'web', (manifests) => manifests);
  patchSync(site.argo, 'web');

  expect((await finish(site)).started).toEqual(['shop']);
});

it('syncs an app that its own auto-sync has deployed', async () => {
  const site = shop((argo) => plainApp(argo, 'web', { synced: false, spec: SELF_HEAL }));

  expect((await finish(site)).started.sort()).toEqual(['shop', 'web']);
});

it.each([
  ['stamp', 'stamped', 'since this migration began'],
  ['review', 'synced', 'someone else has synced it since the flip'],
])('starts no sync on an app that is deployed after the %s, and calls it %s', async (until, state, reason) => {
  const site = shop((argo) => plainApp(argo, 'web'));
  await site.perform('run', { until });
  await deployWeb(site);

  expect(await finish(site, 'resume')).toEqual({
    started: ['shop'],
    states: { shop: 'synced', web: state },
    reason: expect.stringContaining(reason),
  });
});

describe('an app that is deployed during an earlier run of the same migration', () => {
  const ENDINGS = {
    'stopped at annotation+label': (site) => site.perform('resume'),
    'stopped there, and one that ended before its gate': async (site) => {
      await site.perform('resume');
      await later(site);
      await site.perform('run', { to: 'annotation', until: 'selector-audit' });
    },
    'had its method changed back': async (site) => {
      await site.perform('resume', { until: 'review' });
      setMethod(site.argo, 'label');
    },
  };

  it.each([
    ['stopped at annotation+label', 'annotation+label'],
    ['stopped there, and one that ended before its gate', 'annotation+label'],
    ['had its method changed back', 'annotation'],
  ])('gets no sync from the run after one that %s', async (ending, to) => {
    const site = shop((argo) => plainApp(argo, 'web'));
    await site.perform('run', { until: 'stamp', to });
    await deployWeb(site);
    await ENDINGS[ending](site);
    await later(site);

    const { started, reason } = await finish(site, 'run', { to: 'annotation' });

    expect([started, reason]).toEqual([['shop'], expect.stringContaining('since this migration began')]);
  });

  it('is synced by a migration that follows a rollback', async () => {
    const site = shop((argo) => plainApp(argo, 'web'));
    await site.perform('run', { until: 'stamp' });
    await deployWeb(site);
    await site.perform('resume');
    await site.perform('rollback');
    await later(site);

    expect((await finish(site)).started.sort()).toEqual(['shop', 'web']);
  });
});

it('syncs an app that was deployed after a run that ended before its gate', async () => {
  const site = shop((argo) => plainApp(argo, 'web'));
  await site.perform('run', { to: 'annotation+label', until: 'selector-audit' });
  await deployWeb(site);

  expect((await finish(site, 'run', { to: 'annotation' })).started.sort()).toEqual(['shop', 'web']);
});
