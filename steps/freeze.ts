import { isExposed } from '../src/machine/checkpoint.ts';
import { type AppList, listApps } from '../src/runbook/apps.ts';
import { isAdopted } from '../src/runbook/marking.ts';
import { freezeProjects } from '../src/runbook/projects.ts';
import type { Run } from '../src/runbook/run.ts';
import { scan } from '../src/runbook/scan.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';
import { takeBaseline } from '../src/tracking/holds.ts';
import { keyOf } from '../src/tracking/object.ts';

const DRAIN_MS = 30_000;

export const freeze: Step = {
  about: 'Let running operations finish, then stop all syncs with a deny window on each project.',
  async perform(run) {
    const { checkpoint } = run;
    const exposed = isExposed(checkpoint);
    if (!exposed) await drain(run);
    run.progress.begin('freezing projects');
    const projects = await freezeProjects(run, run.inventory.apps, exposed);
    run.inventory = await scan(run);
    if (!exposed) checkpoint.baseline = takeBaseline(run.inventory.apps);
    // The operator has accepted that auto-sync may prune an orphan, so giving it back is no reason for a hold.
    for (const item of run.inventory.items.filter((candidate) => isAdopted(run, candidate))) {
      checkpoint.baseline?.[item.app?.name ?? '']?.outOfSync.push(keyOf(item.ref));
    }
    return { summary: `${count(projects, 'project')} frozen` };
  },
};

/** An operation that outlasts the wait is stopped by the window where it stands, and goes on after the thaw. */
async function drain(run: Run): Promise<void> {
  const quiet = async (): Promise<AppList | undefined> => {
    const list = await listApps(run);
    const running = list.apps.filter((app) => app.busy && !app.stalled).length;
    if (running > 0) run.progress.begin(`waiting for ${count(running, 'operation')}`);
    return running === 0 ? list : undefined;
  };
  await run.waitFor('drain', quiet, Math.min(DRAIN_MS, run.timeoutMs));
}
