import { hasFault } from '../common/errors.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import { editMarks } from '../inventory/objects.ts';
import { isCrd, keyOf } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import { parseId, TRACKING_ID } from '../tracking/id.ts';
import { expectedId } from '../tracking/ownership.ts';

/**
 * Stamps the CRDs that Argo CD turns out to mark. Where a chart sets the label too, only an app's manifests show that,
 * and only after the flip.
 */
export async function stampMarkedCrds(
  { installation, record, inventory }: Migration,
  app: App,
  rendered: Rendered,
): Promise<void> {
  const { labelKey } = installation.settings;
  const { installationId } = record.checkpoint.goal;
  for (const [key, { metadata }] of rendered) {
    const id = metadata.annotations?.[TRACKING_ID];
    if (id === undefined || !isCrd(parseId(id) ?? { group: '', kind: '' })) continue;
    const item = inventory.items.find(({ state, ref }) => state === 'exempt' && keyOf(ref) === key);
    if (item?.app?.name !== app.name || item.id !== undefined || id !== expectedId(item.ref, app)) continue;
    try {
      if (!(await editMarks(installation, item, () => ({ labelKey, id, installationId })))) continue;
      Object.assign(item, { state: 'migrated', tracked: true, id, installationId });
      inventory.declared.set(key, metadata.labels?.[labelKey] ?? null);
    } catch (error) {
      // It stays OutOfSync, so the thaw holds its app.
      if (!hasFault(error, 'refused', 'forbidden')) throw error;
    }
  }
}
