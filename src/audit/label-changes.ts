import { isApplication, isCrd, keyOf, type ObjectRef, type StringMap } from '../common/kube-object.ts';
import { picked } from '../common/values.ts';
import type { Facts, Inventory } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import { labelToCome } from '../installation/inventory/work.ts';
import type { App } from '../tracking/app.ts';
import { SHARED_KEY, TOOL, truncateLabel } from '../tracking/id.ts';
import { hasChartLabels } from '../tracking/marks.ts';
import { hasRule } from '../tracking/settings.ts';
import type { LabelChange } from './selectors/change-index.ts';
import { labelCopies, simulate, type SelectorVerdict } from './selectors/simulate.ts';

export interface ItemChange extends LabelChange {
  item: LiveObject;
  /** What Git declares is not known, so `after` is an assumption. */
  guessed: boolean;
}

type Guess = (item: LiveObject, app: App) => string | undefined;

/** The labels that are known to go or to change. One that Argo CD has not shown is taken to stay. */
export const knownChanges = (facts: Facts): ItemChange[] => changesGuessing(facts);

/** The same, if Git declares no label wherever Argo CD has not shown it. */
export const changesIfUndeclared = (facts: Facts): ItemChange[] => changesGuessing(facts, () => undefined);

/** The same, with what Git declares inferred from the object's other labels. */
export function expectedChanges(facts: Facts): ItemChange[] {
  const { labelKey, selectorIndex } = facts;
  return changesGuessing(facts, (item, app) => {
    const inferred = inferDeclared(labelKey, app, item.labels, selectorIndex.nestedValue(item.ref));
    return inferred === item.labels[labelKey] && isHydrated(facts, item) ? undefined : inferred;
  });
}

function changesGuessing(facts: Facts, guess?: Guess): ItemChange[] {
  const { method } = facts.goal;
  return changesBy(facts, (item, app) => {
    const [now, own, declared] = [item.labels[facts.labelKey], truncateLabel(app.instance), labelToCome(facts, item)];
    const fromHydrator = method === 'annotation' && declared === own && isHydrated(facts, item);
    if (declared !== undefined && !fromHydrator) return { after: declared ?? undefined, guessed: false };
    if (!guess || !isAppliedAgain(item)) return { after: now, guessed: false };
    if (method === 'annotation+label') return { after: own, guessed: false };
    // Argo CD writes no other value than the app's name, so any other comes from Git.
    return { after: now === own ? guess(item, app) : now, guessed: true };
  });
}

/** The labels that `--to annotation+label` would change. */
export function changesIfKept(facts: Facts): ItemChange[] {
  return changesBy(facts, (item, { instance }) => ({
    after: isAppliedAgain(item) ? truncateLabel(instance) : item.labels[facts.labelKey],
    guessed: false,
  }));
}

/** Whether an object still has the label by which Argo CD tracked it, and no id. No migration leaves one so. */
export const isFromUpgrade = ({ id, state, writtenByArgo, ref }: LiveObject): boolean =>
  id === undefined && writtenByArgo && !isCrd(ref) && (state === 'unmigrated' || state === 'orphan');

/** Whether there is a sign that this installation has tracked by label. */
export const wasLabelled = ({ items }: Inventory): boolean =>
  items.some((item) => isFromUpgrade(item) || item.idWriter === TOOL);

/** Each Service that an operator has made for one of these objects, with the nearest such object. */
export function servicesUnder<T extends { ref: ObjectRef }>({ selectorIndex }: Facts, owners: T[]) {
  if (selectorIndex.ownedServices.length === 0) return [];
  const byKey = new Map(owners.map((owner) => [keyOf(owner.ref), owner]));
  return selectorIndex.ownedServices.flatMap((service) => {
    const [owner] = selectorIndex.ownership.ancestorsOf(service.ref).flatMap((key) => byKey.get(key) ?? []);
    return owner && !byKey.has(keyOf(service.ref)) ? { ...service, owner } : [];
  });
}

/**
 * These changes, and the same for each Service that repeats the label of a changing owner. Operators set the shared key
 * to the name of their object, so there that value is no copy.
 */
export function withCopies(facts: Facts, changes: ItemChange[]): ItemChange[] {
  const { labelKey } = facts;
  const copies = servicesUnder(facts, changes).flatMap(({ ref, labels, owner }) => {
    const value = labels[labelKey];
    const isCopy =
      value !== undefined && value === owner.labels[labelKey] && !(labelKey === SHARED_KEY && value === owner.ref.name);
    return isCopy ? { ...owner, ref, labels, resource: 'services' } : [];
  });
  return [...changes, ...copies];
}

