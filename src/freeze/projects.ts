import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import { finding } from '../findings/catalogue.ts';
import { listApps } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import { managedProjects, managersOf } from '../installation/project-managers.ts';
import { editWindows, frozenProjects, listProjects } from '../installation/projects.ts';
import { requestRefresh } from '../installation/refresh.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { App } from '../tracking/app.ts';
import { autoSyncWork } from '../tracking/auto-sync.ts';
import {
  FREEZE_MINUTES,
  freezeWindow,
  hasPermanentFreeze,
  isActive,
  isFreeze,
  isGuarded,
  isPermanent,
  needsClosedWindow,
  onlyIn,
  windowsOf,
  withGlobalWindows,
  type Project,
  type SyncWindow,
} from '../tracking/windows.ts';
import { noteFreeze } from './freeze.ts';

/** The projects in which nothing stops a sync now: new ones, and those whose freeze was removed or has expired. */
export async function unfrozenProjects(controlPlane: ControlPlane): Promise<string[]> {
  return unfrozenAmong(...(await Promise.all([listProjects(controlPlane), controlPlane.kube.time()])));
}

function unfrozenAmong(projects: Project[], serverTime: number): string[] {
  return projects
    .filter((project) => !windowsOf(project).some((window) => isFreeze(window) && isActive(window, serverTime)))
    .map(({ metadata }) => metadata.name);
}

/**
 * Freezes every project, managers first, and says how many there are and which were not frozen before. A permanent
 * freeze stays permanent. Given a `scope` it freezes only those projects, and elsewhere only the apps that manage them.
 */
export async function freezeProjects(
  controlPlane: ControlPlane,
  apps: App[],
  permanent: boolean,
  scope?: Set<string>,
): Promise<{ projects: number; unfrozen: string[] }> {
  const { session } = controlPlane;
  const [projects, serverTime] = await Promise.all([listProjects(controlPlane), controlPlane.kube.time()]);
  const managers = await managersOf(
    controlPlane,
    [...(scope ?? [])].map((project) => ({ project })),
    apps,
    () => true,
  );
  const closed = groupBy(managers.keys(), ({ project }) => (scope?.has(project) ? undefined : project));
  const chosen = projects.filter(({ metadata: { name } }) => (scope?.has(name) ?? true) || closed.has(name));
  const freeze = (name: string, windows: SyncWindow[]): SyncWindow[] => {
    const window = freezeWindow(
      permanent ? undefined : serverTime,
      closed.get(name)?.map(({ shortName }) => shortName),
    );
    const present = windows.find((old) => isFreeze(old) && isPermanent(old) && !onlyIn(old));
    return [...windows.filter((old) => !isFreeze(old)), present ? rewritten(present) : window];
  };
  for (const tier of projectTiers(controlPlane, chosen, apps).reverse()) {
    await session.forEach(tier, (name) => editWindows(controlPlane, name, (windows) => freeze(name, windows)));
  }
  return { projects: chosen.length - closed.size, unfrozen: unfrozenAmong(chosen, serverTime) };
}

/**
 * The same permanent freeze in other words. Writing it gives the project a new resourceVersion, which voids a thaw that
 * an earlier holder of the Lease had already sent when it was suspended or cut off.
 */
function rewritten({ manualSync, ...window }: SyncWindow): SyncWindow {
  return { ...window, duration: window.duration === '59m' ? '58m' : '59m' };
}

/**
 * Lets people sync again while auto-sync waits, but not in a project where that would open what an allow window closes.
 * Resolves with the number of projects in which they still cannot. An app that manages a project stays closed, since its
 * sync could remove the freeze. So does any other for which a manual sync under a window does harm.
 */
export async function allowManualSyncs(migration: Migration): Promise<number> {
  const { installation, inventory } = migration;
  const { session, controlPlane, settings } = installation;
  const projects = await listProjects(controlPlane);
  const windows = new Map(
    projects.map(({ metadata: { name } }) => [name, withGlobalWindows(name, projects, settings)]),
  );
  const closed = new Set(
    inventory.apps.filter((app) => isGuarded(app, windows.get(app.project) ?? [])).map(({ project }) => project),
  );
  const open = frozenProjects(projects).filter(
    ({ metadata: { name } }) => !closed.has(name) && migration.record.isInFreezeScope({ project: name }),
  );
  const risky = groupBy(inventory.apps, (app) =>
    needsClosedWindow(app) || managedProjects(controlPlane, app).length > 0 ? app.project : undefined,
  );
  const now = session.ports.clock.now() + installation.clockSkewMs;
  await session.forEach(open, ({ metadata }) => {
    const only = risky.get(metadata.name)?.map(({ shortName }) => shortName);
    const opened = (window: SyncWindow): SyncWindow[] =>
      onlyIn(window)
        ? []
        : [
            { ...window, manualSync: true },
            ...(only ? [freezeWindow(isPermanent(window) ? undefined : now, only)] : []),
          ];
    return editWindows(controlPlane, metadata.name, (present) =>
      present.flatMap((window) => (isFreeze(window) ? opened(window) : window)),
    );
  });
  noteFreeze(migration, 'auto-sync');
  return closed.size;
}

/** Removes the freeze and nothing else, managers last. It resolves with the apps as they then are, if there was one. */
export async function liftFreeze(controlPlane: ControlPlane, apps: App[]): Promise<App[]> {
  const { session } = controlPlane;
  const frozen = frozenProjects(await listProjects(controlPlane));
  for (const tier of projectTiers(controlPlane, frozen, apps)) {
    await session.forEach(tier, (name) =>
      editWindows(controlPlane, name, (windows) => windows.filter((window) => !isFreeze(window))),
    );
  }
  const freed = frozen.length > 0 ? (await listApps(controlPlane)).apps : [];
  await wakeApps(controlPlane, freed);
  return freed;
}

/** The controller does not notice that a window has gone until its next refresh, which can be minutes away. */
export function wakeApps(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  return requestRefresh(
    controlPlane,
    apps.filter((app) => app.busy || autoSyncWork(app).length > 0),
  );
}

/** Project names in tiers: those whose apps manage no other project, then their managers, and so on up. */
export function projectTiers(controlPlane: ControlPlane, projects: Project[], apps: App[]): string[][] {
  const managed = new Map<string, string[]>();
  for (const app of apps) {
    const others = managedProjects(controlPlane, app).filter((name) => name !== app.project);
    if (others.length > 0) managed.set(app.project, [...(managed.get(app.project) ?? []), ...others]);
  }
  const left = new Set(projects.map(({ metadata }) => metadata.name));
  const tiers: string[][] = [];
  while (left.size > 0) {
    const free = [...left].filter((name) => !managed.get(name)?.some((other) => left.has(other)));
    // Projects that manage each other go together.
    const tier = free.length > 0 ? free : [...left];
    for (const name of tier) left.delete(name);
    tiers.push(tier);
  }
  return tiers;
}

export function freezeFindings(projects: Project[]): Finding[] {
  const frozen = frozenProjects(projects);
  if (frozen.length === 0) return [];
  const until = hasPermanentFreeze(frozen) ? 'until it is lifted' : `for at most ${FREEZE_MINUTES} minutes`;
  const names = listSome(frozen.map(({ metadata }) => metadata.name));
  const syncs = frozen.flatMap(windowsOf).every((window) => !isFreeze(window) || window.manualSync || onlyIn(window))
    ? 'auto-sync'
    : 'sync';
  return [finding('freeze-left', `No app in ${pluralise(frozen.length, 'project')} can ${syncs} ${until}: ${names}.`)];
}
