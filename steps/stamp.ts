import { markUnfrozen } from '../src/changes/marks.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import type { Step } from './step.ts';

export const stamp: Step<Migration, 'stop'> = {
  about:
    'While everyone can deploy, add the tracking id to each tracked object for which that changes nothing yet. One object of each custom kind goes first, and all that it owns is compared after --settle. Where the tracking label is the only label in last-applied, remove it there, or the next sync would delete all labels. Then scan again.',
  writes: ['marks', 'refresh'],
  outcomes: {
    stop: 'An operator reacted or could not be observed, or an object stayed unhealthy, refused its id or did not keep it.',
  },
  ifKilled:
    'There is no freeze, and the ids do no harm. `resume` goes through the gate again, looks at the objects that were being watched, and stamps the rest.',
  perform: (migration) => markUnfrozen(migration, 'stamped'),
};
