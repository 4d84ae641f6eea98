import { hostname } from 'node:os';
import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { keyOf, refOf } from '../../src/common/kube-object.ts';
import { memoryStore } from '../../src/state/store.ts';
import { FIXTURES } from '../findings/fixtures.ts';
import { withSpoke } from '../findings/sites.ts';
import { configMap, estate, everyRoute, plainApp, SELF_HEAL, setMethod, syncApp } from '../memory/estates.ts';
import { appStates, codesOf, startsSync } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { watchPromises } from './promises.ts';

const SHARED = 'app.kubernetes.io/instance';
const idOf = (site, name) => site.get(name).metadata.annotations?.[TRACKING_ID];
const refuse = (fault) => Promise.reject(new RetrackError('No.', 'Ask.', fault));
const monitor = (path, matchLabels) =>
  manifest('monitoring.coreos.com/v1', 'ServiceMonitor', path, { spec: { selector: { matchLabels } } });
const apps = (...names) => estate((argo) => names.forEach((name) => plainApp(argo, name)));

describe('no app syncs itself, and the migration ends with no fault', () => {
  async function expectSound(work) {
    const site = everyRoute();
    const [before, broken] = [site.state(), watchPromises(site)];
    const result = await work(site);
    site.argo.refreshAll();
    expect([result.exitCode, broken(), judge(before, site.state())]).toEqual([0, [], []]);
  }

  it('when an app fails to render during the review only', () =>
    expectSound(async (site) => {
      const repository = site.world.state.repositories['argocd/waves'];
      const { manifests } = repository;
      const intercept = ({ run }, proceed) => (run.step === 'review' && (repository.manifests = undefined), proceed());
      await site.perform('run', { intercept, accepted: ['wipe-not-defused'] });
      expect(repository.manifests).toBeUndefined();
      repository.manifests = manifests;
      site.argo.refreshAll();
      return site.perform('resume');
    }));

  it("when an old checkpoint is resumed over a colleague's unfinished flip", () =>
    expectSound(async (site) => {
      await site.perform('run', { until: 'stamp' });
      await site.perform('run', { until: 'review', store: memoryStore() });
      return site.perform('resume');
    }));

  it('when a colleague with no checkpoint finishes the job', () =>
    expectSound(async (site) => {
      await site.perform('run', { until: 'flip' });
      site.argo.refreshAll();
      return site.perform('run', { store: memoryStore() });
    }));
});

it('stamps an object once that two API groups serve, as on OpenShift', async () => {
  const MIRROR = 'authorization.openshift.io';
  const site = estate((argo) =>
    addApp(argo, 'shop', { manifests: [manifest('rbac.authorization.k8s.io/v1', 'RoleBinding', 'shop/readers')] }),
  );
  const { kinds } = site.world.state.clusters[0];
  const real = kinds.find(({ kind }) => kind === 'RoleBinding');
  kinds.unshift({ ...real, group: MIRROR });
  const intercept = async ({ name, args: [kind, options] }, proceed) => {
    if (name !== 'list' || kind.group !== MIRROR) return proceed();
    const { items } = await site.ports.kube('demo').list(real, options);
    return { items: items.map((item) => ({ ...item, apiVersion: `${MIRROR}/v1` })) };
  };

  const result = await site.perform('run', { intercept });

  expect(result.exitCode).toBe(0);
  expect(result.objects.map(({ object }) => object.group)).toEqual(['rbac.authorization.k8s.io']);
});

