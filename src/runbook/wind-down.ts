import { messageOf } from '../errors.ts';
import { finding } from '../findings/catalogue.ts';
import { isExposed } from '../machine/checkpoint.ts';
import type { Ending } from '../machine/machine.ts';
import type { Finding } from '../report/result.ts';
import { needsFlip } from '../tracking/settings.ts';
import { FREEZE_MINUTES, isFreeze, isPermanent, type Project, windowsOf } from '../tracking/windows.ts';
import { frozenProjects, liftFreeze, listProjects } from './projects.ts';
import type { Run } from './run.ts';
import { refreshSettings } from './site.ts';
import { count, NO_PROGRESS, some } from './ui.ts';

const PATIENCE_MS = 30_000;

/** How every run ends. A freeze is lifted unless the flip has happened, and one that stays is reported. */
export async function windDown(run: Run, ending: Ending): Promise<void> {
  // Preflight may have failed before there was a checkpoint.
  if (!(run.checkpoint as unknown)) return;
  const lastStep = run.step;
  Object.assign(run, { step: 'wind-down', progress: NO_PROGRESS, journalOptional: true });
  // What interrupted the run must not interrupt its tidying.
  run.signal = new AbortController().signal;
  run.timeoutMs = Math.min(run.timeoutMs, PATIENCE_MS);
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
      checkpoint.stage = needsFlip(await refreshSettings(run), checkpoint.goal) ? 'before-flip' : 'flipped';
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
  const permanent = frozen.flatMap(windowsOf).some((window) => isFreeze(window) && isPermanent(window));
  const until = permanent ? 'until it is lifted' : `for at most ${FREEZE_MINUTES} minutes`;
  const names = some(frozen.map(({ metadata }) => metadata.name));
  return [finding('freeze-left', `No app in ${count(frozen.length, 'project')} can sync ${until}: ${names}.`)];
}
