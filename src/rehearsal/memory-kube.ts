import { apiVersionOf, type Kind, type Kube, type ReadOptions, type Target } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import type { KubeObject, ObjectRef } from '../common/kube-object.ts';
import { dig, isRecord } from '../common/values.ts';
import { groupVersionOf } from '../state/released.ts';
import { TOOL, TRACKING_ID } from '../tracking/id.ts';
import { ID_FIELDS } from './redact.ts';
import type { ClusterCopy } from './snapshot.ts';
import type { World } from './world.ts';

const PAGE = 2000;

/** One cluster of a world, behind the same port as a real API server. `turn` lets the controller and the clock work. */
export function memoryKube(world: World, cluster: ClusterCopy, turn: () => Promise<number>): Kube {
  const refOf = ({ kind: { group, kind, namespaced }, namespace, name }: Target): ObjectRef => ({
    cluster: cluster.name,
    group,
    kind,
    namespace: namespaced ? namespace : '',
    name,
  });
  const shown = (object: KubeObject, kind: Kind, { metadataOnly }: ReadOptions = {}): KubeObject => ({
    ...(metadataOnly ? { metadata: object.metadata } : object),
    apiVersion: apiVersionOf(kind),
    kind: kind.kind,
  });
  const groupGaps = cluster.gaps.filter((gap) => gap.kind === undefined && gap.app === undefined);
  return {
    time: turn,
    groupVersions: async () => [...new Set([...cluster.kinds.map(apiVersionOf), ...groupGaps.map(groupVersionOf)])],
    async kinds(groupVersion) {
      const gap = groupGaps.find((entry) => groupVersionOf(entry) === groupVersion);
      if (gap) throw unreadable(gap.reason.slice(groupVersion.length + 2));
      return cluster.kinds.filter((kind) => apiVersionOf(kind) === groupVersion);
    },
    can: async () => true,
    async list(kind, options = {}) {
      await turn();
      const { namespace, name, cursor = '0', before } = options;
      if (before && namespace && name) {
        return { items: [world.earlier(refOf({ kind, namespace, name }), before) ?? []].flat() };
      }
      const gap = cluster.gaps.find((entry) => entry.group === kind.group && entry.kind === kind.kind);
      if (gap && !(gap.partial && namespace)) throw unreadable(gap.reason);
      const all = world
        .list(cluster.name, kind.group, kind.kind)
        .filter(
          ({ metadata }) => (!namespace || metadata.namespace === namespace) && (!name || metadata.name === name),
        );
      const end = Number(cursor) + PAGE;
      return {
        items: all.slice(Number(cursor), end).map((object) => shown(object, kind, options)),
        cursor: end < all.length ? String(end) : undefined,
      };
    },
    async get(target, options) {
      await turn();
      const object = world.get(refOf(target));
      if (object?.unreadable) throw unreadable(`${target.name} could not be read.`);
      return object && shown(object, target.kind, options);
    },
    async patch(target, patch, options = {}) {
      await turn();
      const patched = patchedObject(world, refOf(target), patch, TOOL);
      if (options.dryRun) return shown(patched, target.kind, options);
      const stored = world.put(cluster.name, patched);
      const isReleased = dig(patch, 'metadata', 'finalizers') !== undefined && !hasFinalizers(stored);
      if (isReleased && stored.metadata.deletionTimestamp) world.remove(refOf(target));
      return shown(stored, target.kind, options);
    },
    async create(target, object) {
      if (world.get(refOf(target))) throw conflict(target.name);
      return world.put(cluster.name, object);
    },
    async remove(target, resourceVersion) {
      const deletionTimestamp = new Date(await turn()).toISOString();
      const object = patchedObject(world, refOf(target), { metadata: { resourceVersion, deletionTimestamp } }, TOOL);
      if (hasFinalizers(object)) world.put(cluster.name, object);
      else world.remove(refOf(target));
    },
  };
}

const hasFinalizers = (object: KubeObject): boolean => [dig(object, 'metadata', 'finalizers') ?? []].flat().length > 0;

/** An object after a merge patch, which is refused if it names another version than the present one. */
export function patchedObject(world: World, ref: ObjectRef, patch: object, manager: string): KubeObject {
  const object = world.get(ref);
  if (!object) throw new RetrackError(`${ref.kind} ${ref.name} is not there.`, 'Check its name.', 'missing');
  const version = dig(patch, 'metadata', 'resourceVersion');
  if (version !== undefined && version !== object.metadata.resourceVersion) throw conflict(ref.name);
  const patched = mergePatch(object, patch) as KubeObject;
  if (dig(patch, 'metadata', 'annotations', TRACKING_ID) === undefined) return patched;
  const others = (patched.metadata.managedFields ?? [])
    .filter((entry) => entry.manager !== manager)
    .map(({ fieldsV1, ...entry }) => entry);
  return {
    ...patched,
    metadata: {
      ...patched.metadata,
      managedFields: [...others, { manager, operation: 'Update', fieldsV1: ID_FIELDS }],
    },
  };
}

/** RFC 7386. It leaves `target` as it is. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const result = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) result.delete(field);
    else if (value !== undefined) result.set(field, mergePatch(result.get(field), value));
  }
  return Object.fromEntries(result);
}

const conflict = (name: string): RetrackError =>
  new RetrackError(`${name} has been modified.`, 'Try again.', 'conflict');

const unreadable = (reason: string): RetrackError =>
  new RetrackError(reason, 'Take the snapshot again with access to it.', 'forbidden');