it("leaves alone a far Argo CD's object whose chart label happens to name one of our apps", async () => {
  const id = 'prod-redis:/ConfigMap:other/redis';
  const managedFields = [
    { manager: 'argocd-controller', fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${TRACKING_ID}`]: {} } } } },
  ];
  const theirs = configMap('other/redis', undefined, {
    labels: { [SHARED]: 'redis' },
    annotations: { [TRACKING_ID]: id },
    managedFields,
  });
  const site = estate((argo) => (plainApp(argo, 'redis'), byHand(argo, theirs)), {
    'application.instanceLabelKey': SHARED,
  });

  expect((await site.perform('run')).exitCode).toBe(0);
  expect(idOf(site, 'ConfigMap/other/redis')).toBe(id);
});

it('ends incomplete if a kind could not be read when the selectors were audited, though it can later', async () => {
  const site = estate((argo) => (plainApp(argo, 'shop'), byHand(argo, monitor('shop/web', { [LABEL_KEY]: 'shop' }))));
  const intercept = ({ name, args, run }, proceed) =>
    name === 'list' && args[0].kind === 'ServiceMonitor' && run.step === 'inventory' ? refuse('transient') : proceed();

  expect((await site.perform('run', { intercept })).exitCode).toBe(3);
});

it('stamps again on resume what has lost its id since the review', async () => {
  const site = apps('shop');
  await site.perform('run', { until: 'review' });
  byHand(site.argo, configMap('shop/settings', undefined, { annotations: { [TRACKING_ID]: null } }));

  expect((await site.perform('resume')).exitCode).toBe(0);
  expect(idOf(site, 'ConfigMap/shop/settings')).toBe('shop:/ConfigMap:shop/settings');
});

it('puts labels back when the label turns out to be needed after an earlier review had passed', async () => {
  const build = (argo) => {
    addApp(argo, 'cache', { manifests: [configMap('cache/settings', undefined, { labels: { [SHARED]: 'redis' } })] });
    addApp(argo, 'shop', { manifests: [manifest('v1', 'Service', 'shop/web')] });
  };
  const site = estate(build, { 'application.instanceLabelKey': SHARED });
  await site.perform('run', { until: 'review' });
  syncApp(site.argo, 'cache');
  expect(site.get('ConfigMap/cache/settings').metadata.labels[SHARED]).toBe('redis');
  byHand(site.argo, monitor('shop/web', { [SHARED]: 'shop' }));

  expect((await site.perform('resume')).exitCode).toBe(2);
  expect([site.method(), site.get('ConfigMap/cache/settings').metadata.labels[SHARED]]).toEqual([
    'annotation+label',
    'cache',
  ]);
});

it('goes no further than the first rung while the controller is down', async () => {
  const site = apps('shop');
  site.argo.settle = () => {};

  const result = await site.perform('run');

  expect(result.error.message).toMatch(/controller did not refresh/);
  expect([result.exitCode, site.method()]).toEqual([1, 'annotation+label']);
});

it('reports a harmful sync again after a resume', async () => {
  const site = apps('shop', 'blog');
  let harmed = false;
  const intercept = async ({ name, args }, proceed) => {
    const answer = await proceed();
    if (!startsSync({ name, args }) || harmed) return answer;
    harmed = true;
    site.argo.settle();
    site.world.put('in-cluster', {
      ...site.get(`ConfigMap/${args[0].name}/settings`),
      data: { colour: 'red' },
    });
    return answer;
  };
  const stopped = await site.perform('run', { intercept });
  expect(Object.values(appStates(stopped)).sort()).toEqual(['failed', 'pending']);

  const resumed = await site.perform('resume');

  expect([resumed.exitCode, codesOf(resumed)]).toEqual([2, expect.arrayContaining(['sync-changed-object'])]);
  expect((await site.perform('resume', { accepted: ['sync-changed-object'] })).exitCode).toBe(0);
});

it('stops after five apps in a row have failed', async () => {
  const site = apps(...'abcdefgh');
  const result = await site.perform('run', {
    concurrency: 1,
    intercept: (call, proceed) => (startsSync(call) ? refuse('forbidden') : proceed()),
  });

  expect(Object.values(appStates(result))).toEqual([...Array(5).fill('failed'), ...Array(3).fill('pending')]);
  expect(Object.values(appStates(await site.perform('resume')))).toEqual(Array(8).fill('synced'));
});

it('names the field manager that keeps overwriting an id, and does not flip', async () => {
  const result = await FIXTURES['id-overwritten']();
  expect(result.installation.method).toBe('label');
  expect(result.findings.find(({ code }) => code === 'id-overwritten').message).toContain('kubectl wrote it last');
});

it('syncs only the canary with --sync canary, never an excluded app, and marks all alike', async () => {
  const marks = (site) =>
    ['a', 'b', 'c'].map((name) => [
      idOf(site, `ConfigMap/${name}/settings`),
      site.get(`ConfigMap/${name}/settings`).metadata.labels?.[LABEL_KEY],
    ]);
  const [one, other] = [apps('a', 'b', 'c'), apps('a', 'b', 'c')];

  expect(appStates(await one.perform('run', { sync: 'canary', canary: 'b' }))).toEqual({
    a: 'stamped',
    b: 'synced',
    c: 'stamped',
  });
  expect(appStates(await other.perform('run', { excluded: ['a'] }))).toEqual({
    a: 'stamped',
    b: 'synced',
    c: 'synced',
  });
  expect(marks(one)).toEqual(marks(other));
});

it('gives an orphan back only when that is accepted, and then lets auto-sync prune it', async () => {
  const site = estate((argo) => {
    addApp(argo, 'shop', { manifests: [configMap('shop/settings'), configMap('shop/old')], spec: SELF_HEAL });
    setMethod(argo, 'annotation');
    commit(argo, 'shop', (manifests) => manifests.slice(0, 1));
  });

  const first = await site.perform('run');
  expect([first.exitCode, idOf(site, 'ConfigMap/shop/old')]).toEqual([2, undefined]);
  expect(first.findings.find(({ code }) => code === 'orphan').commands).toEqual([
    'kubectl --context demo -n shop delete configmaps/old',
    `kubectl --context demo -n shop annotate configmaps/old --overwrite ${TRACKING_ID}=shop:/ConfigMap:shop/old`,
  ]);

  expect((await site.perform('run', { accepted: ['orphan=ConfigMap/shop/old'] })).exitCode).toBe(0);
  expect(site.get('ConfigMap/shop/old')).toBeUndefined();
});

it('puts no env value on a command line when it patches through Argo CD', async () => {
  const site = withSpoke([
    manifest('v1', 'Pod', 'spoke/job', { spec: { containers: [{ env: [{ name: 'KEY', value: 'hunter2' }] }] } }),
  ]);
  const before = site.state();
  const sent = [];

  const result = await site.perform('run', {
    intercept: ({ name, args }, proceed) => (name === 'patchResource' && sent.push(args), proceed()),
  });

  expect([result.exitCode, sent.length > 0, JSON.stringify(sent).includes('hunter2')]).toEqual([3, true, false]);
  expect(judge(before, site.state())).toEqual([]);
});

it('does not count an excluded kind as missing', async () => {
  const site = estate((argo) =>
    addApp(argo, 'shop', {
      manifests: [configMap('shop/settings'), manifest('velero.io/v1', 'Backup', 'shop/nightly')],
    }),
  );
  commit(site.argo, 'shop', (manifests) => manifests.slice(0, 1));
  byHand(
    site.argo,
    configMap('argocd/argocd-cm', { 'resource.exclusions': '- apiGroups: ["*.io"]\n  kinds: [Backup]' }),
  );
  site.argo.refreshAll();

  const result = await site.perform('run');

  expect([result.exitCode, result.objects.map(({ object }) => object.kind)]).toEqual([0, ['ConfigMap']]);
});

it("waits for another host's Lease to expire, but takes over a dead local process's at once", async () => {
  const site = apps('shop');
  const lease = (holderIdentity) =>
    site.world.put(
      'in-cluster',
      manifest('coordination.k8s.io/v1', 'Lease', 'argocd/argocd-retrack', {
        spec: { holderIdentity, renewTime: new Date(site.ports.clock.now()).toISOString() },
      }),
    );

  lease('ops@elsewhere pid 1');
  expect((await site.perform('run')).error.message).toContain('ops@elsewhere');
  await site.ports.clock.sleep(61_000, new AbortController().signal);
  expect((await site.perform('run', { until: 'review' })).exitCode).toBe(0);

  lease(`ops@${hostname()} pid ${2 ** 30}`);
  expect((await site.perform('resume')).exitCode).toBe(0);
});

it('offers annotation+label at the gate, and then keeps the label', async () => {
  const site = estate((argo) =>
    addApp(argo, 'shop', {
      manifests: [manifest('v1', 'Service', 'shop/web'), monitor('shop/web', { [LABEL_KEY]: 'shop' })],
    }),
  );

  const result = await site.perform('run', { answer: ({ optional }) => (optional ? 'keep' : undefined) });

  expect([result.exitCode, site.method(), site.get('Service/shop/web').metadata.labels[LABEL_KEY]]).toEqual([
    0,
    'annotation+label',
    'shop',
  ]);
});

describe('a selector on the label that appears while the run rests after the review', () => {
  async function rested() {
    const site = estate((argo) => addApp(argo, 'shop', { manifests: [manifest('v1', 'Service', 'shop/web')] }));
    await site.perform('run', { until: 'review' });
    byHand(site.argo, monitor('shop/web', { [LABEL_KEY]: 'shop' }));
    return { site, label: () => site.get('Service/shop/web').metadata.labels?.[LABEL_KEY] };
  }

  it('stops the resume before any label goes, until it is accepted', async () => {
    const { site, label } = await rested();

    const stopped = await site.perform('resume');
    expect([stopped.exitCode, label()]).toEqual([2, 'shop']);
    expect(codesOf(stopped)).toContain('selector-breaks');

    const accepted = await site.perform('run', { to: 'annotation', accepted: ['selector-breaks'] });
    expect([accepted.exitCode, label()]).toEqual([0, undefined]);
  });

  it('is spared by the way down to annotation+label, where a further run finds nothing wrong', async () => {
    const { site, label } = await rested();
    expect((await site.perform('resume')).next).toContain('run --to annotation');

    const result = await site.perform('run');

    expect([result.exitCode, site.method(), label()]).toEqual([0, 'annotation+label', 'shop']);
  });
});

it("keeps an unfinished run's checkpoint when a rollback is declined at its gate", async () => {
  const site = apps('shop');
  await site.perform('run', { until: 'review' });

  await site.perform('rollback', { answer: () => 'no' });

  expect(site.store.load()).toMatchObject({ stage: 'flipped', goal: { method: 'annotation' } });
});

describe('a null in a live object', () => {
  async function migrate(wanted, live) {
    const site = estate((argo) => {
      const object = manifest('v1', 'Service', 'shop/web', { spec: wanted });
      addApp(argo, 'shop', { manifests: [object] });
    });
    site.world.put(site.world.hub, { ...site.get('Service/shop/web'), spec: live });
    site.world.state.observed[keyOf(refOf(site.world.hub, site.get('Service/shop/web')))] = false;
    const result = await site.perform('run');
    expect([result.exitCode, site.get('Service/shop/web').spec]).toEqual([0, live]);
    return appStates(result).shop;
  }
  const template = (metadata) => ({ template: { metadata } });

  it.each([{}, { creationTimestamp: null }])(
    'does not stop a sync of %j where Kubernetes before 1.34 prints it',
    async (metadata) => expect(await migrate(template(metadata), template({ creationTimestamp: null }))).toBe('synced'),
  );

  it('is kept from a sync where Git declares it, since an apply would remove it', async () => {
    const values = { values: { probe: null } };
    expect(await migrate(values, values)).toBe('stamped');
  });
});

it('keeps the label for a selector where review cannot read the manifests', async () => {
  const manifests = [manifest('v1', 'Service', 'web/web'), monitor('web/web', { [SHARED]: 'web' })];
  const site = estate((argo) => addApp(argo, 'web', { manifests }), { 'application.instanceLabelKey': SHARED });
  const intercept = ({ name }, proceed) => (name === 'manifests' ? refuse('forbidden') : proceed());

  const result = await site.perform('run', { intercept });

  expect([result.stopReason, codesOf(result)]).toEqual(['label-kept', expect.arrayContaining(['selector-may-break'])]);
  expect(site.get('Service/web/web').metadata.labels).toEqual({ [SHARED]: 'web' });
});

it.each([
  ['a glob for a kind', '[{ kinds: ["Config*"] }]'],
  ['a key in another case', '[{ apigroups: [cilium.io], kinds: ["*"] }]'],
])('finds an orphan that an exclusion with %s does not cover', async (_title, rules) => {
  const site = estate((argo) => plainApp(argo, 'shop'), { 'resource.exclusions': rules });
  commit(site.argo, 'shop', () => []);
  setMethod(site.argo, 'annotation');
  expect(codesOf(await site.perform('verify'))).toContain('orphan');
});

it('prints no command that deletes a Namespace which an app deploys to', async () => {
  const manifests = [manifest('v1', 'Namespace', 'shop'), configMap('shop/settings')];
  const site = estate((argo) => addApp(argo, 'shop', { manifests }));
  commit(site.argo, 'shop', (all) => all.slice(1));
  setMethod(site.argo, 'annotation');

  const { commands } = (await site.perform('verify')).findings.find(({ code }) => code === 'orphan');

  expect(commands).toEqual([expect.stringContaining(' annotate ')]);
});
