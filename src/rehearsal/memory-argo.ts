import type { Argo } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import { isSecret, type KubeObject, refOf } from '../kube/object.ts';
import { resourceRef } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { patchedObject } from './memory-kube.ts';
import { compareApp, describeApp } from './model/compare-app.ts';
import type { Controller } from './model/controller.ts';

/** The argocd CLI of a world. */
export function memoryArgo(controller: Controller, turn: () => Promise<number>): Argo {
  const { world } = controller;
  const { argoVersion, core, clusters, namespace } = world.state;
  const find = async (name: string): Promise<Application> => {
    await turn();
    const application = world.get(world.applicationRef(name)) as Application | undefined;
    if (!application) throw denied();
    return application;
  };
  return {
    core,
    version: async () => argoVersion,
    projectUids: async () =>
      world
        .list(world.hub, 'argoproj.io', 'AppProject')
        .flatMap(({ metadata }) => (metadata.namespace === namespace ? (metadata.uid ?? []) : [])),
    clusters: async () => clusters.map(({ name, server, connected }) => ({ name, server, connected })),
    can: async () => true,
    async manifests(name, source) {
      const { entries, repository, cluster } = compareApp(world, await find(name));
      const unseen = source === 'git' ? repository.hidden : cluster?.gaps.some(({ app }) => app === name);
      if (unseen) throw denied();
      return entries
        .flatMap(({ resource, target, live }) => (resource.hook ? [] : ((source === 'git' ? target : live) ?? [])))
        .map(masked);
    },
    reaches: async (name) => Boolean(describeApp(world, await find(name)).cluster?.connected),
    async patchResource(name, resource, patch) {
      const { cluster } = describeApp(world, await find(name)).app;
      world.put(cluster, patchedObject(world, resourceRef(cluster, resource), patch, 'argocd-server'));
    },
  };
}

function masked(object: KubeObject): KubeObject {
  if (!isSecret(refOf('', object)) || !object.data) return object;
  return { ...object, data: Object.fromEntries(Object.keys(object.data).map((key) => [key, '++++++++'])) };
}

const denied = (): RetrackError =>
  new RetrackError('argocd: permission denied', 'See the app in Argo CD.', 'forbidden');
