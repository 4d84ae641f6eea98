import { noteFreeze, withinFreezeLimit } from '../src/changes/freeze-clock.ts';
import { awaitReconnection } from '../src/changes/freeze-seen.ts';
import { freezeProjects } from '../src/changes/freeze.ts';
import { catchUpFrozen, drain } from '../src/changes/frozen-scan.ts';
import { markingBlockers, unmarked } from '../src/changes/marks.ts';
import { timeController } from '../src/changes/timings.ts';
import { estimateFreeze } from '../src/checks/freeze-estimate.ts';
import { reportPlanDifferences } from '../src/checks/plan.ts';
import { pluralise } from '../src/common/text.ts';
import { requireController } from '../src/installation/refresh.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { saveCheckpoint } from '../src/session/journal.ts';
import { isBetweenFlipAndThaw } from '../src/state/stages.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import type { Step } from './step.ts';

const DRAIN_MS = 30_000;

export const freeze: Step<Migration, 'stop'> = {
  about:
    'If the API server has just been away, let the controller reconnect. Time the controller on a few apps, estimate the freeze from that, and give running operations 30 s. Then stop all syncs with a deny window on each project, and wait until any operation that is still running has stopped for it. Find what was deployed since the stamp, and mark it along with the objects that could not be marked while apps sync.',
  writes: ['windows', 'refresh', 'marks'],
  outcomes: {
    stop: 'The estimate is above --max-freeze, that limit is reached, an object cannot be marked, or an app has appeared that the plan lacks.',
  },
  ifKilled:
    'Before the flip, the freeze expires within 30 minutes, and `resume` goes through the gate again. A resumed run that had already flipped keeps its permanent freeze.',
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { session, controlPlane } = installation;
    const { checkpoint } = record;
    const { clock } = session.ports;
    // After the flip, a wait or a check that fails here would only keep the fleet frozen.
    const flipped = isBetweenFlipAndThaw(checkpoint);
    if (!flipped) await awaitReconnection(controlPlane);
    const timed = flipped ? undefined : await timeController(migration);
    if (timed) {
      if (reportPlanDifferences(migration) > 0) {
        return { summary: 'not begun: the installation differs from the plan', outcome: 'stop' };
      }
      await estimateFreeze(migration, timed.timings);
      if (record.blockers(checkpoint.findings.estimate ?? []).length > 0) {
        return { summary: 'not begun: it would last longer than --max-freeze', outcome: 'stop' };
      }
      await awaitReconnection(controlPlane);
      await drain(migration, Math.min(DRAIN_MS, session.timeoutMs));
      forgetEarlierFlip(migration);
    }

    session.progress.begin('freezing projects');
    record.report('limit', []);
    noteFreeze(migration, 'all-syncs');
    await saveCheckpoint(session, record);
    const began = clock.now();
    const { projects } = await freezeProjects(controlPlane, inventory.apps, flipped);
    record.liftingMs = 3 * (clock.now() - began);
    const marked = await withinFreezeLimit(migration, async () => {
      // The controller's answer also shows that it has had time to see the windows.
      if (timed) {
        await requireController(controlPlane, timed.answering.slice(0, 3));
        await awaitReconnection(controlPlane);
      }
      return catchUpFrozen(migration);
    });
    const frozen = `${pluralise(projects, 'project')} frozen`;
    if (marked === undefined) {
      return { summary: `${frozen}, and --max-freeze reached`, ...(!flipped && { outcome: 'stop' }) };
    }
    const [blocker] = flipped ? [] : markingBlockers(record);
    if (blocker) return { summary: `${frozen}; ${blocker.code}`, outcome: 'stop' };
    const left = unmarked(migration).length;
    return { summary: `${frozen}, ${pluralise(marked, 'more object')} marked${left > 0 ? `, ${left} not` : ''}` };
  },
};

/** A new baseline is taken under the freeze. Only an app that an earlier flip has left uncompared keeps its old one. */
function forgetEarlierFlip({ installation, record: { checkpoint } }: Migration): void {
  const names = new Set(needsFlip(installation.settings, checkpoint.goal) ? [] : checkpoint.unreviewed);
  const kept = Object.entries(checkpoint.baseline ?? {}).filter(([name]) => names.has(name));
  checkpoint.baseline = Object.fromEntries(kept);
  checkpoint.unreviewed = kept.map(([name]) => name);
}