/** How the selectors take these changes. Giving back a label that the flip took away only mends a selector. */
export function verdictsAfter(facts: Facts, changes: ItemChange[]): SelectorVerdict[] {
  const givesBack = ({ item, labels, after }: ItemChange): boolean =>
    after === item.app?.instance && !(facts.labelKey in labels);
  return simulate(facts.selectorIndex, wasLabelled(facts) ? changes.filter((change) => !givesBack(change)) : changes);
}

/**
 * A source hydrator commits manifests with the tracking label on them, and leaves it out once the method has changed.
 * From 3.2 it removes app.kubernetes.io/instance, but no other key, and an older commit may still have that one.
 */
export function isHydrated(inventory: Inventory, { app }: LiveObject): boolean {
  return app !== undefined && inventory.selectorIndex.hydratedApps.has(app.name);
}

function changesBy(
  { items, labelKey, mayBeUnlabelled }: Facts,
  outcomeOf: (item: LiveObject, app: App) => Pick<ItemChange, 'after' | 'guessed'>,
): ItemChange[] {
  return picked(items, (item) => {
    const { tracked, app, ref, kind, inGit } = item;
    if (!tracked || !app) return undefined;
    const { after, guessed } = outcomeOf(item, app);
    // A label that a deploy has just dropped is judged like a change that is still to come.
    const labels =
      inGit && mayBeUnlabelled?.(app) ? { ...item.labels, [labelKey]: truncateLabel(app.instance) } : item.labels;
    return after === labels[labelKey] ? undefined : { item, ref, labels, after, guessed, resource: kind.resource };
  });
}

/** We leave the label on hooks, and in apps that do not render, but a later sync does not. */
function isAppliedAgain({ inGit, resource, app }: LiveObject): boolean {
  return inGit || Boolean(resource?.hook) || !app?.compared;
}

/**
 * The objects whose declared label must be read before the review can decide: a selector matches them differently if
 * Git declares what is expected of it, or if Git declares nothing, or a policy or a script needs it. An object leaves the
 * list once it has been read.
 */
export function labelsToSettle(facts: Facts): LiveObject[] {
  const { selectorIndex, labelsNeeded } = facts;
  const isScripted = facts.choices.grep.length > 0 || selectorIndex.mentions.some(({ selectsApps }) => selectsApps);
  if (selectorIndex.selectors.length === 0 && !labelsNeeded && !isScripted) return [];
  const affected = (own: ItemChange[]): ItemChange[] => {
    const changes = withCopies(facts, own);
    // Selectors with the same text share their lists.
    const lists = new Set(simulate(selectorIndex, changes).flatMap(({ stops, starts }) => [stops, starts]));
    const named = new Set([...lists].flat().map(keyOf));
    return changes.filter(({ ref }) => named.has(keyOf(ref)));
  };
  const undeclared = changesIfUndeclared(facts);
  const needed = undeclared.filter(
    ({ ref }) => labelsNeeded?.[keyOf(ref)] !== undefined || (isScripted && isApplication(ref)),
  );
  // With no migration under way, an object that has its id and still has the label may well have that from Git.
  const expected = expectedChanges(facts);
  const isAtRest = !facts.flips && !hasRule(facts.settings);
  const scripted = isScripted && isAtRest ? expected.filter(({ item }) => item.state === 'migrated') : [];
  return readable([...[expected, undeclared].flatMap(affected), ...needed, ...scripted]);
}

/** The objects about which any finding would otherwise rest on a guess. */
export function worthAsking(facts: Facts): LiveObject[] {
  const { selectorIndex } = facts;
  const changes = expectedChanges(facts);
  const copied = new Set(labelCopies(selectorIndex, changes).map(({ owner }) => keyOf(owner)));
  const noted = changes.filter(
    ({ ref, after }) => after !== undefined || copied.has(keyOf(ref)) || selectorIndex.identitiesOf(ref) > 0,
  );
  return [...new Set([...labelsToSettle(facts), ...readable(noted)])];
}

/** Argo CD shows no manifest of a hook, nor of an app that does not render. */
export function readable(changes: ItemChange[]): LiveObject[] {
  return [...new Set(changes.filter(({ guessed, item }) => guessed && item.inGit).map(({ item }) => item))];
}

/**
 * The value that Git most likely gives an object's tracking label, or undefined for none. Argo CD overwrites the label
 * before anyone can see it, so this goes by the object's other labels and by `nested`, the key's value in its own pod
 * template or selector. By convention, charts set only the shared key.
 */
export function inferDeclared(
  labelKey: string,
  app: App,
  labels: StringMap | undefined,
  nested: string | undefined,
): string | undefined {
  if (labelKey !== SHARED_KEY) return nested === truncateLabel(app.instance) ? undefined : nested;
  return hasChartLabels(labels) ? (nested ?? app.helmRelease ?? app.shortName) : undefined;
}
