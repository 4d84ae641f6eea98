import { isDiagnosing, reportDamage } from '../src/checks/damage.ts';
import { gapFindings } from '../src/checks/gaps.ts';
import { labelChanges } from '../src/checks/label-changes.ts';
import { objectFindings, unmigratedFindings } from '../src/checks/objects.ts';
import { labelsToSettle } from '../src/checks/review.ts';
import { selectorFindings } from '../src/checks/selectors.ts';
import type { Finding } from '../src/common/result.ts';
import { pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import { dropSettledFlipEffects } from '../src/holds/holds.ts';
import { repairOwnership } from '../src/holds/ownership.ts';
import { reportHolds } from '../src/holds/watch.ts';
import { listApps, type AppList } from '../src/installation/apps.ts';
import type { Run } from '../src/installation/installation.ts';
import { rescan, takeInventory, type Inventory, type Migration } from '../src/inventory/inventory.ts';
import { trackedItems } from '../src/inventory/items.ts';
import { objectFinding, reachOf } from '../src/inventory/objects.ts';
import { nameOf } from '../src/kube/object.ts';
import { correctAppsOf } from '../src/marks/declared-labels.ts';
import { lacksLabel, needsUnstamp } from '../src/marks/marks.ts';
import { observerOf } from '../src/reactions/observer.ts';
import { reportSideEffects } from '../src/reactions/side-effects.ts';
import { stillFlipped } from '../src/setting/tracking-method.ts';
import { repairLeftovers, reportLeftovers } from '../src/sync/leftovers.ts';
import type { Step } from './step.ts';

interface Input extends Run {
  /** The `verify` command has no inventory yet, but has the apps as `preflight` listed them. */
  earlier?: Inventory;
  listed?: AppList;
}

export const verify: Step<Input, never, { inventory: Inventory }> = {
  about:
    'Scan afresh and give every object a state. The `verify` command also looks for what an upgrade has broken, and for what the next syncs will break. Report what else has changed, among the things that the objects own, since the run began. A run that holds the Lease first removes any record of our syncs that is left, and gives back any windows that are still in our name; the `verify` command writes nothing.',
  writes: ['operation', 'refresh'],
  outcomes: {},
  // After a kill: There is no freeze, and the `verify` command leaves nothing at all. `resume` repeats `selector-
  // audit` unless it is a rollback, asks, and goes on at `handover`. `sync` then takes up only the apps that failed or
  // could not be read.
  async perform(input) {
    const { installation, record } = input;
    const { session } = installation;
    const began = session.ports.clock.now();
    const inventory = await scanAfresh(input);
    const migration = { installation, record, inventory };
    const { checkpoint } = record;
    reportLeftovers(record, inventory.apps);
    dropSettledFlipEffects(migration);
    record.report('gaps', gapFindings(migration));
    record.report('objects', [
      ...objectFindings(migration),
      ...(record.isRollback ? notRolledBack(migration) : unmigratedFindings(migration)),
    ]);
    if (isDiagnosing(installation)) await diagnose(migration);
    if (session.lease) await repairOwnership(migration);
    await reportHolds(migration, inventory.apps);
    if (session.lease) await observerOf(migration).end();
    await reportSideEffects(migration, began);

    let holds = true;
    if (session.options.intent !== 'verify') holds = await stillFlipped(migration);
    else if (installation.settings.method === 'label') {
      record.report('settings', [finding('still-label-tracking', 'The method is label.')]);
    }
    const failed = record.progress.count('failed') > 0;
    // A run that is left at the thaw repeats the selector audit before it takes labels off an app that it can now read.
    const unread = checkpoint.stage === 'thawed' && !record.isRollback && record.progress.unread.size > 0;
    if (
      session.options.intent !== 'verify' &&
      holds &&
      !failed &&
      !unread &&
      record.progress.later(inventory.apps).length === 0
    ) {
      record.advance('verified');
    }

    const items = trackedItems(inventory);
    const done = items.filter((item) =>
      record.isRollback ? !lacksLabel(installation, item) && !needsUnstamp(item) : item.state === 'migrated',
    );
    return {
      inventory,
      summary: `${done.length.toLocaleString('en-US')} of ${pluralise(items.length, 'tracked object')} ${record.isRollback ? 'back under the label' : 'migrated'}`,
    };
  },
};

async function scanAfresh({ installation, record, earlier, listed }: Input): Promise<Inventory> {
  const { session, controlPlane } = installation;
  let list = listed ?? (await listApps(controlPlane));
  if (!earlier) {
    return takeInventory({ installation, record }, list, isDiagnosing(installation) ? 'selectors' : 'metadata');
  }
  const migration = { installation, record, inventory: earlier };
  // A rollback has no sync step, and an operation that had inherited from ours may have ended since that step.
  if (session.lease && (await repairLeftovers(migration, list.apps))) list = await listApps(controlPlane);
  // Asking each server again what it serves shows a CRD that no app names.
  for (const { name } of controlPlane.clusters) reachOf(installation, name).api?.served.forget();
  await rescan(migration, { list });
  return earlier;
}

/** The selectors that are broken already, and those that a sync will break by taking a label that is still there. */
async function diagnose(migration: Migration): Promise<void> {
  await correctAppsOf(migration, labelsToSettle(migration));
  const toCome =
    migration.inventory.selectorIndex.selectors.length > 0
      ? selectorFindings(migration, labelChanges(migration, true))
      : [];
  const blockers = toCome.filter(({ severity }) => severity === 'blocker');
  migration.record.report('selectors', reportDamage(migration, blockers));
}

function notRolledBack({ installation, inventory }: Migration): Finding[] {
  return trackedItems(inventory)
    .filter((item) => lacksLabel(installation, item) || needsUnstamp(item))
    .map((item) =>
      objectFinding(
        item,
        'rollback-unfinished',
        `${nameOf(item.ref)} ${lacksLabel(installation, item) ? 'lacks its label' : 'still has its id'}.`,
      ),
    );
}
