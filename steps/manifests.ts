// What the steps learn from an app's manifests once Argo CD tracks by annotation, and shows what Git declares.

import { expectedChanges, readable } from '../src/audit/label-changes.ts';
import { manifestFindings, nullLabelFindings, unseenNullFindings } from '../src/audit/manifests.ts';
import { operatorFindings } from '../src/audit/operators.ts';
import { keyOf, lookUp, refOf, type KubeObject } from '../src/common/kube-object.ts';
import { known, notYet, type Reading } from '../src/common/reading.ts';
import type { Finding } from '../src/findings/finding.ts';
import { byName } from '../src/installation/apps.ts';
import type { Rendered } from '../src/installation/installation.ts';
import { factsOf, withItems, type Inventory } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, noteInGit, type LiveObject } from '../src/installation/inventory/items.ts';
import { identifies } from '../src/installation/inventory/work.ts';
import { readOrRefillManifests } from '../src/installation/manifest-cache.ts';
import { GONE, revisionAndSpec } from '../src/installation/manifests.ts';
import { refreshApps } from '../src/installation/refresh.ts';
import { correctIds } from '../src/marks/ids.ts';
import type { App } from '../src/tracking/app.ts';
import { isExported, rankOfKind } from '../src/tracking/apply.ts';
import { TRACKING_ID } from '../src/tracking/id.ts';
import { fitsMethod } from '../src/tracking/ladder.ts';
import type { Migration, Run } from './step.ts';

/** Keeping more of each app would cost a large fleet too much memory. */
const KEPT_CHARACTERS = 8000;

/** What a reading holds for. One that was made without the Lease has not checked the ids. */
const occasionOf = ({ installation }: Run, app: App): string =>
  `${revisionAndSpec(app)} ${installation.session.lease !== undefined}`;

/** Whether the controller has yet to compare the app under the present method. */
const isStale = ({ installation }: Run, app: App, rendered: Reading<Rendered>): boolean =>
  rendered.is === 'known' && fitsMethod(app, rendered.value.values(), installation.settings) === 'no';

const WIPE = 'wipe-not-defused';
/** A wipe that was accepted may have happened by now, which leaves nothing to find, and so it stays in the record. */
const isOpenWipe = (record: Run['record'], found: Finding): boolean => found.code === WIPE && !record.accepts(found);

/** Notes what `labels: null` could wipe in these apps, whose manifests the review has not seen, and in none that is gone. */
export function noteUnread(migration: Migration, unread: Set<string>): void {
  const { record, inventory } = migration;
  const living = byName(inventory.apps.filter(({ deleting }) => !deleting));
  const isOutdated = ({ app = '' }: Finding): boolean => unread.has(app) || !living.has(app);
  record.drop('manifests', (found) => isOpenWipe(record, found) && isOutdated(found));
  const items = inventory.items.filter(({ app }) => app && unread.has(app.name) && living.has(app.name));
  for (const found of unseenNullFindings(factsOf(migration), items)) record.note('manifests', found);
}

/**
 * Notes the labels that Git declares, and under the Lease corrects our ids to Argo CD's. It must come before any of the
 * app's labels is touched. With `keeps`, it saves the proof sync a second call of the argocd CLI.
 */
export async function takeIn(
  migration: Migration,
  app: App,
  items: LiveObject[],
  rendered: Reading<Rendered>,
  keeps = false,
): Promise<void> {
  const { installation, record, inventory, marker, readings } = migration;
  noteInGit(app, items);
  const findings = manifestFindings(app, items, rendered);
  if (installation.session.lease && rendered.is === 'known') {
    await correctIds(marker, app, items, rendered.value);
    findings.push(...nullLabelFindings(factsOf(migration), app, items, rendered.value));
  }
  // Manifests that could not be read say nothing against a wipe.
  const showsWipes = rendered.is === 'known' || rendered === GONE;
  record.drop(
    'manifests',
    (found) => found.app === app.name && (found.code !== WIPE || (showsWipes && isOpenWipe(record, found))),
  );
  for (const found of findings) record.note('manifests', found);

  const current = rendered.is === 'known' && !isStale(migration, app, rendered) ? rendered.value : undefined;
  for (const item of items) noteDeclared(inventory, app, item, current?.get(keyOf(item.ref)));
  if (!current) return void readings.delete(app.name);
  const text = keeps ? JSON.stringify([...current].filter(([, one]) => rankOfKind(refOf('', one)) >= 0)) : undefined;
  readings.set(app.name, {
    occasion: occasionOf(migration, app),
    forProof: text && text.length <= KEPT_CHARACTERS ? text : undefined,
  });
}

