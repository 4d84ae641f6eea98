import { tolerate } from '../common/errors.ts';
import { keyOf, type KubeObject, type ManagedFields } from '../common/kube-object.ts';
import type { Reading } from '../common/reading.ts';
import type { App } from '../tracking/app.ts';
import { renderFailureOf } from '../tracking/application.ts';
import { rankOfKind } from '../tracking/apply.ts';
import { changedPaths, withoutTrackingMetadata } from '../tracking/difference.ts';
import { TOOL, TRACKING_ID } from '../tracking/id.ts';
import { readApplication, toApp } from './apps.ts';
import { sharedDeadline, type Installation, type Rendered } from './installation.ts';
import type { Stock } from './inventory/inventory.ts';
import { targetOf, trackedItems, type LiveObject } from './inventory/items.ts';
import { reachOf } from './inventory/objects.ts';
import { mayOwn } from './inventory/owners.ts';
import { GONE, readCachedManifests } from './manifests.ts';
import { refreshApps } from './refresh.ts';

const CANDIDATES = 3;

/**
 * Makes the controller store an app's manifests in Redis again, at its next refresh.
 *
 * A refresh alone does not, not even a hard one: the controller remembers for an hour what it last stored, and skips a
 * value that is the same. That value includes the resourceVersion of each live object. So one object gets a new one, by
 * the least write there is: an entry of ours is added to its `managedFields`, or removed. Its labels, annotations and
 * generation stay as they are. An object is passed over if its operator may react, or a dry run shows a webhook at work.
 */
async function invalidateCachedManifests({ installation, inventory }: Stock, app: App): Promise<void> {
  const isQuiet = ({ ref }: LiveObject): number => Number(rankOfKind(ref) >= 0);
  const mayReact = (item: LiveObject): boolean =>
    inventory.foreseen.has(keyOf(item.ref)) || mayOwn(inventory, item, true);
  const items = trackedItems(inventory)
    .filter((item) => item.resource && item.app?.name === app.name && !mayReact(item))
    .sort((one, other) => isQuiet(other) - isQuiet(one));
  for (const item of items.slice(0, CANDIDATES)) {
    const touching = installation.session.retryOnConflict(() => touch(installation, item));
    // The caller reads the manifests again, and reports them as unreadable if no object could be written.
    if (await touching.catch(tolerate('missing', 'refused', 'forbidden'))) return;
  }
}

async function touch(installation: Installation, item: LiveObject): Promise<boolean> {
  const kube = reachOf(installation, item.ref.cluster).api?.kube;
  const object = await kube?.get(targetOf(item));
  if (!kube || !object) return false;
  const content = (one: KubeObject) => withoutTrackingMetadata(one, installation.settings.labelKey);
  const patch = { metadata: { resourceVersion: object.metadata.resourceVersion, managedFields: toggled(object) } };
  const tried = await kube.patch(targetOf(item), patch, { dryRun: true });
  if (changedPaths(content(object), content(tried)).length > 0) return false;
  await kube.patch(targetOf(item), patch, { metadataOnly: true, before: object });
  return true;
}

function toggled({ apiVersion, metadata: { managedFields = [] } }: KubeObject): ManagedFields[] {
  const others = managedFields.filter(({ manager, operation }) => manager !== TOOL || operation !== 'Apply');
  if (others.length < managedFields.length) return others;
  const fieldsV1 = { 'f:metadata': { 'f:annotations': { [`f:${TRACKING_ID}`]: {} } } };
  const entry = { manager: TOOL, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1', fieldsV1 };
  return [...others, entry];
}

const LONGEST_PAUSE_MS = 30_000;

/**
 * What the controller last rendered for an app. Argo CD serves that from its cache. If the cache has lost it, a run
 * that may write has it stored again, until `--timeout`. The answer is `not-yet` if that has not helped. `--revision` is
 * no way round, since the CLI reads that cache first in any case.
 */
export async function readOrRefillManifests(stock: Stock, listed: App): Promise<Reading<Rendered>> {
  const { installation } = stock;
  const { session } = installation;
  let reading = await readCachedManifests(installation, listed);
  if (reading.is !== 'not-yet' || !session.lease) return reading;
  const deadline = sharedDeadline(installation, 'cache', session.timeoutMs);
  for (let pause = 500; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    await invalidateCachedManifests(stock, listed);
    await refreshApps(installation, [listed]);
    const application = await readApplication(installation, listed);
    if (!application) return GONE;
    const app = toApp(installation, application);
    if (app.compared || renderFailureOf(application) !== 'repo-server') {
      reading = await readCachedManifests(installation, app);
    }
    if (reading.is === 'known') installation.deadlines.delete('cache');
    if (reading.is !== 'not-yet' || session.now() >= deadline) return reading;
    await session.sleep(Math.min(pause, deadline - session.now()));
  }
}
