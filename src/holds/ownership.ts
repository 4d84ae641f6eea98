import { listSome } from '../common/text.ts';
import { dig } from '../common/values.ts';
import { finding } from '../findings/catalogue.ts';
import { managedProjects } from '../installation/project-managers.ts';
import { returnWindows } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { KubeObject } from '../kube/object.ts';
import { isArgoManager, owns } from '../tracking/difference.ts';
import { LAST_APPLIED } from '../tracking/id.ts';
import { lastApplied } from '../tracking/marks.ts';
import { hasNotes, writersOf } from '../tracking/window-owners.ts';
import { projectIn } from './managers.ts';

/** Gives back the windows that a killed run, or version 0.2.0, has left in our name. That version noted no owners. */
export async function repairOwnership(migration: Migration): Promise<void> {
  const { installation, record, inventory } = migration;
  const { controlPlane } = installation;
  for (const project of record.unreturned) {
    const { name } = project.metadata;
    if (hasNotes(project)) {
      await returnWindows(controlPlane, name);
      continue;
    }
    const manager = inventory.apps.find((app) => managedProjects(controlPlane, app).includes(name));
    const manifest = manager && (await projectIn(migration, manager, name));
    const declares = (source?: KubeObject): boolean => dig(source, 'spec', 'syncWindows') !== undefined;
    // To an applier that does not declare them, the windows would be something to delete.
    const heirs = writersOf(project).filter((entry) =>
      entry.operation === 'Apply'
        ? isArgoManager(entry.manager) && declares(manifest)
        : owns(entry, ['metadata', 'annotations', LAST_APPLIED]) && declares(lastApplied(project)),
    );
    await returnWindows(controlPlane, name, heirs);
    const appliers = writersOf(project).flatMap(({ operation, manager: tool = '' }) =>
      operation === 'Apply' ? tool : [],
    );
    const message = `The sync windows of the AppProject ${name} have no field manager now. It is not known whether they come from ${listSome(appliers)}.`;
    if (heirs.length === 0 && appliers.length > 0) record.add('ownership', finding('windows-unowned', message));
  }
}
