import { reopen } from '../src/approval/work-left.ts';
import { gapFindings } from '../src/audit/gaps.ts';
import { objectFindings } from '../src/audit/objects.ts';
import { foresee } from '../src/audit/operators.ts';
import { RetrackError } from '../src/common/errors.ts';
import { nameOf } from '../src/common/kube-object.ts';
import type { Finding } from '../src/common/result.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import type { AppList } from '../src/installation/apps.ts';
import type { Run } from '../src/installation/installation.ts';
import { takeInventory, type Inventory, type Migration } from '../src/installation/inventory/inventory.ts';
import { trackedItems } from '../src/installation/inventory/items.ts';
import { objectFinding } from '../src/installation/inventory/objects.ts';
import { dropSettledFlipEffects } from '../src/setting/flip-effects.ts';
import { isFlipped } from '../src/state/phases.ts';
import { fitsInLabel } from '../src/tracking/id.ts';
import type { Step } from './step.ts';

export const takeStock: Step<Run & { listed: AppList }, never, { inventory: Inventory }> = {
  about: 'List every app and every marked object, and tell whose each is.',
  writes: [],
  outcomes: {},
  async perform({ installation, record, listed }) {
    const inventory = await takeInventory({ installation, record }, listed, 'whole');
    const migration = { installation, record, inventory };
    const { checkpoint } = record;
    requireRightClusters(inventory);
    reopen(migration);
    dropSettledFlipEffects(migration);
    const gaps = gapFindings(migration);
    record.report('gaps', gaps);
    // Later scans read metadata alone, so they do not make up for selectors that this one missed.
    if (!isFlipped(checkpoint)) {
      record.report(
        'survey-gaps',
        gaps.filter(({ code }) => code === 'scan-gap'),
      );
    }
    record.report('objects', [...objectFindings(migration), ...nameClashes(migration)]);
    if (installation.settings.method === 'label' && !record.isRollback) record.report('cures', cures(inventory));
    // A run on its way to the gate does this in `sync-scan`, which comes round again if the target is changed.
    if (record.isRollback || isFlipped(checkpoint)) await foresee(migration);

    const { apps, clusters } = inventory;
    return {
      summary: `${pluralise(apps.length, 'app')} and ${pluralise(trackedItems(inventory).length, 'tracked object')} on ${pluralise(clusters.length, 'cluster')}`,
      inventory,
    };
  },
};

/** A context that leads to the wrong cluster shows nothing to stamp, which must not pass for nothing to do. */
function requireRightClusters(inventory: Inventory): void {
  const { apps, clusters, items, gaps } = inventory;
  for (const { name, context } of clusters.slice(1)) {
    if (context === undefined || gaps.some((gap) => gap.cluster === name)) continue;
    const expected = apps.some(
      (app) => app.cluster === name && app.resources.some(({ status }) => status === 'Synced'),
    );
    if (expected && !items.some((item) => item.ref.cluster === name && item.resource)) {
      throw new RetrackError(
        `Context ${context} has none of the objects that Argo CD sees on cluster ${name}.`,
        `Name the right context with --cluster-context ${name}=CONTEXT.`,
      );
    }
  }
}

function nameClashes({ installation, record, inventory }: Migration): Finding[] {
  if (
    record.checkpoint.goal.installationId !== undefined ||
    installation.settings.method !== 'label' ||
    record.isRollback
  ) {
    return [];
  }
  return inventory.otherInstallations.flatMap(({ namespace, instances }) => {
    const common = inventory.apps.filter((app) => instances.has(app.instance)).map((app) => app.instance);
    return common.length > 0
      ? finding('instance-name-clash', `The Argo CD in namespace ${namespace} also has ${listSome(common)}.`)
      : [];
  });
}

function cures(inventory: Inventory): Finding[] {
  const { items, apps } = inventory;
  const copies = items.filter((item) => !item.tracked && !item.leftover && item.resource?.requiresPruning);
  return [
    ...copies.map((item) =>
      objectFinding(item, 'cures-prunable-copy', `Today ${item.app?.name} would prune ${nameOf(item.ref)}.`),
    ),
    ...apps
      .filter((app) => !fitsInLabel(app.instance))
      .map(({ name }) =>
        finding('cures-long-name', `${name} can deploy once it is tracked by annotation.`, { app: name }),
      ),
  ];
}
