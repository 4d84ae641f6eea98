import { expect, it } from 'vitest';
import { addApp } from '../../src/cli/demo/builder.ts';
import { Interrupted } from '../../src/common/errors.ts';
import { shop } from '../findings/sites.ts';
import { secret, SELF_HEAL } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';

const WRITES = { stamp: ['settings', 'label'], 'first change of method': ['argocd-cm', 'annotation+label'] };

/** Runs a migration in which the app `late` is created just after the first write to an object of this name. */
async function withNewcomer(name, app, { afterCall = () => {}, ...options } = {}) {
  const site = shop();
  let password;
  const intercept = async (call, proceed) => {
    const answer = await proceed();
    if (call.writes && call.args[0].name === name && !password) {
      addApp(site.argo, 'late', { manifests: [secret('late/password')], spec: SELF_HEAL, ...app });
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
  const afterCall = ({ writes, args }) =>
    writes && args[0].name.startsWith('retrack-probe-') && interrupt.abort(new Interrupted());
  const { site } = await withNewcomer('settings', { random: true }, { afterCall, signal: interrupt.signal });
  const apps = site.world.list(site.world.hub, 'argoproj.io', 'Application').map(({ metadata }) => metadata.name);
  expect([interrupt.signal.aborted, apps.sort()]).toEqual([true, ['late', 'shop']]);
});
