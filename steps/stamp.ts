import { pluralise } from '../src/common/text.ts';
import { serverTime } from '../src/installation/installation.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import { stampCrdsWithNamespace } from '../src/marks/ids.ts';
import { markScanned } from '../src/marks/keep-up.ts';
import { markingBlockers, unmarked } from '../src/marks/marks.ts';
import { observerOf } from '../src/marks/reactions/observer.ts';
import { climb } from '../src/setting/climb.ts';
import { noteManualApps } from '../src/setting/flip-effects.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { CLIMBING, endOfClimb, stop, type Step, type StepOutput } from './step.ts';

export const stamp: Step<Migration, 'stop'> = {
  about:
    'Add the tracking id to each tracked object. One object of each custom kind goes first, and all that it owns is compared after --settle. Where the tracking label is the only label in last-applied, remove it there, or the next sync would delete all labels. Then read the objects back.',
  writes: ['marks', 'refresh'],
  outcomes: {
    stop: 'An operator reacted or could not be observed, or an object stayed unhealthy, refused its id or did not keep it.',
  },
  // After a kill: The ids do no harm under label tracking, but resume or roll back before an upgrade to 3.x. `resume`
  // goes through the gate again, looks at the objects that were being watched, and stamps the rest.
  async perform(migration) {
    const { installation, record } = migration;
    const { checkpoint } = record;
    if (needsFlip(installation.settings, checkpoint.goal)) {
      if (installation.settings.method === checkpoint.origin.method) noteManualApps(migration);
      checkpoint.stampedAt ??= serverTime(installation);
      if (checkpoint.goal.method === 'annotation') checkpoint.remembered ??= {};
      await stampCrdsWithNamespace(migration);
    }
    return markAll(migration, 'stamped');
  },
};

export const restoreLabels: Step<Migration, 'stop' | 'handover'> = {
  about:
    'Have Argo CD ignore the label, and put it back on each tracked object. One object of each custom kind goes first, and all that it owns is compared after --settle. Then read the objects back.',
  writes: ['marks', 'settings', 'refresh'],
  outcomes: {
    ...CLIMBING,
    stop: 'An operator reacted or could not be observed, or an object stayed unhealthy, refused its label or did not keep it.',
  },
  // After a kill: The ignore rule may be in, and the labels do no harm. `resume` goes through the gate again, looks at
  // the objects that were being watched, and labels the rest.
  async perform(migration) {
    const climbed = await climb(migration, { takes: ({ method }) => method === 'annotation' });
    return climbed === 'arrived' ? markAll(migration, 'labelled') : endOfClimb(migration, climbed);
  },
};

async function markAll(migration: Migration, done: string): Promise<StepOutput<'stop'>> {
  const { record } = migration;
  const observer = observerOf(migration);
  await observer.begin();
  const written = observer.halted ? 0 : await markScanned(migration);
  if (unmarked(migration).length === 0) await observer.end();

  const summary = `${pluralise(written, 'object')} ${done}`;
  const [blocker] = markingBlockers(record);
  return blocker ? stop(record, `${summary}; ${blocker.code}`) : { summary: `${summary} and read back` };
}
