import { learnLabels } from '../src/changes/declared-labels.ts';
import { needsRelabel, needsUnstamp, unmarked } from '../src/changes/marks.ts';
import { reportLeftovers } from '../src/changes/sync-records.ts';
import { dryRunSetup } from '../src/checks/dry-run-setup.ts';
import { dryRunMarks, type Objection } from '../src/checks/dry-run.ts';
import { estimateFreeze } from '../src/checks/freeze-estimate.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { clusterNamed, isReachable } from '../src/installation/clusters.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { itemsByApp, type LiveObject, trackedItems } from '../src/inventory/items.ts';
import { keyOf } from '../src/kube/object.ts';
import type { App } from '../src/tracking/app.ts';
import { truncateLabel } from '../src/tracking/id.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { NOTHING_WRITTEN, type Step, type StepOutput } from './step.ts';

export const gate: Step<Migration, 'nothing-to-do' | 'no-freeze'> = {
  about:
    'Try the flip, the freeze and the patch of each object as dry runs, to learn what admission will say, and estimate the freeze. `confirm` then stops for a blocker, or asks.',
  writes: [],
  outcomes: {
    'nothing-to-do': 'The installation is already flipped, and no object, window or record is left to work on.',
    'no-freeze': 'The installation is already flipped and every object has its mark, so what is left needs no freeze.',
  },
  ifKilled: NOTHING_WRITTEN,
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { session } = installation;
    const { checkpoint } = record;
    for (const topic of ['trial', 'stamp', 'review', 'ids', 'estimate', 'limit', 'unreviewed', 'ambiguous'] as const) {
      record.report(topic, []);
    }
    checkpoint.exemptions = { marks: [], relabel: [] };
    reportLeftovers(record, inventory.apps);
    const repairs = !needsFlip(installation.settings, checkpoint.goal) && checkpoint.stage === 'before-flip';
    const left = repairs
      ? await unfinished(migration)
      : { items: record.isRollback ? [] : trackedItems(inventory), unread: [] };
    const items = [...new Set([...unmarked(migration), ...left.items])];
    if (repairs) {
      const names = new Set(items.flatMap(({ app }) => app?.name ?? []));
      for (const name of names) record.finishedApps.delete(name);
      const work = [...(checkpoint.scope ?? []), ...names];
      const idle =
        work.length === 0 && !hasWindowsToLift(migration) && !record.holds.some(({ reason }) => reason === 'settings');
      // An app that cannot be read is no reason to freeze. A `resume` takes it up, unless that would get round a blocker.
      const later = idle && record.blockers().length > 0 ? [] : left.unread.map(({ name }) => name);
      checkpoint.scope = [...new Set([...work, ...later])];
      if (idle) return withoutFreeze(migration, left.unread);
    }
    const freezes =
      !repairs ||
      unmarked(migration).length > 0 ||
      (record.isRollback && items.length > 0) ||
      hasWindowsToLift(migration);
    const found = new Map<LiveObject, Objection | undefined>();
    await session.forEach(items, async (item) => found.set(item, await dryRunMarks(migration, item)), 'patches tried');
    const objections = freezes ? await dryRunSetup(migration) : [];
    for (const item of items) {
      const objection = found.get(item);
      if (objection) objections.push(objection.finding);
      if (objection?.exempts) record.exemptions[objection.exempts].push(keyOf(item.ref));
    }
    record.report('trial', objections);
    const summary = `${pluralise(items.length, 'object')} tried, ${pluralise(objections.length, 'objection')}`;
    if (!freezes) return { summary, outcome: 'no-freeze' };
    await estimateFreeze(migration);
    return { summary };
  },
};

/** No object can be worked on. What is left, if anything, is on the Applications, and needs the Lease but no freeze. */
function withoutFreeze(
  { record, inventory }: Pick<Migration, 'record' | 'inventory'>,
  unread: App[],
): StepOutput<'nothing-to-do'> {
  const affected = inventory.apps.filter(({ leftover }) => leftover).length;
  if (affected > 0) {
    record.advance('only-records-left');
    return { summary: `the record of a partial sync is to be removed from ${pluralise(affected, 'app')}` };
  }
  const summary =
    unread.length > 0
      ? `nothing can be done until the manifests of ${listSome(unread.map(({ name }) => name))} can be read`
      : 'nothing is left to do';
  return { summary, outcome: 'nothing-to-do' };
}

/**
 * On an installation that is already flipped, the objects that may still carry a mark which they should not, and the
 * apps of which no run can tell that at present.
 */
async function unfinished(migration: Migration): Promise<{ items: LiveObject[]; unread: App[] }> {
  const { installation, record, inventory } = migration;
  const { session } = installation;
  const tracked = trackedItems(inventory);
  if (record.isRollback) return { items: tracked.filter(needsUnstamp), unread: [] };
  const keeps = record.checkpoint.goal.method === 'annotation+label';
  const doubtful = tracked.filter(
    ({ app, labels, state }) =>
      state === 'migrated' &&
      labels[installation.settings.labelKey] !== (keeps && app ? truncateLabel(app.instance) : undefined),
  );
  const [inDoubt, all] = [itemsByApp(doubtful), itemsByApp(inventory.items)];
  const apps = inventory.apps.filter((app) => inDoubt.get(app.name)?.some(({ inGit }) => inGit || !app.compared));
  const answers = new Map<string | undefined, string>();
  const learn = async (app: App) =>
    answers.set(app.name, (await learnLabels(migration, app, all.get(app.name) ?? [])).is);
  await session.forEach(apps, learn, 'apps rendered');
  // Past the gate the run may refresh an app, which brings back manifests that Argo CD's cache has lost.
  const comesBack = ({ app, inGit }: LiveObject): boolean => inGit && answers.get(app?.name) === 'not-yet';
  return {
    items: doubtful.filter((item) => needsRelabel(migration, item) || comesBack(item)),
    unread: apps.filter(({ name }) => answers.get(name) === 'unknown'),
  };
}

function hasWindowsToLift({ installation, record, inventory }: Migration): boolean {
  const { controlPlane } = installation;
  const reachable = new Set(
    inventory.apps.filter((app) => isReachable(clusterNamed(controlPlane, app.cluster))).map(({ name }) => name),
  );
  return (
    record.premise.freeze !== 'none' ||
    record.holds.some(({ app, reason }) => reason === 'unreachable' && reachable.has(app))
  );
}
