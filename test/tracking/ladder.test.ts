import { describe, expect, it } from 'vitest';
import { IGNORE_KEY, IGNORED, ruleText } from '../../src/tracking/ignore-rule.ts';
import { describeRung, movesLeft, rungOf } from '../../src/tracking/ladder.ts';
import { METHOD_KEY, METHODS, parseSettings, parseVersion } from '../../src/tracking/settings.ts';

const KEY = 'app.kubernetes.io/instance';
const OWN = '# Ours.\njsonPointers: [/spec/replicas]';

const settingsOf = (data, version = 'v3.4.3') =>
  parseSettings({ metadata: { name: 'argocd-cm' }, data }, parseVersion(version));
const merged = (data, change) =>
  Object.fromEntries(Object.entries({ ...data, ...change }).filter(([, value]) => typeof value === 'string'));
const dataAt = (method, ignored, own = undefined) =>
  merged({ [METHOD_KEY]: method }, { [IGNORE_KEY]: ruleText({ own }, ignored, KEY) });
const way = (method, ignored, goal) => movesLeft(settingsOf(dataAt(method, ignored)), { method: goal });

const JOURNEYS = METHODS.flatMap((method) =>
  IGNORED.flatMap((ignored) => METHODS.map((goal) => ({ method, ignored, goal }))),
);

describe.each(JOURNEYS)('from $method with $ignored ignored to $goal', ({ method, ignored, goal }) => {
  it.each([undefined, OWN])('each write lands on its rung, and the last leaves the own rule %j', (own) => {
    let data = dataAt(method, ignored, own);
    const moves = movesLeft(settingsOf(data), { method: goal });

    moves.forEach((move, index) => {
      data = merged(data, move.data);
      expect(rungOf(settingsOf(data))).toEqual({ method: move.method, ignored: move.ignored });
      // The commits that are printed in advance are those that a run asks for later.
      expect(movesLeft(settingsOf(data), { method: goal })).toEqual(moves.slice(index + 1));
    });

    expect(data).toEqual(dataAt(goal, 'nothing', own));
  });
});

const writes = JOURNEYS.flatMap(({ method, ignored, goal }) =>
  way(method, ignored, goal).map((to, index, all) => ({ from: all[index - 1] ?? { method, ignored }, to })),
);
const named = (some) => [...new Set(some.map(({ from, to }) => `${describeRung(from)} → ${describeRung(to)}`))].sort();

it('changes both the method and the rule only where no mark is dropped', () => {
  expect(named(writes.filter(({ from, to }) => from.method !== to.method && from.ignored !== to.ignored))).toEqual([
    'label → annotation+label with the label ignored',
  ]);
});

it('drops a mark only while it is hidden, and never goes between label and annotation in one write', () => {
  expect(named(writes.filter(({ from, to }) => from.method !== to.method && to.method !== 'annotation+label'))).toEqual(
    [
      'annotation+label with the id ignored → label with the id ignored',
      'annotation+label with the label ignored → annotation with the label ignored',
    ],
  );
});

it.each([
  ['label', 'nothing', 'annotation', ['annotation+label label', 'annotation label', 'annotation nothing']],
  ['label', 'nothing', 'annotation+label', ['annotation+label nothing']],
  ['annotation', 'label', 'annotation+label', ['annotation+label label', 'annotation+label nothing']],
  ['annotation', 'nothing', 'annotation', []],
  [
    'annotation',
    'nothing',
    'label',
    ['annotation label', 'annotation+label label', 'annotation+label id', 'label id', 'label nothing'],
  ],
])('goes from %s with %s ignored to %s by %j', (method, ignored, goal, rungs) => {
  expect(way(method, ignored, goal).map((move) => `${move.method} ${move.ignored}`)).toEqual(rungs);
});

it.each([
  ['v2.14.21', undefined, ['annotation+label', 'annotation', undefined]],
  ['v2.14.21', 'Annotation', ['annotation+label', 'annotation', undefined]],
  ['v3.4.3', undefined, []],
  ['v3.4.3', 'Label', ['annotation']],
])('on %s with the method written as %s, writes %j', (version, written, methods) => {
  const moves = movesLeft(settingsOf(merged({}, { [METHOD_KEY]: written }), version), { method: 'annotation' });
  expect(moves.map(({ data }) => data[METHOD_KEY])).toEqual(methods);
});

it('brings an installation id in with the first write that tracks by annotation', () => {
  const moves = movesLeft(settingsOf(dataAt('label', 'nothing')), { method: 'annotation', installationId: 'east' });
  expect(moves.map(({ data }) => data.installationID)).toEqual(['east', undefined, undefined]);
});
