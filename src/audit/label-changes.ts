import { keyOf, type StringMap } from '../common/kube-object.ts';
import type { Inventory, Migration } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import type { App } from '../tracking/app.ts';
import { TOOL, truncateLabel } from '../tracking/id.ts';
import { hasRule } from '../tracking/settings.ts';
import type { LabelChange } from './selectors/change-index.ts';
import { inferDeclared } from './selectors/declared.ts';
import { simulate, type SelectorVerdict } from './selectors/simulate.ts';

export interface ItemChange extends LabelChange {
  item: LiveObject;
  /** What Git declares is not known, so `after` is an assumption. */
  guessed: boolean;
}

type Outcome = Pick<ItemChange, 'after' | 'guessed'>;

/**
 * The labels that the migration will remove or change. Where Argo CD has not shown what Git declares, `assume` infers
 * that from the object's other labels; without it, such a label is taken to stay.
 */
export function labelChanges(migration: Migration, assume: boolean): ItemChange[] {
  if (!assume) return changesGuessing(migration);
  const { installation, inventory } = migration;
  const { labelKey } = installation.settings;
  return changesGuessing(migration, (item, app) => {
    const inferred = inferDeclared(labelKey, app, item.labels, inventory.selectorIndex.nestedValue(item.ref));
    return inferred === item.labels[labelKey] && isHydrated(inventory, item) ? undefined : inferred;
  });
}

/** The same, if Git declares no label wherever Argo CD has not shown it. */
export function changesIfUndeclared(migration: Migration): ItemChange[] {
  return changesGuessing(migration, () => undefined);
}

function changesGuessing(
  migration: Migration,
  guess?: (item: LiveObject, app: App) => string | undefined,
): ItemChange[] {
  const { installation, record, inventory } = migration;
  const { labelKey } = installation.settings;
  const { method } = record.checkpoint.goal;
  return changesBy(migration, (item, app) => {
    const now = item.labels[labelKey];
    if (record.isRollback) return { after: app.instance, guessed: false };
    const own = truncateLabel(app.instance);
    const declared = inventory.declared.get(keyOf(item.ref));
    const fromHydrator = method === 'annotation' && declared === own && isHydrated(inventory, item);
    if (declared !== undefined && !fromHydrator) return { after: declared ?? undefined, guessed: false };
    if (!guess || !isAppliedAgain(item)) return { after: now, guessed: false };
    if (method === 'annotation+label') return { after: own, guessed: false };
    // Argo CD writes no other value than the app's name, so any other comes from Git.
    return { after: now === own ? guess(item, app) : now, guessed: true };
  });
}

/** The labels that `--to annotation+label` would change. */
export function changesIfKept(migration: Migration): ItemChange[] {
  const { installation } = migration;
  const { labelKey } = installation.settings;
  return changesBy(migration, (item, { instance }) => ({
    after: isAppliedAgain(item) ? truncateLabel(instance) : item.labels[labelKey],
    guessed: false,
  }));
}

/** Whether an object still has the label by which Argo CD tracked it, and no id. No migration leaves one so. */
export const isFromUpgrade = ({ id, state, writtenByArgo }: LiveObject): boolean =>
  id === undefined && writtenByArgo && (state === 'unmigrated' || state === 'orphan');

/** Whether there is a sign that this installation has tracked by label. */
export const wasLabelled = ({ items }: Inventory): boolean =>
  items.some((item) => isFromUpgrade(item) || item.idWriter === TOOL);

/** How the selectors take these changes. Giving back a label that the flip took away only mends a selector. */
export function verdictsAfter({ record, inventory }: Migration, changes: ItemChange[]): SelectorVerdict[] {
  const givesBack = ({ item, labels, after }: ItemChange): boolean =>
    after === item.app?.instance && !(inventory.selectorIndex.labelKey in labels);
  const mends = !record.isRollback && wasLabelled(inventory);
  return simulate(inventory.selectorIndex, mends ? changes.filter((change) => !givesBack(change)) : changes);
}

/**
 * A source hydrator commits manifests with the tracking label on them, and leaves it out once the method has changed.
 * From 3.2 it removes app.kubernetes.io/instance, but no other key, and an older commit may still have that one.
 */
export function isHydrated(inventory: Inventory, { app }: LiveObject): boolean {
  return app !== undefined && inventory.selectorIndex.hydratedApps.has(app.name);
}

function changesBy(migration: Migration, outcomeOf: (item: LiveObject, app: App) => Outcome): ItemChange[] {
  const { installation, inventory } = migration;
  return inventory.items.flatMap((item) => {
    if (!item.tracked || !item.app) return [];
    const { after, guessed } = outcomeOf(item, item.app);
    const { ref, kind } = item;
    const labels = labelsBefore(migration, item, item.app);
    return after === labels[installation.settings.labelKey]
      ? []
      : { item, ref, labels, after, guessed, resource: kind.resource };
  });
}

/** A deploy since the flip may have dropped the label already. The review judges that like a change that is to come. */
function labelsBefore({ installation, record }: Migration, { labels, inGit }: LiveObject, app: App): StringMap {
  const { session, settings } = installation;
  const hadLabel = session.step === 'review' && hasRule(settings) && inGit && !record.progress.resultOf(app.name);
  const own = truncateLabel(app.instance);
  return hadLabel && labels[settings.labelKey] !== own ? { ...labels, [settings.labelKey]: own } : labels;
}

/** We leave the label on hooks, and in apps that do not render, but a later sync does not. */
function isAppliedAgain({ inGit, resource, app }: LiveObject): boolean {
  return inGit || Boolean(resource?.hook) || !app?.compared;
}
