import { known, type Reading, unknown } from '../common/reading.ts';
import { listSome } from '../common/text.ts';
import { isAccepted } from '../findings/accept.ts';
import { listApps } from '../installation/apps.ts';
import { refreshApps } from '../installation/refresh.ts';
import { type ControlPlane, readSettingsMap } from '../installation/control-plane.ts';
import { editWindows, frozenProjects, listProjects } from '../installation/projects.ts';
import type { KubeObject } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import { isProject } from '../tracking/holds.ts';
import { dataOf } from '../tracking/settings.ts';
import {
  hasPermanentFreeze,
  type Hold,
  holdOf,
  holdsIn,
  holdWindow,
  isOurs,
  type Project,
  windowsOf,
  withHolds,
} from '../tracking/windows.ts';
import { liftFreeze, wakeApps } from './freeze.ts';
import { liftHolds } from './holds.ts';
import { manifestsAgree, matchesGit, settingsEntry } from './release-check.ts';

/** A controller that is down must not keep a freeze in place for long. */
const REFRESH_MS = 30_000;

/** What the operator asked to have lifted, in the cluster as it was read at one moment. */
export interface Scene {
  projects: Project[];
  apps: App[];
  configMap: KubeObject;
  holds: Hold[];
  /** The apps whose holds are to go. */
  names: Set<string>;
  /** The projects whose freeze is to go. */
  thaws: string[];
}

/** An app that stays held, or is held in the place of the freeze. */
export interface Kept extends Hold {
  because: string;
}

export async function readScene(controlPlane: ControlPlane, wanted: string[] | 'all'): Promise<Scene> {
  const [projects, { apps }, configMap] = await Promise.all([
    listProjects(controlPlane),
    listApps(controlPlane),
    readSettingsMap(controlPlane),
  ]);
  const holds = holdsIn(projects);
  const names = new Set(holds.map(({ app }) => app).filter((app) => wanted === 'all' || wanted.includes(app)));
  const thaws = wanted === 'all' ? frozenProjects(projects).map(({ metadata }) => metadata.name) : [];
  return { projects, apps, configMap, holds, names, thaws };
}

export const liftsFlipFreeze = ({ thaws, projects }: Scene): boolean =>
  thaws.length > 0 && hasPermanentFreeze(projects);

const isFreed = (scene: Scene, app: App): boolean => scene.names.has(app.name) || scene.thaws.includes(app.project);

const reasonOf = ({ holds }: Scene, app: App): Hold['reason'] | undefined =>
  holds.find((hold) => hold.app === app.name)?.reason;

/** The apps that would be set free, and could then undo the flip. */
export function ownersIn(controlPlane: ControlPlane, scene: Scene): App[] {
  return scene.apps.filter(
    (app) =>
      (scene.names.has(app.name) || (liftsFlipFreeze(scene) && isFreed(scene, app))) &&
      (reasonOf(scene, app) === 'settings' || settingsEntry(controlPlane, app, scene.configMap)),
  );
}

/** Has Argo CD compare these apps with Git as it is now. Resolves with the names of those that it did not get to. */
export async function compareAfresh(controlPlane: ControlPlane, apps: App[]): Promise<Set<string>> {
  const silenceMs = Math.min(controlPlane.session.timeoutMs, REFRESH_MS);
  const silent = await refreshApps(controlPlane, apps, { silenceMs });
  return new Set([...silent, ...apps.filter(({ paused, deleting }) => paused || deleting)].map(({ name }) => name));
}

/** The owners of argocd-cm whose Git is not seen to agree with it. */
export async function keptOwners(controlPlane: ControlPlane, scene: Scene, stale: Set<string>): Promise<Kept[]> {
  const kept: Kept[] = [];
  for (const app of ownersIn(controlPlane, scene)) {
    const agrees = stale.has(app.name)
      ? unknown('Argo CD did not compare the app')
      : await gitAgrees(controlPlane, scene, app);
    if (agrees.is === 'known' && agrees.value) continue;
    const doubt = agrees.is === 'known' ? 'its Git differs' : `its Git could not be checked (${agrees.because})`;
    const because = `it manages argocd-cm and ${doubt}, so a sync could undo the flip`;
    kept.push({ app: app.name, reason: 'settings', because });
  }
  return kept;
}

