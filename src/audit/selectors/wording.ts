import { nameOf, type ObjectRef } from '../../common/kube-object.ts';
import type { Understood } from '../../installation/selectors/target.ts';

export interface Difference {
  stops: ObjectRef[];
  starts: ObjectRef[];
}

const NAMES_SHOWN = 3;

export function reasonBreaks(key: string, difference: Difference): string {
  return `It ${describe(difference)} when the label ${key} changes.`;
}

export function reasonStarts(key: string, { starts }: Difference): string {
  return `It starts matching ${listOf(starts)} when the label ${key} takes its new value.`;
}

export function reasonUnknown(key: string, holder: ObjectRef, reading: Understood, difference: Difference): string {
  const doubt = reading.target
    ? `What it means by ${reading.doubt} is not known`
    : `What this field of a ${holder.kind} chooses from is not known`;
  return reading.anyChange
    ? `${doubt}, and ${key} changes on ${listOf(difference.stops)}.`
    : `${doubt}, but going by ${key} it ${describe(difference)}.`;
}

export function reasonCopied(key: string, owner: ObjectRef): string {
  return `Its selector cannot be changed and repeats the label ${key} of its owner ${nameOf(owner)}, so an operator that copies the label can no longer update it.`;
}

export function reasonSafe(key: string, readings: Understood[]): string {
  if (readings.every(({ target }) => target?.kinds?.length === 0)) {
    return `It chooses among manifests as they are rendered, on which Argo CD has not written ${key}.`;
  }
  return readings.every(({ target }) => target?.kinds?.[0]?.kinds?.[0] === 'Pod')
    ? `It chooses pods, which take ${key} from their template and not from Argo CD.`
    : 'It matches the same objects before and after.';
}

function describe({ stops, starts }: Difference): string {
  if (starts.length === 0) return `stops matching ${listOf(stops)}`;
  if (stops.length === 0) return `starts matching ${listOf(starts)}`;
  return `stops matching ${listOf(stops, NAMES_SHOWN - 1)} and starts matching ${listOf(starts, 1)}`;
}

export function listOf(refs: ObjectRef[], shown = NAMES_SHOWN): string {
  const names = refs.slice(0, shown).map(nameOf);
  if (refs.length > shown) names.push(`${refs.length - shown} more`);
  const last = names.pop() ?? '';
  return names.length > 0 ? `${names.join(', ')} and ${last}` : last;
}
