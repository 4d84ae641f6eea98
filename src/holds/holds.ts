import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { wakeApps } from '../freeze/projects.ts';
import { byName, listApps, settingsOwner } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { editWindows, listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, nameOf } from '../kube/object.ts';
import { ownWindows } from '../sync/route.ts';
import { resourceRef, type App } from '../tracking/app.ts';
import { outOfSyncKeys, turnedOutOfSync } from '../tracking/auto-sync.ts';
import { atLeast } from '../tracking/settings.ts';
import {
  appliesTo,
  holdOf,
  holdsIn,
  holdWindow,
  isOurs,
  withHolds,
  type HoldReason,
  type Project,
  type SyncWindow,
} from '../tracking/windows.ts';
import { byManifests, managersOf } from './managers.ts';
import { holdFinding } from './sorts.ts';

const isOnOwner = (reason: HoldReason): boolean => reason === 'settings' || reason === 'project';

/** The flip itself turns argocd-cm OutOfSync in the app that owns it. Whether Git agrees is a question of its own. */
export function withoutSettings(installation: Installation, app: App): App {
  const owner = settingsOwner(installation, [app]);
  return owner ? { ...app, resources: app.resources.filter((entry) => entry !== owner.resource) } : app;
}

/** A warning if the flip has turned an app OutOfSync, held or not. Its next sync would apply the difference. */
export function flipEffect({ installation, record }: Run, app: App): Finding[] {
  const turned = turnedOutOfSync(withoutSettings(installation, app), record.checkpoint.baseline ?? {});
  const related = turned.map((resource) => resourceRef(app.cluster, resource));
  const message = `${app.name} has been OutOfSync since the flip, over ${listSome(related.map(nameOf), 10)}.`;
  return related.length > 0 ? [finding('flip-out-of-sync', message, { app: app.name, related })] : [];
}

/** Drops that warning for each app that has since been synced, mended or deleted. */
export function dropSettledFlipEffects({ record, inventory }: Migration): void {
  const apps = byName(inventory.apps);
  const stands = ({ app: name = '', related = [] }: Finding): boolean => {
    const app = apps.get(name);
    if (!app?.compared) return app !== undefined;
    const outOfSync = new Set(outOfSyncKeys(app));
    return related.some((ref) => outOfSync.has(keyOf(ref)));
  };
  record.keep('flip-effects', stands);
}

/** What a hold's window depends on, besides its app. */
export interface Placing {
  controlPlane: ControlPlane;
  apps: App[];
  /** The windows that count for an app, less ours. */
  ownWindows(app: App): SyncWindow[];
  /** This Argo CD is known to match a window by name and destination together. */
  canNarrow: boolean;
}

export function placingIn(installation: Installation, apps: App[], projects: Project[]): Placing {
  const { controlPlane, version } = installation;
  return {
    controlPlane,
    apps,
    ownWindows: (app) => ownWindows(installation, app, projects),
    canNarrow: atLeast(version, 3, 0),
  };
}

/**
 * Gives these apps of one project their holds, in one patch, so that none is free for a moment. Our other windows there
 * stay or go. It resolves with a warning for each hold that stops an app of the same bare name too.
 */
export async function writeHolds(
  placing: Placing,
  project: string,
  holds: [App, HoldReason][],
  others: 'stay' | 'go',
): Promise<Finding[]> {
  const { controlPlane, apps, canNarrow } = placing;
  let findings: Finding[] = [];
  await editWindows(controlPlane, project, (present) => {
    findings = [];
    const earlier = new Map(present.flatMap((window) => holdOf(window) ?? []).map(({ app, since }) => [app, since]));
    const windows = holds.map(([app, reason]) => {
      const namesakes = apps.filter(
        (other) => other.shortName === app.shortName && other.project === project && other.name !== app.name,
      );
      const since = earlier.get(app.name) ?? controlPlane.session.ports.clock.now();
      const window = holdWindow(app, { reason, since }, placing.ownWindows(app), canNarrow && namesakes.length > 0);
      const caught = namesakes.filter((other) => appliesTo(window, other)).map(({ name }) => name);
      const message = `The hold on ${app.name} also stops ${listSome(caught)}.`;
      if (caught.length > 0) findings.push(finding('hold-ambiguous', message, { app: app.name }));
      return window;
    });
    const isReplaced = (window: SyncWindow): boolean => holds.some(([{ name }]) => name === holdOf(window)?.app);
    const kept = present.filter((window) => (others === 'stay' ? !isReplaced(window) : !isOurs(window)));
    return withHolds(
      kept.filter((window) => !holdOf(window)),
      [...kept.filter(holdOf), ...windows],
    );
  });
  return findings;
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
  const lasts = ({ name }: App): boolean => reasons.has(name) && !freed.has(name);
  const guarded = apps.filter(lasts).map(({ project }) => project);
  const managers = await managersOf(
    controlPlane,
    guarded,
    apps.filter((app) => !lasts(app)),
    byManifests(migration),
  );
  for (const app of managers.keys()) {
    freed.delete(app.name);
    if (reasons.get(app.name) !== 'settings') continue;
    record.replace(
      'ambiguous',
      app.name,
      await writeHolds(placingIn(installation, apps, projects), app.project, [[app, 'project']], 'stay'),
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
export async function reportHolds({ installation, record }: Run, projects?: Project[]): Promise<void> {
  const { controlPlane } = installation;
  record.holds = holdsIn(projects ?? (await listProjects(controlPlane)));
  record.report('holds', record.holds.map(holdFinding));
}