async function gitAgrees(controlPlane: ControlPlane, scene: Scene, app: App): Promise<Reading<boolean>> {
  const entry = settingsEntry(controlPlane, app, scene.configMap);
  if (!entry) return app.compared ? known(true) : unknown('Argo CD cannot render or compare the app');
  const shown = matchesGit(app, entry, scene.configMap, scene.configMap);
  // A freeze never waits for the argocd CLI, which may be as dead as the run that left it.
  if ((shown.is === 'known' && shown.value) || !app.compared || scene.thaws.length > 0) return shown;
  const rendered = await manifestsAgree(controlPlane, app, entry);
  return rendered.is === 'known' ? rendered : shown;
}

/** The apps that must stay held for a reason other than argocd-cm, given the owners that do. */
export function keptOthers(controlPlane: ControlPlane, scene: Scene, owners: Kept[]): Kept[] {
  const { session } = controlPlane;
  const kept = new Map(owners.map((one) => [one.app, one]));
  for (const { name } of scene.apps.filter((app) => scene.names.has(app.name) && !app.deleting)) {
    const cutOff = scene.holds.some(({ app, reason }) => app === name && reason === 'unreachable');
    if (!cutOff || isAccepted(session.options.accepted ?? [], { code: 'cluster-unreachable', app: name })) continue;
    const because =
      'its objects are not migrated, so a sync could wipe their labels and a prune would miss them. ' +
      `If its cluster is gone for good, add --accept cluster-unreachable=${name}`;
    kept.set(name, { app: name, reason: 'unreachable', because });
  }
  // Each manager that stays held can make its own project need another.
  for (let size = -1; size !== kept.size;) {
    size = kept.size;
    const guarded = guardedProjects(scene, kept);
    for (const app of scene.apps.filter((one) => isFreed(scene, one) && !kept.has(one.name))) {
      const reset = guarded.filter((project) => wouldReset(controlPlane, scene, app, project));
      if (reset.length === 0) continue;
      const names = listSome(reset.map(({ metadata }) => metadata.name));
      const because = `it manages the AppProject ${names}, and a sync could remove the holds that stay there`;
      kept.set(app.name, { app: app.name, reason: 'project', because });
    }
  }
  return [...kept.values()].filter((one) => !owners.includes(one));
}

/** The projects that will still have a hold. */
function guardedProjects({ projects, apps, names }: Scene, kept: Map<string, Kept>): Project[] {
  const homes = new Set(apps.filter(({ name }) => kept.has(name)).map(({ project }) => project));
  return projects.filter(
    (project) => homes.has(project.metadata.name) || holdsIn([project]).some(({ app }) => !names.has(app)),
  );
}

function wouldReset(controlPlane: ControlPlane, scene: Scene, app: App, project: Project): boolean {
  const entry = app.resources.find(
    (one) => isProject(one) && one.namespace === controlPlane.namespace && one.name === project.metadata.name,
  );
  if (!app.automated || !entry) return false;
  // A comparison from before the freeze says nothing about our windows.
  if (reasonOf(scene, app) === 'project' || !scene.names.has(app.name)) return true;
  const shown = matchesGit(app, entry, project, scene.configMap);
  return shown.is !== 'known' || !shown.value;
}

/** Holds what must be held before it frees anything, so that no such app is free for a moment. */
export async function lift(controlPlane: ControlPlane, scene: Scene, kept: Kept[]): Promise<void> {
  const { projects, apps, names, thaws, configMap } = scene;
  const reasons = new Map(kept.map(({ app, reason }) => [app, reason]));
  const since = controlPlane.session.ports.clock.now();
  for (const app of apps) {
    const reason = reasons.get(app.name);
    if (!reason || names.has(app.name)) continue;
    // Any project may be a global one, whose allow windows the hold must not open.
    const ruling = projects.filter(({ metadata }) => metadata.name === app.project || dataOf(configMap).globalProjects);
    const own = ruling.flatMap(windowsOf).filter((window) => !isOurs(window));
    await editWindows(controlPlane, app.project, (windows) =>
      withHolds(
        windows.filter((window) => !holdOf(window)),
        [...windows.filter((window) => holdOf(window)), holdWindow(app, { reason, since }, own, false)],
      ),
    );
  }
  const freed = new Set([...names].filter((name) => !reasons.has(name)));
  await liftHolds(controlPlane, projects, freed);
  if (thaws.length > 0) await liftFreeze(controlPlane, apps);
  await wakeApps(
    controlPlane,
    apps.filter(({ name }) => freed.has(name)),
  );
}
