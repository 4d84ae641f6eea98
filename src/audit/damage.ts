// What an upgrade to 3.x has done to an installation that nobody migrated, and what its next syncs will do.

import { isDeepStrictEqual } from 'node:util';
import { isKind, keyOf, nameOf } from '../common/kube-object.ts';
import { commandLine, listSome, pluralise } from '../common/text.ts';
import { groupBy, picked } from '../common/values.ts';
import { isAccepted } from '../findings/accept.ts';
import { about, KEEP_LABEL, type Finding } from '../findings/finding.ts';
import { byName } from '../installation/apps.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { fitsInLabel, TOOL } from '../tracking/id.ts';
import { CREATION_SECONDS, hasTrustedId, otherLabels } from '../tracking/marks.ts';
import { finding } from './codes/index.ts';
import { changesIfUndeclared, isFromUpgrade, servicesUnder, wasLabelled, type ItemChange } from './label-changes.ts';
import { isStillOutOfSync } from './manifests.ts';
import { listed } from './objects.ts';
import { fitFixes } from './selectors/fixes.ts';
import { listOf, simulate } from './selectors/simulate.ts';

const MOST_RELATED = 100;
/** The codes in each list name one harm, before and after it has come. */
const SAME_HARM = [
  ['selector-broken', 'selector-breaks', 'selector-may-break'],
  ['label-wipe-pending', 'wipe-not-defused'],
  ['script-selects-apps'],
  ['operator-restarts-pods'],
  ['operator-loses-data'],
  ['legacy-label-key'],
  ['labels-maybe-lost', 'past-unknown'],
];

/** What the runs from this state folder have left to know. */
export interface EarlierRuns {
  warnings: Finding[];
  /** The last run did not take the installation to `annotation`, so its ids do not show that a wipe was prevented. */
  stoppedShort: boolean;
}

/**
 * The damage done and the labels that are about to go. `toCome` are the findings about the label changes to come, and
 * those of them that still say something are among the result. So are the earlier warnings that still hold.
 */
export function damageFindings(facts: Facts, toCome: Finding[], { warnings, stoppedShort }: EarlierRuns): Finding[] {
  const [items, apps, older] = [trackedItems(facts), byName(facts.apps), olderThanAnnotations(facts)];
  const broken = brokenSelectors(facts, older);
  const lost = lostLabels(
    facts,
    older.filter(({ idWriter }) => stoppedShort || idWriter !== TOOL),
  );
  const undefused = new Set(
    warnings.flatMap(({ code, object }) => (code === 'wipe-not-defused' && object ? keyOf(object) : [])),
  );
  const isBroken = ({ object, path }: Finding): boolean =>
    broken.some((found) => found.path === path && isDeepStrictEqual(found.object, object));
  const stillHolds = (found: Finding): boolean => {
    const { code, app = '' } = found;
    if (code === 'flip-out-of-sync') return isStillOutOfSync(apps.get(app), found);
    return labelsDueToReact(facts, [found]).length > 0;
  };
  return [
    ...broken,
    ...(facts.items.some(isFromUpgrade) ? lost : lost.map(inDoubt)),
    ...picked(items, (item) => pendingWipe(facts, item, undefused.size > 0 && undefused.has(keyOf(item.ref)))),
    ...warnings.filter(stillHolds),
    ...toCome.filter((found) => found.code !== 'selector-safe' || !isBroken(found)),
  ];
}

/** The labels that a sync will change on objects of a kind whose operator, by these warnings, has answered such a change. */
export function labelsDueToReact(facts: Facts, warnings: Finding[]): ItemChange[] {
  const kinds = warnings.flatMap(({ code, object }) => (code === 'reacted-to-removal' && object) || []);
  if (kinds.length === 0 || facts.settings.method !== 'annotation') return [];
  return changesIfUndeclared(facts).filter(({ ref }) => kinds.some(({ group, kind }) => isKind(ref, group, kind)));
}

