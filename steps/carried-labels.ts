import { keyOf } from '../src/common/kube-object.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import type { LiveObject } from '../src/installation/inventory/items.ts';
import { needsRelabel, relabellable } from '../src/installation/inventory/work.ts';
import { awaitLull } from '../src/marks/keep-up.ts';
import type { App } from '../src/tracking/app.ts';
import { respectsIgnored } from '../src/tracking/apply.ts';
import { stillFlipped } from './ladder.ts';
import { learnOfAppsWith } from './manifests.ts';
import type { Migration } from './step.ts';

/**
 * A sync with RespectIgnoreDifferences applies the tracking label that it found on the live object, whatever Git declares
 * (sync.go, normalizeTargetResources). One that overlaps its app's turn thus brings the old label back, and no later sync
 * removes it. This sets the labels of such apps once more. The gate does the same for an earlier invocation's apps.
 */
export async function mendCarriedLabels(migration: Migration): Promise<void> {
  const { record, inventory, marker } = migration;
  if (record.checkpoint.goal.method !== 'annotation' || marker.observer.halted) return;
  const carries = (app?: App): boolean =>
    app?.compared === true && respectsIgnored(app) && record.progress.isDone(app.name);
  const known = (): LiveObject[] =>
    relabellable(factsOf(migration)).filter(({ app, ref }) => carries(app) && inventory.declared.has(keyOf(ref)));
  if (known().length === 0 || !(await stillFlipped(migration))) return;

  await awaitLull(marker, carries);
  await learnOfAppsWith(migration, known());
  const facts = factsOf(migration);
  const stale = known().filter((item) => needsRelabel(facts, item));
  if (stale.length > 0 && (await stillFlipped(migration))) await marker.observer.writeAll(stale, marker.relabelling);
}
