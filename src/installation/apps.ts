import { visitAll } from '../cluster/paging.ts';
import { APPLICATION, type Target } from '../cluster/ports.ts';
import { hasFault, RetrackError } from '../common/errors.ts';
import { listSome } from '../common/text.ts';
import { type App, controllerOf, instanceName, summarise } from '../tracking/app.ts';
import type { Application, Resource } from '../tracking/application.ts';
import { REFRESH } from '../tracking/id.ts';
import type { PlacedApp } from '../tracking/windows.ts';
import { addDestination, clusterEntryOf, clusterOf } from './clusters.ts';
import type { ControlPlane } from './control-plane.ts';

export interface AppList {
  apps: App[];
  /** The instance names of other installations' apps, by the namespace of their controller. */
  others: Map<string, Set<string>>;
  /** By app: what its last operation applied and its `status.resources` lacks, as hooks and very new objects do. */
  applied: Map<string, Resource[]>;
}

/**
 * Every app of this installation, in any namespace, with its destination added to the control plane's clusters. The
 * list is read through kubectl, since Argo CD's RBAC would leave apps out without saying so.
 */
export async function listApps(controlPlane: ControlPlane): Promise<AppList> {
  const list: AppList = { apps: [], others: new Map(), applied: new Map() };
  await visitAll(controlPlane.kube, APPLICATION, {}, (object) => {
    const application = object as Application;
    const home = controllerOf(application);
    if (home === controlPlane.namespace) {
      addDestination(controlPlane, application.spec.destination);
      const app = toApp(controlPlane, application);
      list.apps.push(app);
      const applied = appliedBeyondStatus(application);
      if (applied.length > 0) list.applied.set(app.name, applied);
    } else list.others.set(home, (list.others.get(home) ?? new Set()).add(instanceName(application, home)));
  });
  return list;
}

function appliedBeyondStatus({ status }: Application): Resource[] {
  // A sync result gives a namespace even for a cluster-scoped object.
  const key = ({ group = '', kind, name }: Resource, namespace = ''): string => `${group}/${kind}/${namespace}/${name}`;
  const listed = new Set(status?.resources?.map((resource) => key(resource, resource.namespace)));
  const results: Resource[] = status?.operationState?.syncResult?.resources ?? [];
  return results
    .filter((result) => !listed.has(key(result, result.namespace)) && !listed.has(key(result)))
    .map(({ group, version, kind, namespace, name }) => ({ group, version, kind, namespace, name }));
}

export function toApp(controlPlane: ControlPlane, application: Application): PlacedApp {
  const { destination } = application.spec;
  const app = summarise(application, controlPlane.namespace, clusterOf(controlPlane, destination).name);
  const { paused = false, aliases } = clusterEntryOf(controlPlane, destination) ?? {};
  return { ...app, paused: app.paused || paused, clusterAliases: aliases };
}

export function appTarget({ namespace, shortName }: App): Target {
  return { kind: APPLICATION, namespace, name: shortName };
}

export async function readApplication(controlPlane: ControlPlane, app: App): Promise<Application | undefined> {
  return (await controlPlane.kube.get(appTarget(app))) as Application | undefined;
}

/** Finds an app by `namespace/name`, or by its bare name where that is clear. */
export function findApp<T extends { name: string }>(apps: T[], text: string, controlNamespace: string): T | undefined {
  const exact = apps.find(({ name }) => name === text || name === `${controlNamespace}/${text}`);
  const bare = apps.filter(({ name }) => name.endsWith(`/${text}`));
  if (exact || bare.length <= 1) return exact ?? bare[0];
  throw new RetrackError(`"${text}" could be ${listSome(bare.map(({ name }) => name))}.`, 'Give it as namespace/name.');
}

export async function requestRefresh(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  const { session } = controlPlane;
  const request = { metadata: { annotations: { [REFRESH]: 'normal' } } };
  await session.forEach(apps, async (app) => {
    try {
      await session.retryOnConflict(() => controlPlane.kube.patch(appTarget(app), request, { metadataOnly: true }));
    } catch (error) {
      if (!hasFault(error, 'missing')) throw error;
    }
  });
}

