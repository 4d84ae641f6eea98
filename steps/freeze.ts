import { pluralise } from '../src/common/text.ts';
import { estimateFreeze } from '../src/freeze/estimate.ts';
import { Freeze } from '../src/freeze/freeze.ts';
import { catchUpFrozen, drain, refreshForBaseline } from '../src/freeze/frozen-scan.ts';
import { freezeProjects } from '../src/freeze/projects.ts';
import { awaitReconnection, timeController } from '../src/freeze/timings.ts';
import { requireController } from '../src/installation/refresh.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { markingBlockers, unmarked } from '../src/marks/marks.ts';
import { reportPlanDifferences } from '../src/plan/differences.ts';
import { isBetweenFlipAndThaw } from '../src/state/phases.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { stop, type Step } from './step.ts';

const DRAIN_MS = 30_000;

export const freeze: Step<Migration, 'stop', { freeze?: Freeze }> = {
  about:
    'If the API server has just been away, let the controller reconnect. Time the controller on a few apps, estimate the freeze from that, and give running operations 30 s. Then stop all syncs with a deny window on each project, or in a repair on those in which a mark could start a sync, and wait until any operation that is still running has stopped for it. Find what was deployed since the stamp, and mark it along with the objects that could not be marked while apps sync.',
  writes: ['windows', 'refresh', 'marks'],
  outcomes: {
    stop: 'The estimate is above --max-freeze, that limit is reached, an object cannot be marked, or an app has appeared that the plan lacks.',
  },
  // After a kill: Before the flip, the freeze expires within 30 minutes, and `resume` goes through the gate again. A
  // resumed run that had already flipped keeps its permanent freeze.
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
        return stop(record, 'not begun: the installation differs from the plan');
      }
      await estimateFreeze(migration, timed);
      if (record.blockers(record.under('estimate')).length > 0) {
        return stop(record, 'not begun: it would last longer than --max-freeze');
      }
      await refreshForBaseline(migration, timed);
      await awaitReconnection(controlPlane);
      await drain(migration, timed.silentClusters, Math.min(DRAIN_MS, session.timeoutMs));
      // A new baseline is taken under the freeze. Only an app that an earlier flip has left uncompared keeps its old one.
      const earlier = needsFlip(installation.settings, checkpoint.goal) ? [] : (checkpoint.unreviewed ?? []);
      record.progress.leaveUncompared(earlier.filter((name) => checkpoint.baseline?.[name]));
    }

    session.progress.begin('freezing projects');
    record.clear('limit');
    const freeze = new Freeze(migration, timed?.silentClusters);
    await session.save(record);
    const began = clock.now();
    const { projects } = await freezeProjects(controlPlane, inventory.apps, flipped, record.freezeScope);
    freeze.liftingMs = 3 * (clock.now() - began);
    const marked = await freeze.within(async () => {
      // The controller's answer also shows that it has had time to see the windows.
      if (timed) {
        await requireController(controlPlane, timed.answering.slice(0, 3));
        await awaitReconnection(controlPlane);
      }
      return catchUpFrozen({ ...migration, freeze });
    });
    const frozen = `${pluralise(projects, 'project')} frozen`;
    if (marked === undefined) {
      const summary = `${frozen}, and --max-freeze reached`;
      return flipped ? { summary, freeze } : stop(record, summary, 'freeze-limit');
    }
    const [blocker] = flipped ? [] : markingBlockers(record);
    if (blocker) return stop(record, `${frozen}; ${blocker.code}`);
    const left = unmarked(migration).length;
    return {
      summary: `${frozen}, ${pluralise(marked, 'more object')} marked${left > 0 ? `, ${left} not` : ''}`,
      freeze,
    };
  },
};
