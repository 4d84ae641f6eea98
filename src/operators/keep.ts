import { type KubeObject, refOf } from '../kube/object.ts';
import { fieldsOf, type Path } from '../selectors/path.ts';
import { filterIn, settingsOf } from './filters.ts';
import { operatorOf } from './known-operators.ts';

/** Tells which of an object's strings the table of operators must read as they are. */
export function neededToForesee(object: KubeObject): (path: Path, text: string) => boolean {
  const filter = filterIn(object);
  if (filter) {
    const { args, values } = settingsOf(object, filter);
    const kept = [filter.variable, ...args, ...values];
    return (_path, text) => kept.includes(text);
  }
  const reads = operatorOf(refOf('', object))?.reads?.map((fields) => fields.join('\n'));
  return (path) => reads?.includes(fieldsOf(path).join('\n')) ?? false;
}

/** Whether the table reads an object although no app lists it. */
export function bearsOnReactions(object: KubeObject): boolean {
  return filterIn(object) !== undefined;
}
