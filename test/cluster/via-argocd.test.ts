import { expect, it } from 'vitest';
import { LimitReached } from '../../src/common/errors.ts';
import { editMarks, readObject } from '../../src/inventory/objects.ts';
import { execute } from '../../src/machine/execute.ts';
import { withSpoke } from '../findings/sites.ts';
import { configMap } from '../memory/estates.ts';
import { wait } from '../memory/outages.ts';

it('asks Argo CD again for a listing that the limit on the freeze has broken off', async () => {
  const site = withSpoke([configMap('spoke/settings')]);
  let isSlow = false;
  const intercept = async ({ name }, proceed) => {
    if (name !== 'manifests' || !isSlow) return proceed();
    await wait(site, 40);
    throw new Error('The call was broken off.');
  };
  const session = site.begin('run', { intercept });
  const { installation, inventory } = await execute(session, { mode: 'audit' });
  session.lease = { isOurs: () => true, require: async () => {} };
  session.enter('unstamp', ['marks', 'refresh']);
  const item = inventory.items.find(({ ref }) => ref.namespace === 'spoke');

  isSlow = true;
  const limited = session.until(site.ports.clock.now() + 30_000, () => readObject(installation, item));
  await expect(limited).rejects.toThrow(LimitReached);
  isSlow = false;

  expect(await editMarks(installation, item, () => ({ labelKey: 'team', label: 'shop' }))).toBe(true);
});
