import { tracesToRemove } from '../src/approval/briefing.ts';
import { dryRun } from '../src/approval/dry-run.ts';
import { workLeft } from '../src/approval/work-left.ts';
import { reportLeftovers } from '../src/apps/sync/leftovers.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import type { Step, StepOutput } from './step.ts';

export const gate: Step<Migration, 'nothing-to-do'> = {
  about:
    'Try the patch of each object as a dry run, to learn what admission will say. `confirm` then stops for a blocker, or asks.',
  writes: [],
  outcomes: { 'nothing-to-do': 'The installation is already flipped, and no object or record is left to work on.' },
  async perform(migration) {
    const { record, inventory } = migration;
    record.clear('trial', 'policies', 'stamp', 'ids', 'unreviewed', 'operations', 'old-freeze');
    record.checkpoint.exemptions = { marks: [], relabel: [] };
    record.checkpoint.labelsNeeded = undefined;
    reportLeftovers(record, inventory.apps);

    const work = await workLeft(migration);
    if (work.isIdle) return withoutWork(migration, work.unread);

    const objections = await dryRun(migration, work.items);
    record.report('trial', objections);
    const blockers = record.blockers().length;
    const tried = `${pluralise(work.items.length, 'object')} tried, ${pluralise(objections.length, 'objection')}`;
    return blockers > 0
      ? { summary: `${tried}; ${pluralise(blockers, 'blocker')} in all`, halted: 'stopped' }
      : { summary: tried };
  },
};

/** No object can be worked on. What is left, if anything, is on Applications. */
function withoutWork(migration: Migration, unread: string[]): StepOutput<'nothing-to-do'> {
  const traces = tracesToRemove(migration);
  if (traces) {
    migration.record.advance('only-records-left');
    return { summary: `to be removed: ${traces}` };
  }
  const summary =
    unread.length > 0
      ? `nothing can be done until the manifests of ${listSome(unread)} can be read`
      : 'nothing is left to do';
  return { summary, outcome: 'nothing-to-do' };
}
