import { tolerate } from '../../common/errors.ts';
import type { KubeObject } from '../../common/kube-object.ts';
import { clusterNamed } from '../clusters.ts';
import type { Installation } from '../installation.ts';
import { directly } from './direct.ts';
import type { LiveObject } from './items.ts';
import type { Decide, Reach } from './reach.ts';
import { ViaArgoCd } from './via-argocd.ts';

/** How the cluster of this name is reached. */
export function reachOf(installation: Installation, cluster: string): Reach {
  const { context } = clusterNamed(installation, cluster);
  return context === undefined
    ? (installation.viaArgoCd ??= new ViaArgoCd(installation))
    : directly(installation, context);
}

/** The whole object as it is now. */
export async function readObject(installation: Installation, item: LiveObject): Promise<KubeObject | undefined> {
  return (await reachOf(installation, item.ref.cluster).read([item]))[0];
}

/**
 * Brings an object's marks to what `decide` says of its latest reading, by a patch that is conditional on that reading.
 * Resolves with whether it wrote.
 */
export async function editMarks(installation: Installation, item: LiveObject, decide: Decide): Promise<boolean> {
  const { session } = installation;
  const reach = reachOf(installation, item.ref.cluster);
  let tries = 0;
  const attempt = (): Promise<boolean> => reach.edit(item, decide, tries++ === 0);
  // It may be deleted between the reading and the patch. Every step that writes reads its objects back.
  return (await session.retryOnConflict(attempt).catch(tolerate('missing'))) ?? false;
}
