import { describe, expect, it } from 'vitest';
import { addApp, commit } from '../../src/cli/demo/builder.ts';
import { Interrupted } from '../../src/common/errors.ts';
import { shop } from '../findings/sites.ts';
import { secret, SELF_HEAL } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';

const WRITES = { stamp: ['settings', 'label'], 'first change of method': ['argocd-cm', 'annotation+label'] };

const addLate = (site, app) =>
  addApp(site.argo, 'late', { manifests: [secret('late/password')], spec: SELF_HEAL, ...app });
const isProbeWrite = ({ writes, args }) => writes && args[0].name.startsWith('retrack-probe-');
const appsOf = ({ world }) =>
  world
    .list(world.hub, 'argoproj.io', 'Application')
    .map(({ metadata }) => metadata.name)
    .sort();

/** Runs a migration in which the app `late` is created just after the first write to an object of this name. */
async function withNewcomer(name, app, { afterCall = () => {}, ...options } = {}) {
  const site = shop();
  let password;
  const intercept = async (call, proceed) => {
    const answer = await proceed();
    if (call.writes && call.args[0].name === name && !password) {
      addLate(site, app);
      password = site.get('Secret/late/password').data ?? {};
    }
    afterCall(call);
    return answer;
  };
  const result = await site.perform('run', { intercept, ...options });
  site.argo.settle();
  expect(password).toBeDefined();
  expect(site.get('Secret/late/password').data ?? {}).toEqual(password);
  return { site, result };
}

it.each(Object.entries(WRITES))('stops for a random chart that is created after the %s', async (_, [name, method]) => {
  const { site, result } = await withNewcomer(name, { random: true });
  expect([result.exitCode, result.stopReason, site.method()]).toEqual([2, 'blocker', method]);
  expect(codesOf(result)).toContain('renders-at-random');

  const resumed = await site.perform('resume', { accepted: ['renders-at-random'] });
  expect([resumed.exitCode, site.method()]).toEqual([0, 'annotation']);
});

it.each(Object.entries(WRITES))('goes on for a steady chart that is created after the %s', async (_, [name]) => {
  const { site, result } = await withNewcomer(name, { helm: true });
  expect([result.exitCode, site.method()]).toEqual([0, 'annotation']);
});

it('leaves no probe when it is interrupted while it probes such an app', async () => {
  const interrupt = new AbortController();
  const afterCall = (call) => isProbeWrite(call) && interrupt.abort(new Interrupted());
  const { site } = await withNewcomer('settings', { random: true }, { afterCall, signal: interrupt.signal });
  expect([interrupt.signal.aborted, appsOf(site)]).toEqual([true, ['late', 'shop']]);
});

/** Runs a migration by commits. `meanwhile` is called once the run has asked for the first, and nobody merges it. */
async function whileWaiting(site, meanwhile, { afterCall = () => {}, ...options } = {}) {
  let hasHappened = false;
  const intercept = async (call, proceed) => {
    const answer = await proceed();
    if (call.run.step === 'handover' && !hasHappened) {
      hasHappened = true;
      meanwhile();
    }
    afterCall(call);
    return answer;
  };
  const result = await site.perform('run', { handover: true, intercept, ...options });
  expect(hasHappened).toBe(true);
  return result;
}

describe('while the run waits for a commit', () => {
  it('a new random chart stops it, with the advice not to merge', async () => {
    const site = shop();
    const result = await whileWaiting(site, () => addLate(site, { random: true }));
    expect([result.exitCode, result.stopReason, site.method()]).toEqual([2, 'blocker', 'label']);
    expect(codesOf(result)).toContain('renders-at-random');
    expect(result.summary).toContain('Do not merge');

    const resumed = await site.perform('resume', { accepted: ['renders-at-random'], merges: true });
    expect([resumed.exitCode, site.method()]).toEqual([0, 'annotation']);
  });

  it('a new steady chart is probed once, and the wait goes on', async () => {
    const site = shop();
    let probes = 0;
    const afterCall = (call) => (probes += Number(call.name === 'create' && isProbeWrite(call)));
    const result = await whileWaiting(site, () => addLate(site, { helm: true }), { afterCall });
    expect([result.stopReason, probes]).toEqual(['handover', 1]);
  });

  it('Ctrl-C leaves no probe', async () => {
    const [site, interrupt] = [shop(), new AbortController()];
    const afterCall = (call) => isProbeWrite(call) && interrupt.abort(new Interrupted());
    await whileWaiting(site, () => addLate(site, { random: true }), { afterCall, signal: interrupt.signal });
    expect([interrupt.signal.aborted, appsOf(site)]).toEqual([true, ['late', 'shop']]);
  });
});

it.each(Object.entries(WRITES))(
  'stops for a chart that a commit makes random after the %s',
  async (_, [name, method]) => {
    const site = shop();
    addLate(site, { helm: true });
    let password;
    const intercept = async (call, proceed) => {
      const answer = await proceed();
      if (call.writes && call.args[0].name === name && !password) {
        site.world.state.repositories['argocd/late'].random = true;
        commit(site.argo, 'late', (manifests) => manifests);
        password = site.get('Secret/late/password').data;
      }
      return answer;
    };
    const result = await site.perform('run', { intercept });
    site.argo.settle();
    expect(password).toBeDefined();
    expect(site.get('Secret/late/password').data).toEqual(password);
    expect([result.exitCode, result.stopReason, site.method()]).toEqual([2, 'blocker', method]);
  },
);

it.each([
  ['heals itself', 'blocker', 'probe-failed', SELF_HEAL],
  ['only syncs new commits', 'done', 'may-render-at-random', { syncPolicy: { automated: {} } }],
])('a chart that does not render and %s ends a run with %s', async (_, stopReason, code, spec) => {
  const site = shop();
  addLate(site, { helm: true, spec });
  commit(site.argo, 'late', () => undefined);
  const status = { sourceType: null, conditions: [{ type: 'ComparisonError', message: 'app path does not exist' }] };
  let wasShown = false;
  // The model keeps the type of a source that fails, and gives no cause.
  const intercept = async (call, proceed) => {
    const answer = await proceed();
    if (call.name !== 'get' || answer?.metadata.name !== 'late') return answer;
    wasShown = true;
    return { ...answer, status: { ...answer.status, ...status } };
  };
  const result = await site.perform('run', { intercept });
  expect([wasShown, result.stopReason, codesOf(result).includes(code)]).toEqual([true, stopReason, true]);
});
