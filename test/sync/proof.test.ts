import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { Interrupted, RetrackError } from '../../src/common/errors.ts';
import { fileStore } from '../../src/state/store.ts';
import { shop } from '../findings/sites.ts';
import { configMap, estate, plainApp } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn, startsSync } from '../memory/harness.ts';
import { appOf, colours, commitRed, patchApp, runBeside, syncByPatch, threeWaves } from './estates.ts';

const BOT = { initiatedBy: { username: 'deploy-bot' } };
const messagesOf = ({ findings }, code) =>
  findings.filter((found) => found.code === code).map(({ message }) => message);

async function operationsOf(site, options = {}) {
  const operations = [];
  const intercept = (call, proceed) => (startsSync(call) && operations.push(call.args[1].operation), proceed());
  return { result: await site.perform('run', { intercept, ...options }), operations };
}

describe('the object that is synced', () => {
  it('is the next when the manifest of the first rules it out', async () => {
    const role = manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', 'view', { aggregationRule: {} });
    const site = estate((argo) => addApp(argo, 'shop', { manifests: [configMap('shop/settings'), role] }));
    const { result, operations } = await operationsOf(site);
    expect(operations.map(({ sync }) => sync.resources)).toEqual([
      [{ kind: 'ConfigMap', namespace: 'shop', name: 'settings' }],
    ]);
    expect(result.objects.map(({ route }) => route)).toEqual([undefined, expect.stringContaining('aggregated')]);
  });

  it('is none in an app without a harmless kind, which says so', async () => {
    const manifests = [manifest('apps/v1', 'Deployment', 'shop/web'), manifest('v1', 'Secret', 'shop/token')];
    const { result, operations } = await operationsOf(estate((argo) => addApp(argo, 'shop', { manifests })));
    expect([result.exitCode, operations]).toEqual([0, []]);
    expect(result.apps).toEqual([
      {
        name: 'argocd/shop',
        project: 'default',
        state: 'stamped',
        reason: expect.stringContaining('no ServiceAccount'),
      },
    ]);
  });

  it('is compared after a sync that failed, too', async () => {
    const result = await runBeside(threeWaves(), (site) => {
      site.argo.settle();
      site.world.put('in-cluster', { ...site.get('ConfigMap/waves/a'), data: { colour: 'red' } });
      patchApp(site, { status: { operationState: { phase: 'Failed' } } });
    });
    expect(codesOf(result)).toContain('sync-changed-object');
  });

  it('is compared after Ctrl-C, too', async () => {
    const control = new AbortController();
    const harm = (site) => {
      site.argo.settle();
      site.world.put('in-cluster', { ...site.get('ConfigMap/waves/a'), data: { colour: 'red' } });
      control.abort(new Interrupted());
    };
    const result = await runBeside(threeWaves(), harm, { signal: control.signal });
    expect([result.stopReason, codesOf(result)]).toEqual([
      'interrupted',
      expect.arrayContaining(['sync-changed-object']),
    ]);
  });

  it('does not count if Argo CD took another source than we named', async () => {
    const result = await runBeside(threeWaves(), (site) => {
      site.argo.settle();
      patchApp(site, { status: { operationState: { syncResult: { source: { path: 'other' } } } } });
    });
    expect([result.exitCode, messagesOf(result, 'sync-failed')]).toEqual([
      2,
      [expect.stringContaining('another source')],
    ]);
  });
});

