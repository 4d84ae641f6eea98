import { groupBy } from '../common/values.ts';
import { isInGit, type App } from '../tracking/app.ts';
import { isProject } from '../tracking/auto-sync.ts';
import type { ControlPlane } from './control-plane.ts';

/** A window of ours that has to stay: the hold on an app, or with no app, the freeze. */
export interface Need {
  project: string;
  app?: string;
}

export const needOf = ({ project, name }: App): Need => ({ project, app: name });

/**
 * An app that would sync a window of ours away has to be closed, by a window in its own project, and so on up. It
 * resolves with those apps among the candidates, each with the windows that it would remove. Its own is never among
 * them, or a root app would lock itself.
 */
export async function managersOf(
  controlPlane: ControlPlane,
  needs: Need[],
  candidates: App[],
  wouldReset: (manager: App, need: Need) => boolean | Promise<boolean>,
): Promise<Map<App, Need[]>> {
  const managing = candidates.flatMap((app) => managedProjects(controlPlane, app).map((project) => ({ app, project })));
  const byProject = groupBy(managing, ({ project }) => project);
  const found = new Map<App, Need[]>();
  const all = [...needs];
  // An array's iterator also visits what is added on the way.
  for (const need of all) {
    for (const { app } of byProject.get(need.project) ?? []) {
      if (app.name === need.app || !(await wouldReset(app, need))) continue;
      if (!found.has(app) && !needs.some((other) => other.app === app.name)) all.push(needOf(app));
      found.set(app, [...(found.get(app) ?? []), need]);
    }
  }
  return found;
}

/** The projects of this installation that an app has in Git, or may have once it renders again. */
export function managedProjects(controlPlane: ControlPlane, app: App): string[] {
  return app.resources
    .filter(
      (resource) =>
        isProject(resource) &&
        resource.namespace === controlPlane.namespace &&
        (!app.compared || isInGit(app, resource)),
    )
    .map(({ name }) => name);
}