/** How long apps are waited for once the controller has been seen to work on others. */
const STRAGGLER_MS = 10_000;

export interface Patience {
  /** Gives up early on apps that stay silent while the controller answers for others, as under a dead shard. */
  leavesStragglers?: boolean;
  /** An app for which the controller has answered a moment ago. */
  witness?: App;
}

/**
 * Yields the apps whose refresh the controller has answered, a few at a time, and takes them out of `waiting`. The
 * caller may put one back. Thousands of apps take longer than any one timeout, so it ends early only when none has
 * been answered for that long.
 */
export async function* answeredRefreshes(
  controlPlane: ControlPlane,
  waiting: Map<string, App>,
  { leavesStragglers, witness }: Patience = {},
): AsyncGenerator<App[]> {
  const { session } = controlPlane;
  const briefly = Math.min(STRAGGLER_MS, session.timeoutMs);
  while (waiting.size > 0) {
    let answered = leavesStragglers && witness ? await someRefreshed(controlPlane, waiting, briefly) : undefined;
    // If the witness is silent too, the whole controller is away, and every app would be a straggler.
    const isWorking = !answered && leavesStragglers && witness && (await answers(controlPlane, [witness], briefly));
    answered ??= await someRefreshed(controlPlane, waiting, isWorking ? 0 : session.timeoutMs);
    if (!answered) return;
    for (const { name } of answered) waiting.delete(name);
    witness = answered.at(-1);
    yield answered;
    // Asking again at once would spend on lists what the controller needs for its work.
    if (waiting.size > 0) await session.ports.clock.sleep(Math.min(150 + waiting.size * 4, 5000), session.signal);
  }
}

export const byName = (apps: App[]): Map<string, App> => new Map(apps.map((app) => [app.name, app]));

/** Has the controller compare these apps again, and waits until it has. Resolves with those that it never got to. */
export async function refreshApps(controlPlane: ControlPlane, apps: App[], patience?: Patience): Promise<App[]> {
  const waiting = byName(apps.filter((app) => !app.paused && !app.deleting));
  await requestRefresh(controlPlane, [...waiting.values()]);
  const rounds = answeredRefreshes(controlPlane, waiting, patience);
  while (!(await rounds.next()).done);
  return [...waiting.values()];
}

/** Proves that the controller is at work, by having it refresh any of these apps. */
export async function requireController(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  if (apps.length > 0 && !(await answers(controlPlane, apps, controlPlane.session.timeoutMs))) {
    throw controllerSilent(apps);
  }
}

async function answers(controlPlane: ControlPlane, apps: App[], limitMs: number): Promise<boolean> {
  await requestRefresh(controlPlane, apps);
  return (await someRefreshed(controlPlane, byName(apps), limitMs)) !== undefined;
}

export function controllerSilent(apps: App[]): RetrackError {
  return new RetrackError(
    `The controller did not refresh ${listSome(apps.map(({ name }) => name))} in time.`,
    'Check that argocd-application-controller is running, or raise --timeout. Then resume.',
  );
}

function someRefreshed(
  controlPlane: ControlPlane,
  apps: Map<string, App>,
  limitMs: number,
): Promise<App[] | undefined> {
  const { session } = controlPlane;
  return session.poll(async () => {
    const pending = await awaitingRefresh(controlPlane, apps);
    const done = [...apps.values()].filter(({ name }) => !pending.has(name));
    return done.length > 0 ? done : undefined;
  }, limitMs);
}

async function awaitingRefresh(controlPlane: ControlPlane, apps: Map<string, App>): Promise<Set<string>> {
  const pending = new Set<string>();
  const note = ({ metadata }: Pick<Application, 'metadata'>): void => {
    if (metadata.annotations?.[REFRESH]) pending.add(`${metadata.namespace}/${metadata.name}`);
  };
  if (apps.size > 5) await visitAll(controlPlane.kube, APPLICATION, { metadataOnly: true }, note);
  else {
    await controlPlane.session.forEach([...apps.values()], async (app) => {
      const application = await controlPlane.kube.get(appTarget(app), { metadataOnly: true });
      if (application) note(application);
    });
  }
  return pending;
}
