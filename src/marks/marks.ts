import { hasFault } from '../common/errors.ts';
import type { Finding } from '../common/result.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { contestFinding } from '../inventory/contested.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { editMarks, objectFinding } from '../inventory/objects.ts';
import { keyOf, nameOf, type KubeObject } from '../kube/object.ts';
import { observerOf, type Written } from '../reactions/observer.ts';
import type { MarkWrite } from '../reactions/watches.ts';
import type { RunRecord } from '../state/record.ts';
import { autoSyncWork } from '../tracking/auto-sync.ts';
import { fitsInLabel, INSTALLATION_ID, TRACKING_ID } from '../tracking/id.ts';
import { expectedId, hasRightId } from '../tracking/ownership.ts';
import type { MarkEdit } from '../tracking/patches.ts';
import { needsFlip } from '../tracking/settings.ts';

/** The objects that must get a mark before the flip: the id going forward, the label going back. */
export function unmarked(migration: Migration): LiveObject[] {
  const { installation, record, inventory } = migration;
  const waived = new Set(record.exemptions.marks);
  const lacks = (item: LiveObject): boolean =>
    record.isRollback ? lacksLabel(installation, item) : lacksStamp(record, item);
  return inventory.items.filter((item) => lacks(item) && !waived.has(keyOf(item.ref)));
}

