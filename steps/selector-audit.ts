import { isDiagnosing, reportDamage } from '../src/audit/damage.ts';
import { labelChanges, type ItemChange } from '../src/audit/label-changes.ts';
import { worthAsking } from '../src/audit/review.ts';
import type { LabelChange } from '../src/audit/selectors/change-index.ts';
import { selectorFindings, valueFindings } from '../src/audit/selectors/findings.ts';
import { fitFixes } from '../src/audit/selectors/fixes.ts';
import { grepPaths } from '../src/audit/selectors/grep.ts';
import { labelCopies } from '../src/audit/selectors/simulate.ts';
import { isKind, keyOf, nameOf } from '../src/common/kube-object.ts';
import type { Finding } from '../src/common/result.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import type { Run } from '../src/installation/installation.ts';
import type { Inventory, Migration } from '../src/installation/inventory/inventory.ts';
import { objectFinding } from '../src/installation/inventory/objects.ts';
import { correctAppsOf } from '../src/marks/declared-labels.ts';
import { unmarked } from '../src/marks/marks.ts';
import { LEGACY_KEY, SHARED_KEY } from '../src/tracking/id.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import type { Step } from './step.ts';

export const selectorAudit: Step<Migration> = {
  about: 'Find what would select differently once the label is gone.',
  writes: [],
  outcomes: {},
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { settings } = installation;
    const { goal } = record.checkpoint;
    // Already flipped, Argo CD shows what Git declares, so nothing need be assumed.
    if (!needsFlip(settings, goal)) await correctAppsOf(migration, worthAsking(migration));
    const changes = labelChanges(migration, true);
    const selectors = selectorFindings(migration, changes);
    const shown = isDiagnosing(installation) ? reportDamage(migration, selectors) : selectors;
    record.report('selectors', [...shown, ...valueFindings(migration, changes)]);
    const differing = selectors.filter(({ severity }) => severity !== 'info').length;
    const summary = `${pluralise(inventory.selectorIndex.selectors.length, 'selector')} on the label, ${differing} affected`;

    const labelGoes = goal.method === 'annotation' && changes.length > 0;
    const legacy = labelGoes && settings.labelKey === LEGACY_KEY;
    const inFiles = await fileMentions(migration);
    const mentions = [
      ...(legacy ? [finding('legacy-label-key', `The label key is ${LEGACY_KEY}.`)] : []),
      ...(labelGoes ? clusterMentions(inventory) : []),
      ...(goal.method === 'annotation' ? inFiles : []),
      ...copiers(migration),
      // Under the shared key, operators write the owner's name for reasons of their own.
      ...(labelGoes && settings.labelKey !== SHARED_KEY ? copiedLabels(inventory, changes) : []),
      ...newIdentities(migration, changes),
    ];
    record.report('mentions', fitFixes(migration, mentions));
    return { summary };
  },
};

function newIdentities({ record, inventory }: Migration, changes: ItemChange[]): Finding[] {
  return changes.flatMap((change) => {
    const { ref, item, guessed } = change;
    const identities = isKind(ref, '', 'Namespace') ? inventory.selectorIndex.identitiesOf(ref) : 0;
    if (identities === 0) return [];
    const held = identities === 1 ? '1 Cilium identity' : `${identities} Cilium identities`;
    const condition = guessed ? ', unless Git declares it' : '';
    const message = `The label of ${nameOf(ref)} is part of ${held}, so its pods will get new ones${condition}.`;
    // Under annotation+label Argo CD overwrites what Git declares.
    const fix = record.checkpoint.goal.method === 'annotation' ? {} : { fix: 'Migrate at a quiet time.' };
    return finding('cilium-identities-change', message, { app: item.app?.name, object: ref, ...fix });
  });
}

function clusterMentions(inventory: Inventory): Finding[] {
  return inventory.selectorIndex.mentions.map(({ object, path, line, spelling }) =>
    finding('key-mentioned', `${nameOf(object)} has ${spelling} in ${path}${line ? `, line ${line}` : ''}.`, {
      app: inventory.classifier.claims(object)[0]?.app.name,
      object,
      line,
    }),
  );
}

async function fileMentions({ installation, record }: Run): Promise<Finding[]> {
  const { session, settings } = installation;
  const hits = await grepPaths(record.checkpoint.choices.grep, settings.labelKey, (notice) =>
    session.ui.detail(notice),
  );
  return hits.map(({ file, line, spelling, selectsApps }) =>
    selectsApps
      ? finding('script-selects-apps', `${file}:${line} selects apps by ${spelling}.`, { file, line })
      : finding('key-mentioned', `${file}:${line} has ${spelling}.`, { file, line }),
  );
}

/** `foresee` drops those of these that are blockers. What is left is about operators that are known not to copy ours. */
function copiers(migration: Migration): Finding[] {
  return unmarked(migration).flatMap((item) => {
    const { workloads: related = [], annotations } = migration.inventory.copies.get(keyOf(item.ref)) ?? {};
    const message = `The annotations of ${nameOf(item.ref)} are copied into the pods of ${listSome(related.map(nameOf))}.`;
    return annotations?.size ? { ...objectFinding(item, 'annotations-copied', message), related } : [];
  });
}

function copiedLabels(inventory: Inventory, changes: LabelChange[]): Finding[] {
  return labelCopies(inventory.selectorIndex, changes).map(({ owner, copy }) =>
    finding('label-copied', `${nameOf(copy)} repeats the label of its owner ${nameOf(owner)}.`, {
      app: inventory.classifier.claims(owner)[0]?.app.name,
      object: owner,
      related: [copy],
    }),
  );
}
