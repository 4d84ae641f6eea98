import { isFlipped } from '../src/state/checkpoint.ts';
import { describeRung, rungOf } from '../src/tracking/ladder.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { differencesFromPlan } from './confirm.ts';
import { scanFindings } from './inventory.ts';
import { climb, CLIMBING } from './ladder.ts';
import { liftOldFreeze } from './old-windows.ts';
import { hasRenderBlocker } from './probe.ts';
import { stop, type Step } from './step.ts';

export const flip: Step<'stop' | 'handover'> = {
  about:
    'Take argocd-cm to the new method one rung at a time, with the old mark kept out of the diff, and keep up with deploys.',
  writes: ['marks', 'settings', 'refresh', 'probe', 'windows'],
  outcomes: CLIMBING,
  // After a kill: argocd-cm is on some rung, and everyone can deploy on each. An object that was deployed in the last
  // seconds may lack its mark until `resume`, which goes on from that rung.
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { checkpoint } = record;
    // These are found again if they still hold.
    const passing = record
      .under('marks')
      .filter(({ code }) => ['stayed-unhealthy', 'reaction-unobserved'].includes(code));
    record.drop('marks', (found) => record.blockers(passing).includes(found));
    if (!(await liftOldFreeze(migration))) return stop(migration, 'an earlier release has left a freeze');

    const before = describeRung(rungOf(installation.settings));
    const mayMove = (): boolean => {
      const isFirst = !isFlipped(checkpoint) && installation.settings.method === checkpoint.origin.method;
      if (!isFirst) return !hasRenderBlocker(migration);
      // Something may have appeared since the gate that stands against the first change of method.
      record.report({ scan: scanFindings(migration) });
      record.report({ plan: differencesFromPlan(migration) });
      return record.blockers().length === 0;
    };
    const heldUp = await climb(migration, () => needsFlip(installation.settings, checkpoint.goal), mayMove);
    if (heldUp) return heldUp;

    if (!isFlipped(checkpoint)) {
      checkpoint.stage = 'flipped';
      record.progress.admit(inventory.apps);
    }
    const now = describeRung(rungOf(installation.settings));
    return { summary: before === now ? `argocd-cm has ${now}` : `${before} → ${now}` };
  },
};
