import { beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { mergesRecords } from '../lab/available.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { delayWrites } from '../scenarios/admission.ts';
import { configMap, wave } from '../scenarios/manifests.ts';
import { appStates, exits, expectExit, findings, hasOurTag } from './results.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const CONTROLLER = 'argocd-application-controller';
/** With -v, each write is printed just before it is sent. */
const OUR_REQUEST = /argocd app sync|-p '\{"operation":\{/;
const OUR_TIDYING = /-p '\{"status":\{"operationState"/;

const release = (version, waves) =>
  ['a', 'b', 'c'].map((name, at) => configMap(name, { version }, waves ? wave(at) : {}));

suite('argoCd', "a pipeline's request beside our sync", () => {
  const lab = useLab();
  let app;
  let round = 0;

  const versions = async () => (await lab.api.list('ConfigMap', 'shop')).flatMap(({ data }) => data.version ?? []);
  const byKubectl = (revision, more = {}) => {
    const operation = { initiatedBy: { username: 'deploy-bot' }, sync: { revision }, ...more };
    return lab.kubectl([
      '-n',
      'argocd',
      'patch',
      'application',
      'shop',
      '--type=merge',
      '-p',
      JSON.stringify({ operation }),
    ]);
  };
  const start = () => lab.start(['run', '--yes', '-v']);

  beforeAll(async () => {
    app = await lab.deploy('shop', release('v0'));
    await exits(0, lab, ['run', '--yes', '--sync', 'canary']);
  });

  /** With its label back, the app has work left, so the next run goes straight to its sync. */
  async function prepare(waves = false) {
    await app.waitFor('idle', isIdle);
    await app.commit(release(`v1-${++round}`, waves));
    await app.sync();
    await lab.api.patch('ConfigMap/shop/c', { metadata: { labels: { [LABEL_KEY]: 'shop' } } });
    // Without last-applied, the object that we sync is written, and not only found to be unchanged.
    await lab.api.patch('ConfigMap/shop/a', { metadata: { annotations: { [LAST_APPLIED]: null } } });
    await app.refresh();
    await lab.settle();
  }
  beforeEach(() => lab.forgetRuns());

  async function expectReported(run) {
    const result = expectExit(await run.result, 2);
    const [found, ...others] = findings(result, 'sync-request-met');
    expect([found?.app, others]).toEqual(['argocd/shop', []]);
    expect(found.message).toContain('deploy-bot');
    expect(findings(result, 'sync-changed-object')).toEqual([]);
    expect(await versions()).not.toEqual(['v2', 'v2', 'v2']);

    await app.waitFor('idle', isIdle);
    await byKubectl((await app.refresh()).status.sync.revision);
    await app.waitFor('idle', async (live) => isIdle(live) && isIdle(await app.refresh()));
    expect(await versions()).toEqual(['v2', 'v2', 'v2']);
    await app.synced();
    expect(findings(await exits(0, lab, ['run', '--yes']), 'sync-request-met')).toEqual([]);
  }

  it('does not undo a deploy that ends while our request is on its way', async () => {
    await prepare();
    const run = await start();
    await run.pauseAt(OUR_REQUEST, async () => {
      await app.commit(release('v2'));
      await lab.argocd(['app', 'sync', 'shop']);
      expect(await versions()).toEqual(['v2', 'v2', 'v2']);
    });
    const result = await run.result;
    await lab.settle();
    expect(await versions()).toEqual(['v2', 'v2', 'v2']);
    expect(appStates(expectExit(result, 0))).toEqual({ 'argocd/shop': 'stamped' });
  });

  it.each([
    ['keeps our info', {}],
    ['has an info of its own', { info: [{ name: 'Reason', value: 'release' }] }],
  ])('reports a request that is merged into ours before it starts, and %s', async (_title, more) => {
    await prepare();
    const run = await start();
    await run.pauseAt(OUR_REQUEST, () => lab.processes.signal(CONTROLLER, 'SIGSTOP'));
    try {
      await app.waitFor('asked by us', (live) => live.operation && hasOurTag(live));
      await byKubectl(await app.commit(release('v2')), more);
    } finally {
      lab.processes.signal(CONTROLLER, 'SIGCONT');
    }
    await expectReported(run);
  });

  it('reports a request that our running operation swallows, although no look of ours sees it', async () => {
    await prepare();
    const webhook = await delayWrites(lab, 'shop');
    onTestFinished(webhook.close);
    const run = await start();
    expect(await Promise.race([webhook.reached, run.result])).toEqual([]);
    await run.pause(async () => {
      await byKubectl(await app.commit(release('v2')));
      webhook.release();
      const { status } = await app.waitFor('idle', isIdle);
      expect(JSON.stringify(status.operationState)).not.toContain('deploy-bot');
    });
    await expectReported(run);
  });

  it.runIf(mergesRecords)('reports a request that inherits from ours just after its end, as up to 3.5.1', async () => {
    await prepare(true);
    const run = await start();
    await run.pauseAt(OUR_TIDYING, async () => {
      await byKubectl(await app.commit(release('v2', true)));
      await app.waitFor('idle', async (live) => isIdle(live) && isIdle(await app.refresh()));
    });
    await expectReported(run);
  });

  it('says nothing of a deploy through Argo CD that follows ours at once', async () => {
    await prepare();
    const run = await start();
    await run.pauseAt(OUR_TIDYING, async () => {
      await app.commit(release('v2'));
      await lab.argocd(['app', 'sync', 'shop']);
    });
    expectExit(await run.result, 0);
    expect(await versions()).toEqual(['v2', 'v2', 'v2']);
  });
});
