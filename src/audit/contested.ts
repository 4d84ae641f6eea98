import { keyOf, nameOf } from '../common/kube-object.ts';
import { about, accepting, type Finding } from '../findings/finding.ts';
import type { Inventory } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import type { Copier } from '../installation/operators/foresight.ts';
import { idCopiedFrom } from '../tracking/marks.ts';
import { finding } from './codes/index.ts';

/**
 * Says so if an operator writes another object's id onto this one. For an operator that the table lacks, the id and
 * its field manager are the only proof, so the id must not be corrected until this finding is accepted.
 */
export function contestFinding(inventory: Inventory, item: LiveObject): Finding | undefined {
  if (!item.tracked) return undefined;
  const name = nameOf(item.ref);
  const source = idCopiedFrom(item);
  const copier = inventory.copiers
    .get(keyOf(item.ref))
    ?.find(({ ref, erases }) => erases || inventory.classifier.claims(ref).length > 0);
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
