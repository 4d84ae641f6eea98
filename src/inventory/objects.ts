import type { Target } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import { clusterNamed } from '../installation/clusters.ts';
import { type ControlPlane, SETTINGS_NAME } from '../installation/control-plane.ts';
import type { Installation } from '../installation/installation.ts';
import { keyOf, type KubeObject, refOf } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import { slimReading } from '../tracking/marks.ts';
import { type MarkEdit, markPatch } from '../tracking/patches.ts';
import type { LiveObject } from './items.ts';
import { noteWriteViaArgoCd, objectsViaArgoCd } from './via-argocd.ts';

/** In the API version that Git uses: a write through another version of a CRD drops the fields that it lacks. */
export function targetOf({ kind, ref, resource, inGit, appliedVersion }: LiveObject): Target {
  // What is not in Git is listed in the preferred version, if at all.
  const used = inGit ? resource?.version : (appliedVersion ?? resource?.version);
  const version = used && kind.versions?.includes(used) ? used : kind.version;
  return { kind: { ...kind, version }, namespace: ref.namespace, name: ref.name };
}

export function contextOf(controlPlane: ControlPlane, item: LiveObject): string | undefined {
  return clusterNamed(controlPlane, item.ref.cluster).context;
}

/** The whole objects as they are now. */
export async function readObjects(
  installation: Installation,
  items: LiveObject[],
): Promise<Map<LiveObject, KubeObject | undefined>> {
  const { session, controlPlane } = installation;
  const objects = new Map<LiveObject, KubeObject | undefined>(items.map((item) => [item, undefined]));
  const listed = new Set<App | undefined>();
  await session.forEach(items, async (item) => {
    const context = contextOf(controlPlane, item);
    if (context !== undefined) return objects.set(item, await session.ports.kube(context).get(targetOf(item)));
    // One listing through Argo CD serves all the objects of an app.
    const isFirst = !listed.has(item.app);
    listed.add(item.app);
    if (isFirst && item.app) noteWriteViaArgoCd(installation, item.app);
    return objects.set(item, await readViaArgoCd(installation, item, isFirst ? 'fresh' : 'remembered'));
  });
  return objects;
}

/**
 * Brings an object's marks to what `decide` says of its latest reading, by a patch that is conditional on that reading.
 * Resolves with whether it wrote.
 */
export async function editMarks(
  installation: Installation,
  item: LiveObject,
  decide: (object: KubeObject) => MarkEdit | undefined,
): Promise<boolean> {
  const { session, controlPlane } = installation;
  const context = contextOf(controlPlane, item);
  let attempts = 0;
  const direct = async (name: string): Promise<boolean> => {
    const kube = session.ports.kube(name);
    const known = attempts++ === 0 && !hasOtherWrites(item) ? item.reading : undefined;
    const object = known ?? (await kube.get(targetOf(item), { metadataOnly: true }));
    const edit = object && decide(object);
    const patch = edit && markPatch(object, edit);
    if (patch) {
      item.reading = slimReading(await kube.patch(targetOf(item), patch, { metadataOnly: true, before: object }));
    }
    return patch !== undefined;
  };
  const viaArgoCd = async (): Promise<boolean> => {
    const object = await readViaArgoCd(installation, item, attempts++ === 0 ? 'remembered' : 'fresh');
    const edit = object && decide(object);
    const patch = edit && markPatch(object, { ...edit, keepLastApplied: item.lastAppliedLocked });
    if (!patch || !item.app) return false;
    noteWriteViaArgoCd(installation, item.app);
    await installation.argo.patchResource(item.app.name, item.ref, patch, object);
    return true;
  };
  try {
    const written = await session.retryOnConflict(() => (context === undefined ? viaArgoCd() : direct(context)));
    if (written) installation.unseenEdits.note(item.ref, session.ports.clock.now());
    return written;
  } catch (error) {
    // It was deleted between the reading and the patch. Every step that writes reads its objects back.
    if (hasFault(error, 'missing')) return false;
    throw error;
  }
}

/** The run also writes settings, windows and refreshes, and each outdates the reading that the scan kept. */
const hasOtherWrites = ({ ref }: LiveObject): boolean =>
  ref.group === 'argoproj.io' || (ref.kind === 'ConfigMap' && ref.name === SETTINGS_NAME);

async function readViaArgoCd(
  installation: Installation,
  { app, ref }: LiveObject,
  want: 'fresh' | 'remembered',
): Promise<KubeObject | undefined> {
  const objects = app ? await objectsViaArgoCd(installation, app, want) : [];
  return objects.find((object) => keyOf(refOf(ref.cluster, object)) === keyOf(ref));
}
