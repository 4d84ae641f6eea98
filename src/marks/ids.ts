import { tolerate } from '../common/errors.ts';
import { keyOf, nameOf } from '../common/kube-object.ts';
import { groupBy } from '../common/values.ts';
import { about } from '../findings/finding.ts';
import type { Rendered } from '../installation/installation.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import { editMarks } from '../installation/inventory/objects.ts';
import { identifies } from '../installation/inventory/work.ts';
import { renderGit } from '../installation/manifests.ts';
import { showsGit, type App } from '../tracking/app.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { expectedId } from '../tracking/ownership.ts';
import { atLeast } from '../tracking/settings.ts';
import { finding } from './codes.ts';
import type { Marker } from './marker.ts';
import type { Marking } from './reactions/verdicts.ts';

/** Compares the ids that we wrote with those that Argo CD renders for an app, and corrects ours where they differ. */
export async function correctIds(marker: Marker, app: App, items: LiveObject[], rendered: Rendered): Promise<void> {
  const { installation, record } = marker;
  const { labelKey } = installation.settings;
  const corrections = new Map<LiveObject, string>();
  for (const item of items) {
    const { metadata } = rendered.get(keyOf(item.ref)) ?? {};
    const id = metadata?.annotations?.[TRACKING_ID];
    // Only now do the manifests show the other CRDs that Argo CD marks.
    if (item.state === 'exempt' && id === expectedId(item.ref, app)) await stampCrd(marker, app, item);
    // Only the controller gives a cluster-scoped object's id its final namespace.
    if (!item.tracked || !item.inGit || item.state !== 'migrated' || !id || id === item.id || !showsGit(app)) continue;
    corrections.set(item, id);
    // A cluster-scoped object's id has a namespace that only its manifest shows, so that difference is expected.
    if (identifies(id, app, item)) continue;
    const message = `Argo CD gives ${nameOf(item.ref)} the id ${id}; we wrote ${item.id}.`;
    record.note('marks', finding('id-corrected', message, about(item)));
    // The next scan takes such an id for a wrong one, and must not stamp ours over it.
    record.exempt(item.ref);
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
    await marker.observer.writeAll([...corrections.keys()], { mark: 'id', removal: false, write });
  }
}

/**
 * Argo CD 3 marks a CRD if its manifest has a namespace. Where a chart sets the label too, the live CRD does not show
 * that, and auto-sync would answer its missing id at the flip. So this asks for the manifests before the controller has
 * dropped that namespace.
 */
export async function stampCrdsWithNamespace(marking: Marking): Promise<void> {
  const { installation, inventory } = marking;
  const { session, settings, version } = installation;
  if (settings.method !== 'label' || !atLeast(version, 3, 0)) return;
  const doubted = inventory.items.filter(
    ({ state, app, labels }) => state === 'exempt' && app?.automated && labels[settings.labelKey] === app.instance,
  );
  await session.map([...groupBy(doubted, ({ app }) => app)], async ([app, items]) => {
    const rendered = await renderGit(installation, app);
    const marked = items.filter(
      ({ ref }) => rendered.is === 'known' && rendered.value.get(keyOf(ref))?.metadata.namespace,
    );
    for (const item of marked) await stampCrd(marking, app, item);
  });
}

async function stampCrd({ installation, record }: Marking, app: App, item: LiveObject): Promise<void> {
  if (item.id !== undefined) return;
  const { labelKey } = installation.settings;
  const [id, { installationId }] = [expectedId(item.ref, app), record.aim.goal];
  const stamping = editMarks(installation, item, () => ({ labelKey, id, installationId }));
  // One that is refused stays OutOfSync until its app is synced.
  if (!(await stamping.catch(tolerate('refused', 'forbidden')))) return;
  Object.assign(item, { state: 'migrated', tracked: true, id, installationId });
}
