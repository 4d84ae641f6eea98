import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { Interrupted, RetrackError } from '../../src/common/errors.ts';
import { memoryStore } from '../../src/state/store.ts';
import { configMap, estate, everyRoute, plainApp, secret, SELF_HEAL } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';
import { striking, suspension, wait } from '../memory/outages.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';

const SHARED = 'app.kubernetes.io/instance';
const LEASE = 'Lease/argocd/argocd-retrack';
const shop = () => estate((argo) => plainApp(argo, 'shop'));

describe('the Lease', () => {
  it('once lost, lets a run neither write nor save its checkpoint', async () => {
    const site = everyRoute();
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
    expect([(await site.perform('resume')).exitCode, site.selfSynced()]).toEqual([0, []]);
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

  it('is kept alive while a prompt waits', async () => {
    const site = shop();
    let seen;
    const answer = async ({ text }) => {
      if (text !== 'Go on with flip?') return 'yes';
      for (let waited = 0; waited < 3600; waited += 10) await wait(site, 10);
      const now = site.ports.clock.now();
      seen = now - Date.parse(site.get(LEASE).spec.renewTime) < 60_000;
      return 'yes';
    };

    await site.perform('run', { stepwise: true, answer });

    expect(seen).toBe(true);
  });
});

it.each(['stamp', 'flip'])('stamps first an app that appears during the last scan of the %s', async (step) => {
  const site = shop();
  let created = false;
  const idAtWrite = [];
  const intercept = async ({ name, writes, args, run }, proceed) => {
    if (writes && args[0].name === 'argocd-cm')
      idAtWrite.push(site.get('Secret/late/password')?.metadata.annotations[TRACKING_ID]);
    const answer = await proceed();
    if (name === 'list' && args[0].kind === 'ConfigMap' && run.step === step && !created) {
      created = true;
      addApp(site.argo, 'late', { manifests: [secret('late/password')], synced: false, spec: SELF_HEAL });
    }
    return answer;
  };

  const result = await site.perform('run', { intercept, concurrency: 1 });

  expect([created, result.exitCode, site.selfSynced()]).toEqual([true, 0, ['late']]);
  // An app that appears after the last look cannot be stamped before the first write, which keeps the label.
  expect(idAtWrite.slice(step === 'stamp' ? 0 : 1)).not.toContain(undefined);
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
  ['stamp', 'restore-labels', 'annotation'],
  ['flip', 'flip', 'label'],
  ['review', 'flip', 'label'],
])('ends a resumed rollback with --until %s after %s', async (until, last, method) => {
  const site = shop();
  await site.perform('run');
  await site.perform('rollback', { until: 'probe' });

  const result = await site.perform('resume', { until });

  expect([result.stoppedAt, site.method()]).toEqual([last, method]);
  expect(site.get('ConfigMap/shop/settings').metadata.labels?.[LABEL_KEY]).toBe('shop');
});

it('goes on to annotation once the reason to keep the label is gone, and no longer reports that', async () => {
  const service = manifest('v1', 'Service', 'web/web');
  const monitor = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', {
    spec: { selector: { matchLabels: { [SHARED]: 'web' } } },
  });
  const site = estate((argo) => addApp(argo, 'web', { manifests: [service, monitor] }), {
    'application.instanceLabelKey': SHARED,
  });
  expect((await site.perform('run')).stopReason).toBe('label-kept');
  commit(site.argo, 'web', () => [
    { ...service, metadata: { ...service.metadata, labels: { [SHARED]: 'web' } } },
    monitor,
  ]);

  const result = await site.perform('run', { to: 'annotation' });

  expect([result.exitCode, site.method()]).toEqual([0, 'annotation']);
  expect(codesOf(result)).not.toContain('selector-breaks');
});

it('asks Helm for annotation+label alone, when the label is kept at the gate', async () => {
  const site = estate((argo) => {
    const selector = { matchLabels: { [LABEL_KEY]: 'shop' } };
    const monitor = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'shop/web', { spec: { selector } });
    addApp(argo, 'shop', { manifests: [manifest('v1', 'Service', 'shop/web'), monitor] });
    byHand(argo, configMap('argocd/argocd-cm', {}, { annotations: { 'meta.helm.sh/release-name': 'argo' } }));
  });

  const result = await site.perform('run', {
    merges: true,
    answer: ({ optional }) => (optional ? 'keep' : undefined),
  });

  expect(site.method()).toBe('annotation+label');
  expect([result.exitCode, site.told]).toEqual([0, [expect.stringContaining('annotation+label')]]);
});

it("writes nothing after a colleague who flips between the gate's answer and the Lease", async () => {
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

  expect([overtaken, result.exitCode, site.world.settings.rule.ignored]).toEqual([true, 1, 'label']);
  expect(result.error.message).toContain('from label to annotation');
});

it("gives its id to a chart's CRD that Argo CD turns out to mark, and takes its label off", async () => {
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

  const result = await site.perform('run');

  site.argo.refreshAll();
  const { labels, annotations } = site.get('CustomResourceDefinition//toys.example.com').metadata;
  expect([result.exitCode, labels, annotations[TRACKING_ID]]).toEqual([
    0,
    chart.labels,
    expect.stringMatching(/^toys:/),
  ]);
  expect(site.selfSynced()).toEqual([]);
});

it('finishes a rollback although the controller sees the edits of its CRD late', async () => {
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
  expect([result.exitCode, site.selfSynced()]).toEqual([0, []]);
});

it('stops if a colleague flipped while the gate waited', async () => {
  const site = everyRoute();
  const answer = async () => (await site.perform('run', { until: 'flip', store: memoryStore() }), 'yes');

  const result = await site.perform('run', { answer });

  expect(result.error?.message).toContain('from label to annotation');
  expect(site.world.settings.rule.ignored).toBe('label');
});
