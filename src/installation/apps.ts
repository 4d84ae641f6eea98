import { visitAll } from '../cluster/paging.ts';
import { APPLICATION, APPLICATION_SET, IN_CLUSTER, type Target } from '../cluster/ports.ts';
import { RetrackError, tolerate } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { listNames } from '../common/text.ts';
import { dig } from '../common/values.ts';
import { controllerOf, instanceName, isInGit, summarise, type App } from '../tracking/app.ts';
import type { Application, Destination, Resource } from '../tracking/application.ts';
import { isProbe, truncateLabel } from '../tracking/id.ts';
import { atLeast, type Keepers, type Version } from '../tracking/settings.ts';
import type { PlacedApp } from '../tracking/windows.ts';
import { addDestination, clusterEntryOf, clusterNamed, clusterOf } from './clusters.ts';
import { SETTINGS_NAME, type ControlPlane } from './control-plane.ts';

export type ProbeName = Pick<Target, 'namespace' | 'name'>;

/** The apps of other installations: by the namespace of their controller, and then by the name in their marks. */
export type OtherApps = Map<string, Map<string, { destination: Destination; inGit: Resource[] }>>;

export interface AppList {
  apps: App[];
  others: OtherApps;
  /** By app: what its last operation applied and its `status.resources` lacks, as hooks and very new objects do. */
  applied: Map<string, Resource[]>;
  /** Our own temporary copies of Applications, which are no apps. */
  probes: ProbeName[];
  /** Every Application without its status, if they were kept. The first scan takes them out in place of a second listing. */
  objects?: KubeObject[];
}

/**
 * Every app of this installation, in any namespace, with its destination added to the control plane's clusters. The
 * list is read through kubectl, since Argo CD's RBAC would leave apps out without saying so. The Applications
 * themselves are kept in `objects`, if that is given.
 */
export async function listApps(controlPlane: ControlPlane, objects?: KubeObject[]): Promise<AppList> {
  const list: AppList = { apps: [], others: new Map(), applied: new Map(), probes: [], objects };
  await visitAll(controlPlane.kube, APPLICATION, {}, (object) => {
    objects?.push({ ...object, status: undefined });
    const application = object as Application;
    const home = controllerOf(application);
    const { namespace = '', name } = application.metadata;
    if (isProbe(object)) {
      if (home === controlPlane.namespace || !application.status?.controllerNamespace) {
        list.probes.push({ namespace, name });
      }
    } else if (home === controlPlane.namespace) {
      addDestination(controlPlane, application.spec.destination);
      const app = placed(controlPlane, application);
      list.apps.push(app);
      const applied = appliedBeyondStatus(application);
      if (applied.length > 0) list.applied.set(app.name, applied);
    } else noteOther(list.others, application);
  });
  if (list.apps.some(({ set }) => set)) {
    controlPlane.plainSets = await readPlainSets(controlPlane);
    for (const app of list.apps) noteRolling(controlPlane, app);
  }
  return list;
}

export function noteOther(others: OtherApps, application: Application): void {
  const home = controllerOf(application);
  const inGit = (application.status?.resources ?? []).filter(({ requiresPruning }) => !requiresPruning);
  if (!others.has(home)) others.set(home, new Map());
  others.get(home)?.set(instanceName(application, home), { destination: application.spec.destination ?? {}, inGit });
}

/** Only a strategy that is known to start no sync counts as none. A set that may not be read is taken to roll out. */
async function readPlainSets({ kube }: ControlPlane): Promise<Set<string>> {
  const sets = new Set<string>();
  const note = ({ metadata: { namespace, name }, spec }: KubeObject): void => {
    if ((dig(spec, 'strategy', 'type') || 'AllAtOnce') === 'AllAtOnce') sets.add(`${namespace}/${name}`);
  };
  await visitAll(kube, APPLICATION_SET, {}, note).catch(tolerate('forbidden', 'missing'));
  return sets;
}

