import { describe, expect, it } from 'vitest';
import { cacheLoss, droppedRefresh, refreshIn, repoServerOutage, striking, suspension } from '../memory/outages.ts';
import { judge } from '../oracle/judge.ts';
import { endState, finish, SWEEPS, unbroken, victimsAmong, watchPromises } from './promises.ts';
import { TRIALS } from './trials.ts';

const LEASE = 'Lease/argocd/argocd-retrack';
const SETTINGS = 'ConfigMap/argocd/argocd-cm';

/**
 * The marks, labels and settings that a run leaves. An outage may decide whether an app is synced or only relabelled,
 * which shows in last-applied and nowhere else.
 */
function marks(site, result) {
  const { objects, exitCode } = endState(site, result);
  for (const object of Object.values(objects)) {
    delete object.annotations['kubectl.kubernetes.io/last-applied-configuration'];
  }
  return { objects, exitCode };
}

describe.each(TRIALS.filter(({ killsOnly }) => !killsOnly))('$title', ({ title, intent, options, prepare, owner }) => {
  it('writes nothing more once it has lost the Lease to a colleague, at any call', async () => {
    const start = await prepare();
    const { calls } = await unbroken(start, intent, options);
    const expected = await ending(start);
    const finished = expected.settings;
    let lost = 0;
    for (const victim of victimsAmong(calls)) {
      const where = `call ${victim}, ${calls[victim].name}`;
      const site = start.clone();
      const broken = watchPromises(site, { owner });
      let theirs, taken;
      const outage = suspension(site, async ({ store }) => {
        const held = site.get(LEASE) !== undefined;
        await site.perform(intent, { ...options, until: 'flip', store });
        taken = held && site.get(LEASE) === undefined;
        theirs = { store, settings: site.get(SETTINGS).data };
      });

      await site.perform(intent, { ...options, intercept: striking(outage, (_call, index) => index === victim) });

      expect(outage.felt(), where).toBe(true);
      // A run that had no Lease yet may take it after the colleague, and finish their job.
      if (taken) {
        lost++;
        expect(outage.late, where).toEqual([]);
        // The write that takes the rule out was already sent, and lands, since the colleague had no rung left to write.
        const isLastWrite = victim === calls.findLastIndex(({ name, args }) => name === 'patch' && args[1].data);
        expect([theirs.settings, isLastWrite && finished], where).toContainEqual(site.get(SETTINGS).data);
      }
      site.argo.refreshAll();
      expect(broken(), where).toEqual([]);
      const result = await site.perform(intent, { ...options, store: theirs.store });
      site.argo.refreshAll();
      expect(judge(start.state(), site.state(), expected.judged), where).toEqual(expected.faults);
      expect([result.error, site.method(), broken()], where).toEqual([undefined, expected.judged.method, []]);
    }
    expect(lost).toBeGreaterThan(SWEEPS ? 10 : 2);
    console.info(
      `${title}: ${victimsAmong(calls).length} suspensions, ${lost} of them with the Lease taken over, none lost`,
    );
  });

  it('ends the same, without waiting out a timeout, whichever refresh the controller drops', async () => {
    const start = await prepare();
    const { calls } = await unbroken(start, intent, options);
    const timed = async (intercept) => {
      const site = start.clone();
      const began = site.ports.clock.now();
      const result = await site.perform(intent, { ...options, intercept, timeoutMs: 300_000 });
      return { end: endState(site, result), seconds: (site.ports.clock.now() - began) / 1000 };
    };
    const expected = await timed();
    const victims = [...calls.keys()].filter((index) => refreshIn(calls[index]));
    for (const victim of victims) {
      const outage = droppedRefresh();
      const { end, seconds } = await timed(striking(outage, (_call, index) => index === victim));

      expect([outage.felt(), end], `call ${victim}`).toEqual([true, expected.end]);
      // This is the in-memory installation's own clock, which only a wait moves.
      expect(seconds - expected.seconds, `call ${victim}`).toBeLessThan(10);
    }
    expect(victims.length).toBeGreaterThan(0);
    console.info(`${title}: ${victims.length} refreshes dropped, none lost`);
  });

  it.each([
    ["Argo CD's cache is emptied", cacheLoss],
    ['the repo server goes for 20 s', repoServerOutage],
  ])('comes to the same marks when %s at any call', async (name, makeOutage) => {
    const start = await prepare();
    const { calls } = await unbroken(start, intent, options);
    const expected = await ending(start);
    let felt = 0;
    for (const victim of victimsAmong(calls)) {
      const where = `call ${victim}, ${calls[victim].name}`;
      const site = start.clone();
      const broken = watchPromises(site, { owner });
      const outage = makeOutage(site);
      let struck = false;
      const intercept = striking(outage, (_call, index) => (struck = index === victim));

      const first = await site.perform(intent, { ...options, intercept });

      expect([struck, first.error], where).toEqual([true, undefined]);
      felt += Number(outage.felt());
      outage.end();
      site.argo.refreshAll();
      expect(broken(), where).toEqual([]);
      expect(marks(site, await again(site)), where).toEqual(expected.marks);
    }
    expect(felt).toBeGreaterThan(0);
    console.info(`${title}: ${name} at ${victimsAmong(calls).length} calls, ${felt} of them felt, none lost`);
  });

  /** The command once more, as its summary advises wherever something was left. */
  async function again(site) {
    const result = await site.perform(intent, options);
    site.argo.settle();
    return result;
  }

  async function ending(start) {
    const site = start.clone();
    await finish(site, intent, options);
    const result = await again(site);
    const judged = { method: site.method(), labelKey: site.world.settings.labelKey };
    return {
      settings: site.get(SETTINGS).data,
      marks: marks(site, result),
      judged,
      faults: judge(start.state(), site.state(), judged),
    };
  }
});
