import { pluralise } from '../src/common/text.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import { trackedItems } from '../src/installation/inventory/items.ts';
import { outwaitOperations } from '../src/marks/keep-up.ts';
import { needsUnstamp, unstampAll } from '../src/marks/marks.ts';
import type { Step } from './step.ts';

export const unstamp: Step<Migration> = {
  about:
    'Take the tracking id off every object that has its label back, and out of its last-applied annotation. One object of each custom kind goes first, and if its operator reacts, the rest of that kind keep their id.',
  writes: ['marks', 'refresh'],
  outcomes: {},
  // After a kill: Argo CD tracks by label, and ignores the ids that are left. `resume` removes them.
  async perform(migration) {
    await outwaitOperations(migration);
    const items = trackedItems(migration.inventory).filter(needsUnstamp);
    const { count, withheld } = await unstampAll(migration, items);
    const left = withheld.length > 0 ? `, ${withheld.length} left because of an operator` : '';
    return { summary: `${pluralise(count, 'id')} removed${left}` };
  },
};
