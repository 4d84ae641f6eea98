import { liftOwnerHold } from '../src/changes/holds.ts';
import { awaitOwnerSync } from '../src/changes/owner-sync.ts';
import { ownerAgrees, settingsOwner, stillFlipped } from '../src/changes/tracking-method.ts';
import { commitFindings } from '../src/checks/self-managed.ts';
import type { Finding } from '../src/common/result.ts';
import { readApplication, toApp } from '../src/installation/apps.ts';
import { controllerSilent, refreshApps } from '../src/installation/refresh.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import type { Step } from './step.ts';

export const WAITING_FOR_GIT = 'waiting for Git to agree';
const NOW = 'The run has flipped the setting, so make that change now, then `resume`.';

export const handover: Step<Migration, 'stop'> = {
  about:
    'Check that argocd-cm still has the new method. If an Application manages it, stop until its Git agrees, and say what to commit. Then lift the hold on that app, and wait for its auto-sync and for Argo CD to roll out.',
  writes: ['windows', 'refresh'],
  outcomes: {
    stop: 'argocd-cm was changed back, Git does not agree yet, or Argo CD has not come to rest after the commit.',
  },
  ifKilled:
    "There is no freeze. The holds stay, though the one on argocd-cm's owner may already be lifted. `resume` repeats `selector-audit` unless it is a rollback, asks, and goes on here.",
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { controlPlane } = installation;
    const changedBack = { summary: 'argocd-cm was changed back', outcome: 'stop' } as const;
    if (!(await stillFlipped(migration))) return changedBack;
    const listed = settingsOwner(installation, inventory.apps)?.app;
    if (!listed) return { summary: 'no app manages argocd-cm' };

    if ((await refreshApps(controlPlane, [listed])).length > 0) throw controllerSilent([listed]);
    const application = await readApplication(controlPlane, listed);
    const owner = application && settingsOwner(installation, [toApp(controlPlane, application)]);
    if (owner && !(await ownerAgrees(migration, owner))) {
      const advice = await commitFindings(migration, owner.app, inventory.apps);
      report(
        migration,
        advice.map((found) => (found.code === 'settings-owned-by-app' ? { ...found, fix: NOW } : found)),
      );
      return { summary: `${WAITING_FOR_GIT} in ${listed.name}`, outcome: 'stop' };
    }
    await liftOwnerHold(migration);
    const found = await awaitOwnerSync(migration, listed);
    report(migration, found);
    if (record.blockers(found).length > 0) return { summary: 'Argo CD has not come to rest', outcome: 'stop' };
    if (!(await stillFlipped(migration))) return changedBack;
    return { summary: `Git does not contradict the flip in ${listed.name}` };
  },
};

/** Puts these findings in place of those that have their codes. */
function report({ record }: Migration, found: Finding[]): void {
  const others = record.checkpoint.findings.installation?.filter((old) => !found.some(({ code }) => code === old.code));
  record.report('installation', [...(others ?? []), ...found]);
}
