import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { readApplication, toApp } from '../installation/apps.ts';
import type { Run } from '../installation/installation.ts';
import { listProjects } from '../installation/projects.ts';
import { refreshApps, repeatRefresh } from '../installation/refresh.ts';
import { listComparedApps } from '../installation/repo-server.ts';
import { hashesSettings, isRolledOut, readOwnWorkloads, workloadName } from '../installation/rollout.ts';
import { circumstances, isShut } from '../sync/route.ts';
import type { App } from '../tracking/app.ts';
import { awaitsAutoSync } from '../tracking/auto-sync.ts';

interface Sight {
  /** What has yet to happen. Without it, Argo CD is at rest. */
  awaited?: string;
  /** The workloads that the owner's next sync will restart, where nothing is about to start that sync. */
  toRestart?: string[];
}

/**
 * Waits for the app that manages argocd-cm to sync by itself, for Argo CD to roll out what that changed, and for its
 * controller to answer. It starts no sync, since that would deploy a commit.
 */
export async function awaitOwnerSync(migration: Run, owner: App): Promise<Finding[]> {
  const { installation, record } = migration;
  const { session, controlPlane } = installation;
  if (record.accepts({ code: 'argocd-not-ready', app: owner.name })) return [];
  let sight: Sight = {};
  let shown: string | undefined;
  const atRest = async (): Promise<true | undefined> => {
    sight = await look(migration, owner);
    if (sight.awaited === undefined) return true;
    if (sight.awaited !== shown) session.progress.begin(`waiting for ${(shown = sight.awaited)}`);
    return undefined;
  };
  const notReady = (awaited?: string): Finding[] => [
    finding('argocd-not-ready', `The run has waited in vain for ${awaited}.`, { app: owner.name }),
  ];
  if (!(await session.poll(atRest))) return notReady(sight.awaited);
  if (shown !== undefined) {
    if ((await refreshApps(controlPlane, [owner])).length > 0) return notReady("Argo CD's controller to answer");
    // The apps that were compared while the repo server was away would be passed over.
    await listComparedApps(installation);
  }
  if (!sight.toRestart?.length) return [];
  const message = `${owner.name} has not synced the commit, and its next sync restarts ${listSome(sight.toRestart, 20)}.`;
  return [finding('argocd-restart-pending', message, { app: owner.name })];
}

async function look(migration: Run, owner: App): Promise<Sight> {
  const { controlPlane } = migration.installation;
  // The app is read first: once its sync has ended, the workloads show what it did.
  const application = await readApplication(controlPlane, owner);
  const app = application && toApp(controlPlane, application);
  // A sync that a window has stopped does not end while that window lasts.
  if (app?.busy && !app.paused && !(app.stalled && (await isShutNow(migration, app)))) {
    return { awaited: `the sync of ${owner.name} to end` };
  }
  if (app && awaitsAutoSync(app) && !(await isShutNow(migration, app))) {
    // The controller may have compared it before it saw the hold go, and would not look again for minutes.
    await repeatRefresh(controlPlane, [app]);
    return { awaited: `the auto-sync of ${owner.name} to start` };
  }
  const workloads = await readOwnWorkloads(controlPlane);
  if (workloads.is !== 'known') return { awaited: `a sight of Argo CD's workloads: ${workloads.because}` };
  const rolling = workloads.value.filter((workload) => !isRolledOut(workload));
  if (rolling.length > 0) return { awaited: `the rollout of ${listSome(rolling.map(workloadName))}` };
  const behind = workloads.value.filter(({ kind, metadata: { name, namespace } }) =>
    app?.resources.some(
      (one) => one.status === 'OutOfSync' && one.kind === kind && one.name === name && one.namespace === namespace,
    ),
  );
  return { toRestart: behind.filter(hashesSettings).map(workloadName) };
}

async function isShutNow(migration: Run, app: App): Promise<boolean> {
  return isShut(circumstances(migration, app, await listProjects(migration.installation.controlPlane)));
}
