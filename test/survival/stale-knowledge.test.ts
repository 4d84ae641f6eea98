import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/demo/builder.ts';
import { Interrupted, RetrackError } from '../../src/common/errors.ts';
import { memoryStore } from '../../src/state/store.ts';
import { isActive } from '../../src/tracking/windows.ts';
import { configMap, estate, everyRoute, plainApp, secret, SELF_HEAL } from '../memory/estates.ts';
import { appStates, codesOf } from '../memory/harness.ts';
import { striking, suspension, wait } from '../memory/outages.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';

const SHARED = 'app.kubernetes.io/instance';
const LEASE = 'Lease/argocd/argocd-retrack';
const shop = () => estate((argo) => plainApp(argo, 'shop'));
const stepsRun = ({ steps }) => steps.filter(({ status }) => status === 'done').map(({ name }) => name);

describe('the Lease', () => {
  it("once lost, lets a run neither lift a colleague's freeze nor save its checkpoint", async () => {
    const site = everyRoute();
    const { data } = site.get('Secret/random/password');
    let theirs;
    const outage = suspension(site, async () => {
      await site.perform('run', { until: 'review' });
      theirs = site.store.load();
    });

    const result = await site.perform('run', { intercept: striking(outage, ({ run }) => run.step === 'stamp') });

    expect([outage.felt(), outage.late]).toEqual([true, []]);
    expect(result.error.message).toMatch(/Lease/);
    expect(site.store.load()).toEqual(theirs);
    site.argo.refreshAll();
    expect(appStates(await site.perform('resume')).random).toBe('held');
    expect(site.get('Secret/random/password').data).toEqual(data);
  });

  it('is renewed after a long pause in which nobody took it, and the run goes on', async () => {
    const site = shop();
    const outage = suspension(site, async () => {});
    const result = await site.perform('run', { intercept: striking(outage, ({ run }) => run.step === 'stamp') });
    expect([outage.felt(), result.exitCode]).toEqual([true, 0]);
  });

  it('stops a write that is being retried', async () => {
    const site = shop();
    let tries = 0;
    const intercept = ({ writes, args }, proceed) => {
      if (!writes || args[0].name !== 'argocd-cm') return proceed();
      if (tries++ > 0) return proceed();
      byHand(site.argo, { ...site.get(LEASE), spec: { holderIdentity: 'ops@elsewhere pid 1' } });
      return Promise.reject(new RetrackError('Unavailable.', 'Wait.', 'transient'));
    };

    const result = await site.perform('run', { intercept });

    expect([tries, site.method()]).toEqual([1, 'label']);
    expect(result.error.message).toContain('ops@elsewhere');
  });

  it('and an expiring freeze are kept alive while a prompt waits', async () => {
    const site = shop();
    let seen;
    const answer = async ({ text }) => {
      if (text !== 'Go on with flip?') return 'yes';
      for (let waited = 0; waited < 3600; waited += 10) await wait(site, 10);
      const now = site.ports.clock.now();
      seen = [isActive(site.windows()[0], now), now - Date.parse(site.get(LEASE).spec.renewTime) < 60_000];
      return 'yes';
    };

    await site.perform('run', { stepwise: true, answer });

    expect(seen).toEqual([true, true]);
  });
});

describe('a project that appears, with an auto-sync app', () => {
  const isFlip = ({ writes, args }) => writes && args[0].name === 'argocd-cm';
  const isLastList = ({ name, args }) => name === 'list' && args[0].kind === 'ConfigMap';

  it.each([
    ['the scan that ends the stamp', ['stamp']],
    ['the catching up under the freeze', ['freeze']],
    ["the flip's own catching up", ['freeze', 'flip']],
  ])('during %s is stamped first, and keeps its random password', async (_title, steps) => {
    const site = shop();
    const created = [];
    let atFlip;
    const intercept = async (call, proceed) => {
      const { step } = call.run;
      if (isFlip(call)) atFlip = created.map((name) => site.get(`Secret/${name}/password`).metadata.annotations);
      const answer = await proceed();
      const isDue = steps.includes(step) && (step === 'stamp' || site.windows().length > 0);
      if (isLastList(call) && isDue && !created.includes(step)) {
        created.push(step);
        await wait(site, 18);
        byHand(site.argo, manifest('argoproj.io/v1alpha1', 'AppProject', `argocd/${step}`, { spec: {} }));
        const spec = { ...SELF_HEAL, project: step };
        addApp(site.argo, step, { manifests: [secret(`${step}/password`)], random: true, synced: false, spec });
      }
      return answer;
    };
    site.world.state.clusters[0].kinds.unshift({
      ...{ group: '', version: 'v1', kind: 'Secret', resource: 'secrets', namespaced: true },
    });

    const result = await site.perform('run', { intercept, concurrency: 1 });

    expect(created).toEqual(steps);
    expect(atFlip.map((annotations) => annotations[TRACKING_ID])).toEqual(
      steps.map((name) => `${name}:/Secret:${name}/password`),
    );
    expect(steps.map((name) => appStates(result)[name])).toEqual(steps.map(() => 'held'));
  });
});

