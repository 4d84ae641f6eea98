import { APP_PROJECT } from '../cluster/ports.ts';
import type { Reading } from '../common/reading.ts';
import { dig, groupBy } from '../common/values.ts';
import { managedProjects } from '../freeze/projects.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, type KubeObject } from '../kube/object.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import type { App } from '../tracking/app.ts';
import { isReplaced } from '../tracking/apply.ts';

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

/** What an app's Git has for a project, if that can be read. */
export async function projectIn(
  migration: Migration,
  manager: App,
  name: string,
  read = new Map<App, Reading<Rendered>>(),
): Promise<KubeObject | undefined> {
  const rendered = read.get(manager) ?? (await readOrRefillManifests(migration, manager));
  read.set(manager, rendered);
  const ref = {
    ...APP_PROJECT,
    cluster: manager.cluster,
    namespace: migration.installation.controlPlane.namespace,
    name,
  };
  return rendered.is === 'known' ? rendered.value.get(keyOf(ref)) : undefined;
}

/** Tells from an app's manifests, which it reads once, whether a sync would replace the windows of a project. */
export function byManifests(migration: Migration): (manager: App, need: Need) => Promise<boolean> {
  const read = new Map<App, Reading<Rendered>>();
  return async (manager, { project }) => {
    const manifest = await projectIn(migration, manager, project, read);
    return !manifest || isReplaced(manager, manifest) || dig(manifest, 'spec', 'syncWindows') !== undefined;
  };
}
