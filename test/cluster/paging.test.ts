import { expect, it } from 'vitest';
import { visitAll } from '../../src/cluster/paging.ts';
import { CONFIG_MAP } from '../../src/cluster/ports.ts';
import { RetrackError } from '../../src/common/errors.ts';

/** Lists `a`, `b` and `c`, a page for each. The first request for the page of `c` fails with `fault`, if one is given. */
function listing(fault = undefined) {
  const events = [];
  const list = async (_kind, { cursor: name = 'a' }) => {
    const fails = fault && name === 'c' && !events.includes('ask c');
    events.push(`ask ${name}`);
    if (fails) throw new RetrackError('The page failed.', 'A remedy.', fault);
    return { items: [{ metadata: { name } }], cursor: { a: 'b', b: 'c' }[name] };
  };
  return { events, done: visitAll({ list }, CONFIG_MAP, {}, ({ metadata }) => events.push(`visit ${metadata.name}`)) };
}

it('asks for the next page before it visits the present one', async () => {
  const { events, done } = listing();
  await done;
  expect(events).toEqual(['ask a', 'ask b', 'visit a', 'ask c', 'visit b', 'visit c']);
});

it('starts again when a token has expired, and visits each object once', async () => {
  const { events, done } = listing('expired');
  await done;
  expect(events.slice(3)).toEqual(['ask c', 'visit b', 'ask a', 'ask b', 'ask c', 'visit c']);
});

it('fails with a page that cannot be read', async () => {
  await expect(listing('forbidden').done).rejects.toMatchObject({ fault: 'forbidden' });
});
