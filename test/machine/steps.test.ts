import { expect, it, onTestFinished } from 'vitest';
import { STEPS } from '../../steps/index.ts';
import { everyRoute } from '../memory/estates.ts';

it.each([
  ['probe', 'probe'],
  ['stamp', 'marks'],
  ['flip', 'settings'],
  ['review', 'refresh'],
  ['sync', 'operation'],
])('refuses a write of %s that it has not declared: %s', async (name, sort) => {
  const { writes } = STEPS[name];
  STEPS[name].writes = writes.filter((one) => one !== sort);
  onTestFinished(() => void (STEPS[name].writes = writes));

  const { error } = await everyRoute().perform('run');

  expect(error.message).toContain(`The step ${name} has not declared that it writes ${sort}`);
});
