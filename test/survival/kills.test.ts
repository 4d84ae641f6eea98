import { describe, expect, it } from 'vitest';
import { Interrupted } from '../../src/common/errors.ts';
import { everyRoute } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';
import { TRIALS } from './trials.ts';
import { endState, finish, unbroken, victimsAmong, watchPromises } from './promises.ts';

describe.each(TRIALS)('$title, killed', ({ title, intent, options, prepare, reaches, method, exitCode, owner }) => {
  it('reaches what it is meant to, and changes nothing but the method and the marks', async () => {
    const start = await prepare();

    const { site, end, reached } = await unbroken(start, intent, options);

    expect(reached).toEqual(expect.arrayContaining(reaches));
    expect([site.method(), end.exitCode]).toEqual([method, exitCode]);
    const faults = judge(start.state(), site.state(), { method, labelKey: site.world.settings.labelKey });
    // The owner's commits restart the pods that have a hash of argocd-cm.
    expect(faults).toEqual(owner ? [{ fault: 'changed', object: 'Deployment/argocd/argocd-server' }] : []);
  });

  it.each(['before', 'after'])('%s each external call, resumes to the end of an unbroken one', async (moment) => {
    const start = await prepare();
    const { end, calls } = await unbroken(start, intent, options);

    for (const victim of victimsAmong(calls)) {
      const site = start.clone();
      const broken = watchPromises(site, { owner });
      const lapses = [];
      const watched = async ({ writes }, proceed) => {
        const answer = await proceed();
        if (writes) lapses.push(...broken());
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
      await site.perform(intent, { ...options, intercept, store });
      expect(dead).toBe(true);
      // The controller has all the time it wants before anyone resumes.
      site.argo.refreshAll();
      lapses.push(...broken());

      const result = await finish(site, intent, { ...options, intercept: watched });

      site.argo.refreshAll();
      lapses.push(...broken());
      const where = `call ${victim}, ${calls[victim].name}`;
      expect(lapses, where).toEqual([]);
      expect(endState(site, result), where).toEqual(end);
    }
    console.info(`${title}: ${victimsAmong(calls).length} kills ${moment} a call, none lost`);
  });
});

it('says so if the ignore rule stays in, and leaves no probe and no Lease, on Ctrl-C at any call', async () => {
  const start = everyRoute();
  const { end, calls } = await unbroken(start, 'run');
  for (const victim of victimsAmong(calls)) {
    const site = start.clone();
    const broken = watchPromises(site);
    const interruption = new AbortController();
    let seen = 0;
    const intercept = (_call, proceed) => (seen++ === victim && interruption.abort(new Interrupted()), proceed());

    const result = await site.perform('run', { intercept, signal: interruption.signal });

    site.argo.refreshAll();
    const ruleIsIn = site.world.settings.rule.ignored !== 'nothing';
    expect([codesOf(result).includes('ignore-rule-in'), broken()], `call ${victim}`).toEqual([ruleIsIn, []]);
    expect(site.world.applications(), `call ${victim}`).toHaveLength(start.world.applications().length);
    expect(site.get('Lease/argocd/argocd-retrack'), `call ${victim}`).toBeUndefined();
    expect(endState(site, await finish(site, 'run')), `call ${victim}`).toEqual(end);
  }
  console.info(`run: ${victimsAmong(calls).length} interrupts, none lost`);
});
