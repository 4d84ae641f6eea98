import type { StringMap } from './kube-object.ts';
import { isRecord } from './values.ts';

const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt'] as const;
const SIGNS = { In: '=', NotIn: '!=', Gt: '>', Lt: '<' };

export interface Requirement {
  key: string;
  operator: (typeof OPERATORS)[number];
  values: string[];
}

/** Every requirement must hold, so an empty selector matches everything. */
export type Selector = Requirement[];

const INT64_LIMIT = 2n ** 63n;

export function matches(selector: Selector, labels: StringMap): boolean {
  return selector.every((requirement) => accepts(requirement, labelValue(labels, requirement.key)));
}

/** Whether a requirement holds for a label's value; `undefined` is an absent label. */
export function accepts({ operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists';
  if (operator === 'In' || operator === 'NotIn') return fitsAny(values, value) === (operator === 'In');
  const [actual, bound] = [asInt64(value), asInt64(values[0] ?? '')];
  return actual !== undefined && bound !== undefined && (operator === 'Gt' ? actual > bound : actual < bound);
}

/**
 * Whether a requirement is valid in Kubernetes, allowing wildcards in its values. One with a template variable is not.
 */
export function isPlain({ key, operator, values }: Requirement): boolean {
  const needsValues = operator !== 'Exists' && operator !== 'DoesNotExist';
  return /^[\w./-]+$/.test(key) && (!needsValues || values.length > 0) && values.every((v) => /^[\w.*?-]*$/.test(v));
}

export function labelValue(labels: StringMap, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

/** The selector as `kubectl -l` takes it. */
export function formatSelector(selector: Selector): string {
  return selector.map(formatRequirement).join(',');
}

/** Map keys are sorted, so that the order of fields in an object changes nothing. */
export function fromMap(labels: StringMap): Selector {
  return Object.entries(labels)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

/** Reads `matchLabels` and `matchExpressions`; undefined where they are malformed. */
export function fromLabelSelector(value: unknown): Selector | undefined {
  if (!isRecord(value)) return undefined;
  const labels = value.matchLabels ?? {};
  const expressions = value.matchExpressions ?? [];
  if (!isStringMap(labels) || !Array.isArray(expressions)) return undefined;
  const requirements = expressions.map(fromExpression);
  return requirements.every((each) => each !== undefined) ? [...fromMap(labels), ...requirements] : undefined;
}

/** The keys that a malformed selector names. Each gets a requirement that fails `isPlain`, and so is not evaluated. */
export function fromMalformed({ matchLabels, matchExpressions }: Record<string, unknown>): Selector {
  const keys = [
    ...Object.keys(isRecord(matchLabels) ? matchLabels : {}),
    ...stringsIn([matchExpressions].flat().map((each) => (isRecord(each) ? each.key : undefined))),
  ];
  return keys.map((key) => ({ key, operator: 'In', values: [] }));
}

export function isStringMap(value: unknown): value is StringMap {
  return isRecord(value) && Object.values(value).every((each) => typeof each === 'string');
}

export function stringsIn(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((each) => typeof each === 'string') : [];
}

export function asInt64(text: string): bigint | undefined {
  if (!/^[+-]?\d+$/.test(text)) return undefined;
  const number = BigInt(text);
  return number >= -INT64_LIMIT && number < INT64_LIMIT ? number : undefined;
}

/** Policy engines allow `*` and `?`. No Kubernetes name or label holds either, so they are wildcards everywhere. */
export const hasWildcard = (pattern: string): boolean => pattern.includes('*') || pattern.includes('?');

export function fitsAny(patterns: string[], text: string): boolean {
  return patterns.some((pattern) => (hasWildcard(pattern) ? fitsWildcard(pattern, text) : pattern === text));
}

/**
 * Matches from left to right. On a mismatch it returns to the latest `*` and lets that take one more character. Earlier
 * stars never need another try, so many stars cannot make this slow, as they could a regular expression.
 */
function fitsWildcard(pattern: string, text: string): boolean {
  let [at, star, resume] = [0, -1, 0];
  for (let index = 0; index < text.length;) {
    if (pattern[at] === '*') [star, resume] = [at++, index];
    else if (pattern[at] === '?' || pattern[at] === text[index]) [at, index] = [at + 1, index + 1];
    else if (star >= 0) [at, index] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(pattern.slice(at));
}

function fromExpression(expression: unknown): Requirement | undefined {
  if (!isRecord(expression)) return undefined;
  const { key, values } = expression;
  const operator = OPERATORS.find((one) => one === expression.operator);
  if (Array.isArray(values) && stringsIn(values).length < values.length) return undefined;
  return typeof key === 'string' && operator ? { key, operator, values: stringsIn(values) } : undefined;
}

function formatRequirement({ key, operator, values }: Requirement): string {
  if (operator === 'DoesNotExist') return `!${key}`;
  if (operator === 'Exists' || values.length === 0) return key;
  const isSet = values.length > 1 && (operator === 'In' || operator === 'NotIn');
  return isSet ? `${key} ${operator.toLowerCase()} (${values.join()})` : `${key}${SIGNS[operator]}${values.join()}`;
}