/** The tracked objects that may be synced and relabelled: all but those whose label a policy insists on. */
export function relabellable({ record, inventory }: Migration): LiveObject[] {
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
export function preFlipEdit({ installation, record }: Run, item: LiveObject, object: KubeObject): MarkEdit | undefined {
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

/**
 * Gives these objects the mark that they need before the flip, and resolves with the number of patches. If an operator
 * reacts, the rest of that kind go without, and `markingBlockers` says why.
 */
async function markAll(migration: Migration, items: LiveObject[], label: string, isFrozen = false): Promise<number> {
  const { installation, record } = migration;
  const write = async (item: LiveObject): Promise<boolean> => {
    // Writing the right id would destroy the only proof that someone overwrites it.
    const contest = contestFinding(migration, item);
    if (contest && record.blockers([contest]).length > 0) {
      record.exemptions.marks.push(keyOf(item.ref));
      record.add('stamp', contest);
      return false;
    }
    try {
      return await editMarks(installation, item, (object) => preFlipEdit(migration, item, object));
    } catch (error) {
      // The gate could not try it: it is new, or reached through Argo CD. The run stops for it like for any blocker.
      if (!hasFault(error, 'refused')) throw error;
      record.exemptions.marks.push(keyOf(item.ref));
      record.add(
        'stamp',
        objectFinding(item, 'stamp-refused', `${nameOf(item.ref)} cannot be patched. ${error.message}`),
      );
      return false;
    }
  };
  // What could have been marked before the freeze, and was not, has only just been deployed.
  const hurries = (item: LiveObject): boolean => isFrozen && isHarmlessUnfrozen(migration, item);
  const how = { mark: record.isRollback ? 'label' : 'id', removal: false, write } as const;
  return (await observerOf(migration).writeAll(byApp(items), how, { label, hurries })).count;
}

/** What the marking has found that stops the run. */
export function markingBlockers(record: RunRecord): Finding[] {
  return record.blockers(record.under('reactions', 'stamp'));
}

/** Whether the object's label is known to differ from what Git declares. */
export function needsRelabel({ installation, inventory }: Migration, item: LiveObject): boolean {
  const declared = inventory.declared.get(keyOf(item.ref));
  return (
    item.state === 'migrated' &&
    item.inGit &&
    declared !== undefined &&
    declared !== (item.labels[installation.settings.labelKey] ?? null)
  );
}

/** Sets the label to what Git declares, but only on an object that shows its id: it never loses its last mark. */
async function relabel({ installation, record, inventory }: Migration, item: LiveObject): Promise<boolean> {
  const { labelKey } = installation.settings;
  const label = inventory.declared.get(keyOf(item.ref));
  const written = await editMarks(installation, item, ({ metadata: { annotations = {} } }) => {
    const stamped =
      item.id !== undefined &&
      annotations[TRACKING_ID] === item.id &&
      annotations[INSTALLATION_ID] === record.checkpoint.goal.installationId;
    return stamped ? { labelKey, label } : undefined;
  });
  if (written) {
    const { [labelKey]: _, ...others } = item.labels;
    item.labels = label ? { ...others, [labelKey]: label } : others;
  }
  return written;
}

/** The relabelling as the observer takes it. A `lenient` one passes over an object that may not be written. */
export function relabelling(migration: Migration, manner: 'strict' | 'lenient'): MarkWrite {
  const write = (item: LiveObject): Promise<boolean> =>
    relabel(migration, item).catch((error: unknown) => {
      if (manner === 'strict' || !hasFault(error, 'refused', 'forbidden')) throw error;
      return false;
    });
  return { mark: 'label', removal: true, write };
}

/** Relabels these objects while auto-sync waits. One that keeps its label stays OutOfSync, so its app is held. */
export async function relabelAll(migration: Migration, items: LiveObject[]): Promise<void> {
  await observerOf(migration).writeAll(byApp(items), relabelling(migration, 'lenient'));
}

/** Takes the id off those of these objects that have their label back. */
export function unstampAll(migration: Migration, items: LiveObject[], label?: string): Promise<Written> {
  const { installation } = migration;
  const { labelKey } = installation.settings;
  const write = async (item: LiveObject): Promise<boolean> => {
    const written = await editMarks(installation, item, ({ metadata }) =>
      metadata.labels?.[labelKey] === item.app?.instance ? { labelKey, id: null, installationId: null } : undefined,
    );
    if (written) item.id = undefined;
    return written;
  };
  return observerOf(migration).writeAll(byApp(items), { mark: 'id', removal: true, write }, { label });
}

/** Cluster by cluster, and one app's objects in a row, so that a proxy or a listing through Argo CD serves them all. */
function byApp(items: LiveObject[]): LiveObject[] {
  return items.toSorted(
    (one, other) =>
      one.ref.cluster.localeCompare(other.ref.cluster) || (one.app?.name ?? '').localeCompare(other.app?.name ?? ''),
  );
}

/** Going back, an object loses its id only where the label can take over. */
export function needsUnstamp({ tracked, app, id }: LiveObject): boolean {
  return tracked && id !== undefined && app !== undefined && fitsInLabel(app.instance);
}

const ROUNDS = 4;

export interface Marking {
  /** Which of the objects that lack their mark are to get it now. */
  due: (item: LiveObject) => boolean;
  /** Brings the inventory up to date after each round of writes. */
  readBack: (round: number) => Promise<void>;
  isFrozen?: boolean;
}

/**
 * Marks every object that is due, and reads back until none is or there is a blocker. An object that is deployed
 * meanwhile may be left, but only one that lost its mark every time is reported. Resolves with the number of patches.
 */
export async function markUntilSeen(
  migration: Migration,
  label: string,
  { due, readBack, isFrozen }: Marking,
): Promise<number> {
  const { record } = migration;
  const tries = new Map<string, number>();
  let written = 0;
  let items = unmarked(migration).filter(due);
  for (let round = 1; items.length > 0 && round <= ROUNDS; round++) {
    for (const { ref } of items) tries.set(keyOf(ref), (tries.get(keyOf(ref)) ?? 0) + 1);
    written += await markAll(migration, items, label, isFrozen);
    await readBack(round);
    if (markingBlockers(record).length > 0) return written;
    items = unmarked(migration).filter(due);
  }
  for (const item of items.filter(({ ref }) => tries.get(keyOf(ref)) === ROUNDS)) {
    const culprit = item.idWriter ? `; ${item.idWriter} wrote it last` : '';
    const message = `${nameOf(item.ref)} did not keep its mark in ${ROUNDS} tries${culprit}.`;
    const found = objectFinding(item, 'id-overwritten', message);
    record.add('stamp', found);
    if (record.accepts(found)) record.exemptions.marks.push(keyOf(item.ref));
  }
  return written;
}

/**
 * Whether an object can get its mark while apps still sync, because Argo CD will neither see a difference nor be woken
 * to one. Every other object gets it under the freeze.
 */
export function isHarmlessUnfrozen({ installation, record }: Run, { app, id, labels, state }: LiveObject): boolean {
  const { method, labelKey } = installation.settings;
  if (!app || !record.progress.isPlanned(app)) return false;
  // Any write to one of its objects can start a sync that Argo CD had left undone.
  if (app.syncStatus !== 'Synced' && autoSyncWork(app).length > 0) return false;
  // Under a server-side diff the label makes an object OutOfSync, and no setting that we can read rules that diff out.
  if (record.isRollback) return method !== 'label' && !app.automated && labels[labelKey] === undefined;
  // An id that is there may come from Git. Where Argo CD already reads ids, a new one can make an object prunable.
  // That matters only to an app that syncs unasked.
  const isRepair = !needsFlip(installation.settings, record.checkpoint.goal);
  return state === 'migrated' || (method === 'label' && id === undefined) || (isRepair && !app.automated);
}
