import { keyOf } from '../src/common/kube-object.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../src/installation/inventory/items.ts';
import { needsRelabel, relabellable } from '../src/installation/inventory/work.ts';
import { awaitLull } from '../src/marks/keep-up.ts';
import type { App } from '../src/tracking/app.ts';
import { respectsIgnored } from '../src/tracking/apply.ts';
import { stillFlipped } from './ladder.ts';
import { learnOfAppsWith } from './manifests.ts';
import type { Migration } from './step.ts';
import { endTurn, failedTurn } from './turn.ts';

/**
 * A sync with RespectIgnoreDifferences applies the tracking label that it found on the live object, whatever Git declares
 * (sync.go, normalizeTargetResources). One that overlaps its app's turn thus brings the old label back, and no later sync
 * removes it. This sets the labels of such apps once more, whichever invocation gave them their turn.
 */
export async function mendCarriedLabels(migration: Migration): Promise<void> {
  const { installation, record, inventory, marker } = migration;
  if (record.checkpoint.goal.method !== 'annotation' || marker.observer.halted) return;
  const carries = (app?: App): boolean =>
    app?.compared === true && respectsIgnored(app) && record.progress.isDone(app.name);
  const mayDiffer = ({ ref, labels, inGit }: LiveObject): boolean =>
    inventory.declared.has(keyOf(ref)) || (inGit && installation.settings.labelKey in labels);
  const exposed = (): LiveObject[] =>
    relabellable(factsOf(migration)).filter((item) => carries(item.app) && mayDiffer(item));
  if (exposed().length === 0 || !(await stillFlipped(migration))) return;

  await awaitLull(marker, carries);
  await learnOfAppsWith(migration, exposed());
  const facts = factsOf(migration);
  const stale = itemsByApp(exposed().filter((item) => needsRelabel(facts, item)));
  if (stale.size === 0 || !(await stillFlipped(migration))) return;
  await installation.session.map([...stale], ([name, items]) =>
    marker.observer
      .writeAll(items, marker.relabelling)
      .catch((error: unknown) => endTurn(migration, failedTurn(name, error))),
  );
}