/**
 * The label is left unknown, and so stays, where the manifest has no id, which makes it the stand-in for a managed
 * Namespace; where its id would not keep the object in this app; and where Argo CD compares with local manifests.
 */
function noteDeclared(
  { declared, exported, selectorIndex }: Inventory,
  app: App,
  item: LiveObject,
  manifest?: KubeObject,
): void {
  const [key, id] = [keyOf(item.ref), manifest?.metadata.annotations?.[TRACKING_ID]];
  if (
    !manifest ||
    !id ||
    !item.inGit ||
    app.lastOperation?.local ||
    (item.state === 'migrated' && !identifies(id, app, item))
  ) {
    return void declared.delete(key);
  }
  declared.set(key, manifest.metadata.labels?.[selectorIndex.labelKey] ?? null);
  if (isExported(app, manifest)) exported.add(key);
}

async function readAndTakeIn(migration: Migration, app: App, items: LiveObject[]): Promise<Reading<Rendered>> {
  let rendered = await readOrRefillManifests(migration, app);
  if (migration.installation.session.lease && isStale(migration, app, rendered)) {
    await refreshApps(migration.installation, [app]);
    rendered = await readOrRefillManifests(migration, app);
  }
  await takeIn(migration, app, items, rendered);
  return isStale(migration, app, rendered) ? notYet('Argo CD has not rendered them under this method') : rendered;
}

/** Reads an app's manifests, unless that has been done at this revision and spec, and says whether it could. */
export async function learnOf(migration: Migration, app: App, items: LiveObject[] = []): Promise<Reading<unknown>> {
  const isKnown = migration.readings.get(app.name)?.occasion === occasionOf(migration, app);
  return isKnown ? known(undefined) : readAndTakeIn(migration, app, items);
}

/** The same for the apps of these objects. */
export async function learnOfAppsWith(migration: Migration, items: LiveObject[]): Promise<void> {
  const { installation, inventory } = migration;
  if (items.length === 0) return;
  const [wanted, all] = [itemsByApp(items), itemsByApp(inventory.items)];
  const apps = inventory.apps.filter((app) => wanted.has(app.name));
  const learn = async (app: App): Promise<void> => void (await learnOf(migration, app, all.get(app.name)));
  await installation.session.map(apps, learn, 'apps rendered');
}

export async function manifestsForProof(
  migration: Migration,
  app: App,
  items: LiveObject[],
): Promise<Reading<Rendered>> {
  const { occasion, forProof } = migration.readings.get(app.name) ?? {};
  if (!forProof || occasion !== occasionOf(migration, app)) return readAndTakeIn(migration, app, items);
  migration.readings.set(app.name, { occasion });
  return known(new Map(JSON.parse(forProof) as [string, KubeObject][]));
}

/** What operators will do. Already flipped, Argo CD shows whether Git declares a label, in which case that stays. */
export async function foresee(migration: Migration): Promise<Finding[]> {
  const facts = factsOf(migration);
  const reacting = facts.flips
    ? []
    : expectedChanges(withItems(facts, (ref) => Boolean(lookUp(facts.foreseen, ref)?.label)));
  await learnOfAppsWith(migration, readable(reacting));
  return operatorFindings(factsOf(migration));
}
