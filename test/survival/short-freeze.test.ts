import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/demo/builder.ts';
import { add, ID, METHOD, withSpoke } from '../findings/sites.ts';
import { configMap, estate, labelled, plainApp, secret, SELF_HEAL, syncApp } from '../memory/estates.ts';
import { appStates, codesOf } from '../memory/harness.ts';
import { apiServerRestart, cacheLoss, striking, wait } from '../memory/outages.ts';
import { judge } from '../oracle/judge.ts';
import { watchTracking } from './promises.ts';

const FREEZE = 'argocd-retrack:freeze';
const REFRESH = 'argocd.argoproj.io/refresh';
const isFlip = ({ writes, args }) => writes && args[0].name === 'argocd-cm';
const marks = (site, project) =>
  site.windows(project).flatMap(({ applications }) => applications.filter((name) => name.startsWith('argocd-retrack')));

/** An auto-sync app in a project of its own name. */
function team(argo, name, { spec = {}, ...plan } = {}) {
  byHand(argo, manifest('argoproj.io/v1alpha1', 'AppProject', `argocd/${name}`, { spec }));
  plainApp(argo, name, { spec: { ...SELF_HEAL, project: name }, ...plan });
}

/** From the flip on, the controller seems not to get to this app until `isOver()`. */
function slowApp(name, isOver) {
  let [flipped, felt] = [false, false];
  const pending = (object) => {
    if (!flipped || isOver() || object?.metadata.name !== name) return object;
    felt = true;
    return { ...object, metadata: { ...object.metadata, annotations: { [REFRESH]: 'normal' } } };
  };
  const intercept = async (call, proceed) => {
    const answer = await proceed();
    flipped ||= isFlip(call);
    if (call.name === 'list' && call.args[0].kind === 'Application')
      return { ...answer, items: answer.items.map(pending) };
    return call.name === 'get' && call.args[0].kind.kind === 'Application' ? pending(answer) : answer;
  };
  return { intercept, felt: () => felt };
}

it('stamps while everyone can deploy, and reads few manifests while nobody can', async () => {
  const site = estate((argo) => [...'abcdefgh'].forEach((name) => plainApp(argo, name, { spec: SELF_HEAL })));
  const [frozen, read] = [[], []];
  const intercept = (call, proceed) => {
    if (site.windows().length > 0 && call.writes && call.args[0].name === 'settings') frozen.push(call.args[0]);
    if (call.name === 'manifests') read.push([call.args[0], site.windows().length > 0]);
    return proceed();
  };
  const result = await site.perform('run', { intercept });

  expect([result.exitCode, frozen]).toEqual([0, []]);
  expect(read.filter(([, isFrozen]) => isFrozen)).toHaveLength(1);
  expect(new Set(read.map(([app]) => app)).size).toBe(8);
});

it('thaws a project while an app in another is still to be compared', async () => {
  const site = estate((argo) => (team(argo, 'quick'), team(argo, 'slow')));
  let seen;
  const slow = slowApp('slow', () => {
    if (marks(site, 'quick').length === 0) seen ??= marks(site, 'slow');
    return seen !== undefined;
  });
  const before = site.state();
  const result = await site.perform('run', slow);

  expect([slow.felt(), seen, result.exitCode]).toEqual([true, [FREEZE], 0]);
  expect(judge(before, site.state())).toEqual([]);
});

it('holds a slow app alone, and lifts the hold itself once the app is compared', async () => {
  const site = estate((argo) => ['quick', 'slow'].forEach((name) => plainApp(argo, name, { spec: SELF_HEAL })));
  let seen;
  const slow = slowApp('slow', () => {
    if (!marks(site).includes(FREEZE)) seen ??= marks(site);
    return seen !== undefined;
  });
  const result = await site.perform('run', { ...slow, timeoutMs: 3_600_000 });

  expect(seen).toEqual([expect.stringMatching(/hold.*slow/)]);
  expect(result.freeze.autoSyncSeconds).toBeLessThan(15);
  expect([result.exitCode, site.windows()]).toEqual([0, []]);
});

