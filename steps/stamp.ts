import { pluralise } from '../src/common/text.ts';
import { rescan, type Migration } from '../src/inventory/inventory.ts';
import { catchUp } from '../src/inventory/scan.ts';
import { isHarmlessUnfrozen, markingBlockers, markUntilSeen, unmarked } from '../src/marks/marks.ts';
import { observerOf } from '../src/reactions/observer.ts';
import { stop, type Step, type StepOutput } from './step.ts';

export const stamp: Step<Migration, 'stop'> = {
  about:
    'While everyone can deploy, add the tracking id to each tracked object for which that changes nothing yet. One object of each custom kind goes first, and all that it owns is compared after --settle. Where the tracking label is the only label in last-applied, remove it there, or the next sync would delete all labels. Then scan again.',
  writes: ['marks', 'refresh'],
  outcomes: {
    stop: 'An operator reacted or could not be observed, or an object stayed unhealthy, refused its id or did not keep it.',
  },
  // After a kill: There is no freeze. The ids do no harm under label tracking, but resume or roll back before an
  // upgrade to 3.x. `resume` goes through the gate again, looks at the objects that were being watched, and stamps the
  // rest.
  perform: (migration) => markUnfrozen(migration, 'stamped'),
};

export const restoreLabels: Step<Migration, 'stop'> = {
  about:
    'While everyone can deploy, put the label back on each tracked object for which that can start no sync. One object of each custom kind goes first, and all that it owns is compared after --settle. Then scan again.',
  writes: ['marks', 'refresh'],
  outcomes: {
    stop: 'An operator reacted or could not be observed, or an object stayed unhealthy, refused its label or did not keep it.',
  },
  // After a kill: There is no freeze, and the labels do no harm. `resume` goes through the gate again, looks at the
  // objects that were being watched, and labels the rest.
  perform: (migration) => markUnfrozen(migration, 'labelled'),
};

/** The work of `stamp` and `restore-labels`: every mark that can be written while people deploy. */
async function markUnfrozen(migration: Migration, done: string): Promise<StepOutput<'stop'>> {
  const { record } = migration;
  const observer = observerOf(migration);
  await observer.begin();
  const written = observer.halted
    ? 0
    : await markUntilSeen(migration, `objects ${done}`, {
        due: (item) => isHarmlessUnfrozen(migration, item),
        readBack: async (round) => (round === 1 ? rescan(migration) : catchUp(migration)),
      });
  if (unmarked(migration).length === 0) await observer.end();
  const summary = `${pluralise(written, 'object')} ${done}`;
  const [blocker] = markingBlockers(record);
  return blocker ? stop(record, `${summary}; ${blocker.code}`) : { summary: `${summary} and read back` };
}
