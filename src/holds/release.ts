import { known, unknown, type Reading } from '../common/reading.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { isAccepted } from '../findings/accept.ts';
import { liftFreeze, wakeApps } from '../freeze/projects.ts';
import { listApps, settingsOwner } from '../installation/apps.ts';
import { readSettingsMap, type ControlPlane } from '../installation/control-plane.ts';
import { managedProjects, managersOf, needOf, type Need } from '../installation/project-managers.ts';
import { frozenProjects, listProjects, returnWindows } from '../installation/projects.ts';
import { refreshApps } from '../installation/refresh.ts';
import type { KubeObject } from '../kube/object.ts';
import { manifestsAgree, matchesGit } from '../setting/git-agrees.ts';
import type { App } from '../tracking/app.ts';
import type { Resource } from '../tracking/application.ts';
import { isProject } from '../tracking/auto-sync.ts';
import { dataOf, keepersOf } from '../tracking/settings.ts';
import { hasNotes, isUnreturned } from '../tracking/window-owners.ts';
import {
  hasPermanentFreeze,
  holdsIn,
  isOurs,
  windowsOf,
  type Hold,
  type HoldReason,
  type Project,
  type SyncWindow,
} from '../tracking/windows.ts';
import { isClosing, liftHolds, writeHolds } from './holds.ts';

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
  const scene = { projects, apps, configMap, holds, names, thaws };
  // A manager is closed only for as long as another hold needs that.
  const closed = apps.filter((app) => reasonOf(scene, app) === 'project');
  const needs = needsAfter(scene, new Set()).filter((need) => !closed.some(({ name }) => name === need.app));
  const needed = await managersOf(controlPlane, needs, closed, () => true);
  for (const app of closed) if (!needed.has(app)) names.add(app.name);
  return scene;
}

export const liftsFlipFreeze = ({ thaws, projects }: Scene): boolean =>
  thaws.length > 0 && hasPermanentFreeze(projects);

const isFreed = (scene: Scene, app: App): boolean => scene.names.has(app.name) || scene.thaws.includes(app.project);

const reasonOf = ({ holds }: Scene, app: App): HoldReason | undefined =>
  holds.find((hold) => hold.app === app.name)?.reason;

/** The apps that would be set free, and could then undo the flip. */
function ownersIn(controlPlane: ControlPlane, scene: Scene): App[] {
  return scene.apps.filter(
    (app) =>
      (scene.names.has(app.name) || (liftsFlipFreeze(scene) && isFreed(scene, app))) &&
      (reasonOf(scene, app) === 'settings' || entryForSettings(controlPlane, scene, app)),
  );
}

function entryForSettings(controlPlane: ControlPlane, { configMap }: Scene, app: App): Resource | undefined {
  return settingsOwner({ controlPlane, settings: keepersOf(configMap) }, [app])?.resource;
}

/** What would be lifted, and what stays, by a comparison that Argo CD has just made. */
export interface Look extends Scene {
  kept: Kept[];
  /** The apps that it did not get to. Their status says nothing. */
  stale: Set<string>;
}

/** An app's last comparison may be older than the flip or than a commit, so this asks for one first. */
export async function look(controlPlane: ControlPlane, wanted: string[] | 'all'): Promise<Look> {
  const before = await readScene(controlPlane, wanted);
  const apps = [
    ...new Set([...before.apps.filter(({ name }) => before.names.has(name)), ...ownersIn(controlPlane, before)]),
  ];
  const silent = await refreshApps(controlPlane, apps, {
    silenceMs: Math.min(controlPlane.session.timeoutMs, REFRESH_MS),
  });
  const stale = new Set(
    [...silent, ...apps.filter(({ paused, deleting }) => paused || deleting)].map(({ name }) => name),
  );
  const scene = await readScene(controlPlane, wanted);
  const owners = await keptOwners(controlPlane, scene, stale);
  return { ...scene, stale, kept: [...owners, ...(await keptOthers(controlPlane, scene, owners))] };
}

/** The owners of argocd-cm whose Git is not seen to agree with it. */
async function keptOwners(controlPlane: ControlPlane, scene: Scene, stale: Set<string>): Promise<Kept[]> {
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
  const entry = entryForSettings(controlPlane, scene, app);
  if (!entry) return app.compared ? known(true) : unknown('Argo CD cannot render or compare the app');
  const shown = matchesGit(app, entry, scene.configMap, scene.configMap);
  // A freeze never waits for the argocd CLI, which may be as dead as the run that left it.
  if ((shown.is === 'known' && shown.value) || !app.compared || scene.thaws.length > 0) return shown;
  const rendered = await manifestsAgree(controlPlane, app, entry);
  return rendered.is === 'known' ? rendered : shown;
}

