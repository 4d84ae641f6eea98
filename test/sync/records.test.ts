import { describe, expect, it } from 'vitest';
import { byHand, commit } from '../../src/cli/demo/builder.ts';
import { Interrupted } from '../../src/common/errors.ts';
import { configMap, estate, plainApp } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn, startsSync } from '../memory/harness.ts';
import {
  afterRelease,
  ALL_RED,
  appOf,
  colours,
  commitRed,
  patchApp,
  syncAsReleased,
  syncByPatch,
  threeWaves,
} from './estates.ts';

const AUTO = { spec: { syncPolicy: { automated: {} } } };
const stateOf = (site) => appOf(site).status.operationState;
const plain = (value) => JSON.parse(JSON.stringify(value ?? null));

function expectWholeSync(site) {
  commitRed(site);
  syncByPatch(site);
  expect(colours(site)).toEqual(ALL_RED);
}

/** Runs a command, and gives its result with the kinds that it wrote to, the Lease aside. */
async function watched(site, intent) {
  const kinds = new Set();
  const intercept = (call, proceed) => (call.writes && kinds.add(call.args[0].kind?.kind), proceed());
  const result = await site.perform(intent, { intercept });
  kinds.delete('Lease');
  return { result, kinds: [...kinds] };
}

it('has a model in which a patched operation inherits from the last, after its first wave', async () => {
  const site = await afterRelease();
  commitRed(site);
  syncByPatch(site);
  expect(colours(site)).toEqual(['red', 'blue', 'red']);
  expect(stateOf(site).phase).toBe('Succeeded');
});

