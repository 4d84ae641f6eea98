import { keyOf, type KubeObject, type StringMap } from '../../common/kube-object.ts';
import { dig } from '../../common/values.ts';
import { resourceRef } from '../../tracking/app.ts';
import type { Application, Operation } from '../../tracking/application.ts';
import { fitsInLabel } from '../../tracking/id.ts';
import { syncOptionsOf } from '../../tracking/marks.ts';
import type { World } from '../world.ts';
import { apply } from './apply.ts';
import type { Compared, Listed } from './compare-app.ts';
import { mark, unmark } from './render.ts';

/** An operation as the controller has it at its start, and as it reads it back from the app's status afterwards. */
export interface Passes {
  first: Operation;
  later: Operation;
}

/**
 * Carries out a sync. `Running` means that it waits for an unhealthy wave, which in the model is for good. `whole` means
 * that it ended as a sync of the whole app, which enters the history.
 */
export function operate(
  world: World,
  application: Application,
  compared: Compared,
  { first, later }: Passes,
): { phase: string; whole?: boolean } {
  const { app, settings, repository } = compared;
  if (!repository.manifests) return { phase: 'Error' };
  if (settings.method === 'label' && !fitsInLabel(app.instance)) return { phase: 'Failed' };
  let { sync = {} } = first;
  const listed = (): Listed[] => {
    const named = new Set(sync.resources?.map((resource) => keyOf(resourceRef(app.cluster, resource))));
    return compared.entries.filter(({ ref }) => named.size === 0 || named.has(keyOf(ref)));
  };
  const put = (object: KubeObject): void => void world.put(app.cluster, object);

  if (!sync.resources?.length && !sync.syncStrategy?.apply) {
    for (const { live } of compared.entries.filter(({ resource }) => resource.hook)) {
      if (live) put(apply(mark(unmark(live, settings.labelKey, undefined), app, settings), undefined, [], compared));
    }
  }
  const namespace = world.get(resourceRef(app.cluster, { kind: 'Namespace', name: app.destination.namespace ?? '' }));
  const labels = dig(application.spec.syncPolicy, 'managedNamespaceMetadata', 'labels') as StringMap | undefined;
  if (namespace && labels) {
    put({ ...namespace, metadata: { ...namespace.metadata, labels: { ...namespace.metadata.labels, ...labels } } });
  }

  const tasksAfter = (wave: number): Listed[] => {
    const skipsSynced = sync.syncOptions?.includes('ApplyOutOfSyncOnly=true');
    return listed().filter(
      (entry) => entry.target && waveOf(entry) > wave && !(skipsSynced && entry.resource.status === 'Synced'),
    );
  };
  for (let tasks = tasksAfter(-Infinity); tasks.length > 0;) {
    const wave = tasks.reduce((lowest, task) => Math.min(lowest, waveOf(task)), Infinity);
    const members = tasks.filter((task) => waveOf(task) === wave);
    for (const { ref, target, live } of members) {
      if (!target) continue;
      put(apply(target, live, [...(sync.syncOptions ?? []), ...(syncOptionsOf(target) ?? [])], compared));
      // An apply makes an object match, whatever a rough diff would say.
      world.state.observed[keyOf(ref)] = false;
    }
    if (members.length === tasks.length) break;
    if (members.some(isUnhealthy)) return { phase: 'Running' };
    sync = later.sync ?? {};
    tasks = tasksAfter(wave);
  }
  for (const { ref, live } of sync.prune
    ? listed().filter(({ resource }) => resource.requiresPruning && resource.status)
    : []) {
    if (live && !syncOptionsOf(live)?.some((option) => /^Prune=(false|confirm)$/.test(option))) world.remove(ref);
  }
  return { phase: 'Succeeded', whole: !sync.resources?.length };
}

const waveOf = ({ resource }: Listed): number => resource.syncWave ?? 0;

function isUnhealthy({ ref, live, target }: Listed): boolean {
  return (
    ref.kind === 'Deployment' && dig(target, 'spec', 'replicas') !== 0 && !dig(live, 'status', 'availableReplicas')
  );
}
