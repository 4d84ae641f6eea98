import fc from 'fast-check';
import { expect, it } from 'vitest';
import { matchesGlob } from '../../src/tracking/glob.ts';
import { buildId, namesObject, parseId, truncateLabel } from '../../src/tracking/id.ts';

const SEEDED = { seed: 7, numRuns: 500 };
const word = fc.stringMatching(/^[a-z0-9][a-z0-9.-]{0,20}$/);
const orEmpty = fc.oneof(word, fc.constant(''));
const refs = fc.record({
  cluster: word,
  group: orEmpty,
  kind: word,
  namespace: orEmpty,
  name: fc.stringMatching(/^[a-z][a-z0-9:. -]{0,30}$/),
});

it('reads back every id that it builds, colons in the name included', () => {
  fc.assert(
    fc.property(word, refs, orEmpty, (instance, ref, destination) => {
      const { cluster, ...object } = ref;
      const id = parseId(buildId(instance, ref, destination));
      expect(id).toEqual({ ...object, instance, namespace: ref.namespace || destination });
      expect(namesObject(id, ref)).toBe(true);
    }),
    SEEDED,
  );
});

it('takes an id on any other object for a copy', () => {
  fc.assert(
    fc.property(refs, fc.constantFrom('group', 'kind', 'namespace', 'name'), (ref, field) => {
      expect(namesObject(parseId(buildId('app', ref, 'home')), { ...ref, [field]: `${ref[field]}_` })).toBe(false);
    }),
    SEEDED,
  );
});

it.each(['', 'app', 'app:Service:ns/web', 'app:/Service:web', 'app:a/b/c:ns/web', 'app:/Service:ns/a/b'])(
  'does not parse "%s"',
  (text) => {
    expect(parseId(text)).toBeUndefined();
  },
);

it('truncates any name to a valid label', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^[a-z][a-z0-9_.-]{0,120}[a-z]$/, { size: 'max' }), (name) => {
      expect(truncateLabel(name)).toMatch(/^[a-z]([a-z0-9_.-]{0,61}[a-z0-9])?$/);
      expect(name.startsWith(truncateLabel(name))).toBe(true);
    }),
    SEEDED,
  );
});

it.each([
  ['*', 'https://a.example.com/b', true],
  ['*.k8s.io', 'rbac.authorization.k8s.io', true],
  ['*.k8s.io', 'ak8sxio', false],
  ['prod-?', 'prod-1', true],
  ['{a,b}-*', 'b-web', true],
  ['{a,b}-*', 'c-web', false],
  ['[!a]pp', 'app', false],
  ['{a', 'a', false],
])('glob %s on %s: %s', (pattern, text, expected) => {
  expect(matchesGlob(pattern, text)).toBe(expected);
});