it('leaves a freeze that expires when it is killed in the last scan before the flip', async () => {
  const site = shop();
  let dead = false;
  const intercept = async ({ name, args, run }, proceed) => {
    if ((dead ||= run.step === 'flip' && name === 'list' && args[0].kind === 'ConfigMap')) throw new Error('killed');
    return proceed();
  };
  const answer = async ({ text }) => (text === 'Go on with flip?' && (await wait(site, 5)), 'yes');

  await site.perform('run', { intercept, stepwise: true, answer });

  await wait(site, 31 * 60);
  expect([dead, site.windows().map((window) => isActive(window, site.ports.clock.now()))]).toEqual([true, [false]]);
});

describe('a gate that is not passed', () => {
  const interrupt = () => Promise.reject(new Interrupted());

  it.each([
    ['declined', () => 'no'],
    ['interrupted', interrupt],
  ])("leaves a finished run's checkpoint as it was when %s", async (_title, answer) => {
    const site = shop();
    await site.perform('run');
    const finished = site.store.load();

    expect((await site.perform('rollback', { answer })).stoppedAt).not.toBe('done');

    expect(site.store.load()).toEqual(finished);
  });

  it('saves nothing when it is declined', async () => {
    const site = shop();
    await site.perform('run', { answer: () => 'no' });
    expect(site.store.load()).toBeUndefined();
  });

  it('can be resumed when --until stopped before it', async () => {
    const site = shop();
    await site.perform('run', { until: 'sync-scan' });
    expect((await site.perform('resume')).exitCode).toBe(0);
  });
});

it('gives a resumed wait the whole of its own --timeout', async () => {
  const site = shop();
  const { settle } = site.argo;
  site.argo.settle = () => {};
  const interruption = new AbortController();
  const began = site.ports.clock.now();
  const intercept = (_call, proceed) => {
    if (site.ports.clock.now() - began > 55_000) interruption.abort(new Interrupted());
    return proceed();
  };
  expect((await site.perform('run', { intercept, signal: interruption.signal })).exitCode).toBe(130);

  const backAt = site.ports.clock.now() + 120_000;
  site.argo.settle = () => site.ports.clock.now() > backAt && settle.call(site.argo);

  expect((await site.perform('resume', { timeoutMs: 600_000 })).exitCode).toBe(0);
});

it.each([
  ['freeze', 'freeze'],
  ['stamp', 'restore-labels'],
  ['review', 'review'],
])('ends a resumed rollback with --until %s after %s', async (until, last) => {
  const site = shop();
  await site.perform('run');
  await site.perform('rollback', { until: 'freeze' });

  const result = await site.perform('resume', { until });

  expect(result.stoppedAt).toBe(last);
  expect(site.get('ConfigMap/shop/settings').metadata.labels?.[LABEL_KEY]).toBe('shop');
  expect(site.method()).toBe(until === 'review' ? 'label' : 'annotation');
});

it("does not report an earlier attempt's undo", async () => {
  const service = manifest('v1', 'Service', 'web/web');
  const monitor = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', {
    spec: { selector: { matchLabels: { [SHARED]: 'web' } } },
  });
  const site = estate((argo) => addApp(argo, 'web', { manifests: [service, monitor] }), {
    'application.instanceLabelKey': SHARED,
  });
  expect(stepsRun(await site.perform('run'))).toContain('undo');
  commit(site.argo, 'web', () => [
    { ...service, metadata: { ...service.metadata, labels: { [SHARED]: 'web' } } },
    monitor,
  ]);

  const result = await site.perform('run');

  expect(result.exitCode).toBe(0);
  expect(stepsRun(result)).not.toContain('undo');
});

