import { isKind, refOf, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { dig } from '../../common/values.ts';
import { INSTALLATION_ID, LAST_APPLIED, TRACKING_ID } from '../../tracking/id.ts';
import { fieldsOf, type Path } from '../selectors/path.ts';
import { KNOWN_OPERATORS, operatorOf } from './known-operators.ts';
import type { Filter } from './reaction.ts';

const FILTERS = KNOWN_OPERATORS.flatMap(({ stamp }) => stamp?.unlessFilteredBy ?? []);

/** If the object is the Deployment of an operator that can be told what not to copy, the setting that tells it. */
export function filterIn(object: KubeObject): Filter | undefined {
  const name = object.metadata.labels?.['app.kubernetes.io/name'];
  const filter = FILTERS.find(({ deployment }) => deployment === name);
  return filter && isKind(refOf('', object), 'apps', 'Deployment') ? filter : undefined;
}

/** The arguments and the variable's values that make up the setting, as they are written. */
function settingsOf(deployment: KubeObject, { flag, variable }: Filter): { args: string[]; values: string[] } {
  const containers = [dig(deployment, 'spec', 'template', 'spec', 'containers')].flat();
  const all = (field: string): unknown[] => containers.flatMap((container) => dig(container, field));
  const isText = (value: unknown): value is string => typeof value === 'string';
  return {
    args: all('args')
      .filter(isText)
      .filter((arg) => arg.startsWith(`${flag}=`)),
    values: all('env')
      .map((entry) => dig(entry, 'name') === variable && dig(entry, 'value'))
      .filter(isText),
  };
}

/** Whether the operator leaves out every annotation that a migration writes. */
export function filtersOurAnnotations(deployment: KubeObject, filter: Filter): boolean {
  const { args, values } = settingsOf(deployment, filter);
  const patterns =
    args.length > 0 ? args.map((arg) => arg.slice(filter.flag.length + 1)) : values.flatMap((list) => list.split(','));
  return [TRACKING_ID, INSTALLATION_ID, LAST_APPLIED].every((key) => patterns.some((one) => plainlyMatches(one, key)));
}

/** A pattern from a cluster is never run. Only text with anchors or `.*` at its ends is understood. */
function plainlyMatches(pattern: string, key: string): boolean {
  const text = pattern.replaceAll('\\.', '.').replaceAll('\\/', '/');
  return `^${key}$`.includes(text.replace(/^\^?\.\*|\.?\*\$?$/g, ''));
}

export const isGatewayClass = (ref: ObjectRef): boolean => isKind(ref, 'gateway.networking.k8s.io', 'GatewayClass');

/** Tells which of an object's strings the table of operators must read as they are. */
export function neededToForesee(object: KubeObject): (path: Path, text: string) => boolean {
  const filter = filterIn(object);
  if (filter) {
    const { args, values } = settingsOf(object, filter);
    const kept = [filter.variable, ...args, ...values];
    return (_path, text) => kept.includes(text);
  }
  if (isGatewayClass(refOf('', object))) return (path) => path.at(-1) === 'controllerName';
  const reads = operatorOf(refOf('', object))?.reads?.map((fields) => fields.join('\n'));
  return (path) => reads?.includes(fieldsOf(path).join('\n')) ?? false;
}
