import { APP_PROJECT } from '../cluster/ports.ts';
import type { Reading } from '../common/reading.ts';
import { dig } from '../common/values.ts';
import { managedProjects } from '../freeze/projects.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf } from '../kube/object.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import type { App } from '../tracking/app.ts';
import { isReplaced } from '../tracking/apply.ts';

/**
 * A window is in a project, so an app that would sync it away has to be stopped too, by a window in its own project, and
 * so on up. It resolves with those apps among the candidates, each with the projects in which it would remove a window.
 */
export async function managersOf(
  controlPlane: ControlPlane,
  projects: Iterable<string>,
  candidates: App[],
  wouldReset: (manager: App, project: string) => boolean | Promise<boolean>,
): Promise<Map<App, string[]>> {
  const managing = candidates.flatMap((app) =>
    (app.automated ? managedProjects(controlPlane, app) : []).map((project) => ({ app, project })),
  );
  const found = new Map<App, string[]>();
  const guarded = new Set(projects);
  // A Set's iterator also visits what is added on the way.
  for (const name of guarded) {
    for (const { app } of managing.filter(({ project }) => project === name)) {
      if (!(await wouldReset(app, name))) continue;
      found.set(app, [...(found.get(app) ?? []), name]);
      guarded.add(app.project);
    }
  }
  return found;
}

/** Tells from an app's manifests, which it reads once, whether a sync would replace the windows of a project. */
export function byManifests(migration: Migration): (manager: App, project: string) => Promise<boolean> {
  const { namespace } = migration.installation.controlPlane;
  const read = new Map<App, Reading<Rendered>>();
  return async (manager, name) => {
    const rendered = read.get(manager) ?? (await readOrRefillManifests(migration, manager));
    read.set(manager, rendered);
    const ref = { ...APP_PROJECT, cluster: manager.cluster, namespace, name };
    const manifest = rendered.is === 'known' ? rendered.value.get(keyOf(ref)) : undefined;
    return !manifest || isReplaced(manager, manifest) || dig(manifest, 'spec', 'syncWindows') !== undefined;
  };
}
