import { messageOf } from '../errors.ts';
import { finding } from '../findings/catalogue.ts';
import { isExposed } from '../machine/checkpoint.ts';
import type { Ending } from '../machine/machine.ts';
import type { Finding } from '../report/result.ts';
import { FREEZE_MINUTES, hasPermanentFreeze, type Project } from '../tracking/windows.ts';
import { stageAfterAttempt } from './begin.ts';
import { frozenProjects, liftFreeze, listProjects } from './projects.ts';
import type { Run } from './run.ts';
import { refreshSettings } from './site.ts';
import { count, some } from './ui.ts';

/** How every run ends. A freeze is lifted unless the flip has happened, and one that stays is reported. */
export async function windDown(run: Run, ending: Ending): Promise<void> {
  if (!run.hasCheckpoint) return;
  const lastStep = run.step;
  run.step = 'wind-down';
  run.windUp();
  try {
    if (run.lease) await settleFreeze(run, ending === 'paused' && lastStep === 'freeze');
  } finally {
    try {
      run.save();
    } finally {
      // Left behind, the Lease expires within a minute.
      await run.lease
        ?.release()
        .catch((error: unknown) => run.ui.detail(`The Lease was not released: ${messageOf(error)}`));
    }
  }
}

async function settleFreeze(run: Run, wanted: boolean): Promise<void> {
  const { checkpoint } = run;
  try {
    if (checkpoint.stage === 'flipping') {
      checkpoint.stage = stageAfterAttempt(await refreshSettings(run), checkpoint.goal);
    }
    if (!isExposed(checkpoint) && !wanted && (await run.lease?.isHeld())) await liftFreeze(run, run.inventory.apps);
    run.report('freeze', freezeFindings(await listProjects(run)));
  } catch (error) {
    const message = `A freeze may be left in place, because the cluster could not be asked: ${messageOf(error)}`;
    run.report('freeze', [finding('freeze-left', message)]);
    throw error;
  }
}

export function freezeFindings(projects: Project[]): Finding[] {
  const frozen = frozenProjects(projects);
  if (frozen.length === 0) return [];
  const until = hasPermanentFreeze(frozen) ? 'until it is lifted' : `for at most ${FREEZE_MINUTES} minutes`;
  const names = some(frozen.map(({ metadata }) => metadata.name));
  return [finding('freeze-left', `No app in ${count(frozen.length, 'project')} can sync ${until}: ${names}.`)];
}
