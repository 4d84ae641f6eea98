import { reportPlanDifferences } from '../src/approval/plan-differences.ts';
import { gapFindings } from '../src/audit/gaps.ts';
import { objectFindings } from '../src/audit/objects.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import { listProjects } from '../src/installation/projects.ts';
import { climb } from '../src/setting/climb.ts';
import { liftOldFreeze, oldWindowFindings } from '../src/setting/old-windows.ts';
import { isFlipped } from '../src/state/phases.ts';
import { describeRung, rungOf } from '../src/tracking/ladder.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { CLIMBING, endOfClimb, stop, type Step } from './step.ts';

export const flip: Step<Migration, 'stop' | 'handover'> = {
  about:
    'Take argocd-cm to the new method, one rung at a time, with a rule that keeps the old mark out of the diff. On each rung, mark what has been deployed meanwhile, and wait for the controller to switch.',
  writes: ['marks', 'settings', 'refresh', 'windows'],
  outcomes: CLIMBING,
  // After a kill: argocd-cm is on some rung, and everyone can deploy on each. An object that was deployed in the last
  // seconds may lack its mark until `resume`, which goes on from that rung.
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { checkpoint, progress } = record;
    if (record.premise.oldFreeze) {
      record.report('old-freeze', await liftOldFreeze(migration));
      record.report('old-windows', oldWindowFindings(await listProjects(installation.controlPlane)));
      if (record.blockers(record.under('old-freeze')).length > 0) {
        return stop(record, 'an earlier release has left a freeze');
      }
    }

    const from = rungOf(installation.settings);
    const climbed = await climb(migration, {
      takes: () => needsFlip(installation.settings, checkpoint.goal),
      mayMove: () =>
        isFlipped(checkpoint) || installation.settings.method !== checkpoint.origin.method || isClear(migration),
    });
    if (climbed !== 'arrived') return endOfClimb(migration, climbed);

    if (!isFlipped(checkpoint)) {
      record.advance('flipped');
      progress.admit(inventory.apps);
    }
    const [before, now] = [from, rungOf(installation.settings)].map(describeRung);
    return { summary: before === now ? `argocd-cm has ${now}` : `${before} → ${now}` };
  },
};

/** Whether nothing has appeared since the gate that stands against the first change of method. */
function isClear(migration: Migration): boolean {
  const { record } = migration;
  record.report('gaps', gapFindings(migration));
  record.report('objects', objectFindings(migration));
  reportPlanDifferences(migration);
  return record.blockers().length === 0;
}
