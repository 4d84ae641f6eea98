import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { wakeApps } from '../freeze/projects.ts';
import { byName, listApps, settingsOwner } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { ownName } from '../installation/lease.ts';
import { managersOf, needOf } from '../installation/project-managers.ts';
import { editWindows, listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, nameOf } from '../kube/object.ts';
import { ownWindows } from '../sync/route.ts';
import { resourceRef, type App } from '../tracking/app.ts';
import { outOfSyncKeys, turnedOutOfSync } from '../tracking/auto-sync.ts';
import { TOOL } from '../tracking/id.ts';
import { atLeast, type Version } from '../tracking/settings.ts';
import {
  appliesTo,
  holdOf,
  holdsIn,
  holdWindow,
  isGuarded,
  needsClosedWindow,
  isOurs,
  withHolds,
  type HoldReason,
  type Project,
  type SyncWindow,
} from '../tracking/windows.ts';
import { byManifests } from './managers.ts';
import { HOLD_SORTS } from './sorts.ts';
import { reportHolds, stopWatching } from './watch.ts';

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
  /** From 3.0 a window can match by name and destination together, and from 3.1 it has a description. */
  version?: Version;
}

/** A hold that is wanted. It `guards` if the app's sync could remove another window of ours. */
export interface Held {
  app: App;
  reason: HoldReason;
  guards?: boolean;
}

/** Whether a hold has to stop manual syncs too. */
export const isClosing = (placing: Placing, { app, guards }: Held): boolean =>
  Boolean(guards) || needsClosedWindow(app) || isGuarded(app, placing.ownWindows(app));

function descriptionOf(reason: HoldReason): string {
  const who = ownName()
    .replace(/ pid \d+$/, '')
    .replace(/[^ -~]/g, '?')
    .slice(0, 80);
  return `Held by ${who} with ${TOOL}: ${HOLD_SORTS[reason].because}. Ask them before you sync it or remove this.`;
}

export function placingIn(installation: Installation, apps: App[], projects: Project[]): Placing {
  const { controlPlane, version } = installation;
  return {
    controlPlane,
    apps,
    ownWindows: (app) => ownWindows(installation, app, projects),
    version,
  };
}

/**
 * Gives these apps of one project their holds, in one patch, so that none is free for a moment. Our other windows there
 * stay or go. It resolves with a warning for each hold that stops an app of the same bare name too.
 */
export async function writeHolds(
  placing: Placing,
  project: string,
  holds: Held[],
  others: 'stay' | 'go',
): Promise<Finding[]> {
  const { controlPlane, apps, version } = placing;
  const isFrom = (minor: number): boolean => version !== undefined && atLeast(version, 3, minor);
  let findings: Finding[] = [];
  await editWindows(controlPlane, project, (present) => {
    findings = [];
    const earlier = new Map(present.flatMap((window) => holdOf(window) ?? []).map(({ app, since }) => [app, since]));
    const windows = holds.map((held) => {
      const { app, reason } = held;
      const namesakes = apps.filter(
        (other) => other.shortName === app.shortName && other.project === project && other.name !== app.name,
      );
      const since = earlier.get(app.name) ?? controlPlane.session.ports.clock.now();
      const window = holdWindow(
        app,
        { reason, since, closed: isClosing(placing, held) },
        isFrom(0) && namesakes.length > 0,
      );
      const caught = namesakes.filter((other) => appliesTo(window, other)).map(({ name }) => name);
      const message = `The hold on ${app.name} also stops ${listSome(caught)}.`;
      if (caught.length > 0) findings.push(finding('hold-ambiguous', message, { app: app.name }));
      return isFrom(1) ? { ...window, description: descriptionOf(reason) } : window;
    });
    const isReplaced = (window: SyncWindow): boolean => holds.some(({ app }) => app.name === holdOf(window)?.app);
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
 * Frees the owner of argocd-cm, and the project managers that were closed for its sake. If the owner would itself sync
 * another app's hold away, it stays closed for that, and this resolves with a finding that says so.
 */
export async function liftOwnerHold(migration: Migration): Promise<Finding[]> {
  const { installation, record } = migration;
  const { controlPlane } = installation;
  const holds = new Map(record.holds.map((hold) => [hold.app, hold]));
  const freed = new Set(
    record.holds.filter(({ reason }) => reason === 'settings' || reason === 'project').map(({ app }) => app),
  );
  if (freed.size === 0) return [];
  const [{ apps }, projects] = await Promise.all([listApps(controlPlane), listProjects(controlPlane)]);
  const lasting = apps.filter(({ name }) => holds.has(name) && !freed.has(name));
  const managers = await managersOf(controlPlane, lasting.map(needOf), apps, byManifests(migration));
  const found: Finding[] = [];
  for (const app of managers.keys()) {
    freed.delete(app.name);
    if (holds.get(app.name)?.reason !== 'settings') continue;
    const held = { app, reason: 'project', guards: true } as const;
    record.replace(
      'ambiguous',
      app.name,
      await writeHolds(placingIn(installation, apps, projects), app.project, [held], 'stay'),
    );
    found.push(
      finding(
        'commit-not-applied',
        `${app.name} has the setting in Git, but stays closed to syncs, so that commit is not applied yet.`,
        { app: app.name },
      ),
    );
  }
  await stopWatching(migration);
  await liftHolds(controlPlane, projects, freed);
  await reportHolds(migration, apps);
  await wakeApps(
    controlPlane,
    apps.filter(({ name }) => freed.has(name)),
  );
  return found;
}
