import { known, notYet, type Reading } from '../common/reading.ts';
import type { Finding } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import type { Rendered } from '../installation/installation.ts';
import { GONE, revisionAndSpec } from '../installation/manifests.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../inventory/items.ts';
import { objectFinding } from '../inventory/object-finding.ts';
import { keyOf, nameOf } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { isExported } from '../tracking/sync-rules.ts';
import { checkIds, identifies } from './ids.ts';
import { readRendered } from './manifest-cache.ts';

/** Learns the labels that Git declares for an app's objects, unless the caller has just `asked`, and says whether it could. */
export async function learnLabels(
  migration: Migration,
  app: App,
  items: LiveObject[],
  asked?: Reading<Rendered>,
): Promise<Reading<unknown>> {
  const { record } = migration;
  const answer = asked ?? (await ask(migration, app, items));
  // A checkpoint of version 0.1.0 has this finding among the review's, where no later reading would replace it.
  const { review = [] } = record.checkpoint.findings;
  record.report(
    'review',
    review.filter((found) => found.code !== 'manifests-unreadable' || found.app !== app.name),
  );
  return answer;
}

async function ask(migration: Migration, app: App, items: LiveObject[]): Promise<Reading<unknown>> {
  const { inventory } = migration;
  if (inventory.declaredAt.has(app.name)) {
    await learnApp(migration, app, items);
    return inventory.declaredAt.has(app.name) ? known(undefined) : notYet('they could be read a moment ago');
  }
  const rendered = await readRendered(migration, app);
  await takeManifests(migration, app, items, rendered);
  return rendered;
}

/** Takes in what Argo CD renders for an app after the flip. It must come before any of the app's labels is touched. */
export async function takeManifests(
  migration: Migration,
  app: App,
  items: LiveObject[],
  rendered: Reading<Rendered>,
  { mayUndo = false } = {},
): Promise<void> {
  const mayWrite = migration.installation.session.lease && !migration.record.isRollback;
  if (mayWrite && rendered.is === 'known') await checkIds(migration, app, items, rendered.value, mayUndo);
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
  if (rendered.is === 'known') inventory.declaredAt.set(app.name, occasionOf(migration, app));
  else inventory.declaredAt.delete(app.name);
  const exported: Finding[] = [];
  for (const item of items) {
    const manifest = item.inGit && rendered.is === 'known' ? rendered.value.get(keyOf(item.ref)) : undefined;
    const id = manifest?.metadata.annotations?.[TRACKING_ID];
    const isFixed = manifest && isExported(app, manifest);
    if (isFixed) exported.push(objectFinding(item, 'last-applied-in-git', `${nameOf(item.ref)} ${EXPORTED}`));
    // A manifest with no id was rendered before the flip, or is the stand-in for a managed Namespace. And an object
    // that would be tracked by an id that Argo CD does not give it has to keep its label.
    // So does one that Argo CD compares with local manifests, or whose last-applied annotation must stay as Git has it.
    if (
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

  const needed = app.compared && !app.paused && items.some((item) => item.tracked && item.inGit);
  if (record.unread.delete(app.name)) record.replace('manifests', app.name, []);
  if (needed && rendered.is !== 'known' && rendered.because !== GONE) {
    const message = `The manifests of ${app.name} cannot be read: ${rendered.because.replace(/\.$/, '')}.`;
    const fix = rendered.is === 'not-yet' && { fix: REFILL };
    record.unread.add(app.name);
    record.add('manifests', finding('manifests-unreadable', message, { app: app.name, ...fix }));
  }
}

const EXPORTED =
  'has the last-applied annotation in Git. It will stay OutOfSync once that annotation changes in the cluster, as it does at the next sync under annotation tracking.';
const REFILL =
  "Check that Argo CD's Redis is up, then use `argocd-retrack run`. Restarting the application controller refills the cache at once.";

/** Asks Argo CD what Git declares for an app, unless it has been asked at this revision and spec. */
export async function learnApp(migration: Migration, app: App, items: LiveObject[]): Promise<void> {
  const { inventory } = migration;
  if (inventory.declaredAt.get(app.name) !== occasionOf(migration, app)) {
    await takeManifests(migration, app, items, await readRendered(migration, app));
  }
}

/** The same for the apps of these objects. */
export async function learnDeclared(migration: Migration, items: LiveObject[]): Promise<void> {
  const { installation, inventory } = migration;
  const { session } = installation;
  const wanted = itemsByApp(items.filter((item) => item.inGit));
  const all = itemsByApp(inventory.items);
  const apps = inventory.apps.filter((app) => wanted.has(app.name));
  await session.forEach(apps, (app) => learnApp(migration, app, all.get(app.name) ?? []), 'apps rendered');
}
