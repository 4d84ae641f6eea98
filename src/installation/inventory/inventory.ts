import type { ObjectRef } from '../../common/kube-object.ts';
import type { Aim } from '../../state/record.ts';
import type { App } from '../../tracking/app.ts';
import { digest } from '../../tracking/difference.ts';
import { directionTo } from '../../tracking/direction.ts';
import { needsFlip, type Goal } from '../../tracking/settings.ts';
import type { AppList } from '../apps.ts';
import type { Installation } from '../installation.ts';
import { Foresight, type Outlook } from '../operators/foresight.ts';
import { SelectorIndex } from '../selectors/selector-index.ts';
import { trackedItems } from './items.ts';
import { scan, type Scan } from './scan.ts';

/** The latest scan, with what this invocation has learnt about the tracking label. */
export interface Inventory extends Scan, Outlook {
  /** The selectors and mentions in the last scan that read whole objects. */
  selectorIndex: SelectorIndex;
  /** The operations that the apps had at that scan, as `deploysOf` gives them. */
  indexedAt: string;
  /** The tracking label that Git gives each object, by `keyOf`: null for none, no entry for unknown. */
  declared: Map<string, string | null>;
  /** By `keyOf`, the objects whose manifest has the last-applied annotation, which must stay as Git has it. */
  exported: Set<string>;
}

/** All that a check may know. It is plain data, with no way to reach a cluster or to change what is stored. */
export interface Facts extends Inventory, Aim, Pick<Installation, 'settings' | 'version' | 'versionAssumed'> {
  labelKey: string;
  /** argocd-cm has yet to get the method or the installation id of the goal. */
  flips: boolean;
  /** In the review: whether a deploy since the flip may have taken the label off this app's objects already. */
  mayBeUnlabelled?: (app: App) => boolean;
}

/** An installation with its latest scan, and the aim of the run that has made it. */
export interface Stock {
  installation: Installation;
  inventory: Inventory;
  record: { aim: Aim };
}

export function factsOf({ installation, inventory, record: { aim } }: Stock): Facts {
  const { settings, version, versionAssumed } = installation;
  const flips = needsFlip(settings, aim.goal);
  return { ...inventory, ...aim, settings, version, versionAssumed, labelKey: settings.labelKey, flips };
}

/** The same facts about only some of the objects, for a check that the others cannot concern. */
export const withItems = (facts: Facts, isWanted: (ref: ObjectRef) => boolean): Facts => ({
  ...facts,
  items: facts.items.filter(({ ref }) => isWanted(ref)),
});

/** The first scan of an invocation, which reads whole objects. A snapshot brings a `reader` of its own in place of the index. */
export async function takeInventory(
  installation: Installation,
  goal: Goal,
  list: AppList,
  reader?: Pick<SelectorIndex, 'add'>,
): Promise<Inventory> {
  const selectorIndex = new SelectorIndex(installation.settings.labelKey);
  const foresight = new Foresight(installation.settings.labelKey, directionTo(goal).comes, selectorIndex.ownership);
  const add: SelectorIndex['add'] = (cluster, object) => {
    (reader ?? selectorIndex).add(cluster, object);
    foresight.add(cluster, object);
  };
  const seen = await scan(installation, goal, { list, reader: { add } });
  return {
    ...seen,
    selectorIndex,
    indexedAt: deploysOf(seen),
    ...foresight.outlook(trackedItems(seen).map(({ ref }) => ref)),
    declared: new Map(),
    exported: new Set(),
  };
}

/** Brings the scan up to date with what apps have deployed since, in far fewer round trips than a new one takes. */
export async function catchUp({ installation, inventory, record }: Stock, list?: AppList): Promise<void> {
  Object.assign(inventory, await scan(installation, record.aim.goal, { list, earlier: inventory }));
}

/** Replaces the inventory's scan with a new one, of metadata alone. */
export async function rescan({ installation, inventory, record }: Stock, list?: AppList): Promise<void> {
  Object.assign(inventory, await scan(installation, record.aim.goal, { list }));
}

/** The same, which also reads the selectors again if there has been a deploy, or if they are `outdated` anyway. */
export async function rescanWithSelectors(stock: Stock, outdated: boolean): Promise<void> {
  const { installation, inventory, record } = stock;
  if (!outdated && deploysOf(inventory) === inventory.indexedAt) return rescan(stock);
  const selectorIndex = new SelectorIndex(installation.settings.labelKey);
  const seen = await scan(installation, record.aim.goal, { reader: selectorIndex });
  Object.assign(inventory, seen, { selectorIndex, indexedAt: deploysOf(seen) });
}

const deploysOf = ({ apps }: Scan): string => digest(apps.map(({ name, operation }) => [name, operation?.mark]));
