import { expect, it } from 'vitest';
import { RetrackError } from '../../src/common/errors.ts';
import { addApp } from '../../src/demo/builder.ts';
import { withSpoke } from '../findings/sites.ts';
import { configMap, SELF_HEAL } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';
import { wait } from '../memory/outages.ts';
import { judge } from '../oracle/judge.ts';

it('asks Argo CD again for a listing that --max-freeze has broken off', async () => {
  const spec = { ...SELF_HEAL, destination: { name: 'edge', namespace: 'far' } };
  const more = ({ argo }) => addApp(argo, 'far', { manifests: [configMap('far/settings')], spec });
  const site = withSpoke([configMap('spoke/settings')], { more });
  const before = site.state();
  await site.perform('run');
  let brokenOff = false;
  // A conflict makes the thaw list the app afresh, and that listing outlasts the freeze.
  const intercept = async ({ name, args, run }, proceed) => {
    if (name === 'patchResource' && run.step === 'thaw' && !brokenOff) throw new RetrackError('', '', 'conflict');
    if (name !== 'manifests' || args[1] !== 'live' || run.step !== 'thaw' || brokenOff) return proceed();
    await wait(site, 40);
    brokenOff = args[2].signal.aborted;
    args[2].signal.throwIfAborted();
    return proceed();
  };

  const result = await site.perform('rollback', { maxFreezeMs: 30_000, intercept });

  expect(brokenOff).toBe(true);
  expect(result.error).toBeUndefined();
  expect(codesOf(result)).toContain('freeze-limit-reached');
  expect(judge(before, site.state(), { method: 'label' })).toEqual([]);
});