/** The apps that must stay held for a reason other than argocd-cm, given the owners that do. */
async function keptOthers(controlPlane: ControlPlane, scene: Scene, owners: Kept[]): Promise<Kept[]> {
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
  const accepted = session.options.accepted ?? [];
  const freed = scene.apps.filter((app) => isFreed(scene, app) && !kept.has(app.name));
  const isAtRisk = (app: App, need: Need): boolean =>
    !isAccepted(accepted, { code: 'hold-at-risk', app: need.app }) &&
    wouldReset(controlPlane, scene, app, need.project);
  for (const [{ name }, needs] of await managersOf(controlPlane, needsAfter(scene, kept), freed, isAtRisk)) {
    const rules = needs.flatMap(({ app }) => (app ? `hold-at-risk=${app}` : 'hold-at-risk'));
    const projects = listSome([...new Set(needs.map(({ project }) => project))]);
    const because = `it manages the AppProject ${projects}, and a sync could remove the holds that stay there. To take that risk, add --accept ${rules.join()}`;
    kept.set(name, { app: name, reason: 'project', because });
  }
  return [...kept.values()].filter((one) => !owners.includes(one));
}

/** The windows that will still be there. */
function needsAfter(scene: Scene, kept: { has(name: string): boolean }): Need[] {
  const frozen = scene.thaws.length > 0 ? [] : frozenProjects(scene.projects);
  const held = scene.apps.filter((app) => kept.has(app.name) || (reasonOf(scene, app) && !scene.names.has(app.name)));
  return [...frozen.map(({ metadata }) => ({ project: metadata.name })), ...held.map(needOf)];
}

function wouldReset(controlPlane: ControlPlane, scene: Scene, app: App, name: string): boolean {
  const project = scene.projects.find(({ metadata }) => metadata.name === name);
  const entry = app.resources.find(
    (one) => isProject(one) && one.namespace === controlPlane.namespace && one.name === name,
  );
  if (!project || !entry) return false;
  // A comparison from before the freeze says nothing about our windows.
  if (reasonOf(scene, app) === 'project' || !scene.names.has(app.name)) return true;
  const shown = matchesGit(app, entry, project, scene.configMap);
  return shown.is !== 'known' || !shown.value;
}

/** Holds what must be held before it frees anything, so that no such app is free for a moment. */
export async function lift(controlPlane: ControlPlane, scene: Look): Promise<Finding[]> {
  const { projects, apps, names, thaws, configMap, kept, holds } = scene;
  const reasons = new Map(kept.map(({ app, reason }) => [app, reason]));
  // Without Argo CD's version no window is narrowed. Any project may be a global one, whose allow windows must stay shut.
  const ownWindows = (app: App): SyncWindow[] =>
    projects
      .filter(({ metadata }) => metadata.name === app.project || dataOf(configMap).globalProjects)
      .flatMap(windowsOf)
      .filter((window) => !isOurs(window));
  const placing = { controlPlane, apps, ownWindows };
  const guarding = await managersOf(controlPlane, needsAfter(scene, reasons), apps, () => true);
  const findings: Finding[] = [];
  for (const app of apps) {
    const reason = reasons.get(app.name);
    if (!reason || names.has(app.name)) continue;
    findings.push(...(await writeHolds(placing, app.project, [{ app, reason, guards: guarding.has(app) }], 'stay')));
  }
  const freed = new Set([...names].filter((name) => !reasons.has(name)));
  await liftHolds(controlPlane, projects, freed);
  // A manager that stays held for a reason of its own is open to people again once no other hold needs it closed.
  for (const app of apps.filter(
    (one) => !freed.has(one.name) && !guarding.has(one) && managedProjects(controlPlane, one).length > 0,
  )) {
    const { closed, reason } = holds.find((hold) => hold.app === app.name) ?? {};
    if (closed && reason && !isClosing(placing, { app, reason })) {
      await writeHolds(placing, app.project, [{ app, reason }], 'stay');
    }
  }
  // The note of a project's owners outlasts a hold that someone else has removed.
  for (const { metadata } of projects.filter((project) => hasNotes(project) && isUnreturned(project))) {
    await returnWindows(controlPlane, metadata.name);
  }
  if (thaws.length > 0) await liftFreeze(controlPlane, apps);
  await wakeApps(
    controlPlane,
    apps.filter(({ name }) => freed.has(name)),
  );
  return findings;
}
