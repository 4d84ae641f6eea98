// Expressions that decide what a policy or a notification applies to. They select as a selector does, in another language.

import { isKind, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { dig } from '../../common/values.ts';
import { NOTIFICATIONS_NAME } from '../notifications.ts';
import { bodyOf, valueAt, walk, type Path } from './path.ts';
import { admissionRules, kindsOf, kyvernoOwnResources, kyvernoResources, type Scope } from './scopes.ts';
import type { SelectorScope } from './target.ts';

interface Condition {
  path: Path;
  targets: SelectorScope[];
  /** The fields that its targets were read from. */
  scopeFields: Path[];
}

/** Every such expression in an object, whatever keys it names. */
export function findConditions(holder: ObjectRef, object: KubeObject): Condition[] {
  if (isKind(holder, '', 'ConfigMap') && holder.name === NOTIFICATIONS_NAME) {
    const targets = [{ kinds: kindsOf('argoproj.io', 'Application') }];
    const triggers = Object.keys(dig(object, 'data') ?? {}).filter((name) => name.startsWith('trigger.'));
    return triggers.map((name) => ({ path: ['data', name], targets, scopeFields: [] }));
  }
  if (!/^(admissionregistration\.k8s|(policies\.)?kyverno)\.io$/.test(holder.group)) return [];

  const found: Condition[] = [];
  /** `places` are the maps that say which objects the expression is asked about. With none, it may be any. */
  const add = (path: Path, scope: Scope, places: Path[]): void => {
    const scopeFields: Path[] = [];
    const targets = places.map((place) => {
      const sibling = (field: string): unknown => {
        scopeFields.push([...place, field]);
        return valueAt(object, [...place, field]);
      };
      return scope({ namespace: holder.namespace, field: '', sibling });
    });
    found.push({ path, targets: targets.length > 0 ? targets : [{}], scopeFields });
  };
  walk(bodyOf(object), (_, path) => {
    const [rule, field] = [path.slice(0, -1), path.at(-1)];
    if (field === 'matchConditions') {
      add(path, admissionRules, [rule[0] === 'spec' ? ['spec', 'matchConstraints'] : rule]);
    } else if ((field === 'preconditions' || field === 'celPreconditions') && rule.at(-2) === 'rules') {
      add(path, holder.namespace ? kyvernoOwnResources : kyvernoResources, matchesOf(object, rule));
    }
    return path.length < 4;
  });
  return found;
}

/** Where a Kyverno rule describes the resources that it matches. */
function matchesOf(object: KubeObject, rule: Path): Path[] {
  const places: Path[] = [];
  const note = (_: unknown, path: Path): boolean => {
    if (path.at(-1) === 'resources') places.push(path);
    return true;
  };
  walk(valueAt(object, [...rule, 'match']), note, [...rule, 'match']);
  return places;
}
