import { isDeepStrictEqual } from 'node:util';
import { APP_CODES } from '../src/apps/codes.ts';
import { toSyncAgain } from '../src/apps/sync/requests.ts';
import { AUDIT_CODES } from '../src/audit/codes/index.ts';
import { APP_PROJECT } from '../src/cluster/ports.ts';
import { nameOf, type ManagedFields } from '../src/common/kube-object.ts';
import { commandLine, listSome, pluralise } from '../src/common/text.ts';
import { dig, isRecord } from '../src/common/values.ts';
import { findingsOf, warning, type Finding } from '../src/findings/finding.ts';
import { listApps, settingsOwner, type SettingsOwner } from '../src/installation/apps.ts';
import { listProjects, readProject, type ControlPlane } from '../src/installation/control-plane.ts';
import { missingToRelease, requireAll } from '../src/installation/permissions.ts';
import { refreshApps, requestRefresh } from '../src/installation/refresh.ts';
import { argumentsOf, type Suggestion } from '../src/state/options/run-options.ts';
import { resourceRef, type App } from '../src/tracking/app.ts';
import {
  autoSyncWork,
  awaitsAutoSync,
  isKeptBackByName,
  isProject,
  turnedOutOfSync,
} from '../src/tracking/auto-sync.ts';
import { isSameWriter, owns } from '../src/tracking/difference.ts';
import { matchesGlob } from '../src/tracking/glob.ts';
import { LAST_APPLIED, TOOL } from '../src/tracking/id.ts';
import { moveTo } from '../src/tracking/ladder.ts';
import { lastApplied } from '../src/tracking/marks.ts';
import type { Project, SyncWindow } from '../src/tracking/project.ts';
import { hasRule, type Keepers } from '../src/tracking/settings.ts';
import { windowsOf } from '../src/tracking/windows.ts';
import { settle, write } from './ladder.ts';
import type { Migration } from './step.ts';

// Releases up to 0.3.0 flipped under a deny window on every project, the freeze, and left a window on each app that
// would have synced itself, a hold. This file alone knows them, by an entry in `applications` that no app can match.

const FREEZE = `${TOOL}:freeze`;
const HOLD = `${TOOL}:hold:`;
const IN_DOUBT = 'it was not known what auto-sync would do because of the flip. See `argocd app diff`';
const HELD_BECAUSE = new Map([
  [
    'flip',
    'the flip turned it OutOfSync. If its chart renders a value at random, pin that first, or a sync replaces it',
  ],
  ['name', 'label tracking kept it from deploying. Check first that what Git has for it should be deployed'],
  ['settings', 'it manages argocd-cm, and would undo the flip. Commit the present tracking method to its Git first'],
  ['project', 'it manages an AppProject, and a sync could remove the holds there. Release those first, or with it'],
  ['unreachable', 'its cluster could not be reached. Restore that, and migrate its objects with `run` first'],
]);

export const WINDOW_CODES = {
  'freeze-left': warning({
    title: 'An earlier release has left deployments frozen',
    reason: 'Its deny window stops syncs in these projects.',
    fix: 'Go on with `argocd-retrack resume`, which puts the ignore rule in before it lifts the freeze. If that cannot be done, `argocd-retrack release --all` shows what auto-sync would deploy, and asks.',
    outcome: 'attention',
  }),
  'app-held': warning({
    title: 'An earlier release has left an app held',
    reason: 'Its deny window stops auto-sync, which would otherwise have acted only because of the migration.',
    fix: 'It depends on the reason, which `argocd-retrack status` gives. `release APP` shows what auto-sync will do, and asks.',
    outcome: 'attention',
  }),
  'windows-still-ours': warning({
    title: "A project's sync windows are still in our name",
    reason:
      'Version 0.2.0 stayed their field manager, as does a command that is killed while it lifts the last window. A server-side apply then conflicts, or leaves in force a window that was taken out of Git.',
    fix: '`argocd-retrack release --all` gives them back.',
    outcome: 'attention',
  }),
};

const finding = findingsOf({ ...WINDOW_CODES, ...AUDIT_CODES, ...APP_CODES });

export interface Hold {
  app: string;
  reason: string;
  /** When it was made, in milliseconds since 1970. A hold of version 0.1.0 does not say. */
  since?: number;
}

function holdOf({ applications = [] }: SyncWindow): Hold | undefined {
  const entry = applications.find((name) => name.startsWith(HOLD)) ?? '';
  const [reason = '', app, seconds] = entry.slice(HOLD.length).split(':');
  return app ? { app, reason, since: Number(seconds) * 1000 || undefined } : undefined;
}