describe('our sync', () => {
  it('puts the previous state back', async () => {
    const site = threeWaves();
    const before = stateOf(site);
    expect(appStates(await site.perform('run'))).toEqual({ waves: 'synced' });
    expect(plain(stateOf(site))).toEqual(plain(before));
    expectWholeSync(site);
  });

  it('leaves no state where there was none', async () => {
    const site = threeWaves();
    patchApp(site, { status: { operationState: null } });
    expect(appStates(await site.perform('run'))).toEqual({ waves: 'synced' });
    expect(stateOf(site)).toBeUndefined();
  });

  describe('that is broken off', () => {
    /** Breaks a run off at each call from the start of its first sync, and gives `then` what is left. */
    async function atEachCall(breakOff, then) {
      const start = threeWaves();
      syncByPatch(start, { initiatedBy: { username: 'pipeline' }, sync: { prune: true } });
      const calls = [];
      await start.clone().perform('run', { intercept: (call, proceed) => (calls.push(call), proceed()) });
      const first = calls.findIndex(startsSync);
      expect(first).toBeGreaterThan(0);
      const last = calls.findLastIndex(({ name, args }) => name === 'patch' && args[1].status);
      for (let victim = first; victim <= last + 1; victim++) {
        const site = start.clone();
        await breakOff(site, victim);
        site.argo.refreshAll();
        await then(site, plain(stateOf(start)), `call ${victim}`);
      }
    }

    it('is tidied after a kill at any call, even by a colleague with no checkpoint', async () => {
      let found = 0;
      const kill = (site, victim) => {
        let seen = 0;
        const intercept = (_call, proceed) => (seen++ > victim ? Promise.reject(new Error('killed')) : proceed());
        return site.perform('run', { intercept });
      };
      await atEachCall(kill, async (site, { message, ...before }, where) => {
        const left = JSON.stringify(appOf(site).status).includes('argocd-retrack');
        if (left) found++;
        expect(codesOf(await site.perform('verify')).includes('sync-record-left'), where).toBe(left);
        const colleague = site.clone();
        for (const [copy, intent] of [
          [site, 'resume'],
          [colleague, 'run'],
        ]) {
          expect((await copy.perform(intent)).exitCode, where).toBe(0);
          expect(plain({ ...stateOf(copy), message: undefined }), where).toEqual(before);
        }
      });
      expect(found).toBeGreaterThan(0);
    });

    it('is tidied at once on Ctrl-C at any call', async () => {
      const interrupt = (site, victim) => {
        const interruption = new AbortController();
        let seen = 0;
        const intercept = (_call, proceed) => (seen++ === victim && interruption.abort(new Interrupted()), proceed());
        return site.perform('run', { intercept, signal: interruption.signal });
      };
      await atEachCall(interrupt, (site, before, where) => expect(plain(stateOf(site)), where).toEqual(before));
    });
  });

  it('keeps the values of a source out of the journal', async () => {
    const source = { repoURL: 'https://git.example.com/deploy.git', helm: { values: 'password: hunter2' } };
    const site = threeWaves({ spec: { source } });
    syncByPatch(site, { info: [{ name: 'token', value: 'hunter2' }], sync: { source } });
    expect(appStates(await site.perform('run'))).toEqual({ waves: 'synced' });
    expect(JSON.stringify([site.store.journal, site.store.load()])).not.toContain('hunter2');
  });

  it('says so when an operation lands between its end and the tidying, and lets no other inherit', async () => {
    const site = threeWaves();
    let started = 0;
    const intercept = async (call, proceed) => {
      const answer = await proceed();
      if (startsSync(call) && ++started === 1) {
        site.argo.settle();
        commitRed(site);
        syncByPatch(site);
      }
      return answer;
    };
    const result = await site.perform('run', { intercept });
    expect(colours(site)).toEqual(['red', 'blue', 'blue']);
    expect([result.exitCode, codesOf(result)]).toEqual([
      2,
      expect.arrayContaining(['sync-request-met', 'sync-deployed-part']),
    ]);
    expectWholeSync(site);
  });

  it.each([
    { lastsMs: 300, mostLooks: 5, noticedWithinMs: 100 },
    { lastsMs: 15_000, mostLooks: 30, noticedWithinMs: 900 },
    { lastsMs: 40_000, mostLooks: 60, noticedWithinMs: 900 },
  ])('sees the end of an operation of $lastsMs ms soon, with few requests', async (expected) => {
    const site = estate((argo) => plainApp(argo, 'waves'));
    const { clock } = site.ports;
    let [endsAt, noticedAt, looks] = [undefined, undefined, 0];
    const intercept = async (call, proceed) => {
      const answer = await proceed();
      if (startsSync(call)) endsAt = clock.now() + expected.lastsMs;
      if (!endsAt || noticedAt || call.name !== 'get' || answer.kind !== 'Application') return answer;
      looks++;
      if (clock.now() >= endsAt) return ((noticedAt = clock.now()), answer);
      site.argo.settle();
      const state = { ...stateOf(site), phase: 'Running' };
      return { ...answer, operation: state.operation, status: { ...answer.status, operationState: state } };
    };
    expect(appStates(await site.perform('run', { intercept }))).toEqual({ waves: 'synced' });
    expect(looks).toBeGreaterThan(1);
    expect(looks).toBeLessThanOrEqual(expected.mostLooks);
    expect(noticedAt - endsAt).toBeLessThanOrEqual(expected.noticedWithinMs);
  });

  it('gives no reason to pass over an app that has been synced since the scan', async () => {
    for (const options of [{}, { excluded: ['waves'] }]) {
      const site = threeWaves();
      commitRed(site);
      expect((await site.perform('audit')).objects[0].route).toMatch(/OutOfSync/);
      const intercept = (call, proceed) => {
        if (call.run.step === 'review' && colours(site)[0] === 'blue') syncByPatch(site);
        return proceed();
      };
      const { objects } = await site.perform('run', { intercept, ...options });
      expect(colours(site)).toEqual(ALL_RED);
      expect(objects.filter(({ route }) => /OutOfSync/.test(route))).toEqual([]);
    }
  });
});