/**
 * The objects that Argo CD may once have tracked by label. One that has its id and no label shows that Argo CD tracked by
 * annotation when it was last written, so whatever has been made since never had a tracking label to lose.
 */
function olderThanAnnotations(facts: Facts): LiveObject[] {
  const items = trackedItems(facts);
  const since = items
    .filter((item) => hasTrustedId(item) && !(facts.labelKey in item.labels))
    .map(({ idWrittenAt, writtenAt = 0 }) => Math.max(idWrittenAt, writtenAt))
    .reduce((first, time) => (time < first ? time : first), Infinity);
  return items.filter(({ createdAt }) => !(createdAt >= since - CREATION_SECONDS * 1000));
}

/** Those of these orphans and broken selectors for which the objects show that a change of method is to blame. */
export function blamedOnMethod(facts: Facts, findings: Finding[]): Finding[] {
  if (findings.length === 0) return [];
  const keysOf = (items: LiveObject[]): Set<string> => new Set(items.map(({ ref }) => keyOf(ref)));
  const stranded = keysOf(facts.items.filter(isFromUpgrade));
  const onceLabelled = keysOf(wasLabelled(facts) ? olderThanAnnotations(facts) : []);
  return findings.filter(({ code, object, related = [] }) =>
    code === 'orphan' ? object && stranded.has(keyOf(object)) : related.some((ref) => onceLabelled.has(keyOf(ref))),
  );
}

const inDoubt = ({ message, app, object, related, path }: Finding): Finding =>
  finding('past-unknown', message, { app, object, related, path });

/** Whoever has accepted that something breaks need not be stopped by it again. */
export function unlessAccepted(rules: string[], found: Finding): Finding {
  const codes = SAME_HARM.find((same) => same.includes(found.code)) ?? [];
  return codes.some((code) => isAccepted(rules, { ...found, code }))
    ? { ...found, severity: 'info', accepted: true }
    : found;
}

/**
 * The simulation of the audit, from the labels that the ids stand for to those that the objects have now. With no sign
 * that they ever had those labels, only a selector that matches nothing is known to be wrong.
 */
