import { isCustom, isKind, keyOf, lookUp, nameOf } from '../common/kube-object.ts';
import { listSome, pluralise } from '../common/text.ts';
import { about, accepting, KEEP_LABEL, type Finding } from '../findings/finding.ts';
import { withItems, type Facts, type Inventory } from '../installation/inventory/inventory.ts';
import { groupByKind, type LiveObject } from '../installation/inventory/items.ts';
import { missingMark, toUnstamp, unmarked } from '../installation/inventory/work.ts';
import type { Copier } from '../installation/operators/foresight.ts';
import { operatorOf } from '../installation/operators/known-operators.ts';
import { MARKS, type Mark } from '../tracking/direction.ts';
import { idCopiedFrom } from '../tracking/marks.ts';
import { finding } from './codes/index.ts';
import { expectedChanges } from './label-changes.ts';
import { fitFixes } from './selectors/fixes.ts';

const CODES = { data: 'operator-loses-data', restart: 'operator-restarts-pods' } as const;

/** What operators will do in answer to the writes that are still to come. */
export function operatorFindings(all: Facts): Finding[] {
  const stampedIn = (some: Facts): LiveObject[] => unmarked(some).filter((item) => missingMark(some, item) === 'id');
  const facts = withItems(all, isCustom);
  const changing = {
    id: new Set([...stampedIn(facts), ...toUnstamp(facts)]),
    label: new Set(expectedChanges(facts).map(({ item }) => item)),
  };
  const written = facts.items.filter((item) => changing.id.has(item) || changing.label.has(item));
  const marksOf = (item: LiveObject): Mark[] => MARKS.filter((mark) => changing[mark].has(item));
  const reactions = written.flatMap((item) => reactionTo(facts, item, marksOf(item)));
  const unforeseen = written.filter(({ ref }) => !facts.foreseen.has(keyOf(ref)));
  const deployments = stampedIn(withItems(all, (ref) => isKind(ref, 'apps', 'Deployment')));
  return [...fitFixes(all, reactions), ...untried(facts, unforeseen), ...expected(deployments.length)];
}

function reactionTo({ foreseen, direction, goal }: Facts, item: LiveObject, changing: Mark[]): Finding[] {
  const { comes, goes, words } = direction;
  const all = foreseen.get(keyOf(item.ref)) ?? {};
  const marks = [comes, goes].filter((mark) => changing.includes(mark) && all[mark]);
  const reaction = marks.includes('id') ? all.id : marks[0] && all.label;
  if (!reaction) return [];
  const { operator, harm, effect, fix, evidence } = reaction;
  const related = [...(harm === 'restart' ? (reaction.workloads ?? []) : [])];
  const writes = marks.map((mark) => words[mark]).join(', and again when it ');
  const message = `When ${nameOf(item.ref)} ${writes}, ${operator} will ${effect}${evidence ? `, since ${evidence}` : related.length > 0 ? `, in ${listSome(related.map(nameOf))}` : ''}.`;

  const code = CODES[harm];
  const when = harm === 'data' ? 'If all that uses those values can follow a change' : 'If the pods may restart';
  const curedByLabel = !marks.includes('id') && goal.method === 'annotation';
  // An id that has been copied to the pods goes only with a restart, however the operator is set.
  const isAvoidable = harm !== 'restart' || goes !== 'id';
  const ways = [
    curedByLabel && `${KEEP_LABEL}.`,
    isAvoidable && fix,
    isAvoidable && evidence && 'Tell the operator to copy no metadata into pods, if it has a setting for that.',
    `${when}, pass \`${accepting(code, item.ref)}\`, and such objects are written one at a time.`,
  ];
  const half = marks[1] === 'label' ? ' `--to annotation+label` spares it the second write, but not the first.' : '';
  const details = { ...(related.length > 0 && { related }), ...(curedByLabel && { curedByLabel }) };
  return [finding(code, message, { ...about(item), fix: ways.filter(Boolean).join(' Or: ') + half, ...details })];
}

/** The custom kinds whose objects own something. Only a write shows for certain what their operators do. */
function untried(inventory: Inventory, items: LiveObject[]): Finding[] {
  const owners = items.filter(({ ref }) => isCustom(ref) && inventory.owners.isOwner(ref));
  return [...groupByKind(owners)].map(([kind, all]) => {
    const row = all[0] && operatorOf(all[0].ref);
    const known = row
      ? `In version ${row.version}, ${row.operator} ${row.otherwise}.`
      : 'What its operator does is not known.';
    return finding('operator-untried', `Only a run can try ${kind} (${pluralise(all.length, 'object')}). ${known}`);
  });
}

function expected(count: number): Finding[] {
  if (count === 0) return [];
  const message = `Stamping raises the generation of ${pluralise(count, 'Deployment')}, and Kubernetes copies the annotation to the current ReplicaSet of each. No pod restarts. The field manager argocd-retrack stays on the objects that are stamped.`;
  return [finding('expected-changes', message)];
}

/**
 * Says so if an operator writes another object's id onto this one. For an operator that the table lacks, the id and
 * its field manager are the only proof, so the id must not be corrected until this finding is accepted.
 */
export function contestFinding(inventory: Inventory, item: LiveObject): Finding | undefined {
  if (!item.tracked) return undefined;
  const name = nameOf(item.ref);
  const source = idCopiedFrom(item);
  const copier = lookUp(inventory.copiers, item.ref)?.find(
    ({ ref, erases }) => erases || inventory.classifier.claims(ref).length > 0,
  );
  if (copier) {
    const last = source ? ` Its field manager ${item.idWriter} has done so already.` : '';
    const message = copier.erases
      ? `Whenever it starts or ${nameOf(copier.ref)} changes, ${copier.operator} erases the id of ${name}.`
      : `At each refresh, ${copier.operator} overwrites the id of ${name} with that of ${nameOf(copier.ref)}.${last}`;
    return finding('id-contested', message, { ...about(item), related: [copier.ref], fix: fixOf(inventory, copier) });
  }
  if (!source) return undefined;
  const message = `The field manager ${item.idWriter} has overwritten the id of ${name} with that of ${nameOf(source)}.`;
  const fix = `Stop ${item.idWriter} from copying argocd.argoproj.io annotations to ${name}, or take ${name} out of Git if it can be left to that writer. Only then use \`run ${accepting('id-contested', item.ref)}\`, which puts the right id back.`;
  return finding('id-contested', message, { ...about(item), related: [source], fix });
}

/** The fix changes the copier's spec, to which its operator reacts as it does to a mark. */
function fixOf(inventory: Inventory, { ref, fix }: Copier): string {
  const reaction = inventory.foreseen.get(keyOf(ref))?.id;
  const first = reaction?.fix
    ? `Any edit of ${nameOf(ref)} makes ${reaction.operator} ${reaction.effect}, so start with this. ${reaction.fix} Next: `
    : '';
  return `${first}${fix} Then use \`argocd-retrack run\`.`;
}
