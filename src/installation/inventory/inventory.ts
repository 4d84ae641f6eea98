import { keyOf } from '../../common/kube-object.ts';
import { digest } from '../../tracking/difference.ts';
import type { AppList } from '../apps.ts';
import { readSettingsMap } from '../control-plane.ts';
import type { Installation, Run } from '../installation.ts';
import { Foresight, type Outlook } from '../operators/foresight.ts';
import { operatorOf } from '../operators/known-operators.ts';
import { SelectorIndex } from '../selectors/selector-index.ts';
import { itemsByApp, trackedItems } from './items.ts';
import { reachOf } from './objects.ts';
import type { Bodies } from './reach.ts';
import { scan, type Scan, type ScanOptions } from './scan.ts';

/** The latest scan, with what this invocation has learnt about the tracking label. */
export interface Inventory extends Scan, Outlook {
  /** The selectors and mentions in the last scan that read whole objects. */
  selectorIndex: SelectorIndex;
  /** The operations that the apps had at that scan, as `deploysOf` gives them. */
  indexedAt: string;
  /** The tracking label that Git gives each object, by `keyOf`: null for none, no entry for unknown. */
  declared: Map<string, string | null>;
  /** The revision and spec at which each app's labels were read. */
  declaredAt: Map<string, string>;
  /** By app, as JSON, the few small manifests from that reading of which one may be synced as the proof. */
  proofManifests: Map<string, string>;
  /** When the apps are next looked at for deploys. */
  nextLookAt?: number;
}

/** All that the steps work on. */
export interface Migration extends Run {
  inventory: Inventory;
}

/**
 * The first scan of an invocation. Selectors are in the objects' bodies, which `selectors` reads only of the
 * kinds that can have one, and `whole` of all. A snapshot
 * brings a reader of its own, which is shown each whole object instead.
 */
export async function takeInventory(
  migration: Run,
  list: AppList,
  read: Bodies | Pick<SelectorIndex, 'add'>,
): Promise<Inventory> {
  const { installation, record } = migration;
  const selectorIndex = new SelectorIndex(installation.settings.labelKey);
  const foresight = new Foresight(installation.settings.labelKey, record.isRollback, selectorIndex.ownership);
  const add: SelectorIndex['add'] = (cluster, object) => {
    if (read === 'selectors') selectorIndex.addSelectorsOf(cluster, object);
    else (typeof read === 'string' ? selectorIndex : read).add(cluster, object);
    foresight.add(cluster, object);
  };
  const bodies = typeof read === 'string' ? read : 'whole';
  const seen = await scan(migration, { list, bodies, selectorIndex: read === 'metadata' ? undefined : { add } });
  // Its globalProjects have selectors.
  if (read === 'selectors') add(seen.clusters[0]?.name ?? '', await readSettingsMap(installation.controlPlane));
  if (read === 'metadata') await readCopiers(installation, seen, foresight);
  return {
    ...seen,
    selectorIndex,
    indexedAt: deploysOf(seen),
    ...foresight.outlook(trackedItems(seen).map(({ ref }) => ref)),
    declared: new Map(),
    declaredAt: new Map(),
    proofManifests: new Map(),
  };
}

/** Metadata does not show where an operator copies an id to, so this reads the few objects that may have one copied. */
async function readCopiers(installation: Installation, seen: Scan, foresight: Foresight): Promise<void> {
  const tracked = trackedItems(seen);
  const places = new Set(tracked.map(({ ref }) => keyOf({ ...ref, name: '' })));
  const suspects = tracked.filter(({ ref }) => {
    const copies = operatorOf(ref)?.copies;
    return copies && places.has(keyOf({ ...ref, group: copies.group, kind: copies.kind, name: '' }));
  });
  await installation.session.forEach([...itemsByApp(suspects).values()], async (items) => {
    const cluster = items[0]?.ref.cluster ?? '';
    for (const object of await reachOf(installation, cluster).read(items)) if (object) foresight.add(cluster, object);
  });
}

/** Replaces the inventory's scan with a new one, of metadata alone. */
export async function rescan(migration: Migration, options: Pick<ScanOptions, 'list'> = {}): Promise<void> {
  const { inventory } = migration;
  Object.assign(inventory, await scan(migration, options));
}

/** The same, which also reads the selectors again after any deploy, and after a handover, which can take days. */
export async function rescanWithSelectors(migration: Migration): Promise<void> {
  const { installation, inventory } = migration;
  if (!installation.owner && deploysOf(inventory) === inventory.indexedAt) return rescan(migration);
  const selectorIndex = new SelectorIndex(installation.settings.labelKey);
  const seen = await scan(migration, { bodies: 'whole', selectorIndex });
  Object.assign(inventory, seen, { selectorIndex, indexedAt: deploysOf(seen) });
}

const deploysOf = ({ apps }: Scan): string => digest(apps.map(({ name, operation }) => [name, operation?.mark]));
