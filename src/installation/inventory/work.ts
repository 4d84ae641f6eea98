// What each object lacks for the goal, and what it has too much.

import { keyOf, lookUp, type KubeObject } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import type { Mark } from '../../tracking/direction.ts';
import { fitsInLabel, namesObject, parseId, TRACKING_ID, truncateLabel } from '../../tracking/id.ts';
import { otherLabels } from '../../tracking/marks.ts';
import { expectedId, hasRightId } from '../../tracking/ownership.ts';
import type { MarkEdit } from '../../tracking/patches.ts';
import { atLeast, hasRule } from '../../tracking/settings.ts';
import type { Facts } from './inventory.ts';
import { trackedItems, type LiveObject } from './items.ts';

/** managedFields has whole seconds, and our reading of the API server's clock has too. */
const DATING_MS = 2000;

/** The objects that lack a mark which they need for the goal, but for those that the run leaves alone. */
export function unmarked(facts: Facts): LiveObject[] {
  const waived = new Set(facts.exemptions.marks);
  return facts.items.filter((item) => missingMark(facts, item) && !(waived.size > 0 && waived.has(keyOf(item.ref))));
}

export function missingMark(facts: Facts, item: LiveObject): Mark | undefined {
  const { settings, goal, labelKey } = facts;
  if (goal.method === 'label') return lacksLabel(item, labelKey) ? 'label' : undefined;
  const isArmed = item.wipePending && goal.method === 'annotation' && !item.lastAppliedLocked;
  if (item.tracked ? item.state !== 'migrated' || isArmed : isAdopted(facts, item)) return 'id';
  // With no rule in and no method to change, the label is no drift, and is left to its app's turn in `sync`.
  const comesDown = goal.method === 'annotation+label' && (settings.method === 'annotation' || hasRule(settings));
  const label = item.tracked && item.app && truncateLabel(item.app.instance);
  return comesDown && label && item.labels[labelKey] !== label ? 'label' : undefined;
}

export function lacksLabel({ tracked, app, labels }: LiveObject, labelKey: string): boolean {
  return tracked && app !== undefined && fitsInLabel(app.instance) && labels[labelKey] !== app.instance;
}

/**
 * An orphan goes back to its app only when the operator says so, since auto-sync may then prune it. But one that Argo CD
 * has written with the label since the stamp was its app's at the flip, even if it has left Git by now.
 */
function isAdopted(
  { stampedAt = Infinity, accepts }: Facts,
  { state, app, ref, id, writtenAt = NaN }: LiveObject,
): boolean {
  if (state !== 'orphan' || !app) return false;
  const isRecent = id === undefined && writtenAt >= stampedAt - DATING_MS;
  return isRecent || accepts({ code: 'orphan', app: app.name, object: ref });
}

/** The edit that gives an object the mark that it lacks, or else the one that it has. */
export function markEdit(facts: Facts, item: LiveObject, { metadata }: KubeObject): MarkEdit | undefined {
  const { labelKey, goal, direction } = facts;
  const { app } = item;
  // If its marks have changed since the scan, it may be someone else's by now. The next scan decides afresh.
  if (
    !app ||
    metadata.labels?.[labelKey] !== item.labels[labelKey] ||
    metadata.annotations?.[TRACKING_ID] !== item.id
  ) {
    return undefined;
  }
  if ((missingMark(facts, item) ?? direction.comes) === 'label') {
    return { labelKey, label: truncateLabel(app.instance) };
  }
  const id = hasRightId(item, app) ? item.id : expectedId(item.ref, app);
  return { labelKey, id, installationId: goal.installationId ?? null, defuse: goal.method === 'annotation' };
}

/** The tracking label that an object is known to end up with: null for none, and undefined if that is not known. */
export function labelToCome({ goal, declared }: Facts, { ref, app }: LiveObject): string | null | undefined {
  return goal.method === 'label' ? app?.instance : lookUp(declared, ref);
}

/** Whether the object's label is known to differ from what Git declares. */
export function needsRelabel({ declared, labelKey }: Facts, { ref, state, inGit, labels }: LiveObject): boolean {
  const label = declared.get(keyOf(ref));
  return state === 'migrated' && inGit && label !== undefined && label !== (labels[labelKey] ?? null);
}

/** The objects that are to lose their id. That happens only where the label can take over. */
export function toUnstamp(facts: Facts): LiveObject[] {
  const items = facts.goal.method === 'label' ? trackedItems(facts) : [];
  return items.filter(({ app, id }) => id !== undefined && app && fitsInLabel(app.instance));
}

/** The objects that may be synced and relabelled: all that have their id, unless a policy insists on their label. */
export function relabellable(facts: Facts): LiveObject[] {
  const refused = new Set(facts.exemptions.relabel);
  const items = facts.goal.method === 'label' ? [] : trackedItems(facts);
  return items.filter(({ state, ref }) => state === 'migrated' && !refused.has(keyOf(ref)));
}

/** The tracked objects that do not have the marks of the goal. */
export function unfinishedItems(facts: Facts): LiveObject[] {
  const items = trackedItems(facts);
  if (facts.goal.method !== 'label') return items.filter(({ state }) => state !== 'migrated');
  return [...new Set([...items.filter((item) => lacksLabel(item, facts.labelKey)), ...toUnstamp(facts)])];
}

/** Whether label tracking applies another id to the object, so that its app would answer our stamp by healing itself. */
export function hasIdFromGit({ settings, flips }: Facts, item: LiveObject): boolean {
  const { app, id, inGit, appliedWithId } = item;
  if (settings.method !== 'label' || !flips || !app?.automated?.selfHeal) return false;
  return id !== undefined && inGit && appliedWithId && !hasRightId(item, app);
}

/**
 * Whether such an object can keep that id until Argo CD tracks by annotation. Before 3.4.6 the diff then passes over a
 * wrong id on an object that has the label, so only an id that hands the object to another app does harm.
 */
export function mayWaitForFlip({ classifier, version }: Facts, { id = '', ref }: LiveObject): boolean {
  const parsed = parseId(id);
  const heir = parsed && namesObject(parsed, ref) && classifier.named(parsed.instance, ref.cluster);
  return !heir && !atLeast(version, 3, 4, 6);
}

/** Whether Argo CD would take this id for the app's and the object's. A cluster-scoped one may have any namespace. */
export function identifies(text: string, app: App, { ref }: LiveObject): boolean {
  const id = parseId(text);
  return id?.instance === app.instance && namesObject(id, ref);
}

/** The labels that a wipe would take from an object, with those that one has just taken and that are to be put back. */
export function labelsAtRisk({ remembered, labelKey }: Facts, item: LiveObject): string[] {
  return [...new Set([...otherLabels(item, labelKey), ...Object.keys(remembered?.[keyOf(item.ref)]?.labels ?? {})])];
}
