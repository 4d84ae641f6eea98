import { APP_PROJECT } from '../cluster/ports.ts';
import type { Reading } from '../common/reading.ts';
import { dig } from '../common/values.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Need } from '../installation/project-managers.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, type KubeObject } from '../kube/object.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import type { App } from '../tracking/app.ts';
import { isReplaced } from '../tracking/apply.ts';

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
