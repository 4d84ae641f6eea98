import { markUnfrozen } from '../src/changes/marks.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import type { Step } from './step.ts';

export const restoreLabels: Step<Migration, 'stop'> = {
  about:
    'While everyone can deploy, put the label back on each tracked object for which that can start no sync. One object of each custom kind goes first, and all that it owns is compared after --settle. Then scan again.',
  writes: ['marks', 'refresh'],
  outcomes: {
    stop: 'An operator reacted or could not be observed, or an object stayed unhealthy, refused its label or did not keep it.',
  },
  ifKilled:
    'There is no freeze, and the labels do no harm. `resume` goes through the gate again, looks at the objects that were being watched, and labels the rest.',
  perform: (migration) => markUnfrozen(migration, 'labelled'),
};
