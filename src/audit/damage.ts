// What an upgrade to 3.x has done to an installation that nobody migrated, and what its next syncs will do.

import { isDeepStrictEqual } from 'node:util';
import { isKind, nameOf } from '../common/kube-object.ts';
import { commandLine, listSome, pluralise } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import { isAccepted } from '../findings/accept.ts';
import { about, KEEP_LABEL, type Finding } from '../findings/finding.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { fitsInLabel, TOOL } from '../tracking/id.ts';
import { otherLabels } from '../tracking/marks.ts';
import { finding } from './codes/index.ts';
import { isFromUpgrade, wasLabelled } from './label-changes.ts';
import { listed } from './objects.ts';
import { fitFixes } from './selectors/fixes.ts';
import { listOf, simulate } from './selectors/simulate.ts';

const MOST_RELATED = 100;
const SELECTOR_BLOCKERS = ['selector-broken', 'selector-breaks', 'selector-may-break'];

/**
 * The damage done and the labels that are about to go. `toCome` are the findings about the label changes to come, and
 * those of them that still say something are among the result.
 */
export function damageFindings(facts: Facts, toCome: Finding[]): Finding[] {
  const broken = brokenSelectors(facts);
  const inDoubt = ({ message, app, object, related }: Finding): Finding =>
    finding('past-unknown', message, { app, object, related });
  const isBroken = ({ object, path }: Finding): boolean =>
    broken.some((found) => found.path === path && isDeepStrictEqual(found.object, object));
  return [
    ...(wasLabelled(facts) ? broken : broken.map(inDoubt)),
    ...(facts.items.some(isFromUpgrade) ? lostLabels(facts) : lostLabels(facts).map(inDoubt)),
    ...trackedItems(facts).flatMap((item) => pendingWipe(facts, item)),
    ...toCome.filter((found) => found.code !== 'selector-safe' || !isBroken(found)),
  ];
}

/** Whoever has accepted that a selector breaks need not hear of it again once it has. */
export function unlessAccepted(rules: string[], found: Finding): Finding {
  const isKnown = SELECTOR_BLOCKERS.some((code) => isAccepted(rules, { ...found, code }));
  return isKnown && SELECTOR_BLOCKERS.includes(found.code) ? { ...found, severity: 'info', accepted: true } : found;
}

/** The simulation of the audit, from the labels that the ids stand for to those that the objects have now. */
function brokenSelectors(facts: Facts): Finding[] {
  const { labelKey, selectorIndex } = facts;
  if (selectorIndex.selectors.length === 0) return [];
  const changes = trackedItems(facts).flatMap(({ app, ref, labels, kind, inGit }) =>
    app && inGit && fitsInLabel(app.instance) && labels[labelKey] !== app.instance
      ? { ref, labels: { ...labels, [labelKey]: app.instance }, after: labels[labelKey], resource: kind.resource }
      : [],
  );
  const values = new Map(changes.map(({ ref, labels }) => [ref, `${labelKey}: ${labels[labelKey]}`]));
  const verdicts = simulate(selectorIndex, changes).filter(
    ({ verdict }) => verdict === 'breaks' || verdict === 'unknown',
  );
  const found = verdicts.map(({ holder, path, selector, verdict, stops, starts }) => {
    const related = [...stops, ...starts];
    const effect = stops.length > 0 ? `no longer matches ${listOf(stops)}` : `now matches ${listOf(starts)} too`;
    const message = `${nameOf(holder)} selects ${selector} at ${path}. Without the tracking label it ${verdict === 'unknown' ? 'may be that it ' : ''}${effect}.`;
    const declare = [...groupBy(related, (ref) => values.get(ref))].map(
      ([label, refs]) => `\`${label}\` to ${listOf(refs)}`,
    );
    const accept = commandLine(['--accept', `selector-broken=${nameOf(holder)}`]);
    const fix = `${KEEP_LABEL}. Or: In Git, add the label ${listSome(declare)}, and sync. Or: If the selector is of no use, pass \`${accept}\`.`;
    return finding('selector-broken', message, {
      ...listed(facts, holder),
      path,
      related: related.slice(0, MOST_RELATED),
      fix,
      curedByLabel: true,
    });
  });
  return fitFixes(facts, found);
}

/** A Namespace's labels switch on sidecars and policies, so each is named, whatever labels it has been given since. */
function lostLabels(facts: Facts): Finding[] {
  const suspects = trackedItems(facts).filter(({ mayBeWiped, idWriter }) => mayBeWiped && idWriter !== TOOL);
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

function pendingWipe({ settings }: Facts, item: LiveObject): Finding[] {
  const others = item.wipePending && settings.method === 'annotation' ? otherLabels(item, settings.labelKey) : [];
  return others.length > 0
    ? [finding('label-wipe-pending', `${nameOf(item.ref)} will lose ${listSome(others)}.`, about(item))]
    : [];
}
