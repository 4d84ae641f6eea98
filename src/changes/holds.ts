import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { dig } from '../common/values.ts';
import { finding } from '../findings/catalogue.ts';
import { byName, listApps } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Installation } from '../installation/installation.ts';
import { editWindows, listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, nameOf } from '../kube/object.ts';
import { type App, resourceRef } from '../tracking/app.ts';
import { outOfSyncKeys, turnedOutOfSync } from '../tracking/holds.ts';
import { atLeast } from '../tracking/settings.ts';
import { isReplaced } from '../tracking/sync-rules.ts';
import {
  appliesTo,
  type Hold,
  holdOf,
  holdsIn,
  holdWindow,
  type Project,
  type SyncWindow,
} from '../tracking/windows.ts';
import { managedProjects, wakeApps } from './freeze.ts';
import { holdFinding } from './hold-findings.ts';
import { readRendered } from './manifest-cache.ts';
import { ownWindows } from './sync-windows.ts';
import { settingsOwner } from './tracking-method.ts';

const isOnOwner = (reason: Hold['reason']): boolean => reason === 'settings' || reason === 'project';

/** The flip itself turns argocd-cm OutOfSync in the app that owns it. Whether Git agrees is a question of its own. */
export function withoutSettings(installation: Installation, app: App): App {
  const owner = settingsOwner(installation, [app]);
  return owner ? { ...app, resources: app.resources.filter((entry) => entry !== owner.resource) } : app;
}

/** A warning if the flip has turned an app OutOfSync, held or not. Its next sync would apply the difference. */
export function flipEffect({ installation, record }: Pick<Migration, 'installation' | 'record'>, app: App): Finding[] {
  const turned = turnedOutOfSync(withoutSettings(installation, app), record.checkpoint.baseline ?? {});
  const related = turned.map((resource) => resourceRef(app.cluster, resource));
  const message = `${app.name} has been OutOfSync since the flip, over ${listSome(related.map(nameOf), 10)}.`;
  return related.length > 0 ? [finding('flip-out-of-sync', message, { app: app.name, related })] : [];
}

/** Drops that warning for each app that has since been synced, mended or deleted. */
export function dropSettledFlipEffects({ record, inventory }: Pick<Migration, 'record' | 'inventory'>): void {
  const apps = byName(inventory.apps);
  const stands = ({ app: name = '', related = [] }: Finding): boolean => {
    const app = apps.get(name);
    if (!app?.compared) return app !== undefined;
    const outOfSync = new Set(outOfSyncKeys(app));
    return related.some((ref) => outOfSync.has(keyOf(ref)));
  };
  record.report('flip-effects', record.checkpoint.findings['flip-effects']?.filter(stands) ?? []);
}

/**
 * A hold is a window in a project, so an app that would sync that window away is held too, and so on up. `resets`
 * remembers, by app, the projects whose windows its sync would replace.
 */
export async function holdProjectManagers(
  migration: Pick<Migration, 'installation' | 'inventory'>,
  apps: App[],
  holds: Map<App, Hold['reason']>,
  resets = new Map<App, Set<string>>(),
): Promise<void> {
  const { controlPlane } = migration.installation;
  const managers = apps.filter((app) => app.automated && managedProjects(controlPlane, app).length > 0);
  const seen = new Set<string>();
  // A Map's iterator also visits what is added on the way.
  for (const [{ project }] of holds) {
    if (seen.has(project)) continue;
    seen.add(project);
    for (const manager of managers.filter(
      (app) => !holds.has(app) && managedProjects(controlPlane, app).includes(project),
    )) {
      if (!resets.has(manager)) resets.set(manager, await projectsReset(migration, manager));
      if (resets.get(manager)?.has(project)) holds.set(manager, 'project');
    }
  }
}

