import { repairLeftovers, reportLeftovers } from '../src/apps/sync/leftovers.ts';
import { isDiagnosing, reportDamage } from '../src/audit/damage.ts';
import { gapFindings } from '../src/audit/gaps.ts';
import { labelChanges } from '../src/audit/label-changes.ts';
import { objectFindings, unmigratedFindings } from '../src/audit/objects.ts';
import { labelsToSettle } from '../src/audit/review.ts';
import { selectorFindings } from '../src/audit/selectors/findings.ts';
import { keyOf, nameOf } from '../src/common/kube-object.ts';
import type { Finding } from '../src/common/result.ts';
import { pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import { listApps, type AppList } from '../src/installation/apps.ts';
import type { Run } from '../src/installation/installation.ts';
import { rescan, takeInventory, type Inventory, type Migration } from '../src/installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../src/installation/inventory/items.ts';
import { objectFinding, reachOf } from '../src/installation/inventory/objects.ts';
import { correctAppsOf } from '../src/marks/declared-labels.ts';
import { markScanned } from '../src/marks/keep-up.ts';
import { lacksLabel, needsRelabel, needsUnstamp } from '../src/marks/marks.ts';
import { observerOf } from '../src/marks/reactions/observer.ts';
import { reportSideEffects } from '../src/marks/reactions/side-effects.ts';
import { climb } from '../src/setting/climb.ts';
import { dropSettledFlipEffects } from '../src/setting/flip-effects.ts';
import { stillFlipped } from '../src/setting/tracking-method.ts';
import { hasRule } from '../src/tracking/settings.ts';
import { CLIMBING, endOfClimb, type Step } from './step.ts';

interface Input extends Run {
  /** The `verify` command has no inventory yet, but has the apps as `preflight` listed them. */
  earlier?: Inventory;
  listed?: AppList;
}

export const verify: Step<Input, 'stop' | 'handover', { inventory: Inventory }> = {
  about:
    'Scan afresh and give every object a state. A run first removes any record of our syncs that is left, and takes the ignore rule out once every app is finished. Report what else has changed among the things that the objects own. The `verify` command writes nothing, and also looks for what an upgrade has broken or the next syncs will break.',
  writes: ['operation', 'marks', 'settings', 'refresh'],
  outcomes: {
    handover: CLIMBING.handover,
    stop: 'The label was kept, and the migration has ended under annotation+label.',
  },
  // After a kill: The ignore rule may still be in, and the `verify` command leaves nothing at all. `resume` takes up
  // only the apps that failed or could not be read, and comes here again.
  async perform(input) {
    const { installation, record } = input;
    const { session } = installation;
    const began = session.ports.clock.now();
    const inventory = await scanAfresh(input);
    const migration = { installation, record, inventory };
    const { checkpoint } = record;
    const isRun = session.options.intent !== 'verify';
    const holds = !isRun || (await stillFlipped(migration));
    if (session.lease && holds && hasRule(installation.settings)) {
      await markScanned(migration);
      const climbed = isFinished(migration) && (await climb(migration, { takes: () => true }));
      if (climbed === 'handover') return { ...endOfClimb(migration, climbed), inventory };
    }

    reportLeftovers(record, inventory.apps);
    dropSettledFlipEffects(migration);
    record.report('gaps', gapFindings(migration));
    record.report('objects', [
      ...objectFindings(migration),
      ...(record.isRollback ? notRolledBack(migration) : unmigratedFindings(migration)),
    ]);
    if (isDiagnosing(installation)) await diagnose(migration);
    if (session.lease) await observerOf(migration).end();
    await reportSideEffects(migration, began);

    if (!isRun && installation.settings.method === 'label') {
      record.report('settings', [finding('still-label-tracking', 'The method is label.')]);
    }
    if (isRun && holds && !hasRule(installation.settings) && isFinished(migration)) record.advance('verified');

    const items = trackedItems(inventory);
    const done = items.filter((item) =>
      record.isRollback ? !lacksLabel(installation, item) && !needsUnstamp(item) : item.state === 'migrated',
    );
    return {
      ...(checkpoint.labelKept && { outcome: 'stop', reason: 'label-kept' }),
      inventory,
      summary: `${done.length.toLocaleString('en-US')} of ${pluralise(items.length, 'tracked object')} ${record.isRollback ? 'back under the label' : 'migrated'}`,
    };
  },
};

/** Whether nothing is left that needs the ignore rule, or another turn of this run. */
function isFinished(migration: Migration): boolean {
  const { installation, record, inventory } = migration;
  const { checkpoint, progress } = record;
  // What could not be read may have marks that only the rule hides.
  const unseen = gapFindings(migration).some(({ code }) =>
    ['cluster-unreachable', 'unreadable-objects'].includes(code),
  );
  if (record.under('operations').length > 0 || (unseen && hasRule(installation.settings))) return false;

  const refused = new Set(record.exemptions.relabel);
  const wouldSync = (item: LiveObject): boolean =>
    Boolean(item.app?.automated?.selfHeal) &&
    (record.isRollback
      ? needsUnstamp(item) && item.appliedWithId
      : !checkpoint.labelKept && needsRelabel(migration, item) && !refused.has(keyOf(item.ref)));
  if (hasRule(installation.settings) && trackedItems(inventory).some(wouldSync)) return false;
  if (record.isRollback || checkpoint.labelKept) return true;
  const isUnread =
    [...progress.unread].some((app) => !record.accepts({ code: 'manifests-unreadable', app })) ||
    inventory.apps.some(
      ({ name: app }) => progress.isUncompared(app) && !record.accepts({ code: 'app-unreviewed', app }),
    );
  return (
    progress.count('failed') === 0 &&
    !(isUnread && checkpoint.stage === 'flipped') &&
    progress.later(inventory.apps).length === 0
  );
}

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