const isFreeze = ({ applications = [] }: SyncWindow): boolean => applications.includes(FREEZE);
const isOurs = (window: SyncWindow): boolean => isFreeze(window) || holdOf(window) !== undefined;

export const holdsIn = (projects: Project[]): Hold[] => projects.flatMap(windowsOf).flatMap((one) => holdOf(one) ?? []);

export const frozenProjects = (projects: Project[]): string[] =>
  projects.filter((project) => windowsOf(project).some(isFreeze)).map(({ metadata }) => metadata.name);

/** A freeze had an end until its run came to the flip. */
export const isFrozenForFlip = (projects: Project[]): boolean =>
  projects.flatMap(windowsOf).some((window) => isFreeze(window) && window.schedule === '* * * * *');

export function oldWindowFindings(projects: Project[]): Finding[] {
  const frozen = frozenProjects(projects);
  const unreturned = projects.filter(isUnreturned).map(({ metadata }) => metadata.name);
  const until = isFrozenForFlip(projects) ? 'until it is lifted' : 'until it expires, 30 minutes after its run';
  const freeze = `A freeze stops syncs in ${pluralise(frozen.length, 'project')} ${until}: ${listSome(frozen)}.`;
  const field = `The sync windows of ${listSome(unreturned)} still have ${TOOL} as their field manager.`;
  return [
    ...(frozen.length > 0 ? [finding('freeze-left', freeze)] : []),
    ...holdsIn(projects).map(({ app, reason }) =>
      finding('app-held', `${app} is held: ${HELD_BECAUSE.get(reason) ?? IN_DOUBT}.`, {
        app,
        fix: '`release` shows what auto-sync will do, and asks before it lifts the hold.',
        commands: [commandLine([TOOL, 'release', ...argumentsOf({}, [app])])],
      }),
    ),
    ...(unreturned.length > 0 ? [finding('windows-still-ours', field)] : []),
  ];
}

/** The `release` that these findings call for, if any does. */
export function releaseSuggestions(findings: Finding[]): Suggestion[] {
  const held = findings.flatMap(({ code, app }) => (code === 'app-held' && app ? app : []));
  if (held.length > 3 || findings.some(({ code }) => code === 'freeze-left' || code === 'windows-still-ours')) {
    return [{ command: 'release', flags: { all: true } }];
  }
  return held.length > 0 ? [{ command: 'release', args: held }] : [];
}

/**
 * Lifts the freeze of a run that an earlier release left, once the ignore rule is in. It stays on the apps that would
 * sync themselves all the same, each of which is a blocker. It resolves with whether there is none.
 */
export async function liftOldFreeze(migration: Migration): Promise<boolean> {
  const { installation, record, inventory } = migration;
  const { settings } = installation;
  const { origin, goal } = record.checkpoint;
  if (!record.under('windows').some(({ code }) => code === 'freeze-left')) return true;
  const projects = await listProjects(installation);
  requireAll(await missingToRelease(installation));
  const { method } = settings;
  const hasIdsApplied = origin.method !== 'label' || inventory.items.some(({ appliedWithId }) => appliedWithId);
  const isAfterFlip = isFrozenForFlip(projects) && (method !== 'label' || hasIdsApplied);
  if (isAfterFlip && method !== 'annotation+label' && !hasRule(settings)) {
    await write(migration, moveTo(settings, { method, ignored: method === 'label' ? 'id' : 'label' }, goal));
    await settle(migration);
  }
  const held = new Set(holdsIn(projects).map(({ app }) => app));
  const isFreed = (app: App): boolean => Boolean(app.automated) && !app.deleting && !held.has(app.name);
  const asked = isAfterFlip ? inventory.apps.filter(isFreed) : [];
  const silent = new Set((await refreshApps(installation, asked)).map(({ name }) => name));
  const { apps } = await listApps(installation);
  const blockers = syncsAtRisk(installation, installation.settings, apps, {
    freed: isAfterFlip ? apps.filter(isFreed) : [],
    staying: held,
    stale: silent,
    because: (app) => flipEffectOn(migration, app, silent.has(app.name)),
    accepts: record.accepts,
  });
  for (const { name, parked, lastDeploy } of apps) {
    // When such an operation goes on, Argo CD takes the objects of the sync before it as done, and it succeeds.
    const message = `${parked?.by} asked for a sync of ${name} during the freeze, which may deploy nothing, and must sync again.`;
    const lost = parked ? [finding('sync-request-met', message, toSyncAgain(name))] : [];
    await record.noteLostRequests({ name, lastDeploy: lastDeploy + 1 }, lost);
  }
  const frozen = apps.filter(({ name }) => blockers.some(({ app }) => app === name));
  await liftWindows(installation, apps, { freezeBut: frozen, holds: new Set() });
  record.report({ windows: [...blockers, ...oldWindowFindings(await listProjects(installation))] });
  return record.blockers(blockers).length === 0;
}

