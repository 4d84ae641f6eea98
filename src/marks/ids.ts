import { tolerate } from '../common/errors.ts';
import { isCrd, keyOf, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import { editMarks, objectFinding } from '../installation/inventory/objects.ts';
import { renderGit } from '../installation/manifests.ts';
import { showsGit, type App } from '../tracking/app.ts';
import { nullsLabels } from '../tracking/apply.ts';
import { namesObject, parseId, TRACKING_ID } from '../tracking/id.ts';
import { expectedId } from '../tracking/ownership.ts';
import { atLeast } from '../tracking/settings.ts';
import { observerOf } from './reactions/observer.ts';
import { labelsAtRisk } from './wiped-labels.ts';

/** Whether Argo CD would take this id for the app's and the object's. A cluster-scoped one may have any namespace. */
export function identifies(text: string, app: App, { ref }: LiveObject): boolean {
  const id = parseId(text);
  return id?.instance === app.instance && namesObject(id, ref);
}

/** Compares the ids that we wrote with those that Argo CD renders for an app, and corrects ours where they differ. */
export async function checkIds(migration: Migration, app: App, items: LiveObject[], rendered: Rendered): Promise<void> {
  const { installation, record } = migration;
  const { labelKey } = installation.settings;
  await stampMarkedCrds(migration, app, rendered);
  const found: Finding[] = [];
  const corrections = new Map<LiveObject, string>();
  for (const item of items.filter(({ tracked, inGit, state }) => tracked && inGit && state === 'migrated')) {
    const manifest = rendered.get(keyOf(item.ref));
    const name = nameOf(item.ref);
    const atRisk =
      record.checkpoint.goal.method === 'annotation' && manifest && nullsLabels(manifest)
        ? labelsAtRisk(migration, item)
        : [];
    if (atRisk.length > 0) {
      const message = `${name} has \`labels: null\` in Git, and would lose ${listSome(atRisk)}.`;
      found.push(objectFinding(item, 'wipe-not-defused', message));
    }
    const id = manifest?.metadata.annotations?.[TRACKING_ID];
    // Only the controller gives a cluster-scoped object's id its final namespace.
    if (id === undefined || id === item.id || !showsGit(app)) continue;
    // A cluster-scoped object's id has a namespace that only its manifest shows, so that difference is expected.
    if (!identifies(id, app, item)) {
      const message = `Argo CD gives ${name} the id ${id}; we wrote ${item.id}.`;
      found.push(objectFinding(item, 'id-corrected', message));
      // The next scan takes such an id for a wrong one, and must not stamp ours over it.
      record.exemptions.marks.push(keyOf(item.ref));
    }
    corrections.set(item, id);
  }
  const write = async (item: LiveObject): Promise<boolean> => {
    const id = corrections.get(item);
    const written = await editMarks(installation, item, ({ metadata }) =>
      metadata.annotations?.[TRACKING_ID] === item.id ? { labelKey, id } : undefined,
    );
    item.id = id;
    return written;
  };
  if (corrections.size > 0) {
    await observerOf(migration).writeAll([...corrections.keys()], { mark: 'id', removal: false, write });
  }
  record.keep('ids', ({ code, app: other }) => other !== app.name || code === 'id-corrected');
  record.add('ids', ...found);
}

/**
 * Argo CD 3 marks a CRD if its manifest has a namespace. Where a chart sets the label too, the live CRD does not show
 * that, and auto-sync would answer its missing id at the flip. So this asks for the manifests before the controller has
 * dropped that namespace.
 */
export async function stampCrdsWithNamespace(migration: Migration): Promise<void> {
  const { installation, inventory } = migration;
  const { session, settings, version } = installation;
  if (settings.method !== 'label' || !atLeast(version, 3, 0)) return;
  const doubted = inventory.items.filter(
    ({ state, app, labels }) => state === 'exempt' && app?.automated && labels[settings.labelKey] === app.instance,
  );
  await session.forEach([...groupBy(doubted, ({ app }) => app)], async ([app, items]) => {
    const rendered = await renderGit(installation, app);
    const marked = items.filter(
      ({ ref }) => rendered.is === 'known' && rendered.value.get(keyOf(ref))?.metadata.namespace,
    );
    for (const item of marked) await stampCrd(migration, app, item);
  });
}

/** Stamps the other CRDs that Argo CD turns out to mark, which its manifests show after the flip. */
async function stampMarkedCrds(migration: Migration, app: App, rendered: Rendered): Promise<void> {
  for (const [key, { metadata }] of rendered) {
    const id = metadata.annotations?.[TRACKING_ID];
    if (id === undefined || !isCrd(parseId(id) ?? { group: '', kind: '' })) continue;
    const item = migration.inventory.items.find(({ state, ref }) => state === 'exempt' && keyOf(ref) === key);
    if (item?.app?.name !== app.name || id !== expectedId(item.ref, app) || !(await stampCrd(migration, app, item))) {
      continue;
    }
    migration.inventory.declared.set(key, metadata.labels?.[migration.installation.settings.labelKey] ?? null);
  }
}

async function stampCrd({ installation, record }: Migration, app: App, item: LiveObject): Promise<boolean> {
  if (item.id !== undefined) return false;
  const { labelKey } = installation.settings;
  const [id, { installationId }] = [expectedId(item.ref, app), record.checkpoint.goal];
  const stamping = editMarks(installation, item, () => ({ labelKey, id, installationId }));
  // One that is refused stays OutOfSync until its app is synced.
  if (!(await stamping.catch(tolerate('refused', 'forbidden')))) return false;
  Object.assign(item, { state: 'migrated', tracked: true, id, installationId });
  return true;
}
