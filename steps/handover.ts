import { ownedByApp } from '../src/findings/installation.ts';
import { listApps, readApplication, refreshApps, toApp } from '../src/runbook/apps.ts';
import { liftHolds, reportHolds } from '../src/runbook/holding.ts';
import { listProjects, wakeApps } from '../src/runbook/projects.ts';
import type { Run } from '../src/runbook/run.ts';
import { ownerAgrees, settingsOwner, stillFlipped } from '../src/runbook/settings.ts';
import type { Step } from '../src/runbook/step.ts';

export const handover: Step = {
  about: 'If an Application manages argocd-cm, go on only once Git agrees with the flip.',
  async perform(run) {
    if (!(await stillFlipped(run))) return { summary: 'argocd-cm was changed back', verdict: 'stop' };
    const listed = settingsOwner(run, run.inventory.apps)?.app;
    if (!listed) return { summary: 'no app manages argocd-cm' };

    await refreshApps(run, [listed]);
    const application = await readApplication(run, listed);
    const owner = application && settingsOwner(run, [toApp(run, application)]);
    if (owner && !(await ownerAgrees(run, owner, run.checkpoint.goal))) {
      const found = ownedByApp(run, owner.app);
      run.report('installation', [
        ...(run.checkpoint.findings.installation ?? []).filter(({ code }) => code !== found.code),
        found,
      ]);
      return { summary: `waiting for Git to agree in ${listed.name}`, verdict: 'stop' };
    }
    await liftOwnerHold(run);
    return { summary: `Git does not contradict the flip in ${listed.name}` };
  },
};

/** Holds on project managers exist for the sake of other holds, and go with the last of those. */
async function liftOwnerHold(run: Run): Promise<void> {
  const othersLeft = run.holds.some(({ reason }) => reason !== 'settings' && reason !== 'project');
  const names = new Set(run.holds.filter(({ reason }) => reason === 'settings' || !othersLeft).map(({ app }) => app));
  if (names.size === 0) return;
  await liftHolds(run, await listProjects(run), names);
  await reportHolds(run);
  await wakeApps(
    run,
    (await listApps(run)).apps.filter(({ name }) => names.has(name)),
  );
}
