import { beforeAll, expect, it } from 'vitest';
import { RetrackError } from '../../src/common/errors.ts';
import { everyRoute } from '../memory/estates.ts';
import { codesOf, DEFAULTS } from '../memory/harness.ts';
import { endState, finish, unbroken, victimsAmong, watchPromises } from './promises.ts';

const fault = (message, kind, retryAfterMs = undefined) => new RetrackError(message, 'A remedy.', kind, retryAfterMs);
const before = (error) => () => Promise.reject(error);

// test/cluster shows that real HTTP answers and child processes become exactly these errors.
const PASSING = {
  'a conflict': {
    fits: ({ name, writes }) => writes || name === 'patch',
    strike: before(fault('modified', 'conflict')),
  },
  'a 429 with Retry-After': { strike: before(fault('too many requests', 'transient', 2000)) },
  'a 5xx or a dead child': { strike: before(fault('unavailable', 'transient')) },
  'an expired list token': {
    // A past version that has expired is gone for good, and the run says so.
    fits: ({ name, args }) => name === 'list' && args[1]?.before === undefined,
    strike: before(fault('too old', 'expired')),
  },
  'a connection dropped after the request': {
    strike: (proceed) => proceed().then(before(fault('connection reset', 'transient'))),
  },
  'a hung child': {
    async strike(_proceed, site) {
      await site.ports.clock.sleep(DEFAULTS.timeoutMs / 3, new AbortController().signal);
      throw fault('no answer', 'transient');
    },
  },
};

const start = everyRoute();
let whole;
beforeAll(async () => {
  whole = await unbroken(start, 'run');
});

it.each(Object.keys(PASSING))('gets over %s at any call', async (name) => {
  const { fits = () => true, strike } = PASSING[name];
  const victims = victimsAmong(whole.calls).filter((index) => fits(whole.calls[index], index));
  for (const victim of victims) {
    const site = start.clone();
    let seen = 0;
    const intercept = (_call, proceed) => (seen++ === victim ? strike(proceed, site) : proceed());

    const result = await site.perform('run', { intercept });

    site.argo.settle();
    expect(result.error, `call ${victim}, ${whole.calls[victim].name}`).toBeUndefined();
    expect(endState(site, result), `call ${victim}, ${whole.calls[victim].name}`).toEqual(whole.end);
  }
  console.info(`${name}: ${victims.length} faults, all retried`);
});

it.each([
  ['an expired login', fault('not logged in', 'terminal')],
  ['a server that stays down', fault('stays down', 'transient')],
])('stops with its cause on %s from any call on, and resumes', async (name, error) => {
  for (const victim of victimsAmong(whole.calls)) {
    const site = start.clone();
    const broken = watchPromises(site);
    const began = site.ports.clock.now();
    let seen = 0;
    const intercept = (_call, proceed) => (seen++ >= victim ? Promise.reject(error) : proceed());

    const result = await site.perform('run', { intercept });

    const where = `call ${victim}, ${whole.calls[victim].name}`;
    // Only the release of the Lease may fail unnoticed, since it expires.
    if (result.stoppedAt !== 'done') expect(result.error?.message, where).toBe(error.message);
    expect(site.ports.clock.now() - began, where).toBeLessThan(5 * DEFAULTS.timeoutMs);
    if (site.world.settings.rule.ignored !== 'nothing') expect(codesOf(result), where).toContain('ignore-rule-in');
    site.argo.refreshAll();
    expect(broken(), where).toEqual([]);
    expect(endState(site, await finish(site, 'run')), where).toEqual(whole.end);
  }
  console.info(`${name}: ${victimsAmong(whole.calls).length} faults, all stopped and resumed`);
});

it('stops with its cause on a full disk at any write, and resumes', async () => {
  for (let victim = 0; victim < whole.saves; victim++) {
    const site = start.clone();
    const broken = watchPromises(site);
    let seen = 0;
    const store = { ...site.store };
    for (const name of ['save', 'append']) {
      store[name] = (...args) => {
        if (seen++ >= victim) throw fault('no space left', 'terminal');
        site.store[name](...args);
      };
    }

    const result = await site.perform('run', { store });

    if (result.stoppedAt !== 'done') expect(result.error?.message, `write ${victim}`).toBe('no space left');
    site.argo.refreshAll();
    expect(broken(), `write ${victim}`).toEqual([]);
    expect(endState(site, await finish(site, 'run')), `write ${victim}`).toEqual(whole.end);
  }
  console.info(`a full disk: ${whole.saves} faults, all stopped and resumed`);
});

it('keeps every caller away for as long as a 429 asks', async () => {
  const site = start.clone();
  const arrivals = [];
  let refusedAt;
  const intercept = ({ name, run, args }, proceed) => {
    if (run.step !== 'stamp' || !['get', 'patch'].includes(name) || args[0].kind.kind === 'Lease') return proceed();
    arrivals.push(site.ports.clock.now());
    if (refusedAt !== undefined) return proceed();
    refusedAt = site.ports.clock.now();
    return Promise.reject(fault('too many requests', 'transient', 7000));
  };

  await site.perform('run', { intercept });

  // The other workers' first calls were under way already.
  expect(Math.min(...arrivals.slice(DEFAULTS.concurrency))).toBeGreaterThanOrEqual(refusedAt + 7000);
});