describe('a record that version 0.1.0 left', () => {
  it.each(['verify', 'audit'])('is found by %s', async (intent) => {
    const { result, kinds } = await watched(await afterRelease(), intent);
    expect([result.exitCode, codesOf(result), kinds]).toEqual([2, ['sync-record-left'], []]);
  });

  it.each(['run', 'resume'])(
    'is repaired by %s with writes to Applications alone, although the checkpoint is finished',
    async (intent) => {
      const site = await afterRelease();
      const { result, kinds } = await watched(site, intent);
      expect([result.exitCode, kinds]).toEqual([0, ['Application']]);
      expect((await site.perform('verify')).exitCode).toBe(0);
      expectWholeSync(site);
    },
  );

  it('is repaired in a rehearsal too', async () => {
    const result = await rehearseOn(await (await afterRelease()).snapshot());
    expect([result.exitCode, codesOf(result)]).toEqual([0, ['sync-record-repaired', 'rehearsal-limit']]);
  });

  it('is repaired by a rollback, and by one that has nothing else to do', async () => {
    const site = await afterRelease();
    for (let round = 0; round < 2; round++) {
      const result = await site.perform('rollback');
      expect([result.exitCode, site.method()]).toEqual([0, 'label']);
      expect(codesOf(result)).toContain('sync-record-repaired');
      expect(stateOf(site).operation.sync).toEqual({});
      syncAsReleased(site);
    }
  });

  it.each([
    ['a bare patch', {}],
    ['a patch that replaces our tag', { info: [{ name: 'Reason', value: 'release' }] }],
  ])('is repaired once %s has inherited it, with a warning and no deployment', async (_who, operation) => {
    const site = await afterRelease();
    commitRed(site);
    syncByPatch(site, operation);
    expect(codesOf(await site.perform('verify'))).toEqual(['sync-record-left', 'sync-deployed-part']);

    const result = await site.perform('run');

    site.argo.refreshAll();
    expect(codesOf(result)).toContain('sync-deployed-part');
    expect(codesOf(result)).not.toContain('sync-record-left');
    expect(colours(site)).toEqual(['red', 'blue', 'red']);
    syncByPatch(site, operation);
    expect(colours(site)).toEqual(ALL_RED);
  });

  it.each(['Succeeded', 'Failed'])('is repaired without starting an auto-sync, if it has %s', async (phase) => {
    const site = await afterRelease(AUTO);
    // The last whole sync is now at an older commit than ours, so auto-sync would act if that were the last operation.
    commit(site.argo, 'waves', (manifests) => manifests);
    syncAsReleased(site);
    patchApp(site, { status: { operationState: { phase } } });
    byHand(site.argo, configMap('waves/b', { colour: 'green' }));

    expect(codesOf(await site.perform('run'))).toContain('sync-record-repaired');

    site.argo.refreshAll();
    expect(colours(site)).toEqual(['blue', 'green', 'blue']);
  });

  it("is left alone, and reported, while someone's operation that has inherited it runs", async () => {
    const site = await afterRelease();
    patchApp(site, { operation: { sync: {} }, status: { operationState: { phase: 'Running', message: 'Running' } } });
    const before = appOf(site);

    const { result, kinds } = await watched(site, 'run');

    expect([result.exitCode, kinds]).toEqual([2, []]);
    expect(codesOf(result)).toContain('sync-record-left');
    expect(appOf(site)).toEqual(before);
  });

  it.each([2100, 4300, 6700])('is repaired between syncs of %i ms that follow each other at once', async (lastsMs) => {
    const site = await afterRelease();
    const { clock } = site.ports;
    const GAP_MS = 120;
    let [began, busyLooks] = [undefined, 0];
    const intercept = async (call, proceed) => {
      const answer = await proceed();
      if (call.name !== 'get' || answer?.kind !== 'Application') return answer;
      began ??= clock.now();
      const isInGap = (clock.now() - began) % (lastsMs + GAP_MS) >= lastsMs;
      if (isInGap || !stateOf(site)?.operation.sync.resources) return answer;
      busyLooks++;
      const operationState = { ...stateOf(site), phase: 'Running' };
      return { ...answer, operation: { sync: {} }, status: { ...answer.status, operationState } };
    };
    const result = await site.perform('run', { intercept });
    expect(busyLooks).toBeGreaterThan(1);
    expect(codesOf(result)).toContain('sync-record-repaired');
    expectWholeSync(site);
  });

  it("is not seen in a person's own partial sync", async () => {
    const site = await afterRelease();
    const { sync } = stateOf(site).operation;
    patchApp(site, { operation: { initiatedBy: { username: 'someone' }, sync }, status: { operationState: null } });
    expect((await site.perform('verify')).findings).toEqual([]);
  });
});

it('is pointed to by verify, and repaired by a run that says it will deploy nothing', async () => {
  const site = await afterRelease();
  expect((await site.perform('verify')).next).toContainEqual(expect.stringMatching(/\brun\b/));
  const briefings = [];

  await site.perform('run', { answer: ({ briefing }) => void briefings.push(...briefing) });

  expect(briefings.join('\n')).toContain('deploy nothing');
  expect((await site.perform('verify')).exitCode).toBe(0);
});
