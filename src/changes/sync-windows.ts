import type { Installation } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import { type App, isSubscription } from '../tracking/app.ts';
import type { Circumstances } from '../tracking/sync-rules.ts';
import {
  appliesTo,
  holdOf,
  isClosed,
  isOurs,
  type Project,
  type SyncWindow,
  windowsOf,
  withGlobalWindows,
} from '../tracking/windows.ts';

/** The windows that count for an app, less ours. */
export function ownWindows(installation: Installation, app: App, projects: Project[]): SyncWindow[] {
  return withGlobalWindows(app.project, projects, installation.settings).filter((window) => !isOurs(window));
}

/** What an app's project and the operator's flags say about syncing it. `projects` must hold the global ones too. */
export function circumstances(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  app: App,
  projects: Project[],
): Circumstances {
  const { session, version } = installation;
  const { sync, excluded } = record.checkpoint.choices;
  const project = projects.find(({ metadata }) => metadata.name === app.project);
  const now = session.ports.clock.now() + installation.clockSkewMs;
  return {
    held: (project ? windowsOf(project) : []).some((window) => holdOf(window) && appliesTo(window, app)),
    declinedBy: sync === 'none' ? '--sync none' : excluded.includes(app.name) ? '--exclude' : undefined,
    closed: isClosed(ownWindows(installation, app, projects), app, now),
    notifies: notifies(installation, app, project),
    version,
  };
}

/** Whether anyone is subscribed to an app: on the app, on its project, or in the notifications' own ConfigMap. */
function notifies({ subscribed, controlPlane }: Installation, app: App, project: Project | undefined): boolean {
  const onProject = Object.keys(project?.metadata.annotations ?? {}).some(isSubscription);
  return app.notifies || onProject || subscribed.has(controlPlane.namespace) || subscribed.has(app.namespace);
}
