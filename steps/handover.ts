import type { Finding } from '../src/common/result.ts';
import { liftOwnerHold } from '../src/holds/holds.ts';
import { readApplication, settingsOwner, toApp } from '../src/installation/apps.ts';
import { controllerSilent, refreshApps } from '../src/installation/refresh.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { commitFindings } from '../src/setting/commit-advice.ts';
import { ownerAgrees } from '../src/setting/git-agrees.ts';
import { awaitOwnerSync } from '../src/setting/owner-sync.ts';
import { stillFlipped } from '../src/setting/tracking-method.ts';
import { stop, type Step } from './step.ts';

const NOW = 'The run has flipped the setting, so make that change now, then `resume`.';

export const handover: Step<Migration, 'stop'> = {
  about:
    'Check that argocd-cm still has the new method. If an Application manages it, stop until its Git agrees, and say what to commit. Then lift the hold on that app, and wait for its auto-sync and for Argo CD to roll out.',
  writes: ['windows', 'refresh'],
  outcomes: {
    stop: 'argocd-cm was changed back, Git does not agree yet, or Argo CD has not come to rest after the commit.',
  },
  // After a kill: There is no freeze. The holds stay, though the one on argocd-cm's owner may already be lifted.
  // `resume` repeats `selector-audit` unless it is a rollback, asks, and goes on here.
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { controlPlane } = installation;
    const changedBack = () => stop(record, 'argocd-cm was changed back');
    const report = (found: Finding[]): void => {
      record.keep('installation', (old) => !found.some(({ code }) => code === old.code));
      record.add('installation', ...found);
    };
    if (!(await stillFlipped(migration))) return changedBack();
    const listed = settingsOwner(installation, inventory.apps)?.app;
    if (!listed) return { summary: 'no app manages argocd-cm' };

    if ((await refreshApps(controlPlane, [listed])).length > 0) throw controllerSilent([listed]);
    const application = await readApplication(controlPlane, listed);
    const owner = application && settingsOwner(installation, [toApp(controlPlane, application)]);
    if (owner && !(await ownerAgrees(migration, owner))) {
      const advice = await commitFindings(migration, owner.app, inventory.apps);
      report(advice.map((found) => (found.code === 'settings-owned-by-app' ? { ...found, fix: NOW } : found)));
      return { ...stop(record, `waiting for Git to agree in ${listed.name}`, 'handover'), halted: 'waiting' };
    }
    report(await liftOwnerHold(migration));
    const found = await awaitOwnerSync(migration, listed);
    report(found);
    if (record.blockers(found).length > 0) return stop(record, 'Argo CD has not come to rest');
    if (!(await stillFlipped(migration))) return changedBack();
    return { summary: `Git does not contradict the flip in ${listed.name}` };
  },
};
