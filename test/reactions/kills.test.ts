import { describe, expect, it } from 'vitest';
import { finish, victimsAmong } from '../survival/promises.ts';
import { ANSWERS, operate, WATCHES, widgets, withLabel } from './operator.ts';

describe.each([
  ['that reacts to the id', 'annotations', 'rewrites', {}, 2],
  ['that reacts to the label', 'labels', 'rolls', {}, 2],
  ['whose reactions are accepted', 'both', 'rewrites', { accepted: ['operator-reacted'] }, 0],
  ['that copies metadata', 'both', 'copies', {}, 0],
])('under an operator %s', (_, watched, answer, options, exitCode) => {
  it('a run that is killed after any call resumes to the same verdict', async () => {
    const start = widgets(exitCode === 2 ? 3 : 2);
    const [calls, whole] = [[], start.clone()];
    operate(whole, WATCHES[watched], ANSWERS[answer]);
    await whole.perform('run', {
      ...options,
      intercept: (call, proceed) => (call.run.lease && calls.push(call), proceed()),
    });
    expect(calls.length).toBeGreaterThan(50);
    for (const victim of victimsAmong(calls)) {
      const site = start.clone();
      const operator = operate(site, WATCHES[watched], ANSWERS[answer]);
      let [seen, dead] = [0, false];
      const store = { ...site.store };
      for (const name of ['save', 'append']) store[name] = (...args) => dead || site.store[name](...args);
      const intercept = async ({ run }, proceed) => {
        if (dead) throw new Error('killed');
        // Before its first write a run has nothing to lose.
        const isVictim = run.lease && seen++ === victim;
        const reply = await proceed().finally(() => (dead ||= Boolean(isVictim)));
        if (dead) throw new Error('killed');
        return reply;
      };
      await site.perform('run', { ...options, intercept, store });
      expect(dead).toBe(true);
      // The resumed run comes in turn before the operator has answered, and after.
      if (victim % 2) operator.flush();

      const result = await finish(site, 'run', options);
      operator.flush();

      expect([victim, result.exitCode, result.error]).toEqual([victim, exitCode, undefined]);
      if (exitCode === 2) expect(operator.disturbed.length, `call ${victim}`).toBeLessThanOrEqual(2);
      else expect([victim, operator.disturbed.length, withLabel(site)]).toEqual([victim, 4, 0]);
    }
    console.info(`${victimsAmong(calls).length} kills`);
  });
});
