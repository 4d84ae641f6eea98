import { setImmediate as nextTick } from 'node:timers/promises';
import { argocdFailure } from '../cluster/argocd-failure.ts';
import type { Argo, Clock, Kube, Ports } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import { isCrd, isSecret, refOf, type KubeObject } from '../common/kube-object.ts';
import { resourceRef } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { memoryKube, patchedObject } from './memory-kube.ts';
import { compareApp, describeApp } from './model/compare-app.ts';
import { Controller } from './model/controller.ts';
import type { World } from './world.ts';

/** How many calls may pass before the event loop gets a turn, for Ctrl-C and the terminal. */
const CALLS_PER_TICK = 200;

interface Pace {
  /** Awaited before each call. */
  pause?: () => Promise<unknown>;
  /** The real time that has passed, where some calls go to a real cluster or someone watches. */
  elapsed?: () => number;
}

export function stopwatch(): () => number {
  const began = Date.now();
  return () => Date.now() - began;
}

/** The steps' ports on a world in memory. Its clock starts at the snapshot's time, and skips every wait. */
export function memoryPorts(world: World, { pause, elapsed }: Pace = {}): Ports & { controller: Controller } {
  const { clusters, context, server, namespace, takenAt } = world.state;
  const clock = virtualClock(Date.parse(takenAt), elapsed);
  const controller = new Controller(world, () => clock.now());
  let calls = 0;
  const turn = async (): Promise<number> => {
    if (pause) await pause();
    else if (++calls % CALLS_PER_TICK === 0) await nextTick();
    controller.settle();
    return clock.now();
  };
  const kube = (name: string): Kube => {
    const cluster = clusters.find((entry) => entry.context === name);
    if (!cluster) {
      throw new RetrackError(`The snapshot has no context "${name}".`, 'Leave out --context and --cluster-context.');
    }
    return memoryKube(world, cluster, turn);
  };
  const spokes = clusters
    .slice(1)
    .flatMap((cluster) => (cluster.context === undefined ? [] : { name: cluster.context, server: cluster.server }));
  return {
    controller,
    clock,
    kube,
    dryRun: kube,
    argo: () => memoryArgo(controller, turn),
    kubeconfig: async () => ({ current: context, contexts: [{ name: context, server, namespace }, ...spokes] }),
  };
}

/** The argocd CLI of a world. */
function memoryArgo(controller: Controller, turn: () => Promise<number>): Argo {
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
    clusters: async () => clusters.map(({ context, kinds, gaps, objects, ...listed }) => listed),
    can: async () => true,
    async manifests(name, source) {
      const { entries, repository, cluster } = compareApp(world, await find(name));
      if (typeof source !== 'string' && (repository.unrendered || !repository.manifests)) {
        throw argocdFailure(['app', 'manifests', name], 'rpc error: code = Unknown desc = it does not render');
      }
      const unseen = source !== 'live' ? repository.hidden : cluster?.gaps.some(({ app }) => app === name);
      if (unseen) throw denied();
      // The repo server marks no CRD, and leaves its namespace on it.
      const crds =
        typeof source === 'string' ? [] : (repository.manifests ?? []).filter((one) => isCrd(refOf('', one)));
      return entries
        .flatMap(({ resource, target, live }) => (resource.hook ? [] : ((source !== 'live' ? target : live) ?? [])))
        .map(
          (one) =>
            crds.find(({ kind, metadata }) => kind === one.kind && metadata.name === one.metadata.name) ?? masked(one),
        );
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

/** A clock that begins at `start` and skips every wait. An interval ticks when a wait has carried the time past it. */
function virtualClock(start: number, elapsed = (): number => 0): Clock {
  let offset = start;
  const now = (): number => elapsed() + offset;
  const intervals = new Set<{ milliseconds: number; due: number; tick: () => void }>();
  return {
    now,
    async sleep(milliseconds, signal) {
      const until = now() + milliseconds;
      await nextTick();
      offset += Math.max(0, until - now());
      for (const interval of intervals) {
        if (interval.due > now()) continue;
        interval.due = now() + interval.milliseconds;
        interval.tick();
      }
      signal.throwIfAborted();
    },
    every(milliseconds, tick) {
      const interval = { milliseconds, due: now() + milliseconds, tick };
      intervals.add(interval);
      return () => void intervals.delete(interval);
    },
  };
}
