import { listAll } from '../cluster/paging.ts';
import { DEPLOYMENT, STATEFUL_SET } from '../cluster/ports.ts';
import { tolerate } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { dig } from '../common/values.ts';
import type { ControlPlane } from './control-plane.ts';

/** The annotation in which the argo-cd chart gives its pods a hash of argocd-cm. */
export const SETTINGS_HASH = 'checksum/cm';

export function isPartOfArgoCd(workload: KubeObject): boolean {
  return workload.metadata.labels?.['app.kubernetes.io/part-of'] === 'argocd' || hashesSettings(workload);
}

export function hashesSettings(workload: KubeObject): boolean {
  return dig(workload, 'spec', 'template', 'metadata', 'annotations', SETTINGS_HASH) !== undefined;
}

/** The Deployments and StatefulSets that run Argo CD itself. */
export async function readOwnWorkloads({ kube, namespace }: ControlPlane): Promise<Reading<KubeObject[]>> {
  const listing = Promise.all([STATEFUL_SET, DEPLOYMENT].map((kind) => listAll(kube, kind, { namespace })));
  const lists = await listing.catch(tolerate('forbidden'));
  if (!lists) return unknown(`you may not list the Deployments and StatefulSets in namespace ${namespace}`);
  return known(lists.flat().filter(isPartOfArgoCd));
}

export const workloadName = ({ kind, metadata }: KubeObject): string => `${kind}/${metadata.name}`;
