import { keyOf, nameOf, refOf, type KubeObject } from '../common/kube-object.ts';
import { known, notYet, type Reading } from '../common/reading.ts';
import type { Finding } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../installation/inventory/items.ts';
import { objectFinding } from '../installation/inventory/objects.ts';
import { GONE, revisionAndSpec } from '../installation/manifests.ts';
import { refreshApps } from '../installation/refresh.ts';
import type { App } from '../tracking/app.ts';
import { isExported, rankOfKind } from '../tracking/apply.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { fitsMethod } from '../tracking/rendered-method.ts';
import { checkIds, identifies } from './ids.ts';
import { readOrRefillManifests } from './manifest-cache.ts';

/**
 * Takes in what Argo CD renders for an app after the flip: under the Lease it corrects our ids to Argo CD's, and it notes
 * the labels that Git declares. It must come before any of the app's labels is touched.
 */
export async function correctIdsAndNoteLabels(
  migration: Migration,
  app: App,
  items: LiveObject[],
  rendered: Reading<Rendered>,
): Promise<void> {
  const mayWrite = migration.installation.session.lease && !migration.record.isRollback;
  if (mayWrite && rendered.is === 'known') await checkIds(migration, app, items, rendered.value);
  noteDeclared(migration, app, items, rendered);
}

/** What a reading of an app's manifests holds for. One that was made without the Lease has not checked the ids. */
const occasionOf = ({ installation }: Migration, app: App): string =>
  `${revisionAndSpec(app)} ${installation.session.lease !== undefined}`;

/**
 * Notes the label that Git declares for each of an app's objects, which is meaningful only after the flip. If the app
 * renders and its manifests could not be read, that is a finding until they have been.
 */
function noteDeclared(migration: Migration, app: App, items: LiveObject[], rendered: Reading<Rendered>): void {
  const { installation, record, inventory } = migration;
  const isCurrent = rendered.is === 'known' && !isStale(migration, app, rendered);
  if (isCurrent) inventory.declaredAt.set(app.name, occasionOf(migration, app));
  else inventory.declaredAt.delete(app.name);
  keepForProof(migration, app, rendered);
  const exported: Finding[] = [];
  for (const item of items) {
    const manifest = item.inGit && rendered.is === 'known' ? rendered.value.get(keyOf(item.ref)) : undefined;
    const id = manifest?.metadata.annotations?.[TRACKING_ID];
    const isFixed = manifest && isExported(app, manifest);
    if (isFixed) exported.push(objectFinding(item, 'last-applied-in-git', `${nameOf(item.ref)} ${EXPORTED}`));
    // A manifest with no id is the stand-in for a managed Namespace. And an object
    // that would be tracked by an id that Argo CD does not give it has to keep its label.
    // So does one that Argo CD compares with local manifests, or whose last-applied annotation must stay as Git has it.
    if (
      isCurrent &&
      manifest &&
      id &&
      !app.lastOperation?.local &&
      !isFixed &&
      (item.state !== 'migrated' || identifies(id, app, item))
    ) {
      inventory.declared.set(keyOf(item.ref), manifest.metadata.labels?.[installation.settings.labelKey] ?? null);
    } else inventory.declared.delete(keyOf(item.ref));
  }
  if (rendered.is === 'known') record.replace('exported', app.name, exported);

  const needed = app.compared && items.some((item) => item.tracked && item.inGit);
  if (record.progress.unread.delete(app.name)) record.replace('manifests', app.name, []);
  if (needed && rendered.is !== 'known' && rendered !== GONE) {
    const message = `The manifests of ${app.name} cannot be read: ${rendered.because.replace(/\.$/, '')}.`;
    const fix = rendered.is === 'not-yet' && { fix: REFILL };
    record.progress.unread.add(app.name);
    record.add('manifests', finding('manifests-unreadable', message, { app: app.name, ...fix }));
  }
}

/** Whether the controller has yet to compare the app under the present method. */
const isStale = ({ installation }: Migration, app: App, rendered: Reading<Rendered>): boolean =>
  rendered.is === 'known' && fitsMethod(app, rendered.value.values(), installation.settings) === 'no';

/** Keeping more of each app would cost a large fleet too much memory. */
const KEPT_CHARACTERS = 8000;

/** Saves the proof sync a second call of the argocd CLI. */
function keepForProof({ installation, record, inventory }: Migration, app: App, rendered: Reading<Rendered>): void {
  inventory.proofManifests.delete(app.name);
  const isWanted = installation.session.step === 'review' && record.checkpoint.choices.sync === 'all';
  if (rendered.is !== 'known' || !isWanted || !record.progress.isChosen(app)) return;
  const text = JSON.stringify([...rendered.value].filter(([, one]) => rankOfKind(refOf(app.cluster, one)) >= 0));
  if (text.length <= KEPT_CHARACTERS) inventory.proofManifests.set(app.name, text);
}

/** An app's manifests for its proof sync, with its ids corrected and its labels noted. */
export async function manifestsForProof(
  migration: Migration,
  app: App,
  items: LiveObject[],
): Promise<Reading<Rendered>> {
  const { proofManifests, declaredAt } = migration.inventory;
  const kept = proofManifests.get(app.name);
  proofManifests.delete(app.name);
  if (kept === undefined || declaredAt.get(app.name) !== occasionOf(migration, app)) {
    return readAndCorrect(migration, app, items);
  }
  return known(new Map(JSON.parse(kept) as [string, KubeObject][]));
}

async function readAndCorrect(migration: Migration, app: App, items: LiveObject[]): Promise<Reading<Rendered>> {
  const { session, controlPlane } = migration.installation;
  let rendered = await readOrRefillManifests(migration, app);
  if (session.lease && isStale(migration, app, rendered)) {
    await refreshApps(controlPlane, [app]);
    rendered = await readOrRefillManifests(migration, app);
  }
  await correctIdsAndNoteLabels(migration, app, items, rendered);
  return isStale(migration, app, rendered) ? notYet('Argo CD has not rendered them under this method') : rendered;
}

const EXPORTED =
  'has the last-applied annotation in Git. It will stay OutOfSync once that annotation changes in the cluster, as it does at the next sync under annotation tracking.';
const REFILL =
  "Check that Argo CD's Redis is up, then use `argocd-retrack run`. Restarting the application controller refills the cache at once.";

/** Does that with an app's manifests, unless they have been read at this revision and spec, and says whether it could. */
export async function correctFromManifests(
  migration: Migration,
  app: App,
  items: LiveObject[],
): Promise<Reading<unknown>> {
  if (migration.inventory.declaredAt.get(app.name) === occasionOf(migration, app)) return known(undefined);
  return readAndCorrect(migration, app, items);
}

/** The same for the apps of these objects. */
export async function correctAppsOf(migration: Migration, items: LiveObject[]): Promise<void> {
  const { installation, inventory } = migration;
  const { session } = installation;
  const wanted = itemsByApp(items.filter((item) => item.inGit));
  const all = itemsByApp(inventory.items);
  const apps = inventory.apps.filter((app) => wanted.has(app.name));
  await session.forEach(apps, (app) => correctFromManifests(migration, app, all.get(app.name) ?? []), 'apps rendered');
}
