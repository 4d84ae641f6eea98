import { isExposed } from '../src/machine/checkpoint.ts';
import { RetrackError } from '../src/errors.ts';
import type { App } from '../src/tracking/app.ts';
import { type AppList, listApps, requestRefresh, requireController } from '../src/runbook/apps.ts';
import { isAdopted } from '../src/runbook/marking.ts';
import { freezeProjects } from '../src/runbook/projects.ts';
import type { Run } from '../src/runbook/run.ts';
import { scan } from '../src/runbook/scan.ts';
import type { Step } from '../src/runbook/step.ts';
import { count, some } from '../src/runbook/ui.ts';
import { takeBaseline } from '../src/tracking/holds.ts';
import { keyOf } from '../src/tracking/object.ts';

const DRAIN_MS = 30_000;

export const freeze: Step = {
  about: 'Let running operations finish, then stop all syncs with a deny window on each project.',
  async perform(run) {
    const { checkpoint } = run;
    const exposed = isExposed(checkpoint);
    if (!exposed) await drain(run, Math.min(DRAIN_MS, run.timeoutMs));
    run.progress.begin('freezing projects');
    const projects = await freezeProjects(run, run.inventory.apps, exposed);
    // Both checks guard the flip. After it, failing here would only keep the fleet frozen.
    if (!exposed) await requireController(run, run.inventory.apps);
    run.inventory = await scan(run, { list: exposed ? undefined : await requireQuiet(run) });
    if (!exposed) checkpoint.baseline = takeBaseline(run.inventory.apps);
    // The operator has accepted that auto-sync may prune an orphan, so giving it back is no reason for a hold.
    for (const item of run.inventory.items.filter((candidate) => isAdopted(run, candidate))) {
      checkpoint.baseline?.[item.app?.name ?? '']?.outOfSync.push(keyOf(item.ref));
    }
    return { summary: `${count(projects, 'project')} frozen` };
  },
};

const isApplying = (app: App): boolean => app.busy && !app.stalled && !app.paused;

function drain(run: Run, limitMs: number): Promise<AppList | undefined> {
  const quiet = async (): Promise<AppList | undefined> => {
    const list = await listApps(run);
    const running = list.apps.filter(isApplying).length;
    if (running > 0) run.progress.begin(`waiting for ${count(running, 'operation')}`);
    return running === 0 ? list : undefined;
  };
  return run.waitFor('drain', quiet, limitMs);
}

/**
 * The controller looks at the windows only between the stages of an operation. Until it has reported one as blocked,
 * that one may still create objects behind our scan. It goes on after the thaw.
 */
async function requireQuiet(run: Run): Promise<AppList> {
  const list = await listApps(run);
  const running = list.apps.filter(isApplying);
  await requestRefresh(run, running);
  const quiet = running.length === 0 ? list : await drain(run, run.timeoutMs);
  if (quiet) return quiet;
  throw new RetrackError(
    `An operation has not stopped for the freeze: ${some(running.map(({ name }) => name))}.`,
    'Let it finish, or end it with `argocd app terminate-op`, and then resume.',
  );
}