function brokenSelectors(facts: Facts, older: LiveObject[]): Finding[] {
  const { labelKey, selectorIndex } = facts;
  if (selectorIndex.selectors.length === 0) return [];
  const changes = trackedItems(facts).flatMap(({ app, ref, labels, kind, inGit }) =>
    app && inGit && fitsInLabel(app.instance) && labels[labelKey] !== app.instance
      ? { ref, labels: { ...labels, [labelKey]: app.instance }, after: labels[labelKey], resource: kind.resource }
      : [],
  );
  const made = servicesUnder(facts, changes).flatMap(({ ref, labels, owner }) =>
    labelKey in labels
      ? []
      : { ...owner, ref, labels: { ...labels, [labelKey]: owner.labels[labelKey] ?? '' }, resource: 'services' },
  );
  const verdicts = simulate(selectorIndex, [...changes, ...made]);
  if (verdicts.every(({ verdict }) => verdict === 'safe')) return [];
  const values = new Map([...changes, ...made].map(({ ref, labels }) => [ref, `${labelKey}: ${labels[labelKey]}`]));
  const isMade = new Set(made.map(({ ref }) => ref));
  const [hadLabels, mayHaveHad] = [wasLabelled(facts), new Set(older.map(({ ref }) => ref))];
  const unlabelled = facts.items.map(({ ref, labels, kind }) => ({
    ref,
    labels,
    after: undefined,
    resource: kind.resource,
  }));
  const present = simulate(selectorIndex, unlabelled);
  // What an operator has made is in no inventory, and may be what the selector is for.
  const operated = new Set(selectorIndex.ownedLabels.map(({ value }) => `${labelKey}: ${value}`));

  const found = verdicts.flatMap(({ holder, path, selector, verdict, starts, ...all }, at) => {
    if (verdict !== 'breaks' && verdict !== 'unknown') return [];
    const isIdle =
      verdict === 'breaks' &&
      starts.length === 0 &&
      present[at]?.stops.length === 0 &&
      !all.stops.some((ref) => operated.has(values.get(ref) ?? ''));
    // Nothing shows that an operator ever copied the label, so its Services count only for a selector with nothing else.
    const stops = all.stops.filter((ref) => isIdle || !isMade.has(ref));
    const related = [...stops, ...starts];
    const mayBeLost = related.some((ref) => mayHaveHad.has(ref));
    if (!isIdle && !mayBeLost) return [];
    const effect = stops.length > 0 ? `no longer matches ${listOf(stops)}` : `now matches ${listOf(starts)} too`;
    const said = isIdle
      ? `It matches nothing, since that label is not on ${listOf(stops)}`
      : `Without the tracking label it ${verdict === 'unknown' ? 'may be that it ' : ''}${effect}`;
    const declare = [...groupBy(related, (ref) => values.get(ref))].map(
      ([label, refs]) => `\`${label}\` to ${listOf(refs)}`,
    );
    const accept = commandLine(['--accept', `selector-broken=${nameOf(holder)}`]);
    const fix = `${KEEP_LABEL}. Or: In Git, add the label ${listSome(declare)}, and sync. Or: If the selector is of no use, pass \`${accept}\`.`;
    const broken = finding('selector-broken', `${nameOf(holder)} selects ${selector} at ${path}. ${said}.`, {
      ...listed(facts, holder),
      path,
      related: related.slice(0, MOST_RELATED),
      fix,
      curedByLabel: true,
    });
    return hadLabels || isIdle ? broken : inDoubt(broken);
  });
  return fitFixes(facts, found);
}

/** A Namespace's labels switch on sidecars and policies, so each is named, whatever labels it has been given since. */
function lostLabels(facts: Facts, older: LiveObject[]): Finding[] {
  const suspects = older.filter(({ mayBeWiped }) => mayBeWiped);
  const isNamespace = ({ ref }: LiveObject): boolean => isKind(ref, '', 'Namespace');
  const others = suspects.filter((item) => !isNamespace(item) && otherLabels(item, facts.labelKey).length === 0);
  const related = others.slice(0, MOST_RELATED).map(({ ref }) => ref);
  const said = 'with no labels in Git, and may have lost any that others had set';
  const message = `${pluralise(others.length, 'object')} other than Namespaces, such as ${listOf(related.slice(0, 3))}, got a sync ${said}.`;
  return [
    ...suspects
      .filter(isNamespace)
      .map((item) => finding('labels-maybe-lost', `${nameOf(item.ref)} got a sync ${said}.`, about(item))),
    ...(others.length > 0 ? [finding('labels-maybe-lost', message, { related })] : []),
  ];
}

/** `isUndefused` says that the last run was told to go on although it could not prevent a wipe of this object. */
function pendingWipe({ settings }: Facts, item: LiveObject, isUndefused: boolean): Finding | undefined {
  if (settings.method !== 'annotation') return undefined;
  const others = listSome(otherLabels(item, settings.labelKey));
  if (item.inGit && (item.appliedNull || (isUndefused && !item.appliedWithId))) {
    const cause = item.appliedNull ? 'has `labels: null` in Git, so each sync removes' : 'may, at its next sync, lose';
    const message = `${nameOf(item.ref)} ${cause} ${others || 'any label that it is given'}.`;
    const fix = `${KEEP_LABEL}. Or: Declare any label for it in Git.`;
    return finding('label-wipe-pending', message, { ...about(item), fix, curedByLabel: true });
  }
  return item.wipePending && others
    ? finding('label-wipe-pending', `${nameOf(item.ref)} will lose ${others}.`, about(item))
    : undefined;
}
