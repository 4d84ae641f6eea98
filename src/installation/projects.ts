import { isDeepStrictEqual } from 'node:util';
import { listAll } from '../cluster/paging.ts';
import { APP_PROJECT, type PatchOptions } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import { freezeWindow, isFreeze, isPermanent, type Project, type SyncWindow, windowsOf } from '../tracking/windows.ts';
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
  await session.retryOnConflict(async () => {
    const project = await readProject(controlPlane, name);
    if (!project) return;
    const windows = edit(windowsOf(project));
    if (isDeepStrictEqual(windows, windowsOf(project))) return;
    const { resourceVersion } = project.metadata;
    const patch = { metadata: { resourceVersion }, spec: { syncWindows: windows.length > 0 ? windows : null } };
    try {
      await controlPlane.kube.patch({ kind: APP_PROJECT, namespace: controlPlane.namespace, name }, patch, {
        metadataOnly: true,
        before: project,
        ...options,
      });
    } catch (error) {
      if (!hasFault(error, 'missing')) throw error;
    }
  });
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
  const renewed = freezeWindow(await controlPlane.kube.time());
  await session.forEach(frozenProjects(await listProjects(controlPlane)), ({ metadata }) =>
    editWindows(
      controlPlane,
      metadata.name,
      (windows) => windows.map((old) => (isFreeze(old) && which(old) ? { ...old, ...renewed } : old)),
      options,
    ),
  );
}
