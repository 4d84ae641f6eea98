import { keyOf, nameOf, type StringMap } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import { about } from '../findings/finding.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { editMarks } from '../installation/inventory/objects.ts';
import { otherLabels } from '../tracking/marks.ts';
import { finding } from './codes.ts';
import type { Marking } from './reactions/verdicts.ts';

/**
 * A deploy just before the flip arms a label wipe again, and one just after can set it off before we have defused it.
 * So from the stamp to the end of the review, the checkpoint has the labels of each object that Git gives none. This
 * notes them from the latest scan, and puts them back on an object that has lost them all, the tracking label included.
 */
export async function guardLabels(marking: Marking): Promise<void> {
  const { installation, record, inventory } = marking;
  const { session, settings } = installation;
  const earlier = record.aim.remembered;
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
  await record.remember(remembered);
  await session.map([...wiped], ([item, labels]) => putBack(marking, item, labels));
}

async function putBack({ installation, record }: Marking, item: LiveObject, labels: StringMap): Promise<void> {
  const { labelKey } = installation.settings;
  if (!(await editMarks(installation, item, () => ({ labelKey, missingLabels: labels })))) return;
  item.labels = { ...labels, ...item.labels };
  const message = `A sync removed ${listSome(Object.keys(labels))} from ${nameOf(item.ref)}, and the run has put that back.`;
  record.note('events', finding('labels-put-back', message, about(item)));
}
