import type { Finding } from '../common/result.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { isWorkedOn } from '../installation/repo-server.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../inventory/items.ts';
import { objectFinding } from '../inventory/objects.ts';
import { isCrd, isKind, keyOf, nameOf } from '../kube/object.ts';
import { labelCopies, simulate } from '../selectors/simulate.ts';
import { showsGit, type App } from '../tracking/app.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { lastApplied, otherLabels } from '../tracking/marks.ts';
import { changesIfUndeclared, labelChanges, type ItemChange } from './label-changes.ts';
import { reviewedSelectors, valueFindings } from './selectors.ts';

/** The apps whose manifests decide whether the flip stays. The `needed` ones are no sample: no other app can stand in. */
export function appsToReview(migration: Migration, silentClusters?: Set<string>): { sample: App[]; needed: App[] } {
  const { installation, record, inventory } = migration;
  const selected = itemsByApp(record.isRollback ? [] : labelsToSettle(migration));
  const apps = inventory.apps.filter(
    (app) =>
      isWorkedOn(installation.controlPlane, app) && record.isInFreezeScope(app) && !silentClusters?.has(app.cluster),
  );
  const items = itemsByApp(trackedItems(inventory).filter(({ inGit }) => inGit));
  // The apps that Argo CD compares with Git and that have objects there, the smallest first.
  const shown = apps
    .filter((app) => showsGit(app) && items.has(app.name))
    .sort((one, other) => one.resources.length - other.resources.length);
  const needed = new Set([
    ...apps.filter(({ name }) => selected.has(name)),
    ...shown.filter(({ name }) => items.get(name)?.some((item) => mayNullLabels(migration, item))),
  ]);
  return { sample: idSample(installation, shown, items).filter((app) => !needed.has(app)), needed: [...needed] };
}

/** Judges the selectors and the admission policies by the labels that Argo CD has shown since the flip. */
export function reviewLabels(migration: Migration): Finding[] {
  const { installation, record } = migration;
  const { labelsNeeded = {} } = record.checkpoint;
  const expected = labelChanges(migration, true);
  const selectors = reviewedSelectors(migration, labelChanges(migration, false));
  const refused = expected.filter(({ ref, after }) => after === undefined && keyOf(ref) in labelsNeeded);
  record.exemptions.relabel = [...new Set([...record.exemptions.relabel, ...refused.map(({ ref }) => keyOf(ref))])];
  // A rehearsal's Git is made from the same guess as the gate's verdicts, so its review settles none of them.
  const isGuess = installation.session.options.rehearsing && installation.settings.labelKey === SHARED_KEY;
  if (!isGuess) record.report('selectors', [...selectors, ...valueFindings(migration, expected)]);
  record.report(
    'policies',
    refused.map(({ item, ref }) => relabelRefused(item, labelsNeeded[keyOf(ref)] ?? '')),
  );
  return [...selectors, ...record.under('policies')];
}

export const relabelRefused = (item: LiveObject, refusal: string): Finding =>
  objectFinding(item, 'relabel-refused', `${nameOf(item.ref)} cannot lose its label. ${refusal}`);

/**
 * The objects whose declared label must be read before the review can decide: a selector matches them differently if
 * Git declares what is expected of it, or if Git declares nothing, or a policy needs it. An object leaves the list once it
 * has been read.
 */
export function labelsToSettle(migration: Migration): LiveObject[] {
  const { selectorIndex } = migration.inventory;
  if (selectorIndex.selectors.length === 0 && !migration.record.checkpoint.labelsNeeded) return [];
  const affected = (changes: ItemChange[]): ItemChange[] => {
    // Selectors with the same text share their lists.
    const lists = new Set(simulate(selectorIndex, changes).flatMap(({ stops, starts }) => [stops, starts]));
    const named = new Set([...lists].flat().map(keyOf));
    return changes.filter(({ ref }) => named.has(keyOf(ref)));
  };
  const undeclared = changesIfUndeclared(migration);
  const needed = undeclared.filter(({ ref }) => migration.record.checkpoint.labelsNeeded?.[keyOf(ref)] !== undefined);
  return readable([...[labelChanges(migration, true), undeclared].flatMap(affected), ...needed]);
}

/** The objects about which any finding would otherwise rest on a guess. */
export function worthAsking(migration: Migration): LiveObject[] {
  const { selectorIndex } = migration.inventory;
  const changes = labelChanges(migration, true);
  const copied = new Set(labelCopies(selectorIndex, changes).map(({ owner }) => keyOf(owner)));
  const noted = changes.filter(
    ({ ref, after }) =>
      after !== undefined ||
      copied.has(keyOf(ref)) ||
      (isKind(ref, '', 'Namespace') && selectorIndex.identitiesOf(ref) > 0),
  );
  return [...new Set([...labelsToSettle(migration), ...readable(noted)])];
}

/** Argo CD shows no manifest of a hook, nor of an app that does not render. */
function readable(changes: ItemChange[]): LiveObject[] {
  return [...new Set(changes.filter(({ guessed, item }) => guessed && item.inGit).map(({ item }) => item))];
}

/**
 * The apps whose manifests show whether Argo CD has switched, and makes ids as we do. There is one for each cluster,
 * since each may have a controller of its own, and one for each way in which an id is put together.
 */
function idSample({ controlPlane, argo }: Installation, apps: App[], items: Map<string, LiveObject[]>): App[] {
  const sample = new Map<string, App>();
  for (const app of apps) {
    const isElsewhere = app.namespace !== controlPlane.namespace;
    const traits = [
      ...(isElsewhere ? ['an app in another namespace'] : []),
      // Core mode cannot show such an app, so it must not stand for anything else.
      ...(isElsewhere && argo.core ? [] : [`cluster ${app.cluster}`, ...(items.get(app.name) ?? []).map(scopeOf)]),
    ];
    for (const trait of traits) if (!sample.has(trait)) sample.set(trait, app);
  }
  return [...new Set(sample.values())];
}

const scopeOf = ({ ref }: LiveObject): string =>
  isCrd(ref) ? 'a CRD' : ref.namespace ? 'namespaced' : 'cluster-scoped';

/**
 * Whether an object has labels from elsewhere and was last applied with none of its own. Its manifest may say
 * `labels: null`, which would wipe them, and Argo CD shows that only after the flip.
 */
function mayNullLabels({ installation, record }: Run, item: LiveObject): boolean {
  const { labelKey } = installation.settings;
  if (
    record.checkpoint.goal.method !== 'annotation' ||
    !item.hasLastApplied ||
    otherLabels(item, labelKey).length === 0
  ) {
    return false;
  }
  // Only a run that holds the Lease keeps readings.
  if (!item.reading) return item.wipePending;
  return Object.keys(lastApplied(item.reading)?.metadata?.labels ?? {}).every((key) => key === labelKey);
}
