import { isDeepStrictEqual } from 'node:util';
import { commandLine } from '../cluster/commands.ts';
import { isKind, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import { isAccepted } from '../findings/accept.ts';
import { finding } from '../findings/catalogue.ts';
import { KEEP_LABEL } from '../findings/codes/entry.ts';
import type { Installation } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { objectFinding } from '../installation/inventory/objects.ts';
import { readNotes } from '../state/history.ts';
import { readLastRun } from '../state/reconcile.ts';
import { fitsInLabel, TOOL } from '../tracking/id.ts';
import { otherLabels } from '../tracking/marks.ts';
import { isFromUpgrade, wasLabelled } from './label-changes.ts';
import { fitFixes } from './selectors/fixes.ts';
import { simulate } from './selectors/simulate.ts';
import { listOf } from './selectors/wording.ts';

// What an upgrade to 3.x has done to an installation that nobody migrated, and what its next syncs will do.

const MOST_RELATED = 100;
const SELECTOR_CODES = ['selector-broken', 'selector-breaks', 'selector-may-break'];

/** Whether a command only looks at an installation that tracks by annotation, and so can say whether it is harmed. */
export function isDiagnosing({ session, settings }: Installation): boolean {
  return settings.method !== 'label' && ['audit', 'verify'].includes(session.options.intent);
}

/**
 * Reports the damage done and the labels that are about to go. `selectors` are the findings about the label changes to
 * come, and it resolves with those of them that still say something.
 */
export function reportDamage(migration: Migration, selectors: Finding[]): Finding[] {
  const { installation, record, inventory } = migration;
  const wasUpgraded = inventory.items.some(isFromUpgrade);
  const broken = brokenSelectors(migration);
  const rules = [
    ...record.checkpoint.choices.accepted,
    ...(broken.length + selectors.length > 0 ? everAccepted(installation) : []),
  ];
  const unlessAccepted = (found: Finding): Finding =>
    SELECTOR_CODES.some((code) => isAccepted(rules, { ...found, code }))
      ? { ...found, severity: 'info', accepted: true }
      : found;
  const inDoubt = ({ message, app, object, related }: Finding): Finding =>
    finding('past-unknown', message, { app, object, related });
  record.report('damage', [
    ...broken.map(wasLabelled(inventory) ? unlessAccepted : inDoubt),
    ...lostLabels(migration).map((found) => (wasUpgraded ? found : inDoubt(found))),
    ...trackedItems(inventory).flatMap((item) => pendingWipe(installation, item)),
  ]);
  const isBroken = ({ object, path }: Finding): boolean =>
    broken.some((found) => found.path === path && isDeepStrictEqual(found.object, object));
  const others = selectors.filter((found) => found.code !== 'selector-safe' || !isBroken(found));
  return installation.session.options.intent === 'verify' ? others.map(unlessAccepted) : others;
}

/** The simulation of the audit, from the labels that the ids stand for to those that the objects have now. */
function brokenSelectors(migration: Migration): Finding[] {
  const { installation, inventory } = migration;
  const { labelKey } = installation.settings;
  if (inventory.selectorIndex.selectors.length === 0) return [];
  const changes = trackedItems(inventory).flatMap(({ app, ref, labels, kind, inGit }) =>
    app && inGit && fitsInLabel(app.instance) && labels[labelKey] !== app.instance
      ? { ref, labels: { ...labels, [labelKey]: app.instance }, after: labels[labelKey], resource: kind.resource }
      : [],
  );
  const values = new Map(changes.map(({ ref, labels }) => [ref, `${labelKey}: ${labels[labelKey]}`]));
  const verdicts = simulate(inventory.selectorIndex, changes).filter(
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
    const app = inventory.classifier.claims(holder)[0]?.app.name;
    return finding('selector-broken', message, {
      app,
      object: holder,
      path,
      related: related.slice(0, MOST_RELATED),
      fix,
      curedByLabel: true,
    });
  });
  return fitFixes(migration, found);
}

/** A Namespace's labels switch on sidecars and policies, so each is named, whatever labels it has been given since. */
function lostLabels({ installation, inventory }: Migration): Finding[] {
  const suspects = trackedItems(inventory).filter(({ mayBeWiped, idWriter }) => mayBeWiped && idWriter !== TOOL);
  const isNamespace = ({ ref }: LiveObject): boolean => isKind(ref, '', 'Namespace');
  const others = suspects.filter(
    (item) => !isNamespace(item) && otherLabels(item, installation.settings.labelKey).length === 0,
  );
  const related = others.slice(0, MOST_RELATED).map(({ ref }) => ref);
  const said = 'with no labels in Git, and may have lost any that others had set';
  const message = `${pluralise(others.length, 'object')} other than Namespaces, such as ${listOf(related.slice(0, 3))}, got a sync ${said}.`;
  return [
    ...suspects
      .filter(isNamespace)
      .map((item) => objectFinding(item, 'labels-maybe-lost', `${nameOf(item.ref)} got a sync ${said}.`)),
    ...(others.length > 0 ? [finding('labels-maybe-lost', message, { related })] : []),
  ];
}

function pendingWipe({ settings }: Installation, item: LiveObject): Finding[] {
  const others = item.wipePending && settings.method === 'annotation' ? otherLabels(item, settings.labelKey) : [];
  return others.length > 0
    ? [objectFinding(item, 'label-wipe-pending', `${nameOf(item.ref)} will lose ${listSome(others)}.`)]
    : [];
}

/** What the runs from this state folder have accepted. A folder that cannot be read accepts nothing. */
function everAccepted({ session, controlPlane: { identity } }: Installation): string[] {
  const store = session.openStore(identity);
  const last = readLastRun(store, identity);
  if (last.is !== 'known' || !last.value) return [];
  return [
    ...last.value.choices.accepted,
    ...(store.folder ? readNotes(store.folder) : []).flatMap(({ heldLease, accepted }) => (heldLease ? accepted : [])),
  ];
}
