import { listSome, pluralise } from '../src/common/text.ts';
import { estimateFreeze } from '../src/freeze/estimate.ts';
import { tracesToRemove } from '../src/gate/briefing.ts';
import { dryRun } from '../src/gate/dry-run.ts';
import { workLeft } from '../src/gate/work-left.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { reportLeftovers } from '../src/sync/leftovers.ts';
import { type Step, type StepOutput } from './step.ts';

export const gate: Step<Migration, 'nothing-to-do' | 'no-freeze' | 'stamp-only'> = {
  about:
    'Try the flip, the freeze and the patch of each object as dry runs, to learn what admission will say, and estimate the freeze. `confirm` then stops for a blocker, or asks.',
  writes: [],
  outcomes: {
    'nothing-to-do': 'The installation is already flipped, and no object, window or record is left to work on.',
    'stamp-only': 'The installation is already flipped, and no mark that is missing can start a sync or a prune.',
    'no-freeze': 'The installation is already flipped and every object has its mark, so what is left needs no freeze.',
  },
  async perform(migration) {
    const { record, inventory } = migration;
    record.clear('trial', 'policies', 'stamp', 'review', 'ids', 'estimate', 'limit', 'unreviewed', 'ambiguous');
    record.checkpoint.exemptions = { marks: [], relabel: [] };
    record.checkpoint.labelsNeeded = undefined;
    reportLeftovers(record, inventory.apps);

    const work = await workLeft(migration);
    if (work.needs === 'nothing') return withoutWork(migration, work.unread);

    const objections = await dryRun(migration, work.items, work.needs === 'freeze');
    record.report('trial', objections);
    if (work.needs === 'freeze') await estimateFreeze(migration);

    const blockers = record.blockers().length;
    const tried = `${pluralise(work.items.length, 'object')} tried, ${pluralise(objections.length, 'objection')}`;
    return {
      ...(blockers > 0
        ? { summary: `${tried}; ${pluralise(blockers, 'blocker')} in all`, halted: 'stopped' }
        : { summary: tried }),
      outcome: ({ freeze: undefined, stamp: 'stamp-only', lease: 'no-freeze' } as const)[work.needs],
    };
  },
};

/** No object can be worked on. What is left, if anything, is on Applications and AppProjects, and needs the Lease but no freeze. */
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