it('names the method that was set in the Helm values, when the label is kept', async () => {
  const site = estate((argo) => {
    const selector = { matchLabels: { [LABEL_KEY]: 'shop' } };
    const monitor = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'shop/web', { spec: { selector } });
    addApp(argo, 'shop', { manifests: [manifest('v1', 'Service', 'shop/web'), monitor] });
    byHand(argo, configMap('argocd/argocd-cm', {}, { annotations: { 'meta.helm.sh/release-name': 'argo' } }));
  });

  const result = await site.perform('run', {
    accepted: ['settings-owned-by-helm'],
    answer: ({ optional }) => (optional ? 'keep' : undefined),
  });

  expect(site.method()).toBe('annotation+label');
  expect(result.findings.find(({ code }) => code === 'settings-owned-by-helm').fix).toContain('"annotation+label"');
});

it("leaves the freeze of a colleague who flips between the gate's answer and the Lease", async () => {
  const site = everyRoute();
  let overtaken = false;
  const intercept = async ({ name, args, run }, proceed) => {
    if (run.step === 'gate' && name === 'get' && args[0].kind.kind === 'Lease' && !overtaken) {
      overtaken = true;
      await site.perform('run', { until: 'flip', store: memoryStore() });
    }
    return proceed();
  };

  const result = await site.perform('run', { intercept });

  expect([overtaken, result.exitCode, codesOf(result).includes('app-held')]).toEqual([true, 1, false]);
  expect(site.windows().flatMap(({ applications }) => applications)).toContain('argocd-retrack:freeze');
});

it('does not hold an app because the controller sees the new label of its CRD late', async () => {
  const spec = { group: 'example.com', names: { kind: 'Toy', plural: 'toys' }, scope: 'Namespaced', versions: [] };
  const chart = { labels: { 'helm.sh/chart': 'toys-1.0.0' } };
  const crd = manifest(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    'stray/toys.example.com',
    { spec },
    chart,
  );
  const site = estate((argo) => addApp(argo, 'toys', { manifests: [crd], spec: SELF_HEAL }), {
    'application.instanceLabelKey': SHARED,
  });
  let [edits, refreshesMissed, late] = [0, 0, undefined];
  const intercept = async ({ writes, args, run }, proceed) => {
    if (!writes || !['review', 'thaw'].includes(run.step)) return proceed();
    // The first edit is the stamp. The second, of the label, reaches the controller only after one more refresh.
    if (args[0].kind.kind === 'CustomResourceDefinition' && ++edits === 2) {
      late = proceed;
      return site.get('CustomResourceDefinition//toys.example.com');
    }
    if (late && refreshesMissed++ === 1) await late();
    return proceed();
  };

  const result = await site.perform('run', { intercept });

  expect([edits, refreshesMissed > 0]).toEqual([2, true]);
  expect([result.exitCode, codesOf(result).includes('app-held')]).toEqual([0, false]);
});

it('does not hold an app in a rollback because the controller sees the edits of its CRD late', async () => {
  const spec = { group: 'example.com', names: { kind: 'Toy', plural: 'toys' }, scope: 'Namespaced', versions: [] };
  const crd = manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'stray/toys.example.com', { spec });
  const site = estate((argo) => {
    addApp(argo, 'toys', { manifests: [crd], spec: SELF_HEAL });
    addApp(argo, 'other', { manifests: [manifest('v1', 'ConfigMap', 'other/settings')], spec: SELF_HEAL });
  });
  await site.perform('run');
  let [seenAt, stale] = [0, 0];
  const intercept = async ({ name, writes, args }, proceed) => {
    const answer = await proceed();
    const now = site.ports.clock.now();
    if (writes && args[0].kind?.kind === 'CustomResourceDefinition') seenAt = now + 3000;
    if (name !== 'get' || answer?.kind !== 'Application' || !answer.status || now >= seenAt) return answer;
    stale++;
    const resources = answer.status.resources.map((resource) => ({ ...resource, status: 'OutOfSync' }));
    const sync = { ...answer.status.sync, status: 'OutOfSync' };
    return { ...answer, status: { ...answer.status, resources, sync } };
  };

  const result = await site.perform('rollback', { intercept });

  expect(stale).toBeGreaterThan(0);
  expect([result.exitCode, site.windows()]).toEqual([0, []]);
});
