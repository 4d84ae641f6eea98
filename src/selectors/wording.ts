import { nameOf, type ObjectRef } from '../tracking/object.ts';
import type { Reading } from './find.ts';

export interface Wording {
  reason: string;
  edit: string;
}

export interface Difference {
  stops: ObjectRef[];
  starts: ObjectRef[];
}

const NAMES_SHOWN = 3;

export function wordBreaks(key: string, difference: Difference): Wording {
  const edit =
    difference.stops.length > 0
      ? `Declare ${key} with its present value in the manifests of ${listOf(difference.stops)}, or select on a label that Git declares.`
      : `Keep ${listOf(difference.starts)} out by a label that Git declares, or declare ${key} there with its present value.`;
  return { reason: `It ${describe(difference)} when the label ${key} is removed or changes value.`, edit };
}

export function wordStartsMatching(key: string, { starts }: Difference): Wording {
  return {
    reason: `It starts matching ${listOf(starts)} when ${key} takes the value that Git declares, which Argo CD overwrites today.`,
    edit: 'None if that is what it was written for; otherwise narrow the selector.',
  };
}

export function wordUnknown(key: string, holder: ObjectRef, difference: Difference): Wording {
  return {
    reason: `What this field of a ${holder.kind} chooses from is not known, but by labels alone it ${describe(difference)}.`,
    edit: `If it chooses among such objects, select on a label that Git declares in place of ${key}.`,
  };
}

export function wordCopied(key: string, owner: ObjectRef): Wording {
  return {
    reason: `Its selector cannot be changed and repeats the label ${key} of its owner ${nameOf(owner)}, so an operator that copies the label can no longer update it.`,
    edit: `Declare ${key} with its present value in the manifest of ${nameOf(owner)}.`,
  };
}

export function wordSafe(key: string, readings: Reading[]): Wording {
  const onPods = readings.every(({ target }) => target?.kinds?.[0]?.kinds?.[0] === 'Pod');
  const reason = onPods
    ? `It chooses pods, which take ${key} from their template and not from Argo CD.`
    : 'It matches the same objects before and after.';
  return { reason, edit: 'None needed.' };
}

function describe({ stops, starts }: Difference): string {
  if (starts.length === 0) return `stops matching ${listOf(stops)}`;
  if (stops.length === 0) return `starts matching ${listOf(starts)}`;
  return `stops matching ${listOf(stops, NAMES_SHOWN - 1)} and starts matching ${listOf(starts, 1)}`;
}

function listOf(refs: ObjectRef[], shown = NAMES_SHOWN): string {
  const names = refs.slice(0, shown).map(nameOf);
  if (refs.length > shown) names.push(`${refs.length - shown} more`);
  const last = names.pop() ?? '';
  return names.length > 0 ? `${names.join(', ')} and ${last}` : last;
}
