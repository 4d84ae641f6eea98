import { RetrackError } from '../common/errors.ts';
import { listNames } from '../common/text.ts';
import type { App } from '../tracking/app.ts';
import { renderFailureOf } from '../tracking/render-failure.ts';
import { listApps, readApplication, type AppList } from './apps.ts';
import { clusterNamed, isReachable } from './clusters.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Installation } from './installation.ts';
import { refreshApps } from './refresh.ts';

const PROBES = 3;

/** Those of these apps that are not compared for want of the repo server. */
async function strandedAmong(controlPlane: ControlPlane, apps: App[]): Promise<App[]> {
  const failed = apps.filter((app) => !app.compared && isWorkedOn(controlPlane, app));
  const applications = await controlPlane.session.map(failed, (app) => readApplication(controlPlane, app));
  return failed.filter((_, at) => applications[at] && renderFailureOf(applications[at]) === 'repo-server');
}

/**
 * Every app, with no status that only says that the repo server was away. The controller keeps such a status until
 * the app's next refresh, which can be minutes after the server is back. So this waits for the server, once for all
 * apps, and has those compared again. An app that fails while others render, as with a broken plugin, is left so.
 */
export async function listComparedApps(installation: Installation, listed: AppList): Promise<AppList> {
  let list = listed;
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
    const answered = probes.filter((probe) => !silent.has(probe)).map((app) => ({ ...app, compared: false }));
    return (await strandedAmong(installation, answered)).length < answered.length || undefined;
  };
  const wait = async (): Promise<void> => {
    session.ui.detail('waiting for the repo server');
    if (await session.poll(anyRenders)) return;
    throw new RetrackError(
      `Argo CD's controller cannot reach its repo server, so it renders no app, such as ${listNames(stranded)}.`,
      'Check that argocd-repo-server is running, or raise --timeout. Then resume.',
    );
  };
  return (installation.repoServerWait ??= wait().finally(() => (installation.repoServerWait = undefined)));
}

export function isWorkedOn(controlPlane: ControlPlane, app: App): boolean {
  return !app.paused && !app.deleting && isReachable(clusterNamed(controlPlane, app.cluster));
}
