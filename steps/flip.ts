import { gapFindings } from '../src/checks/gaps.ts';
import { objectFindings } from '../src/checks/objects.ts';
import { RetrackError } from '../src/common/errors.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import type { Frozen } from '../src/freeze/freeze.ts';
import { catchUpFrozen } from '../src/freeze/frozen-scan.ts';
import { freezeProjects, unfrozenProjects } from '../src/freeze/projects.ts';
import { awaitReconnection } from '../src/freeze/timings.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import { letFreezeExpire } from '../src/installation/projects.ts';
import { unmarked } from '../src/marks/marks.ts';
import { reportPlanDifferences } from '../src/plan/differences.ts';
import { writeSettings } from '../src/setting/tracking-method.ts';
import { isBetweenFlipAndThaw } from '../src/state/phases.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { stop, type Step } from './step.ts';

/** The catching up that ends `freeze` serves as the last check only if it ended this recently. */
const FRESH_MS = 2000;
/** How often the flip may find a project that has no freeze. */
const ROUNDS = 8;

export const flip: Step<Frozen, 'stop'> = {
  about:
    'Check that every project is frozen and that no tracked object lacks its mark, and catch up with any that has appeared. Make the freeze permanent, then change the tracking method in argocd-cm.',
  writes: ['windows', 'refresh', 'marks', 'settings'],
  outcomes: { stop: 'There is a new blocker, an object does not keep its mark, or --max-freeze is reached.' },
  // After a kill: From just before argocd-cm is written the freeze is permanent, so no app syncs until an operator
  // acts, even if the method is unchanged. Before that it expires. `resume` reads argocd-cm: with the new method it
  // goes on at `freeze`, and with the old one it goes through the gate again.
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { session, controlPlane } = installation;
    const { goal } = record.checkpoint;
    let stale = session.ports.clock.now() - (migration.freeze.caughtUpAt ?? -Infinity) > FRESH_MS;
    const { method } = await refreshSettings(installation);
    if (!needsFlip(installation.settings, goal)) return { summary: `already ${goal.method}` };

    const flipped = isBetweenFlipAndThaw(record.checkpoint);
    for (let round = 1; ; round++) {
      const objection = await migration.freeze.within(() => lastCheck(migration, stale, round > 1));
      if (objection === undefined) {
        return stop(record, 'refused: --max-freeze is reached', flipped ? 'halted' : 'freeze-limit');
      }
      if (objection) return stop(record, `refused: ${objection}`);

      // The freeze turns permanent only now, so that a run that is killed in a scan leaves one that expires.
      if (!flipped) record.advance('flip-begun');
      await session.save(record);
      const { unfrozen } = await freezeProjects(controlPlane, inventory.apps, true);
      if (unfrozen.length === 0) break;
      if (!flipped) {
        await letFreezeExpire(controlPlane);
        record.advance('flip-not-written');
      }
      if (round === ROUNDS) throw restless(unfrozen);
      stale = true;
    }
    await writeSettings(installation, { written: goal.method, installationId: goal.installationId });
    record.advance('flip-written');
    record.clear('settings');
    return { summary: `${method} → ${goal.method}` };
  },
};

/** Resolves with what stands against the flip, in words. It is false if nothing does. */
async function lastCheck(migration: Frozen, stale: boolean, refroze: boolean): Promise<string | false> {
  const { installation, record, inventory } = migration;
  const { controlPlane } = installation;
  // An app in a project that has appeared since the freeze may have deployed behind the scan.
  const late = await unfrozenProjects(controlPlane);
  const flipped = isBetweenFlipAndThaw(record.checkpoint);
  if (late.length > 0) await freezeProjects(controlPlane, inventory.apps, flipped);
  if ((late.length > 0 || refroze) && !flipped) await awaitReconnection(controlPlane);
  if (late.length > 0 || stale) await catchUpFrozen(migration);
  record.report('gaps', gapFindings(migration));
  record.report('objects', objectFindings(migration));
  reportPlanDifferences(migration);
  const [blockers, missing] = [record.blockers().length, unmarked(migration).length];
  if (blockers > 0) return pluralise(blockers, 'new blocker');
  return missing > 0 && `${pluralise(missing, 'object')} did not keep the mark`;
}

function restless(projects: string[]): RetrackError {
  return new RetrackError(
    `The installation has not come to rest for the flip in ${ROUNDS} rounds: ${listSome(projects)} had no freeze.`,
    'Pause whatever creates AppProjects or rewrites their sync windows. Then resume.',
  );
}
