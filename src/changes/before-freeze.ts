import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { isPlanned } from '../state/stage-choice.ts';
import { autoSyncWork } from '../tracking/holds.ts';

/**
 * Whether an object can get its mark while apps still sync, because Argo CD will neither see a difference nor be woken
 * to one. Every other object gets it under the freeze.
 */
export function isHarmlessUnfrozen(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  { app, id, labels, state }: LiveObject,
): boolean {
  const { method, labelKey } = installation.settings;
  if (!app || !isPlanned(record, app)) return false;
  // Any write to one of its objects can start a sync that Argo CD had left undone.
  if (app.syncStatus !== 'Synced' && autoSyncWork(app).length > 0) return false;
  // Under a server-side diff the label makes an object OutOfSync, and no setting that we can read rules that diff out.
  if (record.isRollback) return method !== 'label' && !app.automated && labels[labelKey] === undefined;
  // An id that is there may come from Git. Where Argo CD already reads ids, a new one can make an object prunable.
  return state === 'migrated' || (method === 'label' && id === undefined);
}
