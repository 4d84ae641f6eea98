import { expect, it } from 'vitest';
import { addApp } from '../../src/cli/demo/builder.ts';
import { configMap, estate } from '../memory/estates.ts';

const ENDED = { startedAt: '2020-01-01T00:00:00Z', finishedAt: '2020-01-01T00:00:01Z' };

it.each([
  ['waits for a retry', { phase: 'Running', message: 'It failed. Retrying attempt #9 at 1:00AM.' }, 20_000],
  ['no controller begins', { phase: 'Succeeded' }, 50_000],
])('does not wait again for each object of an app with Replace=true whose sync %s', async (_title, state, mostMs) => {
  const manifests = Array.from({ length: 100 }, (_, at) => configMap(`shop/settings-${at}`));
  const spec = { syncPolicy: { syncOptions: ['Replace=true'] } };
  const site = estate((argo) => addApp(argo, 'shop', { manifests, spec }));
  let felt = false;
  async function intercept({ run }, proceed) {
    const answer = await proceed();
    if (run.step !== 'stamp' || answer?.kind !== 'Application' || !answer.status) return answer;
    felt = true;
    const operationState = { ...answer.status.operationState, ...ENDED, ...state };
    return { ...answer, operation: { sync: {} }, status: { ...answer.status, operationState } };
  }
  const began = site.ports.clock.now();

  const { stopReason } = await site.perform('run', { until: 'stamp', intercept });

  expect([felt, stopReason]).toEqual([true, 'paused']);
  expect(site.ports.clock.now() - began).toBeLessThan(mostMs);
});
