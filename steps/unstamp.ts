import { pluralise } from '../src/common/text.ts';
import type { Frozen } from '../src/freeze/freeze.ts';
import { trackedItems } from '../src/inventory/items.ts';
import { needsUnstamp, unstampAll } from '../src/marks/marks.ts';
import type { Step } from './step.ts';

export const unstamp: Step<Frozen> = {
  about:
    'While auto-sync waits, take the tracking id off every object that has its label back. One object of each custom kind goes first, and if its operator reacts, the rest of that kind keep their id. `thaw` removes any ids that --max-freeze leaves.',
  writes: ['marks', 'refresh'],
  outcomes: {},
  // After a kill: Auto-sync stays off. `resume` asks, goes on at `freeze`, and removes the other ids. If the run had
  // no flip to make, its freeze expires instead, and `resume` goes through the gate.
  async perform(migration) {
    const items = trackedItems(migration.inventory).filter(needsUnstamp);
    const written = await migration.freeze.within(() => unstampAll(migration, items, 'ids removed'));
    if (!written) return { summary: 'the limit on the freeze was reached, so the other ids are removed after it' };
    const left = written.withheld.length > 0 ? `, ${written.withheld.length} left because of an operator` : '';
    return { summary: `${pluralise(written.count, 'id')} removed${left}` };
  },
};
