import { awaits } from '../holds/sorts.ts';
import { vanishedIn } from '../holds/watch.ts';
import { clusterNamed, isReachable } from '../installation/clusters.ts';
import { renderFailures } from '../installation/repo-server.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../inventory/items.ts';
import { correctFromManifests } from '../marks/declared-labels.ts';
import { isHarmlessUnfrozen, needsRelabel, needsUnstamp, unmarked } from '../marks/marks.ts';
import { isPastThaw } from '../state/phases.ts';
import { originOf } from '../state/reconcile.ts';
import type { App } from '../tracking/app.ts';
import { autoSyncWork } from '../tracking/auto-sync.ts';
import { truncateLabel } from '../tracking/id.ts';
import { needsFlip } from '../tracking/settings.ts';

/**
 * Takes a run back to where the scan shows work. Past the thaw, it goes through the gate again for an object that has
 * lost its mark or an orphan that is now accepted, and back to the thaw for an app that can at last be compared.
 */
export async function reopen(migration: Migration): Promise<void> {
  const { installation, record } = migration;
  const { checkpoint } = record;
  if (isPastThaw(checkpoint) && unmarked(migration).length > 0) {
    record.advance('work-found');
    checkpoint.origin = originOf(installation.settings);
  }
  const names = await comparable(migration);
  if (names.length === 0 || needsFlip(installation.settings, checkpoint.goal) || checkpoint.stage === 'flipped') return;
  if (checkpoint.stage === 'finished') record.advance('comparison-due');
  checkpoint.unreviewed = [...new Set([...(checkpoint.unreviewed ?? []), ...names])];
  if (checkpoint.stage === 'before-flip') record.progress.narrow();
  record.progress.reopen(names);
}

/** The apps that Argo CD did not compare after the flip, or that are held in doubt, where that can now be settled. With them are those whose hold has vanished. */
async function comparable({ installation, record, inventory }: Migration): Promise<string[]> {
  const inDoubt = new Set(record.holds.filter(({ reason }) => reason === 'doubt').map(({ app }) => app));
  const lost = new Set(vanishedIn(record.checkpoint.holds).map(({ app }) => app));
  for (const { app } of record.holds) lost.delete(app);
  const apps = inventory.apps.filter(
    (app) =>
      !app.paused &&
      (record.progress.isUncompared(app.name) || (inDoubt.has(app.name) && autoSyncWork(app).length === 0)),
  );
  const failures = await renderFailures(installation.controlPlane, apps);
  return [
    ...lost,
    ...apps.filter((app) => app.compared || failures.get(app.name) === 'repo-server').map(({ name }) => name),
  ];
}

interface Work {
  /** The objects that may be patched. */
  items: LiveObject[];
  /** The apps of which that cannot be told at present. */
  unread: string[];
  needs: 'freeze' | 'stamp' | 'lease' | 'nothing';
}

/** What a run has to do. On an installation that is already flipped, it narrows the run to the apps that have work left. */
export async function workLeft(migration: Migration): Promise<Work> {
  const { installation, record, inventory } = migration;
  const { checkpoint, progress, isRollback } = record;
  const lacking = unmarked(migration);
  record.freezeScope = undefined;
  if (needsFlip(installation.settings, checkpoint.goal) || checkpoint.stage !== 'before-flip') {
    return {
      items: [...new Set([...lacking, ...(isRollback ? [] : trackedItems(inventory))])],
      unread: [],
      needs: 'freeze',
    };
  }
  const { items: stale, unread } = await unfinished(migration);
  const items = [...new Set([...lacking, ...stale])];
  progress.narrow();
  progress.reopen([...itemsByApp(items).keys()]);
  const risky = lacking.filter((item) => !isHarmlessUnfrozen(migration, item));
  const freezes = risky.length > 0 || (isRollback && items.length > 0) || hasWindowsToLift(migration);
  if (freezes && !isRollback && !hasWindowsToLift(migration)) {
    record.freezeScope = new Set(risky.flatMap(({ app }) => app?.project ?? []));
  }
  const isIdle = progress.narrow().length === 0 && !hasWindowsToLift(migration) && !awaits(record.holds, 'resume');
  // An app that cannot be read is no reason to freeze. A `resume` takes it up, unless that would get round a blocker.
  if (!isIdle || record.blockers().length === 0) progress.reopen(unread);
  return { items, unread, needs: isIdle ? 'nothing' : freezes ? 'freeze' : lacking.length > 0 ? 'stamp' : 'lease' };
}

/**
 * On an installation that is already flipped, the objects that may still carry a mark which they should not, and the
 * apps of which no run can tell that at present.
 */
async function unfinished(migration: Migration): Promise<{ items: LiveObject[]; unread: string[] }> {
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
    answers.set(app.name, (await correctFromManifests(migration, app, all.get(app.name) ?? [])).is);
  await session.forEach(apps, learn, 'apps rendered');
  // Past the gate the run may refresh an app, which brings back manifests that Argo CD's cache has lost.
  const comesBack = ({ app, inGit }: LiveObject): boolean => inGit && answers.get(app?.name) === 'not-yet';
  return {
    items: doubtful.filter((item) => needsRelabel(migration, item) || comesBack(item)),
    unread: apps.map(({ name }) => name).filter((name) => answers.get(name) === 'unknown'),
  };
}

function hasWindowsToLift({ installation, record, inventory }: Migration): boolean {
  const isBack = ({ name, cluster }: App): boolean =>
    awaits(
      record.holds.filter(({ app }) => app === name),
      'run',
    ) && isReachable(clusterNamed(installation.controlPlane, cluster));
  return record.premise.freeze !== 'none' || (awaits(record.holds, 'run') && inventory.apps.some(isBack));
}