async function projectsReset(
  migration: Pick<Migration, 'installation' | 'inventory'>,
  manager: App,
): Promise<Set<string>> {
  const { controlPlane } = migration.installation;
  const rendered = await readRendered(migration, manager);
  const isReset = (name: string): boolean => {
    const ref = {
      cluster: manager.cluster,
      group: 'argoproj.io',
      kind: 'AppProject',
      namespace: controlPlane.namespace,
      name,
    };
    const manifest = rendered.is === 'known' ? rendered.value.get(keyOf(ref)) : undefined;
    return !manifest || isReplaced(manager, manifest) || dig(manifest, 'spec', 'syncWindows') !== undefined;
  };
  return new Set(managedProjects(controlPlane, manager).filter(isReset));
}

export interface HoldWindow {
  window: SyncWindow;
  /** A warning, if the window stops another app too. */
  findings: Finding[];
}

/** The window that holds an app, narrowed by destination where another app of its project has the same bare name. */
export function windowFor(
  installation: Installation,
  app: App,
  { reason, since = installation.session.ports.clock.now() }: Omit<Hold, 'app'>,
  apps: App[],
  projects: Project[],
): HoldWindow {
  const namesakes = apps.filter(
    (other) => other.shortName === app.shortName && other.project === app.project && other !== app,
  );
  const own = ownWindows(installation, app, projects);
  const window = holdWindow(app, { reason, since }, own, namesakes.length > 0 && atLeast(installation.version, 3, 0));
  const caught = namesakes.filter((other) => appliesTo(window, other)).map(({ name }) => name);
  const message = `The hold on ${app.name} also stops ${listSome(caught)}.`;
  return { window, findings: caught.length > 0 ? [finding('hold-ambiguous', message, { app: app.name })] : [] };
}

export async function liftHolds(controlPlane: ControlPlane, projects: Project[], names: Set<string>): Promise<void> {
  const { session } = controlPlane;
  const lifted = (window: SyncWindow): boolean => names.has(holdOf(window)?.app ?? '');
  const holding = projects.filter((project) => holdsIn([project]).some(({ app }) => names.has(app)));
  await session.forEach(holding, ({ metadata }) =>
    editWindows(controlPlane, metadata.name, (windows) => windows.filter((window) => !lifted(window))),
  );
}

/**
 * Frees the owner of argocd-cm, and the project managers that were held for its sake. If the owner would itself sync
 * another app's hold away, it stays held for that.
 */
export async function liftOwnerHold(migration: Migration): Promise<void> {
  const { installation, record } = migration;
  const { controlPlane } = installation;
  const freed = new Set(record.holds.filter(({ reason }) => isOnOwner(reason)).map(({ app }) => app));
  if (freed.size === 0) return;
  const [{ apps }, projects] = await Promise.all([listApps(controlPlane), listProjects(controlPlane)]);
  const reasons = new Map(record.holds.map(({ app, reason }) => [app, reason]));
  const lasting = new Map<App, Hold['reason']>();
  for (const app of apps) {
    const reason = reasons.get(app.name);
    if (reason && !isOnOwner(reason)) lasting.set(app, reason);
  }
  await holdProjectManagers(migration, apps, lasting);

  for (const app of lasting.keys()) {
    freed.delete(app.name);
    if (reasons.get(app.name) !== 'settings') continue;
    const since = record.holds.find((hold) => hold.app === app.name)?.since;
    const { window, findings } = windowFor(installation, app, { reason: 'project', since }, apps, projects);
    record.replace('ambiguous', app.name, findings);
    await editWindows(controlPlane, app.project, (windows) =>
      windows.map((old) => (holdOf(old)?.app === app.name ? { ...window, duration: old.duration } : old)),
    );
  }
  await liftHolds(controlPlane, projects, freed);
  await reportHolds(migration);
  await wakeApps(
    controlPlane,
    apps.filter(({ name }) => freed.has(name)),
  );
}

/** Reads the holds from the cluster, which alone knows which have been released since. */
export async function reportHolds(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  projects?: Project[],
): Promise<void> {
  const { controlPlane } = installation;
  record.holds = holdsIn(projects ?? (await listProjects(controlPlane)));
  record.report('holds', record.holds.map(holdFinding));
}
