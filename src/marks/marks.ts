import { hasFault, tolerate } from '../common/errors.ts';
import { keyOf, nameOf, type KubeObject } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { groupBy } from '../common/values.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { contestFinding } from '../installation/inventory/contested.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import { editMarks, objectFinding } from '../installation/inventory/objects.ts';
import type { Mark } from '../state/reactions.ts';
import type { RunRecord } from '../state/record.ts';
import { fitsInLabel, INSTALLATION_ID, namesObject, parseId, TRACKING_ID, truncateLabel } from '../tracking/id.ts';
import { expectedId, hasRightId } from '../tracking/ownership.ts';
import type { MarkEdit } from '../tracking/patches.ts';
import { atLeast, hasRule } from '../tracking/settings.ts';
import { observerOf, type Written } from './reactions/observer.ts';
import type { MarkWrite } from './reactions/watches.ts';

/** The objects that lack a mark which they need for the goal: the id going forward, and the label going back. */
export function unmarked(migration: Migration): LiveObject[] {
  const waived = new Set(migration.record.exemptions.marks);
  return migration.inventory.items.filter((item) => missingMark(migration, item) && !waived.has(keyOf(item.ref)));
}

function missingMark({ installation, record }: Run, item: LiveObject): Mark | undefined {
  const { settings } = installation;
  if (record.isRollback) return lacksLabel(installation, item) ? 'label' : undefined;
  if (lacksStamp(record, item)) return 'id';
  // With no rule in and no method to change, the label is no drift, and is left to its app's turn in `sync`.
  const comesDown =
    record.checkpoint.goal.method === 'annotation+label' && (settings.method === 'annotation' || hasRule(settings));
  const label = item.tracked && item.app && truncateLabel(item.app.instance);
  return comesDown && label && item.labels[settings.labelKey] !== label ? 'label' : undefined;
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

/** managedFields has whole seconds, and our reading of the API server's clock has too. */
const DATING_MS = 2000;

/**
 * An orphan goes back to its app only when the operator says so, since auto-sync may then prune it. But one that Argo CD
 * has written with the label since the stamp was its app's at the flip, even if it has left Git by now.
 */
export function isAdopted(record: RunRecord, { state, app, ref, id, writtenAt = NaN }: LiveObject): boolean {
  if (state !== 'orphan' || !app) return false;
  const isRecent = id === undefined && writtenAt >= (record.checkpoint.stampedAt ?? Infinity) - DATING_MS;
  return isRecent || record.accepts({ code: 'orphan', app: app.name, object: ref });
}

/** The edit that gives an object the mark that it lacks, or else the one that it has. */
export function markEdit(migration: Run, item: LiveObject, object: KubeObject): MarkEdit | undefined {
  const { installation, record } = migration;
  const { labelKey } = installation.settings;
  const { app } = item;
  if (!app || !isAsScanned(item, object, labelKey)) return undefined;
  if (record.isRollback || missingMark(migration, item) === 'label') {
    return { labelKey, label: truncateLabel(app.instance) };
  }

  const { method, installationId = null } = record.checkpoint.goal;
  const id = hasRightId(item, app) ? item.id : expectedId(item.ref, app);
  return { labelKey, id, installationId, defuse: method === 'annotation' };
}

/** If its marks have changed since the scan, it may be someone else's by now. The next scan decides afresh. */
function isAsScanned(item: LiveObject, { metadata }: KubeObject, labelKey: string): boolean {
  return metadata.labels?.[labelKey] === item.labels[labelKey] && metadata.annotations?.[TRACKING_ID] === item.id;
}

/**
 * Gives these objects a mark that they lack, and resolves with the number of patches. If an operator reacts, the rest of
 * that kind go without, and `markingBlockers` says why.
 */
async function markAll(migration: Migration, items: LiveObject[], mark: Mark): Promise<number> {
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
      return await editMarks(installation, item, (object) => markEdit(migration, item, object));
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
  const label = mark === 'id' ? 'objects stamped' : 'objects labelled';
  return (await observerOf(migration).writeAll(byApp(items), { mark, removal: false, write }, label)).count;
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
  const passed = manner === 'lenient' ? tolerate('refused', 'forbidden') : tolerate();
  const write = async (item: LiveObject): Promise<boolean> => (await relabel(migration, item).catch(passed)) ?? false;
  return { mark: 'label', removal: true, write };
}

/** Takes the id off those of these objects that have their label back. */
export function unstampAll(migration: Migration, items: LiveObject[]): Promise<Written> {
  const { installation } = migration;
  const { labelKey } = installation.settings;
  const write = async (item: LiveObject): Promise<boolean> => {
    const written = await editMarks(installation, item, ({ metadata }) =>
      metadata.labels?.[labelKey] === item.app?.instance ? { labelKey, id: null, installationId: null } : undefined,
    );
    if (written) item.id = undefined;
    return written;
  };
  return observerOf(migration).writeAll(byApp(items), { mark: 'id', removal: true, write }, 'ids removed');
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

/**
 * Marks every object that may get its mark on this rung, and reads back until none is left or there is a blocker. An
 * object that is deployed meanwhile may be left, but only one that lost its mark every time with no deploy is reported.
 * Resolves with the number of patches.
 */
export async function markUntilSeen(migration: Migration, readBack: () => Promise<void>): Promise<number> {
  const { record } = migration;
  const hopeless = new Set(overwritten(migration));
  const due = (): LiveObject[] =>
    unmarked(migration).filter((item) => isDue(migration, item) && !hopeless.has(keyOf(item.ref)));
  const occasion = ({ ref, app }: LiveObject): string => `${keyOf(ref)} ${app?.operation?.mark}`;
  const tries = new Map<string, number>();
  let written = 0;
  let items = due();
  for (let round = 1; items.length > 0 && round <= ROUNDS; round++) {
    for (const item of items) tries.set(occasion(item), (tries.get(occasion(item)) ?? 0) + 1);
    for (const [mark, some] of groupBy(items, (item) => missingMark(migration, item))) {
      written += await markAll(migration, some, mark);
    }
    await readBack();
    if (markingBlockers(record).length > 0) return written;
    items = due();
  }

  for (const item of items.filter((one) => tries.get(occasion(one)) === ROUNDS)) {
    const culprit = item.idWriter ? `; ${item.idWriter} wrote it last` : '';
    const message = `${nameOf(item.ref)} did not keep its mark in ${ROUNDS} tries${culprit}.`;
    const found = objectFinding(item, 'id-overwritten', message);
    record.add('stamp', found);
    if (record.accepts(found)) record.exemptions.marks.push(keyOf(item.ref));
  }
  return written;
}

/** By `keyOf`, the objects that do not keep their mark, unless the operator has accepted that. */
export function overwritten({ record }: Run): string[] {
  const found = record.under('stamp').filter((one) => one.code === 'id-overwritten' && !record.accepts(one));
  return found.flatMap(({ object }) => (object ? keyOf(object) : []));
}

/** Whether the object can get its mark on the present rung without Argo CD seeing a difference. */
function isDue(migration: Migration, item: LiveObject): boolean {
  const { installation, record } = migration;
  const { method, rule } = installation.settings;
  const { origin, rung } = record.checkpoint;
  // An app that an approved plan lacks stops the run before the method changes, and is not written to.
  if (item.app && method === origin.method && !record.progress.isPlanned(item.app)) return false;
  if (missingMark(migration, item) === 'label') {
    return method !== 'annotation' || (rule.ignored === 'label' && rung?.settled === true);
  }
  return !(hasIdFromGit(migration, item) && mayWaitForFlip(migration, item));
}

/** Whether label tracking applies another id to the object, so that its app would answer our stamp by healing itself. */
export function hasIdFromGit({ installation, record }: Run, item: LiveObject): boolean {
  const { app, id, inGit, appliedWithId } = item;
  if (installation.settings.method !== 'label' || record.isRollback || !app?.automated?.selfHeal) return false;
  return id !== undefined && inGit && appliedWithId && !hasRightId(item, app);
}

/**
 * Whether such an object can keep that id until Argo CD tracks by annotation. Before 3.4.6 the diff then passes over a
 * wrong id on an object that has the label, so only an id that hands the object to another app does harm.
 */
export function mayWaitForFlip({ installation, inventory }: Migration, { id = '', ref }: LiveObject): boolean {
  const parsed = parseId(id);
  const heir = parsed && namesObject(parsed, ref) && inventory.classifier.named(parsed.instance, ref.cluster);
  return !heir && !atLeast(installation.version, 3, 4, 6);
}
