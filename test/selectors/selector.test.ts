import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fitsAny, formatSelector, fromLabelSelector, fromMap, matches } from '../../src/common/label-selector.ts';
import { parseSelector } from '../../src/common/parse-selector.ts';
import { labelSets, requirements, selectors } from './arbitraries.ts';

const SEEDED = { seed: 1, numRuns: 500 };

test('parsing undoes formatting', () => {
  fc.assert(
    fc.property(selectors, (selector) => {
      expect(parseSelector(formatSelector(selector))).toEqual(selector);
    }),
    SEEDED,
  );
});

test('NotIn and DoesNotExist are the opposites of In and Exists', () => {
  fc.assert(
    fc.property(requirements, labelSets, (requirement, labels) => {
      const holds = (operator: typeof requirement.operator) => matches([{ ...requirement, operator }], labels);
      expect([holds('NotIn'), holds('DoesNotExist')]).toEqual([!holds('In'), !holds('Exists')]);
    }),
    SEEDED,
  );
});

test('a map matches the labels that contain it', () => {
  fc.assert(
    fc.property(labelSets, labelSets, (wanted, labels) => {
      expect(matches(fromMap(wanted), { ...labels, ...wanted })).toBe(true);
      expect(matches(fromMap(wanted), labels)).toBe(Object.keys(wanted).every((key) => labels[key] === wanted[key]));
    }),
    SEEDED,
  );
});

test('wildcards agree with regular expressions', () => {
  const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  fc.assert(
    fc.property(text('a', 'b', '*', '?'), text('a', 'b'), (pattern, name) => {
      const expression = new RegExp(`^${pattern.replaceAll('*', '.*').replaceAll('?', '.')}$`);
      expect(fitsAny([pattern], name)).toBe(expression.test(name));
    }),
    SEEDED,
  );
});

test('spaces and == are read', () => {
  expect(formatSelector(parseSelector(' a == b , c notin ( d , e ), ! f ') ?? [])).toBe('a=b,c notin (d,e),!f');
});

test.each(['a=b,', 'a in (b', 'a b', 'a=b=c', 'a>b', '/a', 'a/b/c', 'A.com/b', 'a=-b', 'up{a="b"}'])(
  '%s is no selector',
  (text) => expect(parseSelector(text)).toBeUndefined(),
);

test('an unknown operator makes no selector', () => {
  expect(fromLabelSelector({ matchExpressions: [{ key: 'a', operator: 'Like' }] })).toBeUndefined();
});
