import { isDeepStrictEqual } from 'node:util';
import { listAll } from '../cluster/paging.ts';
import { APP_PROJECT, type PatchOptions } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import type { ManagedFields } from '../kube/object.ts';
import { hasNotes, isUnreturned, returned, withOwnersNoted } from '../tracking/window-owners.ts';
import {
  freezeWindow,
  isFreeze,
  isOurs,
  isPermanent,
  onlyIn,
  windowsOf,
  type Project,
  type SyncWindow,
} from '../tracking/windows.ts';
import type { ControlPlane } from './control-plane.ts';

export async function listProjects(controlPlane: ControlPlane): Promise<Project[]> {
  return listAll(controlPlane.kube, APP_PROJECT, { namespace: controlPlane.namespace });
}

export async function readProject(controlPlane: ControlPlane, name: string): Promise<Project | undefined> {
  return controlPlane.kube.get({ kind: APP_PROJECT, namespace: controlPlane.namespace, name });
}

export function frozenProjects(projects: Project[]): Project[] {
  return projects.filter((project) => windowsOf(project).some(isFreeze));
}

/** Rewrites a project's list of windows, conditional on the list that was read. An empty list is removed whole. */
export async function editWindows(
  controlPlane: ControlPlane,
  name: string,
  edit: (windows: SyncWindow[]) => SyncWindow[],
  options: Pick<PatchOptions, 'upkeep'> = {},
): Promise<void> {
  const { session } = controlPlane;
  let isLast = false;
  await session.retryOnConflict(async () => {
    const project = await readProject(controlPlane, name);
    if (!project) return;
    const windows = edit(windowsOf(project));
    isLast =
      !windows.some(isOurs) &&
      (hasNotes(project) || (windowsOf(project).some(isOurs) && withOwnersNoted(project) !== undefined));
    if (isDeepStrictEqual(windows, windowsOf(project))) return;
    const { resourceVersion } = project.metadata;
    const managedFields = withOwnersNoted(project);
    const patch = {
      metadata: { resourceVersion, ...(managedFields && { managedFields }) },
      spec: { syncWindows: windows.length > 0 ? windows : null },
    };
    await patchProject(controlPlane, project, patch, options);
  });
  if (isLast) await returnWindows(controlPlane, name);
}

/** Gives a project's list of windows back to the field managers that had it, or to these, once no window in it is ours. */
export function returnWindows(controlPlane: ControlPlane, name: string, heirs?: ManagedFields[]): Promise<void> {
  return controlPlane.session.retryOnConflict(async () => {
    const project = await readProject(controlPlane, name);
    if (!project || !isUnreturned(project)) return;
    const { resourceVersion } = project.metadata;
    await patchProject(controlPlane, project, {
      metadata: { resourceVersion, managedFields: returned(project, heirs) },
    });
  });
}

async function patchProject(
  { kube, namespace }: ControlPlane,
  before: Project,
  patch: object,
  options?: PatchOptions,
): Promise<void> {
  try {
    await kube.patch({ kind: APP_PROJECT, namespace, name: before.metadata.name }, patch, {
      metadataOnly: true,
      before,
      ...options,
    });
  } catch (error) {
    if (!hasFault(error, 'missing')) throw error;
  }
}

/** Moves on the end of every expiring freeze that is still there. It adds none, so it cannot undo a thaw. */
export function renewFreeze(controlPlane: ControlPlane): Promise<void> {
  return restartFreezes(controlPlane, (window) => !isPermanent(window), { upkeep: true });
}

/** Turns a permanent freeze back into an expiring one, for a flip that was called off before it was written. */
export function letFreezeExpire(controlPlane: ControlPlane): Promise<void> {
  return restartFreezes(controlPlane, isPermanent, {});
}

async function restartFreezes(
  controlPlane: ControlPlane,
  which: (window: SyncWindow) => boolean,
  options: Pick<PatchOptions, 'upkeep'>,
): Promise<void> {
  const { session } = controlPlane;
  const now = await controlPlane.kube.time();
  await session.forEach(frozenProjects(await listProjects(controlPlane)), ({ metadata }) =>
    editWindows(
      controlPlane,
      metadata.name,
      (windows) =>
        windows.map((old) => (isFreeze(old) && which(old) ? { ...old, ...freezeWindow(now, onlyIn(old)) } : old)),
      options,
    ),
  );
}