describe('a shard that dies after the review does not keep the freeze up', () => {
  /** From the thaw on, the app `far` is never compared, and no app is for the first `awaySeconds`. */
  async function runWithDeadShard(awaySeconds) {
    const spec = { ...SELF_HEAL, destination: { name: 'edge', namespace: 'far' } };
    const manifests = ['a', 'b', 'c'].map((name) => configMap(`spoke/${name}`));
    const site = withSpoke(manifests, { more: ({ argo }) => plainApp(argo, 'far', { spec }) });
    const { clock } = site.ports;
    let diedAt = Infinity;
    const outages = [
      slowApp('far', () => clock.now() < diedAt),
      slowApp('spoke', () => clock.now() < diedAt),
      slowApp('shop', () => clock.now() < diedAt || clock.now() >= diedAt + awaySeconds * 1000),
    ];
    const intercept = (call, proceed) => {
      if (call.run.step === 'thaw') diedAt = Math.min(diedAt, clock.now());
      return outages.reduce((next, outage) => () => outage.intercept(call, next), proceed)();
    };
    const result = await site.perform('run', { intercept, timeoutMs: 3_600_000, until: 'thaw' });

    expect([outages[0].felt(), outages[2].felt()]).toEqual([true, awaySeconds > 0]);
    expect(marks(site)).toEqual([expect.stringMatching(/hold.*far/)]);
    return result.freeze.autoSyncSeconds;
  }

  it('when it was the last to answer', async () => expect(await runWithDeadShard(0)).toBeLessThan(30));

  it('when the other shards are away for a while too', async () => expect(await runWithDeadShard(45)).toBeLessThan(90));
});

