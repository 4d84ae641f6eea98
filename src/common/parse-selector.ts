import { asInt64, type Requirement, type Selector } from './label-selector.ts';

const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const PRESENCE = /^(!?)\s*([\w./-]+)$/;
const COMPARISON = /^([\w./-]+)\s*(==|!=|=|>|<)\s*([\w.-]*)$/;
const SET = /^([\w./-]+)\s+(in|notin)\s*\(([^()]*)\)$/;

/** Reads the syntax of `kubectl -l`; undefined where Kubernetes would refuse the text. */
export function parseSelector(text: string): Selector | undefined {
  if (text.trim() === '') return [];
  const requirements = splitTerms(text).map((term) => parseTerm(term.trim()));
  return requirements.every(isValid) ? requirements : undefined;
}

export const isLabelValue = (value: string): boolean => value === '' || NAME.test(value);

function splitTerms(text: string): string[] {
  const terms: string[] = [];
  let [start, inSet] = [0, false];
  for (const { 0: mark, index } of text.matchAll(/[(),]/g)) {
    if (mark !== ',') inSet = mark === '(';
    else if (!inSet) {
      terms.push(text.slice(start, index));
      start = index + 1;
    }
  }
  return [...terms, text.slice(start)];
}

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