describe("someone's request that meets ours", () => {
  const request = (site) => syncByPatch(site, BOT);
  const isHistory = ({ name, args }) => name === 'list' && args[1]?.before;

  it('is reported until the app has been synced, or that is accepted', async () => {
    const site = threeWaves();
    const result = await runBeside(site, () => (request(site), commitRed(site)));
    expect([result.exitCode, messagesOf(result, 'sync-request-met')]).toEqual([
      2,
      [expect.stringContaining('deploy-bot')],
    ]);
    expect((await site.perform('resume')).exitCode).toBe(2);
    expect((await site.perform('resume', { accepted: ['sync-request-met'] })).exitCode).toBe(0);
    syncByPatch(site);
    expect(colours(site)).toEqual(['red', 'red', 'red']);
    expect(codesOf(await site.perform('resume'))).not.toContain('sync-request-met');
  });

  it('stays reported although the app is Synced, and although it adds only a false', async () => {
    const site = threeWaves();
    const result = await runBeside(site, () => syncByPatch(site, { sync: { prune: false } }));
    expect(messagesOf(result, 'sync-request-met')).toEqual([expect.stringMatching(/^Someone /)]);
    expect([appOf(site).status.sync.status, (await site.perform('resume')).exitCode]).toEqual(['Synced', 2]);
  });

  it('is reported whichever call after it the run is killed at', async () => {
    for (let survives = 0, killed = true; killed; survives++) {
      const site = threeWaves();
      let left = Infinity;
      killed = false;
      const intercept = async (call, proceed) => {
        killed ||= left-- <= 0 && call.run.step === 'sync';
        if (killed) throw new Error('killed');
        return proceed();
      };
      await runBeside(site, () => (request(site), (left = survives)), { intercept });
      expect(killed || survives > 3).toBe(true);
      const resumed = await site.perform('resume');
      expect(messagesOf(resumed, 'sync-request-met'), `call ${survives}`).toEqual([
        expect.stringContaining('deploy-bot'),
      ]);
    }
  });

  it('is reported when it has replaced our tag and the answer to our write is lost', async () => {
    const site = threeWaves();
    let lost = 0;
    const intercept = async (call, proceed) => {
      const answer = await proceed();
      if (!startsSync(call) || lost++ > 0) return answer;
      syncByPatch(site, { ...BOT, info: [{ name: 'Reason', value: 'release' }] });
      throw new RetrackError('The connection was reset.', '', 'transient');
    };
    const result = await site.perform('run', { intercept });
    expect([lost, messagesOf(result, 'sync-request-met')]).toEqual([1, [expect.stringContaining('deploy-bot')]]);
  });

  it('leaves nothing to inherit although it has replaced our tag', async () => {
    const site = threeWaves();
    await runBeside(site, () => syncByPatch(site, { ...BOT, info: [{ name: 'Reason', value: 'release' }] }));
    expect(appOf(site).status.operationState.operation.sync.resources).toBeUndefined();
  });

  it('is not ruled out when the earlier versions of the app cannot be read', async () => {
    const intercept = (call, proceed) =>
      isHistory(call) ? Promise.reject(new RetrackError('Old.', '', 'expired')) : proceed();
    const result = await threeWaves().perform('run', { intercept });
    expect([result.exitCode, messagesOf(result, 'sync-request-met')]).toEqual([
      2,
      [expect.stringContaining('not known')],
    ]);
  });
});

describe('--sync none', () => {
  it('starts no operation, and needs no right to sync', async () => {
    const intercept = (call, proceed) => {
      expect(startsSync(call)).toBe(false);
      return call.name === 'can' && call.args[0] === 'sync' ? false : proceed();
    };
    const result = await shop().perform('run', { sync: 'none', intercept });
    expect([result.exitCode, appStates(result)]).toEqual([0, { shop: 'stamped' }]);
  });

  it('has no canary', async () => {
    expect((await shop().perform('run', { sync: 'none', canary: 'shop' })).error.message).toContain('no canary');
  });

  it.each(['none', 'canary'])('as %s is kept by a plan and by a checkpoint', async (sync) => {
    const folder = mkdtempSync(join(tmpdir(), 'format-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const site = shop();
    expect((await rehearseOn(await site.snapshot(), 'run', { sync })).plan.options.sync).toBe(sync);
    await site.perform('run', { sync, until: 'review', store: fileStore(folder) });
    expect(JSON.parse(readFileSync(join(folder, 'checkpoint.json'), 'utf8')).version).toBe(3);
    const resumed = await site.perform('resume', { store: fileStore(folder) });
    expect(appStates(resumed)).toEqual({ shop: sync === 'none' ? 'stamped' : 'synced' });
  });
});

describe('notifications', () => {
  const ANNOTATION = { 'notifications.argoproj.io/subscribe.on-deployed.slack': 'ops' };
  const global = (subscriptions) => configMap('argocd/argocd-notifications-cm', { subscriptions });
  const on = (kind, name) => manifest('argoproj.io/v1alpha1', kind, `argocd/${name}`, {}, { annotations: ANNOTATION });

  it.each([
    ['everybody', global('- recipients: [slack:hunter2]'), {}, '2 apps'],
    ['everybody, with one canary', global('- recipients: [slack:hunter2]'), { sync: 'canary' }, '1 app'],
    ['everybody, with no sync', global('- recipients: [slack:hunter2]'), { sync: 'none' }, undefined],
    ['nobody', global('# None yet.\n[]'), {}, undefined],
    ['a project', on('AppProject', 'default'), {}, '2 apps'],
    ['an app', on('Application', 'shop'), {}, '1 app'],
  ])('to %s are foretold at the gate, and by a rehearsal on a snapshot', async (_who, object, options, count) => {
    const site = shop((argo) => (plainApp(argo, 'other'), byHand(argo, object)));
    const snapshot = await site.snapshot();
    const briefings = [];
    await site.perform('run', { ...options, answer: ({ briefing }) => void briefings.push(...briefing) });

    const foretold = messagesOf(await rehearseOn(snapshot, 'run', options), 'notifications-fire');
    expect(foretold).toEqual(count ? [expect.stringMatching(`of ${count} .*--sync none`)] : []);
    expect(briefings.filter((line) => line.includes('notify'))).toEqual(foretold);
    expect(JSON.stringify(snapshot)).not.toContain('hunter2');
  });
});
