import { resourceRef } from '../../tracking/app.ts';
import type { Application, Operation } from '../../tracking/application.ts';
import { fitsInLabel } from '../../tracking/id.ts';
import { syncOptionsOf } from '../../tracking/marks.ts';
import { dig, keyOf, type KubeObject, type StringMap } from '../../tracking/object.ts';
import type { World } from '../world.ts';
import { apply } from './apply.ts';
import type { Compared, Entry } from './compare-app.ts';
import { mark, unmark } from './render.ts';

/** Carries out a sync. `Running` means that it waits for an unhealthy wave, which in the model is for good. */
export function operate(world: World, application: Application, compared: Compared, { sync = {} }: Operation): string {
  const { app, settings, repository } = compared;
  if (!repository.manifests) return 'Error';
  if (settings.method === 'label' && !fitsInLabel(app.instance)) return 'Failed';
  const options = sync.syncOptions ?? [];
  const named = sync.resources?.length
    ? new Set(sync.resources.map((resource) => keyOf(resourceRef(app.cluster, resource))))
    : undefined;
  const entries = compared.entries.filter(({ ref }) => named?.has(keyOf(ref)) ?? true);
  const put = (object: KubeObject): void => void world.put(app.cluster, object);

  if (!named && !sync.syncStrategy?.apply) {
    for (const { live } of entries.filter(({ resource }) => resource.hook)) {
      if (live) put(apply(mark(unmark(live, settings.labelKey, undefined), app, settings), undefined, [], compared));
    }
  }
  const namespace = world.get({
    cluster: app.cluster,
    group: '',
    kind: 'Namespace',
    namespace: '',
    name: app.destination.namespace ?? '',
  });
  const labels = dig(application.spec.syncPolicy, 'managedNamespaceMetadata', 'labels') as StringMap | undefined;
  if (namespace && labels) {
    put({ ...namespace, metadata: { ...namespace.metadata, labels: { ...namespace.metadata.labels, ...labels } } });
  }

  const tasks = entries.filter(
    ({ target, resource }) => target && !(options.includes('ApplyOutOfSyncOnly=true') && resource.status === 'Synced'),
  );
  const waves = [...new Set(tasks.map(waveOf))].sort((one, other) => one - other);
  for (const wave of waves) {
    const members = tasks.filter((task) => waveOf(task) === wave);
    for (const { ref, target, live } of members) {
      if (!target) continue;
      put(apply(target, live, [...options, ...(syncOptionsOf(target) ?? [])], compared));
      // An apply makes an object match, whatever a rough diff would say.
      world.state.observed[keyOf(ref)] = false;
    }
    if (wave !== waves.at(-1) && members.some(isUnhealthy)) return 'Running';
  }
  for (const { ref, live } of sync.prune
    ? entries.filter(({ resource }) => resource.requiresPruning && resource.status)
    : []) {
    if (live && !syncOptionsOf(live)?.some((option) => /^Prune=(false|confirm)$/.test(option))) world.remove(ref);
  }
  return 'Succeeded';
}

const waveOf = ({ resource }: Entry): number => resource.syncWave ?? 0;

function isUnhealthy({ ref, live, target }: Entry): boolean {
  return (
    ref.kind === 'Deployment' && dig(target, 'spec', 'replicas') !== 0 && !dig(live, 'status', 'availableReplicas')
  );
}
