import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { ProxyPool } from '../../src/cluster/proxy-pool.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { rescan, catchUp } from '../../src/installation/inventory/inventory.ts';
import { takeStock } from '../../steps/inventory.ts';
import { preflight } from '../../steps/preflight.ts';
import { objectStates } from '../e2e/results.ts';
import { configMap, estate, labelled, plainApp } from '../memory/estates.ts';
import { wait } from '../memory/outages.ts';

const widget = (path, metadata = {}) => manifest('example.com/v1', 'Widget', path, {}, metadata);
const failure = (fault) => Promise.reject(new RetrackError('The conversion webhook failed.', 'Repair it.', fault));

describe('discovery', () => {
  it('runs once for the migration and once for its verification, which sees a kind that came meanwhile', async () => {
    const site = estate((argo) => plainApp(argo, 'shop'));
    const steps = [];
    const intercept = ({ name, run }, proceed) => {
      if (name === 'groupVersions') steps.push(run.step);
      if (run.step === 'flip' && !site.get('Widget/shop/late')) byHand(site.argo, widget('shop/late', labelled('x')));
      return proceed();
    };
    const result = await site.perform('run', { intercept });
    expect(steps).toEqual(['preflight', 'verify']);
    expect(Object.keys(objectStates({ json: result }))).toContain('Widget/shop/late');
  });

  it.each([
    ['a scan', (migration) => rescan(migration)],
    ['a catch-up', (migration) => catchUp(migration)],
  ])('lets %s follow a kind whose version is no longer served', async (_title, readAgain) => {
    const site = estate((argo) => addApp(argo, 'shop', { manifests: [widget('shop/one')] }));
    const served = site.world.state.clusters[0].kinds;
    const intercept = ({ name, args: [kind] }, proceed) =>
      name === 'list' && !served.some((one) => one.kind === kind.kind && one.version === kind.version)
        ? failure('missing')
        : proceed();
    const { made } = await preflight.perform({ session: site.begin('audit', { intercept }) });
    const migration = await takeStock(made);
    served.push({ ...served.pop(), version: 'v2' });

    await readAgain(migration);

    expect(migration.inventory.items).toMatchObject([{ ref: { name: 'one' }, kind: { version: 'v2' } }]);
  });
});

describe('an API that takes 30 s to fail', () => {
  /** Runs a migration in which lists of Widgets fail until the step `healsIn`. */
  async function migrate(healsIn = undefined) {
    const site = estate((argo) => (plainApp(argo, 'shop'), byHand(argo, widget('shop/one', labelled('x')))));
    const waits = [];
    const intercept = async ({ name, args: [kind], run }, proceed) => {
      if (name !== 'list' || kind.kind !== 'Widget' || run.step === healsIn) return proceed();
      waits.push(run.step);
      await wait(site, 30);
      return failure('transient');
    };
    return { waits, result: await site.perform('run', { intercept, accepted: ['scan-gap'] }) };
  }

  it('is not waited for while the run keeps up with deploys', async () => {
    const { waits, result } = await migrate();
    expect([...new Set(waits)]).toEqual(['inventory', 'review', 'verify']);
    expect(result.findings.find(({ code }) => code === 'scan-gap').message).toContain('conversion webhook');
  });

  it('is read by the verification if it works again', async () => {
    const { waits, result } = await migrate('verify');
    expect(waits).toContain('inventory');
    expect(Object.keys(objectStates({ json: result }))).toContain('Widget/shop/one');
  });
});

it('scans clusters side by side, with the same result whichever answers first', async () => {
  const spokes = ['a', 'b', 'c'];
  const site = estate((argo) => {
    const { clusters } = argo.world.state;
    byHand(argo, widget('shop/one'));
    for (const name of spokes) {
      clusters.push({ ...clusters[0], name, context: name, server: `https://${name}.example`, objects: [] });
      const destination = { name, namespace: name };
      addApp(argo, name, { manifests: [configMap(`${name}/settings`)], spec: { destination } });
    }
  });
  const audit = async (order) => {
    const answered = [];
    const { kube } = site.ports;
    site.ports.kube = (context) => ({
      ...kube(context),
      async list(kind, options) {
        if (kind.kind !== 'Widget' || !spokes.includes(context)) return kube(context).list(kind, options);
        while (order[answered.length] !== context) await sleep(1);
        answered.push(context);
        return failure('forbidden');
      },
    });
    const { findings, objects } = await site.perform('audit');
    site.ports.kube = kube;
    return { findings, objects };
  };
  const forward = await audit(spokes);
  expect(forward.findings.filter(({ code }) => code === 'scan-gap')).toHaveLength(3);
  expect(await audit(spokes.toReversed())).toEqual(forward);
});

describe('the pool of proxies', () => {
  function poolOf(most) {
    const pool = new ProxyPool(most);
    const running = new Set();
    const proxies = new Map();
    let peak = 0;
    const proxy = (name) => ({
      hasPrompted: name === 'login',
      async send() {
        peak = Math.max(peak, running.add(name).size);
        await sleep(1);
        if (!running.has(name)) throw new Error(`${name} was ended while in use.`);
      },
      stop: async () => void running.delete(name),
    });
    const use = (name) => pool.send(proxies.get(name) ?? proxies.set(name, proxy(name)).get(name), undefined);
    return { pool, use, running, peak: () => peak };
  }

  it('runs no more than its bound beside the first, and ends all when it closes', async () => {
    const { pool, use, running, peak } = poolOf(2);
    await Promise.all(['hub', ...'abcdefabc'].map(use));
    expect([peak(), running.has('hub')]).toEqual([3, true]);
    await pool.close();
    expect(running.size).toBe(0);
  });

  it('ends the one that was idle for longest, and none that a person logged in to', async () => {
    const { use, running } = poolOf(2);
    for (const name of ['hub', 'login', 'a', 'b', 'a', 'c']) await use(name);
    expect([...running]).toEqual(['hub', 'login', 'a', 'c']);
  });
});