it('keeps manual syncs stopped in a project whose allow window is closed', async () => {
  const never = { kind: 'allow', schedule: '0 0 29 2 *', duration: '1m', applications: ['*'] };
  const site = estate((argo) => {
    team(argo, 'open');
    team(argo, 'guarded');
    byHand(argo, manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/guarded', { spec: { syncWindows: [never] } }));
  });
  await site.perform('run', { until: 'review' });
  const colours = () => ['open', 'guarded'].map((name) => site.get(`ConfigMap/${name}/settings`).data.colour);
  for (const name of ['open', 'guarded'])
    commit(site.argo, name, () => [configMap(`${name}/settings`, { colour: 'red' })]);
  expect(colours()).toEqual(['blue', 'blue']);

  for (const name of ['open', 'guarded']) syncApp(site.argo, name);
  expect(colours()).toEqual(['red', 'blue']);
});

describe('--max-freeze', () => {
  const start = () =>
    estate((argo) => {
      plainApp(argo, 'shop', { spec: SELF_HEAL });
      addApp(argo, 'random', { manifests: [secret('random/password')], random: true, spec: SELF_HEAL });
    });

  it('writes nothing if the estimate is above it', async () => {
    const site = start();
    const before = site.state();
    const result = await site.perform('run', { maxFreezeMs: 1 });

    expect([result.exitCode, codesOf(result)]).toEqual([2, expect.arrayContaining(['freeze-too-long'])]);
    expect(site.state()).toEqual(before);
  });

  it('does no harm and leaves no freeze, at whichever call under the freeze the limit is reached', async () => {
    const ends = new Set();
    for (let position = 0; ; position++) {
      const site = start();
      const [before, untracked] = [site.state(), watchTracking(site)];
      let [calls, struck] = [0, false];
      const intercept = async (call, proceed) => {
        if (marks(site).includes(FREEZE) && calls++ === position) struck = !(await wait(site, 20));
        const answer = await proceed();
        expect(untracked()).toEqual([]);
        return answer;
      };
      const result = await site.perform('run', { intercept, maxFreezeMs: 10_000 });
      if (!struck) break;

      expect([result.error, marks(site).includes(FREEZE)]).toEqual([undefined, false]);
      if (codesOf(result).includes('freeze-limit-reached')) ends.add(`${site.method()} ${result.exitCode}`);
      expect(site.get('ConfigMap/shop/settings').metadata.annotations[ID]).toBeDefined();
      if (site.method() === 'label') await site.perform('resume', { maxFreezeMs: 60_000 });
      site.argo.refreshAll();
      expect(judge(before, site.state(), { holds: true })).toEqual([]);
      expect(marks(site)).toEqual([expect.stringMatching(/hold.*random/)]);
    }
    expect([...ends].sort()).toEqual(['annotation 2', 'label 2']);
  });
});

it('sends no patch that its own earlier writes have made stale', async () => {
  const site = estate((argo) => {
    const project = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/team', { spec: {} });
    const settings = configMap('argocd/argocd-cm', { [METHOD]: 'label' });
    addApp(argo, 'argo', { manifests: [settings, project], spec: SELF_HEAL });
  });
  const refused = [];
  const intercept = async ({ args }, proceed) =>
    proceed().catch((error) => (refused.push(`${args[0].name}: ${error.message}`), Promise.reject(error)));
  await site.perform('run', { intercept });

  expect([site.method(), refused]).toEqual(['annotation', []]);
});

it('no longer says that the flip left an app OutOfSync once it has been synced', async () => {
  const site = estate((argo) => addApp(argo, 'random', { manifests: [secret('random/password')], random: true }));
  expect(codesOf(await site.perform('run'))).toContain('flip-out-of-sync');
  syncApp(site.argo, 'random');
  expect(site.get('Application/argocd/random').status.sync.status).toBe('Synced');

  expect(codesOf(await site.perform('resume', { answer: () => 'no' }))).not.toContain('flip-out-of-sync');
  expect(codesOf(await site.perform('resume'))).not.toContain('flip-out-of-sync');
});

describe('a value that Git declares for the label, in an app that the review does not read', () => {
  const start = (more = undefined) =>
    estate((argo) => {
      plainApp(argo, 'first');
      const manifests = [manifest('v1', 'Service', 'web/web', {}, labelled('other')), configMap('web/settings')];
      addApp(argo, 'web', { manifests, spec: SELF_HEAL });
      more?.(argo);
    });
  const label = (site) => site.get('Service/web/web').metadata.labels[LABEL_KEY];

  it('is written, and reported', async () => {
    const site = start();
    expect(codesOf(await site.perform('run'))).toContain('label-changes-value');
    expect(label(site)).toBe('other');
  });

  it('is kept from the object, and the app held, until the selector that it breaks is accepted', async () => {
    const selector = { matchExpressions: [{ key: LABEL_KEY, operator: 'NotIn', values: ['other'] }] };
    const site = start(add(manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', { spec: { selector } })));
    const result = await site.perform('run');
    site.argo.refreshAll();

    expect([result.exitCode, label(site)]).toEqual([2, 'web']);
    expect(marks(site)).toEqual([expect.stringMatching(/hold.*web/)]);
    const { code } = result.findings.find(({ severity }) => severity === 'blocker');
    expect((await site.perform('resume')).exitCode).toBe(2);
    expect(label(site)).toBe('web');

    const accepted = await site.perform('resume', { accepted: [code] });
    expect([accepted.exitCode, label(site), marks(site)]).toEqual([0, 'other', []]);
  });
});

it("waits for Argo CD's cache before the freeze, and not while nobody can deploy", async () => {
  const site = estate((argo) => plainApp(argo, 'shop', { spec: SELF_HEAL }));
  const outage = cacheLoss(site, { lasting: true });
  const result = await site.perform('run', { intercept: striking(outage, () => true), timeoutMs: 300_000 });

  expect([outage.felt(), result.exitCode]).toEqual([true, 3]);
  expect(result.freeze.autoSyncSeconds).toBeLessThan(10);
});

describe('after a restart of the API server, when the controller is late to see the freeze', () => {
  const prepare = () =>
    estate((argo) => addApp(argo, 'shop', { manifests: [secret('shop/password')], random: true, spec: SELF_HEAL }));
  const isFreezing = ({ writes, args }) => writes && args[0].kind?.kind === 'AppProject';
  const lastSync = (site) => site.get('Application/argocd/shop').status.operationState;

  it.each([
    ['in the stamp', ({ run }) => run.step === 'stamp', false],
    ['in the stamp, and calls hung', ({ run }) => run.step === 'stamp', false, { hangs: true }],
    ['while it timed the controller', ({ run }) => run.step === 'freeze', false],
    ['at the write of the freeze', isFreezing, true],
  ])('waits for the controller to reconnect, if that was %s', async (_when, fits, waitsFrozen, how = {}) => {
    const site = prepare();
    const before = lastSync(site);
    const outage = apiServerRestart(site, how);

    const result = await site.perform('run', { intercept: striking(outage, fits), timeoutMs: 300_000 });

    expect([outage.felt(), lastSync(site), appStates(result)]).toEqual([true, before, { shop: 'held' }]);
    expect(result.freeze.allSyncsSeconds > 100).toBe(waitsFrozen);
  });

  it('waits again if it has to freeze a project that appeared just before the flip', async () => {
    const site = estate((argo) => plainApp(argo, 'other'));
    const outage = apiServerRestart(site);
    let before;
    const appears = ({ run }) => {
      if (run.step !== 'flip') return false;
      team(site.argo, 'late', { manifests: [secret('late/password')], random: true });
      before = site.get('Application/argocd/late').status.operationState;
      return true;
    };

    const result = await site.perform('run', { intercept: striking(outage, appears), timeoutMs: 300_000 });

    expect([outage.felt(), appStates(result).late]).toEqual([true, 'held']);
    expect(site.get('Application/argocd/late').status.operationState).toEqual(before);
  });

  it.each([
    ['is requested', { automated: true }, undefined, true],
    ['is running', { automated: true }, { phase: 'Running', message: 'waiting for a hook' }, true],
    ['has failed', { automated: true }, { phase: 'Failed', finishedAt: '2030-01-01T00:00:01Z' }, true],
    ['has met the window', { automated: true }, { phase: 'Running', message: 'blocked by sync window' }, false],
    ['an ApplicationSet requests', { automated: true, username: 'applicationset-controller' }, undefined, false],
    ['a person runs', { username: 'someone' }, { phase: 'Running' }, false],
  ])('tells whether the freeze was ignored by a sync that %s', async (_what, initiatedBy, state, ignored) => {
    const site = estate((argo) => plainApp(argo, 'shop', { spec: SELF_HEAL }));
    const operation = { initiatedBy, sync: {} };
    let shown = false;
    const intercept = async ({ name, run }, proceed) => {
      const answer = await proceed();
      if (run.step !== 'thaw' || name !== 'get' || answer?.kind !== 'Application' || !answer.status) return answer;
      shown = true;
      const operationState = state && { ...state, operation, startedAt: '2030-01-01T00:00:00Z' };
      return { ...answer, ...(!state?.finishedAt && { operation }), status: { ...answer.status, operationState } };
    };

    const result = await site.perform('run', { intercept, until: 'thaw' });

    expect([shown, codesOf(result).includes('freeze-ignored')]).toEqual([true, ignored]);
  });

  it('names the app that synced, if the run did not notice the restart', async () => {
    const site = prepare();
    const before = lastSync(site);
    await wait(site, 5);
    apiServerRestart(site, { unnoticed: true }).strike();

    const result = await site.perform('run', { until: 'thaw' });

    expect(lastSync(site)).not.toEqual(before);
    expect(result.findings.filter(({ code }) => code === 'freeze-ignored')).toMatchObject([{ app: 'argocd/shop' }]);
    expect((await site.perform('resume')).exitCode).toBe(2);
  });
});
