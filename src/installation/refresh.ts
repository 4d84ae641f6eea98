import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import { RetrackError, tolerate } from '../common/errors.ts';
import { listNames } from '../common/text.ts';
import type { App } from '../tracking/app.ts';
import { renderFailureOf, type Application } from '../tracking/application.ts';
import { REFRESH } from '../tracking/id.ts';
import { appTarget, byName, listApps, readApplication, type AppList } from './apps.ts';
import { clusterNamed, isReachable } from './clusters.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Installation } from './installation.ts';

export function requestRefresh(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  return annotate(controlPlane, apps, 'normal');
}

/**
 * Asks again where an earlier request may still be on the app. The controller can drop a request, if it arrives just
 * as a refresh ends or if the answer cannot be written, and then looks again only when the app changes. Writing the
 * same value is no change, and Argo CD reads any value but `hard` as `normal`.
 */
export function repeatRefresh(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  return annotate(controlPlane, apps, `again-${Math.round(controlPlane.session.now())}`);
}

async function annotate(controlPlane: ControlPlane, apps: App[], value: string): Promise<void> {
  const { session } = controlPlane;
  const request = { metadata: { annotations: { [REFRESH]: value } } };
  const ask = (app: App) => controlPlane.kube.patch(appTarget(app), request, { metadataOnly: true });
  await session.map(apps, (app) => session.retryOnConflict(() => ask(app)).catch(tolerate('missing')));
}

/** Up to this many apps are asked about one by one, which is cheaper than a list of a whole fleet. */
const MOST_GETS = 32;
/** After this long with no answer at all, and after each doubling of it, so many of the requests are repeated. */
const REPEAT = { afterMs: 3000, most: 50 };

export interface Patience {
  /** How long to wait with no answer at all, if not for `--timeout`. */
  silenceMs?: number;
  /** Work that must not wait for the controller. It is called before each look. */
  meanwhile?: () => Promise<void>;
}

/**
 * Has the controller compare these apps again, and waits until it has. Thousands of apps take longer than any one
 * timeout, so it gives up only when none has been answered for that long. Resolves with those that it never got to.
 */
export async function refreshApps(controlPlane: ControlPlane, apps: App[], patience: Patience = {}): Promise<App[]> {
  const { session } = controlPlane;
  const waiting = byName(apps.filter((app) => !app.paused && !app.deleting));
  await requestRefresh(controlPlane, [...waiting.values()]);
  while (waiting.size > 0) {
    const answered = await someRefreshed(controlPlane, waiting, patience);
    if (!answered) break;
    for (const { name } of answered) waiting.delete(name);
    // Asking again at once would spend on lists what the controller needs for its work.
    if (waiting.size > 0) await session.sleep(Math.min(150 + waiting.size * 4, 5000));
  }
  return [...waiting.values()];
}

export function controllerSilent(apps: App[]): RetrackError {
  return new RetrackError(
    `The controller did not refresh ${listNames(apps)} in time.`,
    'Check that argocd-application-controller is running, or raise --timeout. Then resume.',
  );
}

function someRefreshed(
  controlPlane: ControlPlane,
  apps: Map<string, App>,
  { silenceMs, meanwhile }: Patience,
): Promise<App[] | undefined> {
  const { session } = controlPlane;
  const began = session.now();
  let repeats = 0;
  return session.poll(async () => {
    await meanwhile?.();
    const pending = await awaitingRefresh(controlPlane, apps);
    const all = [...apps.values()];
    const done = all.filter(({ name }) => !pending.has(name));
    if (done.length > 0) return done;
    if (session.now() - began >= REPEAT.afterMs * 2 ** repeats) {
      const first = (repeats++ % Math.ceil(all.length / REPEAT.most)) * REPEAT.most;
      await repeatRefresh(controlPlane, all.slice(first, first + REPEAT.most));
    }
    return undefined;
  }, silenceMs);
}

async function awaitingRefresh(controlPlane: ControlPlane, apps: Map<string, App>): Promise<Set<string>> {
  const pending = new Set<string>();
  const note = ({ metadata }: Pick<Application, 'metadata'>): void => {
    if (metadata.annotations?.[REFRESH]) pending.add(`${metadata.namespace}/${metadata.name}`);
  };
  if (apps.size > MOST_GETS) await visitAll(controlPlane.kube, APPLICATION, { metadataOnly: true }, note);
  else {
    await controlPlane.session.map([...apps.values()], async (app) => {
      const application = await controlPlane.kube.get(appTarget(app), { metadataOnly: true });
      if (application) note(application);
    });
  }
  return pending;
}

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
