import { RetrackError } from '../common/errors.ts';
import { listSome } from '../common/text.ts';
import type { App } from '../tracking/app.ts';
import { renderFailureOf } from '../tracking/render-failure.ts';
import { listApps, readApplication, toApp, type AppList } from './apps.ts';
import { clusterNamed, isReachable } from './clusters.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Installation } from './installation.ts';
import { refreshApps } from './refresh.ts';

const PROBES = 3;

/** Those of these apps that are not compared for want of the repo server. */
async function strandedAmong(controlPlane: ControlPlane, apps: App[]): Promise<App[]> {
  const failed = apps.filter((app) => !app.compared && isWorkedOn(controlPlane, app));
  const stranded = new Set<App>();
  await controlPlane.session.map(failed, async (app) => {
    const application = await readApplication(controlPlane, app);
    if (application && renderFailureOf(application) === 'repo-server') stranded.add(app);
  });
  return failed.filter((app) => stranded.has(app));
}

/**
 * Every app, with no status that only says that the repo server was away. The controller keeps such a status until
 * the app's next refresh, which can be minutes after the server is back. So this waits for the server, once for all
 * apps, and has those compared again. An app that fails while others render, as with a broken plugin, is left so.
 */
export async function listComparedApps(installation: Installation, listed?: AppList): Promise<AppList> {
  let list = listed ?? (await listApps(installation));
  const retried = new Set<string>();
  for (;;) {
    const stranded = await strandedAmong(installation, list.apps);
    if (stranded.every(({ name }) => retried.has(name))) return list;
    await awaitRepoServer(installation, stranded, list.apps);
    await refreshApps(installation, stranded);
    for (const { name } of stranded) retried.add(name);
    list = await listApps(installation);
  }
}

/** Waits until any of a few apps renders. The `stranded` ones have just failed for want of the repo server. */
export function awaitRepoServer(installation: Installation, stranded: App[], all: App[]): Promise<void> {
  const { session } = installation;
  const others = all.filter((app) => app.compared && isWorkedOn(installation, app));
  const probes = [...stranded.slice(0, PROBES), ...others.slice(0, PROBES)];
  const anyRenders = async (): Promise<true | undefined> => {
    const silent = new Set(await refreshApps(installation, probes));
    for (const app of probes.filter((probe) => !silent.has(probe))) {
      const application = await readApplication(installation, app);
      if (
        application &&
        (toApp(installation, application).compared || renderFailureOf(application) !== 'repo-server')
      ) {
        return true;
      }
    }
    return undefined;
  };
  const wait = async (): Promise<void> => {
    session.ui.detail('waiting for the repo server');
    if (await session.poll(anyRenders)) return;
    throw new RetrackError(
      `Argo CD's controller cannot reach its repo server, so it renders no app, such as ${listSome(stranded.map(({ name }) => name))}.`,
      'Check that argocd-repo-server is running, or raise --timeout. Then resume.',
    );
  };
  return (installation.repoServerWait ??= wait().finally(() => (installation.repoServerWait = undefined)));
}

export function isWorkedOn(controlPlane: ControlPlane, app: App): boolean {
  return !app.paused && !app.deleting && isReachable(clusterNamed(controlPlane, app.cluster));
}
