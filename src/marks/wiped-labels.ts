import { isDeepStrictEqual } from 'node:util';
import { keyOf, nameOf, type StringMap } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { editMarks, objectFinding } from '../installation/inventory/objects.ts';
import { otherLabels } from '../tracking/marks.ts';

/**
 * A deploy just before the flip arms a label wipe again, and one just after can set it off before we have defused it.
 * So from the stamp to the end of the review, the checkpoint has the labels of each object that Git gives none. This
 * notes them from the latest scan, and puts them back on an object that has lost them all, the tracking label included.
 */
export async function guardLabels(migration: Migration): Promise<void> {
  const { installation, record, inventory } = migration;
  const { session, settings } = installation;
  const { checkpoint } = record;
  const earlier = checkpoint.remembered;
  if (!earlier) return;

  const remembered: typeof earlier = {};
  const wiped = new Map<LiveObject, StringMap>();
  for (const item of trackedItems(inventory).filter(({ appliedBare }) => appliedBare)) {
    const before = earlier[keyOf(item.ref)];
    const lost = before?.uid === item.uid ? (before?.labels ?? {}) : {};
    const keys = Object.keys(lost);
    if (keys.length > 0 && [settings.labelKey, ...keys].every((key) => !(key in item.labels))) wiped.set(item, lost);
    const present = otherLabels(item, settings.labelKey).map((key) => [key, item.labels[key] ?? ''] as const);
    const labels = { ...wiped.get(item), ...Object.fromEntries(present) };
    if (Object.keys(labels).length > 0) remembered[keyOf(item.ref)] = { uid: item.uid, labels };
  }
  checkpoint.remembered = remembered;
  if (!isDeepStrictEqual(remembered, earlier)) await session.save(record);
  await session.forEach([...wiped], ([item, labels]) => putBack(migration, item, labels));
}

/** The labels that a wipe would take from an object, with those that one has just taken and that are to be put back. */
export function labelsAtRisk({ installation, record }: Migration, item: LiveObject): string[] {
  const remembered = Object.keys(record.checkpoint.remembered?.[keyOf(item.ref)]?.labels ?? {});
  return [...new Set([...otherLabels(item, installation.settings.labelKey), ...remembered])];
}

async function putBack({ installation, record }: Migration, item: LiveObject, labels: StringMap): Promise<void> {
  const { labelKey } = installation.settings;
  if (!(await editMarks(installation, item, () => ({ labelKey, missingLabels: labels })))) return;
  item.labels = { ...labels, ...item.labels };
  const message = `A sync removed ${listSome(Object.keys(labels))} from ${nameOf(item.ref)}, and the run has put that back.`;
  record.add('harm', objectFinding(item, 'labels-put-back', message));
}
