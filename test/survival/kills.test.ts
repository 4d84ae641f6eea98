import { describe, expect, it } from 'vitest';
import { Interrupted } from '../../src/common/errors.ts';
import { everyRoute } from '../memory/estates.ts';
import { TRIALS } from './trials.ts';
import { endState, finish, unbroken, victimsAmong, watchTracking } from './promises.ts';

describe.each(TRIALS)('$title, killed', ({ title, intent, prepare, reaches }) => {
  it('reaches what it is meant to', async () => {
    expect((await unbroken(await prepare(), intent)).reached).toEqual(expect.arrayContaining(reaches));
  });

  it.each(['before', 'after'])('%s each external call, resumes to the end of an unbroken one', async (moment) => {
    const start = await prepare();
    const { end, calls } = await unbroken(start, intent);

    for (const victim of victimsAmong(calls)) {
      const site = start.clone();
      const untracked = watchTracking(site);
      const lapses = [];
      const watched = async ({ writes }, proceed) => {
        const answer = await proceed();
        if (writes) lapses.push(...untracked());
        return answer;
      };
      // A dead process reaches neither the cluster nor its disk again.
      let [seen, dead] = [0, false];
      const store = { ...site.store };
      for (const name of ['save', 'append']) store[name] = (...args) => dead || site.store[name](...args);
      const intercept = async (call, proceed) => {
        const isVictim = seen++ === victim;
        if (dead || (dead = isVictim && moment === 'before')) throw new Error('killed');
        const answer = await watched(call, proceed).finally(() => (dead ||= isVictim));
        if (dead) throw new Error('killed');
        return answer;
      };
      await site.perform(intent, { intercept, store });
      expect(dead).toBe(true);
      // The controller has all the time it wants before anyone resumes.
      site.argo.refreshAll();
      lapses.push(...untracked());

      const result = await finish(site, intent, { intercept: watched });

      const where = `call ${victim}, ${calls[victim].name}`;
      expect(lapses, where).toEqual([]);
      expect(endState(site, result), where).toEqual(end);
    }
    console.info(`${title}: ${victimsAmong(calls).length} kills ${moment} a call, none lost`);
  });
});

it('leaves no freeze unmentioned on Ctrl-C at any call, and lifts it before the flip', async () => {
  const start = everyRoute();
  const { end, calls } = await unbroken(start, 'run');
  for (const victim of victimsAmong(calls)) {
    const site = start.clone();
    const interruption = new AbortController();
    let seen = 0;
    const intercept = (_call, proceed) => (seen++ === victim && interruption.abort(new Interrupted()), proceed());

    const result = await site.perform('run', { intercept, signal: interruption.signal });

    const frozen = site.windows().some(({ applications }) => applications.includes('argocd-retrack:freeze'));
    expect(
      result.findings.some(({ code }) => code === 'freeze-left'),
      `call ${victim}`,
    ).toBe(frozen);
    expect(frozen && site.method() === 'label', `call ${victim}`).toBe(false);
    expect(site.get('Lease/argocd/argocd-retrack'), `call ${victim}`).toBeUndefined();
    expect(endState(site, await finish(site, 'run')), `call ${victim}`).toEqual(end);
  }
  console.info(`run: ${victimsAmong(calls).length} interrupts, none lost`);
});