const isRolling = ({ plainSets }: ControlPlane, { set }: App): boolean => set !== undefined && !plainSets.has(set);

/** A RollingSync switches its apps' own auto-sync off, and may sync each that turns OutOfSync. */
function noteRolling<T extends App>(controlPlane: ControlPlane, app: T): T {
  if (isRolling(controlPlane, app)) app.automated = { prune: true, selfHeal: true };
  return app;
}

/**
 * Whether drift alone gets the app synced. From 3.3 a RollingSync waits for a new revision or spec
 * (applicationset_controller.go, updateApplicationSetApplicationStatus).
 */
export function healsDrift(installation: ControlPlane & { version: Version }, app: App): boolean {
  return isRolling(installation, app) ? !atLeast(installation.version, 3, 3) : Boolean(app.automated?.selfHeal);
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

export const toApp = (controlPlane: ControlPlane, application: Application): PlacedApp =>
  noteRolling(controlPlane, placed(controlPlane, application));

function placed(controlPlane: ControlPlane, application: Application): PlacedApp {
  const { destination } = application.spec;
  const app = summarise(application, controlPlane.namespace, clusterOf(controlPlane, destination).name);
  const { paused = false, aliases } = clusterEntryOf(controlPlane, destination) ?? {};
  return { ...app, paused: app.paused || paused, clusterAliases: aliases };
}

export function appTarget({ namespace, shortName }: App): Target {
  return { kind: APPLICATION, namespace, name: shortName };
}

/** The app as it is now, unless it has been deleted. */
export async function readApp(controlPlane: ControlPlane, app: App): Promise<App | undefined> {
  const application = await readApplication(controlPlane, app);
  return application && toApp(controlPlane, application);
}

export async function readApplication(controlPlane: ControlPlane, app: App): Promise<Application | undefined> {
  return (await controlPlane.kube.get(appTarget(app))) as Application | undefined;
}

/** Finds an app by `namespace/name`, or by its bare name where that is clear. */
export function findApp<T extends { name: string }>(apps: T[], text: string, controlNamespace: string): T | undefined {
  const exact = apps.find(({ name }) => name === text || name === `${controlNamespace}/${text}`);
  const bare = apps.filter(({ name }) => name.endsWith(`/${text}`));
  if (exact || bare.length <= 1) return exact ?? bare[0];
  throw new RetrackError(`"${text}" could be ${listNames(bare)}.`, 'Give it as namespace/name.');
}

export const byName = (apps: App[]): Map<string, App> => new Map(apps.map((app) => [app.name, app]));

export interface SettingsOwner {
  app: App;
  resource: Resource;
}

/** The Application that has this installation's argocd-cm, or the operator's resource behind it, in Git. */
export function settingsOwner(
  controlPlane: ControlPlane,
  { operatorResource, markedFor }: Keepers,
  apps: App[],
): SettingsOwner | undefined {
  const isSettings = ({ kind, name, namespace }: Resource): boolean =>
    namespace === controlPlane.namespace &&
    ((kind === 'ConfigMap' && name === SETTINGS_NAME) || (kind === 'ArgoCD' && name === operatorResource?.name));
  const deploysHere = ({ cluster, destination, instance }: App, { kind }: Resource): boolean => {
    const { context, server } = clusterNamed(controlPlane, cluster);
    if (server) return context === controlPlane.context;
    // Only Argo CD knows the other names of its own cluster. Without it, a mark on argocd-cm has to show that.
    return (
      destination.name === IN_CLUSTER.name ||
      kind === 'ArgoCD' ||
      markedFor.includes(instance) ||
      markedFor.includes(truncateLabel(instance))
    );
  };
  for (const app of apps) {
    const resource = app.resources.find((entry) => isSettings(entry) && (isInGit(app, entry) || !app.compared));
    if (resource && deploysHere(app, resource)) return { app, resource };
  }
  return undefined;
}