/** What auto-sync would do to an app only because of the flip, as a clause. */
function flipEffectOn({ record }: Migration, app: App, isSilent: boolean): string | undefined {
  const { baseline = {}, origin } = record.checkpoint;
  const before = baseline[app.name];
  if (isSilent || app.paused || (!app.compared && before?.compared !== false)) {
    return 'Argo CD has not compared it since the flip, so what auto-sync would do is not known';
  }
  const work = autoSyncWork(app).filter((resource) => !isProject(resource));
  const turned = before?.compared ? turnedOutOfSync(app, baseline) : awaitsAutoSync(app) ? [] : work;
  const due = origin.method === 'label' && isKeptBackByName(app) ? work : work.filter((one) => turned.includes(one));
  const names = listSome(due.map((resource) => nameOf(resourceRef(app.cluster, resource))));
  return due.length > 0 ? `auto-sync would apply ${names}, and no commit explains that` : undefined;
}

/** Whether the owner's status shows argocd-cm as Synced, with no ignore rule of its own that could hide a difference. */
function isSeenSynced({ app, resource }: SettingsOwner): boolean {
  const hides = app.ignoreRules.some(({ kind = '*' }) => matchesGlob(kind, resource.kind));
  return resource.status === 'Synced' && app.compared && !hides;
}

interface Risks {
  /** The apps whose windows are to go, and the names of those whose windows stay. */
  freed: App[];
  staying: Set<string>;
  /** The apps that Argo CD did not compare when it was asked to. */
  stale: Set<string>;
  because?: (app: App) => string | undefined;
  accepts: (found: Finding) => boolean;
}

/** A blocker for each app that has to keep its window: it has a reason, would undo the flip, or would free another. */
export function syncsAtRisk(
  controlPlane: ControlPlane,
  keepers: Keepers,
  apps: App[],
  { freed, staying, stale, because, accepts }: Risks,
): Finding[] {
  const blockers = new Map<App, Finding>();
  const keep = (app: App, why: string | undefined): void => {
    const fix =
      'See what differs with `argocd app diff APP`, and make Git say what is live: pin a generated value, or commit what argocd-cm has now. If you accept this, auto-sync applies the difference.';
    const found = finding('flip-starts-sync', `${app.name} keeps its window: ${why}.`, { app: app.name, fix });
    if (why && !blockers.has(app) && !accepts(found)) blockers.set(app, found);
  };
  const owner = settingsOwner(controlPlane, keepers, freed);
  if (owner?.app.automated && (stale.has(owner.app.name) || !isSeenSynced(owner))) {
    keep(owner.app, 'it manages argocd-cm, and its Git is not seen to agree with that, so a sync could undo the flip');
  }
  for (const app of freed) keep(app, because?.(app));
  // A Set's iterator also visits what is added on the way.
  const guarded = new Set(apps.filter((app) => staying.has(app.name) || blockers.has(app)).map((app) => app.project));
  for (const project of guarded) {
    for (const app of freed.filter((one) => autoSyncWork(one).some((it) => isProject(it) && it.name === project))) {
      keep(app, `a sync of it could remove the windows that stay in the AppProject ${project}`);
      if (blockers.has(app)) guarded.add(app.project);
    }
  }
  return [...blockers.values()];
}

/**
 * Lifts the holds on these apps and, given `freezeBut`, the freeze on every app but those. It gives the field back
 * wherever no window of ours is left.
 */
