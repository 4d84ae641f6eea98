import { commandLine } from '../cluster/commands.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import { finding } from '../findings/catalogue.ts';
import { byName } from '../installation/apps.ts';
import type { Run } from '../installation/installation.ts';
import { managedProjects } from '../installation/project-managers.ts';
import { listProjects } from '../installation/projects.ts';
import { argumentsOf } from '../options/suggestion.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import type { App } from '../tracking/app.ts';
import { isArgoManager } from '../tracking/difference.ts';
import { TOOL } from '../tracking/id.ts';
import { isUnreturned, writersOf } from '../tracking/window-owners.ts';
import { holdsIn, type Hold, type Project } from '../tracking/windows.ts';
import { holdFinding } from './sorts.ts';

// Anyone who writes a project can end its holds. So the checkpoint lists them, and a hold that goes by no command of ours
// is reported until `release` acknowledges that.

type Watched = NonNullable<Checkpoint['holds']>;

/** The holds that are in the cluster now, and those that have vanished from apps that still exist. */
export function watched(earlier: Watched = [], present: Hold[], apps: App[]): Watched {
  const [held, names] = [new Set(present.map(({ app }) => app)), byName(earlier.length > 0 ? apps : [])];
  const gone = earlier.filter(({ app, vanished }) => names.has(app) && (vanished ?? !held.has(app)));
  const others = present.filter(({ app }) => !gone.some((one) => one.app === app));
  return [...gone.map((hold) => ({ ...hold, vanished: true })), ...others.map(({ closed, ...hold }) => hold)];
}

export const vanishedIn = (holds: Watched = []): Hold[] => holds.filter(({ vanished }) => vanished);

/** What there is to say about the holds and our other traces in these projects. */
export function holdFindings(holds: Watched, projects: Project[], apps: App[]): Finding[] {
  const present = holdsIn(projects);
  const vanished = vanishedIn(holds).map(({ app: name, since = 0 }) => {
    const app = apps.find((one) => one.name === name);
    const last = app?.lastOperation?.finishedAt;
    const synced =
      Date.parse(last ?? '') >= since
        ? `It has synced since it was held, last at ${last}`
        : 'It has not synced since it was held';
    const back = present.some((hold) => hold.app === name) ? ', and is held again' : '';
    const message = `The hold on ${name} was removed from the AppProject ${app?.project}, and not by a \`release\` from this state folder. ${synced}${back}.`;
    return finding('hold-vanished', message, {
      app: name,
      commands: [commandLine([TOOL, 'release', ...argumentsOf({}, [name])])],
    });
  });
  const unreturned = projects
    .filter(isUnreturned)
    .map(({ metadata: { name } }) =>
      finding('windows-still-ours', `${TOOL} is still a field manager of the sync windows of the AppProject ${name}.`),
    );
  return [...present.map(holdFinding), ...vanished, ...unreturned];
}

/** Reads the holds from the cluster, and compares them with those that the checkpoint lists. */
export async function reportHolds({ installation, record }: Run, apps: App[], listed?: Project[]): Promise<void> {
  const projects = listed ?? (await listProjects(installation.controlPlane));
  record.holds = holdsIn(projects);
  record.unreturned = projects.filter(isUnreturned);
  record.checkpoint.holds = watched(record.checkpoint.holds, record.holds, apps);
  record.report('holds', holdFindings(record.checkpoint.holds, projects, apps));
  record.keep('threats', (found) => record.holds.some(({ app }) => app === found.app));
}

/** Comes before we lift holds ourselves, so that a kill cannot make one pass for vanished. `reportHolds` watches again. */
export async function stopWatching({ installation, record }: Run): Promise<void> {
  const { holds = [] } = record.checkpoint;
  record.checkpoint.holds = vanishedIn(holds);
  if (holds.some(({ vanished }) => !vanished)) await installation.session.save(record);
}

/** Names what could still end each hold, and the apps that have to wait for it. */
export async function reportThreats(run: Run, apps: App[]): Promise<void> {
  const { controlPlane } = run.installation;
  const projects = await listProjects(controlPlane);
  await reportHolds(run, apps, projects);
  const closed = new Set(run.record.holds.filter((hold) => hold.closed).map(({ app }) => app));
  const managers = apps.filter((app) => managedProjects(controlPlane, app).length > 0);
  const [names, sets] = [byName(apps), groupBy(apps, ({ set, rolling }) => rolling && set)];
  const found = projects.flatMap((project) => {
    const own = managers.filter((app) => managedProjects(controlPlane, app).includes(project.metadata.name));
    const tools = writersOf(project).flatMap(({ manager = '' }) =>
      own.length > 0 && isArgoManager(manager) ? [] : manager,
    );
    const others = [...new Set(tools)].map((tool) =>
      tool === 'argocd-server' ? "Argo CD's API (as its CLI and Terraform's provider use it)" : tool,
    );
    return holdsIn([project]).flatMap(({ app: name }) => {
      const writers = [
        ...own.flatMap((app) => (closed.has(app.name) || app.name === name ? [] : `the app ${app.name}`)),
        ...others,
      ];
      const { set = '', rolling } = names.get(name) ?? {};
      // Where the steps are not known, any other app of the set may come later.
      const later = (sets.get(set) ?? []).filter(
        (app) => app.name !== name && !(Number(app.rolling?.step) <= Number(rolling?.step)),
      );
      const risk = `The AppProject ${project.metadata.name} is written by ${listSome(writers, 10)}, whose next write may end the hold on ${name}.`;
      const stall = `While ${name} is held, the ApplicationSet ${set} may not go on to ${listSome(
        later.map((app) => app.name),
        10,
      )}.`;
      return [
        ...(writers.length > 0 ? [finding('hold-at-risk', risk, { app: name })] : []),
        ...(later.length > 0 ? [finding('hold-stalls-rollout', stall, { app: name })] : []),
      ];
    });
  });
  run.record.report('threats', found);
}
