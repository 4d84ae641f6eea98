import { isCustom, isKind, keyOf, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { KEEP_LABEL } from '../findings/codes/entry.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import { accepting, objectFinding } from '../installation/inventory/objects.ts';
import { operatorOf } from '../installation/operators/known-operators.ts';
import { correctAppsOf } from '../marks/declared-labels.ts';
import { needsUnstamp, unmarked } from '../marks/marks.ts';
import { groupByKind } from '../marks/reactions/trials.ts';
import { needsFlip } from '../tracking/settings.ts';
import { labelChanges } from './label-changes.ts';
import { fitFixes } from './selectors/fixes.ts';

const CODES = { data: 'operator-loses-data', restart: 'operator-restarts-pods' } as const;

/** The selector audit's guesses, from an object's looks, at what the table knows. */
const GUESSES = { 'annotations-copied': 'stamp', 'label-copied': 'label' } as const;

/** Reports what operators will do in answer to the writes that are still to come. */
export async function foresee(migration: Migration): Promise<void> {
  const { installation, record, inventory } = migration;
  const foreseenOf = ({ ref }: LiveObject) => inventory.foreseen.get(keyOf(ref));
  const labelChanging = (): LiveObject[] => labelChanges(migration, true).map(({ item }) => item);
  // Already flipped, Argo CD shows whether Git declares the label, in which case it stays.
  if (!record.isRollback && !needsFlip(installation.settings, record.checkpoint.goal)) {
    await correctAppsOf(
      migration,
      labelChanging().filter((item) => foreseenOf(item)?.label),
    );
  }
  const stamped = new Set(record.isRollback ? inventory.items.filter(needsUnstamp) : unmarked(migration));
  const relabelled = new Set(labelChanging());
  const written = inventory.items.filter((item) => stamped.has(item) || relabelled.has(item));
  const reactions = written.flatMap((item) => reactionTo(migration, item, stamped.has(item), relabelled.has(item)));
  const unforeseen = written.filter((item) => !foreseenOf(item));
  record.report('foreseen', [
    ...fitFixes(migration, reactions),
    ...untried(migration, unforeseen),
    ...expected(migration, [...stamped]),
  ]);

  const isRepeat = ({ code, object }: Finding): boolean =>
    Object.entries(GUESSES).some(
      ([guess, mark]) => code === guess && object && inventory.foreseen.get(keyOf(object))?.[mark],
    );
  record.keep('mentions', (found) => !isRepeat(found));
}

function reactionTo({ record, inventory }: Migration, item: LiveObject, stamps: boolean, relabels: boolean): Finding[] {
  const foreseen = inventory.foreseen.get(keyOf(item.ref));
  const toId = stamps ? foreseen?.stamp : undefined;
  const toLabel = relabels ? foreseen?.label : undefined;
  const reaction = toId ?? toLabel;
  if (!reaction) return [];
  const { operator, harm, effect, fix, evidence } = reaction;
  const related = [...(harm === 'restart' ? (reaction.workloads ?? []) : [])];
  const { isRollback } = record;
  const idWrite = toId && (isRollback ? 'loses its tracking id' : 'is stamped');
  const labelWrite = toLabel && (isRollback ? 'gets its label back' : 'has its label removed or changed');
  const writes = (isRollback ? [labelWrite, idWrite] : [idWrite, labelWrite])
    .filter(Boolean)
    .join(', and again when it ');
  const message = `When ${nameOf(item.ref)} ${writes}, ${operator} will ${effect}${evidence ? `, since ${evidence}` : related.length > 0 ? `, in ${listSome(related.map(nameOf))}` : ''}.`;

  const code = CODES[harm];
  const when = harm === 'data' ? 'If all that uses those values can follow a change' : 'If the pods may restart';
  const curedByLabel = !toId && record.checkpoint.goal.method === 'annotation';
  const ways = [
    ...(curedByLabel ? [`${KEEP_LABEL}.`] : []),
    // What has been copied to the pods goes only with a restart, however the operator is set.
    ...(fix && !(isRollback && harm === 'restart') ? [fix] : []),
    ...(evidence && !isRollback
      ? ['Tell the operator to copy no metadata into pods, if it has a setting for that.']
      : []),
    `${when}, pass \`${accepting(code, item)}\`, and such objects are written one at a time.`,
  ];
  const half =
    toId && toLabel && !isRollback ? ' `--to annotation+label` spares it the second write, but not the first.' : '';
  return [
    {
      ...objectFinding(item, code, message),
      fix: ways.join(' Or: ') + half,
      ...(related.length > 0 && { related }),
      ...(curedByLabel && { curedByLabel }),
    },
  ];
}

/** The custom kinds whose objects own something. Only a write shows for certain what their operators do. */
function untried({ inventory }: Migration, items: LiveObject[]): Finding[] {
  const owners = items.filter(({ ref }) => isCustom(ref) && inventory.owners.isOwner(ref));
  return [...groupByKind(owners)].map(([kind, all]) => {
    const row = all[0] && operatorOf(all[0].ref);
    const known = row
      ? `In version ${row.version}, ${row.operator} ${row.otherwise}.`
      : 'What its operator does is not known.';
    return finding('operator-untried', `Only a run can try ${kind} (${pluralise(all.length, 'object')}). ${known}`);
  });
}

function expected({ record }: Migration, stamped: LiveObject[]): Finding[] {
  const count = stamped.filter(({ ref }) => isKind(ref, 'apps', 'Deployment')).length;
  if (count === 0 || record.isRollback) return [];
  const message = `Stamping raises the generation of ${pluralise(count, 'Deployment')}, and Kubernetes copies the annotation to the current ReplicaSet of each. No pod restarts. The field manager argocd-retrack stays on the objects that are stamped.`;
  return [finding('expected-changes', message)];
}
