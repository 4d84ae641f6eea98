import type { Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { correctFromManifests } from '../marks/declared-labels.ts';
import { needsRelabel, needsUnstamp, unmarked } from '../marks/marks.ts';
import { isFlipped } from '../state/phases.ts';
import { originOf } from '../state/reconcile.ts';
import type { App } from '../tracking/app.ts';
import { truncateLabel } from '../tracking/id.ts';
import { hasRule, needsFlip } from '../tracking/settings.ts';

/**
 * Takes a run through the gate again for an object that has lost its mark, or an orphan that is now accepted. While the
 * ignore rule is in, the migration is under way, and marks such an object as it does any other. Its
 * app gets another turn, since the sync that took the id off has also written the label.
 */
export function reopen(migration: Migration): void {
  const { installation, record } = migration;
  const { checkpoint } = record;
  const lacking = isFlipped(checkpoint) ? unmarked(migration) : [];
  if (lacking.length === 0) return;
  if (hasRule(installation.settings)) {
    record.progress.reopen([...itemsByApp(lacking).keys()]);
    return;
  }
  record.advance('work-found');
  Object.assign(checkpoint, { origin: originOf(installation.settings), unreviewed: undefined });
}

interface Work {
  /** The objects that may be patched. */
  items: LiveObject[];
  /** The apps of which that cannot be told at present. */
  unread: string[];
  isIdle: boolean;
}

/** What a run has to do. On an installation that is already flipped, it narrows the run to the apps that have work left. */
export async function workLeft(migration: Migration): Promise<Work> {
  const { installation, record, inventory } = migration;
  const { checkpoint, progress, isRollback } = record;
  const lacking = unmarked(migration);
  const flips = needsFlip(installation.settings, checkpoint.goal);
  if (flips || hasRule(installation.settings)) {
    if (!flips && !isRollback && progress.later(inventory.apps).length > 0) await passOverFinished(migration, lacking);
    return {
      items: [...new Set([...lacking, ...(isRollback ? [] : trackedItems(inventory))])],
      unread: [],
      isIdle: false,
    };
  }

  const { items: stale, unread } = await unfinished(migration);
  const items = [...new Set([...lacking, ...stale])];
  progress.narrow();
  progress.reopen([...itemsByApp(items).keys()]);
  const isIdle = progress.narrow().length === 0 && !record.premise.oldFreeze;
  // A `resume` takes up an app that cannot be read, unless that would get round a blocker.
  if (!isIdle || record.blockers().length === 0) progress.reopen(unread);
  return { items, unread, isIdle };
}

/** A stage that has no checkpoint of the earlier ones tells their apps by their objects, so the last one ends the run. */
async function passOverFinished(migration: Migration, lacking: LiveObject[]): Promise<void> {
  const { record, inventory } = migration;
  const { items, unread } = await unfinished(migration);
  const chosen = record.progress.due(inventory.apps).map(({ name }) => name);
  record.progress.narrow();
  record.progress.reopen([...chosen, ...itemsByApp([...lacking, ...items]).keys(), ...unread]);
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