export async function liftWindows(
  controlPlane: ControlPlane,
  apps: App[],
  { holds, freezeBut }: { holds: Set<string>; freezeBut?: App[] },
): Promise<void> {
  const { session, kube, namespace } = controlPlane;
  const edit = (
    name: string,
    change: (project: Project) => { managedFields?: ManagedFields[]; spec?: object } | false,
  ) =>
    session.retryOnConflict(async () => {
      const before = await readProject(controlPlane, name);
      const changed = before && change(before);
      if (!changed) return;
      const metadata = { resourceVersion: before.metadata.resourceVersion, managedFields: changed.managedFields };
      const target = { kind: APP_PROJECT, namespace, name };
      await kube.patch(target, { metadata, spec: changed.spec }, { metadataOnly: true, before });
    });
  const projects = await listProjects(controlPlane);
  const ours = projects.filter((project) => windowsOf(project).some(isOurs) || isUnreturned(project));
  await session.map(ours, async ({ metadata: { name } }) => {
    const frozen = freezeBut?.filter(({ project }) => project === name).map(({ shortName }) => shortName);
    await edit(name, (project) => {
      const windows = windowsOf(project).flatMap((window) => {
        if (!frozen || !isFreeze(window)) return holds.has(holdOf(window)?.app ?? '') ? [] : window;
        const left = frozen.filter((app) => window.applications?.some((entry) => entry === '*' || entry === app));
        return left.length > 0 ? { ...window, applications: [...left, FREEZE] } : [];
      });
      const spec = { syncWindows: windows.length > 0 ? windows : null };
      return !isDeepStrictEqual(windows, windowsOf(project)) && { spec, managedFields: withOwnersNoted(project) };
    });
    await edit(name, (project) => isUnreturned(project) && { managedFields: returned(project) });
  });
  // The controller does not notice that a window has gone until its next refresh, which can be minutes away.
  const thawed = freezeBut ? frozenProjects(projects) : [];
  const freed = apps.filter(({ name, project }) => holds.has(name) || thawed.includes(project));
  const waiting = freed.filter((app) => app.busy || autoSyncWork(app).length > 0);
  await requestRefresh(controlPlane, waiting);
}

// A project's windows are one field, so any write of ours takes the whole list from its field managers. That write
// leaves a note of each of them in `managedFields`, from which the list is given back.

const NOTE = `${TOOL}/`;
const FIELD = 'f:syncWindows';

const entriesOf = ({ metadata }: Project): ManagedFields[] => metadata.managedFields ?? [];
const isNote = ({ manager = '' }: ManagedFields): boolean => manager.startsWith(NOTE);
const ownsWindows = (entry: ManagedFields): boolean => owns(entry, ['spec', 'syncWindows']);
const weOwn = (project: Project): boolean => entriesOf(project).some((one) => one.manager === TOOL && ownsWindows(one));

function isUnreturned(project: Project): boolean {
  return (weOwn(project) || entriesOf(project).some(isNote)) && !windowsOf(project).some(isOurs);
}

function withOwnersNoted(project: Project): ManagedFields[] | undefined {
  const owners = entriesOf(project).filter((entry) => entry.manager !== TOOL && ownsWindows(entry));
  // The API server drops an entry that owns nothing.
  const notes = owners.map((entry) => ({ ...entry, manager: NOTE + entry.manager, fieldsV1: { 'f:spec': {} } }));
  return notes.length > 0 ? [...entriesOf(project).filter((entry) => !isNote(entry)), ...notes] : undefined;
}

/** Version 0.2.0 left no note. Then only last-applied can show who declares the windows. */
function heirsOf(project: Project): ManagedFields[] {
  const notes = entriesOf(project).filter(isNote);
  if (notes.length > 0) return notes.map((one) => ({ ...one, manager: one.manager?.slice(NOTE.length), fieldsV1: {} }));
  if (dig(lastApplied(project), 'spec', 'syncWindows') === undefined) return [];
  return entriesOf(project).filter(
    (entry) =>
      entry.operation !== 'Apply' && owns(entry, ['spec']) && owns(entry, ['metadata', 'annotations', LAST_APPLIED]),
  );
}

/** The project's `managedFields` without the notes, and with the windows handed from us to the heirs. */
function returned(project: Project): ManagedFields[] {
  const heirs = weOwn(project) ? heirsOf(project) : [];
  const present = entriesOf(project).filter((entry) => !isNote(entry));
  // A manager that owned nothing but the windows has lost its whole entry.
  const absent = heirs.filter((heir) => !present.some((entry) => isSameWriter(entry, heir)));
  const entries = [...present, ...absent].flatMap((entry) => {
    const isHeir = heirs.some((heir) => isSameWriter(entry, heir));
    if (!isHeir && entry.manager !== TOOL) return entry;
    const { 'f:spec': had, ...others } = isRecord(entry.fieldsV1) ? entry.fieldsV1 : {};
    const { [FIELD]: _, ...spec } = isRecord(had) ? had : {};
    if (isHeir) spec[FIELD] = {};
    const fieldsV1 = Object.keys(spec).length > 0 ? { ...others, 'f:spec': spec } : others;
    return Object.keys(fieldsV1).length > 0 ? { ...entry, fieldsV1 } : [];
  });
  // To the API server an empty list means no change.
  return entries.length > 0 ? entries : [{}];
}
