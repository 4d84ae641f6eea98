import { hasFault } from '../common/errors.ts';
import type { Installation } from '../installation/installation.ts';
import { type Migration, rescan } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { objectFinding } from '../inventory/object-finding.ts';
import { editMarks } from '../inventory/objects.ts';
import { keyOf, type KubeObject, nameOf } from '../kube/object.ts';
import type { RunRecord } from '../state/record.ts';
import { fitsInLabel, INSTALLATION_ID, TRACKING_ID } from '../tracking/id.ts';
import { expectedId, hasRightId } from '../tracking/ownership.ts';
import type { MarkEdit } from '../tracking/patches.ts';

/** The objects that must get a mark before the flip: the id going forward, the label going back. */
export function unmarked(migration: Migration): LiveObject[] {
  const { installation, record, inventory } = migration;
  const waived = new Set(record.exemptions.marks);
  const lacks = (item: LiveObject): boolean =>
    record.isRollback ? lacksLabel(installation, item) : lacksStamp(record, item);
  return inventory.items.filter((item) => lacks(item) && !waived.has(keyOf(item.ref)));
}

/** The tracked objects that may be synced and relabelled: all but those whose label a policy insists on. */
export function relabellable({ record, inventory }: Pick<Migration, 'record' | 'inventory'>): LiveObject[] {
  const refused = new Set(record.exemptions.relabel);
  return inventory.items.filter(
    ({ tracked, state, ref }) => tracked && state === 'migrated' && !refused.has(keyOf(ref)),
  );
}

function lacksStamp(record: RunRecord, item: LiveObject): boolean {
  if (!item.tracked) return isAdopted(record, item);
  const defuses = record.checkpoint.goal.method === 'annotation' && !item.lastAppliedLocked;
  return item.state !== 'migrated' || (item.wipePending && defuses);
}

export function lacksLabel(installation: Installation, { tracked, app, labels }: LiveObject): boolean {
  return (
    tracked && app !== undefined && fitsInLabel(app.instance) && labels[installation.settings.labelKey] !== app.instance
  );
}

/** An orphan goes back to its app only when the operator says so, since auto-sync may then prune it. */
export function isAdopted(record: RunRecord, { state, app, ref }: LiveObject): boolean {
  return state === 'orphan' && app !== undefined && record.accepts({ code: 'orphan', app: app.name, object: ref });
}

/** The mark that an object gets before the flip. */
export function preFlipEdit(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  item: LiveObject,
  object: KubeObject,
): MarkEdit | undefined {
  const { labelKey } = installation.settings;
  const { app } = item;
  if (!app || !isAsScanned(item, object, labelKey)) return undefined;
  if (record.isRollback) return { labelKey, label: app.instance };
  const { method, installationId = null } = record.checkpoint.goal;
  const id = hasRightId(item, app) ? item.id : expectedId(item.ref, app);
  return { labelKey, id, installationId, defuse: method === 'annotation' };
}

/** If its marks have changed since the scan, it may be someone else's by now. The next scan decides afresh. */
function isAsScanned(item: LiveObject, { metadata }: KubeObject, labelKey: string): boolean {
  return metadata.labels?.[labelKey] === item.labels[labelKey] && metadata.annotations?.[TRACKING_ID] === item.id;
}

/** Gives these objects the mark that they need before the flip. Resolves with the number of patches. */
export async function markAll(migration: Migration, items: LiveObject[], label: string): Promise<number> {
  const { installation, record } = migration;
  const { session } = installation;
  let written = 0;
  const mark = async (item: LiveObject): Promise<void> => {
    try {
      if (await editMarks(installation, item, (object) => preFlipEdit(migration, item, object))) written++;
    } catch (error) {
      // The gate could not try it: it is new, or reached through Argo CD. The flip stops for it like for any blocker.
      if (!hasFault(error, 'refused')) throw error;
      record.exemptions.marks.push(keyOf(item.ref));
      record.add(
        'stamp',
        objectFinding(item, 'stamp-refused', `${nameOf(item.ref)} cannot be patched. ${error.message}`),
      );
    }
  };
  await session.forEach(byApp(items), mark, label);
  return written;
}

/** Whether the object's label is known to differ from what Git declares. */
export function needsRelabel(
  { installation, inventory }: Pick<Migration, 'installation' | 'inventory'>,
  item: LiveObject,
): boolean {
  const declared = inventory.declared.get(keyOf(item.ref));
  return (
    item.state === 'migrated' &&
    item.inGit &&
    declared !== undefined &&
    declared !== (item.labels[installation.settings.labelKey] ?? null)
  );
}

/** Sets the label to what Git declares, but only on an object that shows its id: it never loses its last mark. */
export function relabel({ installation, record, inventory }: Migration, item: LiveObject): Promise<boolean> {
  const label = inventory.declared.get(keyOf(item.ref));
  return editMarks(installation, item, ({ metadata: { annotations = {} } }) => {
    const stamped =
      item.id !== undefined &&
      annotations[TRACKING_ID] === item.id &&
      annotations[INSTALLATION_ID] === record.checkpoint.goal.installationId;
    return stamped ? { labelKey: installation.settings.labelKey, label } : undefined;
  });
}

/** Relabels these objects while a freeze lasts. One that cannot be relabelled stays OutOfSync, so its app is held. */
export async function relabelAll(migration: Migration, items: LiveObject[]): Promise<void> {
  const tolerate = (error: unknown): void => {
    if (!hasFault(error, 'refused', 'forbidden')) throw error;
  };
  await migration.installation.session.forEach(byApp(items), (item) => relabel(migration, item).catch(tolerate));
}

/** One app's objects in a row, so that a listing through Argo CD serves them all. */
export function byApp(items: LiveObject[]): LiveObject[] {
  return items.toSorted((one, other) => (one.app?.name ?? '').localeCompare(other.app?.name ?? ''));
}

/** Going back, an object loses its id only where the label can take over. */
export function needsUnstamp({ tracked, app, id }: LiveObject): boolean {
  return tracked && id !== undefined && app !== undefined && fitsInLabel(app.instance);
}

const ROUNDS = 4;

/** Marks every object that lacks its mark, and scans again until none does. Resolves with the number of patches. */
export async function markUntilSeen(migration: Migration, label: string): Promise<number> {
  const { record } = migration;
  let written = 0;
  let items = unmarked(migration);
  for (let round = 1; items.length > 0 && round <= ROUNDS; round++) {
    written += await markAll(migration, items, label);
    await rescan(migration);
    items = unmarked(migration);
  }
  for (const item of items) {
    const culprit = item.idWriter ? `; ${item.idWriter} wrote it last` : '';
    const message = `${nameOf(item.ref)} did not keep its mark in ${ROUNDS} tries${culprit}.`;
    const found = objectFinding(item, 'id-overwritten', message);
    record.add('stamp', found);
    if (record.accepts(found)) record.exemptions.marks.push(keyOf(item.ref));
  }
  return written;
}
