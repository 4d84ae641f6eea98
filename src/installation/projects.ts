import { listAll } from '../cluster/paging.ts';
import { APP_PROJECT } from '../cluster/ports.ts';
import type { Project } from '../tracking/windows.ts';
import type { ControlPlane } from './control-plane.ts';

export async function listProjects(controlPlane: ControlPlane): Promise<Project[]> {
  return listAll(controlPlane.kube, APP_PROJECT, { namespace: controlPlane.namespace });
}

export async function readProject(controlPlane: ControlPlane, name: string): Promise<Project | undefined> {
  return controlPlane.kube.get({ kind: APP_PROJECT, namespace: controlPlane.namespace, name });
}
