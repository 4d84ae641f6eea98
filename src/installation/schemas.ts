import { CRD, type Kind } from '../cluster/ports.ts';
import { tolerate } from '../common/errors.ts';
import { isCustom, type KubeObject } from '../common/kube-object.ts';
import { dig, groupBy } from '../common/values.ts';
import { respectsIgnored } from '../tracking/apply.ts';
import { mayBeAtLeast } from '../tracking/settings.ts';
import type { Installation } from './installation.ts';
import type { Inventory } from './inventory/inventory.ts';
import { trackedItems, type LiveObject } from './inventory/items.ts';
import { reachOf } from './inventory/objects.ts';

const ANY_FIELD = 'x-kubernetes-preserve-unknown-fields';

/** The objects of one kind on one cluster. `isRead` is false where its CRD could not be read. */
export interface Schemaless {
  cluster: string;
  kind: Kind;
  items: LiveObject[];
  isRead: boolean;
}

/**
 * The custom resources that Argo CD cannot deploy while anything in their metadata is ignored. From 3.6, a sync with
 * RespectIgnoreDifferences looks each ignored field up in the published schema of the kind, and fails where there is none
 * (sync.go, normalizeTargetResources).
 */
export async function findSchemaless(installation: Installation, inventory: Inventory): Promise<Schemaless[]> {
  if (!mayBeAtLeast(installation, 3, 6)) return [];
  const exposed = trackedItems(inventory).filter(
    ({ app, inGit, ref }) => app && respectsIgnored(app) && isCustom(ref) && (inGit || !app.compared),
  );
  const byKind = groupBy(exposed, ({ ref, kind }) =>
    JSON.stringify([ref.cluster, kind.group, kind.kind, kind.version]),
  );
  const examine = async (items: LiveObject[]): Promise<Schemaless[]> => {
    const [{ ref, kind }] = items as [LiveObject];
    const lacks = await reachOf(installation, ref.cluster)
      .api?.kube.get({ kind: CRD, namespace: '', name: crdName(kind) })
      .then((definition) => lacksSchema(definition, kind), tolerate('forbidden'));
    return lacks === false ? [] : [{ cluster: ref.cluster, kind, items, isRead: lacks === true }];
  };
  return (await installation.session.map([...byKind.values()], examine)).flat();
}

export const crdName = ({ resource, group }: Kind): string => `${resource}.${group}`;

/** Kubernetes publishes no fields for a version that takes any field at its top. An aggregated API has no CRD. */
function lacksSchema(definition: KubeObject | undefined, { version }: Kind): boolean {
  const served = [dig(definition, 'spec', 'versions') ?? []].flat().find((one) => dig(one, 'name') === version);
  return Boolean(
    dig(definition, 'spec', 'preserveUnknownFields') || dig(served, 'schema', 'openAPIV3Schema', ANY_FIELD),
  );
}

/** For a snapshot, as much of a CRD as shows that it has no schema, or that it could not be read. */
export const definitionOf = ({ kind, isRead }: Schemaless): KubeObject => ({
  apiVersion: `${CRD.group}/${CRD.version}`,
  kind: CRD.kind,
  metadata: { name: crdName(kind) },
  ...(isRead ? { spec: { preserveUnknownFields: true } } : { unreadable: true }),
});
