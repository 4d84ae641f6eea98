import { asInt64, type Requirement, type Selector } from './label-selector.ts';

const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const PRESENCE = /^(!?)\s*([\w./-]+)$/;
const COMPARISON = /^([\w./-]+)\s*(==|!=|=|>|<)\s*([\w.-]*)$/;
const SET = /^([\w./-]+)\s+(in|notin)\s*\(([^()]*)\)$/;

/** Reads the syntax of `kubectl -l`; undefined where Kubernetes would refuse the text. */
export function parseSelector(text: string): Selector | undefined {
  if (text.trim() === '') return [];
  // A comma inside parentheses belongs to a set of values.
  const requirements = (text.match(/(?<=^|,)(?:[^,(]|\([^)]*\)?)*/g) ?? []).map((term) => parseTerm(term.trim()));
  return requirements.every(isValid) ? requirements : undefined;
}

export const isLabelValue = (value: string): boolean => value === '' || NAME.test(value);

function parseTerm(term: string): Requirement | undefined {
  const presence = PRESENCE.exec(term);
  if (presence) return { key: presence[2] ?? '', operator: presence[1] ? 'DoesNotExist' : 'Exists', values: [] };

  const [, key, sign, operand = ''] = COMPARISON.exec(term) ?? SET.exec(term) ?? [];
  if (key === undefined) return undefined;
  const values = operand.split(',').map((value) => value.trim());
  if (sign === '>' || sign === '<') {
    return asInt64(operand) === undefined ? undefined : { key, operator: sign === '>' ? 'Gt' : 'Lt', values };
  }
  return { key, operator: sign === '!=' || sign === 'notin' ? 'NotIn' : 'In', values };
}

function isValid(requirement: Requirement | undefined): requirement is Requirement {
  if (!requirement) return false;
  const slash = requirement.key.indexOf('/');
  const validPrefix = slash < 0 || (slash <= 253 && DOMAIN.test(requirement.key.slice(0, slash)));
  return validPrefix && NAME.test(requirement.key.slice(slash + 1)) && requirement.values.every(isLabelValue);
}
