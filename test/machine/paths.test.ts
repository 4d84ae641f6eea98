import { describe, expect, it } from 'vitest';
import { isBeyond, RUNBOOK } from '../../src/common/runbook.ts';
import { STEPS } from '../../steps/index.ts';
import { pathsOf, placeOf } from './drive.ts';

const walk = (mode, options = undefined) =>
  pathsOf(mode, options).map((snapshots) => ({
    places: snapshots.map(placeOf),
    steps: snapshots.slice(0, -1).map((snapshot) => placeOf(snapshot).at(-1)),
    ending: snapshots.at(-1).context.ending,
  }));
const paths = walk('migrate');
/** The steps from which any of these is first entered. */
const comesFrom = (...names) =>
  new Set(paths.flatMap(({ steps }) => names.flatMap((name) => steps[steps.indexOf(name) - 1] ?? [])));

describe('every path of a migration', () => {
  it('together reach every step', () => {
    expect([...new Set(paths.flatMap(({ steps }) => steps))].sort()).toEqual(Object.keys(STEPS).sort());
    console.info(`${paths.length} paths`);
  });

  it('comes to the flip from the marks, and to those from the probe', () => {
    expect(comesFrom('flip')).toEqual(new Set(['stamp', 'restore-labels']));
    expect(comesFrom('stamp', 'restore-labels')).toEqual(new Set(['probe']));
  });

  it('removes a label only after the review, and an id only after the flip', () => {
    expect([comesFrom('sync'), comesFrom('unstamp')]).toEqual([new Set(['review']), new Set(['flip'])]);
  });

  it('ends through wind-down, which removes a probe and reports an ignore rule', () => {
    expect(new Set(paths.map(({ steps }) => steps.at(-1)))).toEqual(new Set(['wind-down']));
  });

  it('ends as done only after verify, which takes the ignore rule out', () => {
    const done = paths.filter(({ ending }) => ending === 'done');
    expect(new Set(done.map(({ steps }) => steps.at(-2)))).toEqual(new Set(['verify']));
  });

  it('goes back from a handover to the step that needed the commit', () => {
    const around = paths.flatMap(({ steps }) =>
      steps.flatMap((step, at) =>
        step === 'handover' && steps[at + 1] !== 'wind-down' ? `${steps[at - 1]} ${steps[at + 1]}` : [],
      ),
    );
    expect(new Set(around)).toEqual(new Set(['restore-labels restore-labels', 'flip flip', 'verify verify']));
  });

  it('asks just before it begins to write', () => {
    const last = paths.flatMap(({ places, steps }) => {
      const first = places.findIndex((place) => place.includes('writing'));
      return first < 0 ? [] : steps[first - 1];
    });
    expect(new Set(last)).toEqual(new Set(['confirm']));
  });

  it('has only steps that declare no write where it reads, but for verify, which needs the Lease to write', () => {
    const reading = new Set(
      paths.flatMap(({ places }) => places.flatMap((at) => (at.includes('reading') ? at.at(-1) : []))),
    );
    expect([...reading].filter((step) => STEPS[step].writes.length > 0)).toEqual(['verify']);
  });

  it('goes down the ladder once the label is kept, and neither reviews nor syncs again', () => {
    const after = paths.flatMap(({ steps }) => {
      const at = steps.indexOf('review');
      return at >= 0 && steps[at + 1] === 'flip' ? steps.slice(at + 1) : [];
    });
    expect(new Set(after)).toEqual(new Set(['flip', 'handover', 'verify', 'wind-down']));
  });
});

it.each([
  ['audit', {}, ['preflight', 'inventory', 'selector-audit', 'sync-scan', 'wind-down']],
  ['audit', { probe: true }, ['preflight', 'inventory', 'selector-audit', 'sync-scan', 'probe', 'wind-down']],
  ['verify', {}, ['preflight', 'verify', 'wind-down']],
])('%s with %j comes to its own steps and no other, whatever they say', (mode, options, own) => {
  const all = walk(mode, options);
  expect(new Set(all.flatMap(({ steps }) => steps))).toEqual(new Set(own));
  expect(all.flatMap(({ places }) => places.flat())).not.toContain('writing');
});

// Written out here, so that the table of places is not compared with itself.
const ORDER = [
  ['preflight'],
  ['inventory'],
  ['selector-audit', 'rollback-scan'],
  ['sync-scan'],
  ['gate', 'confirm'],
  ['probe'],
  ['stamp', 'restore-labels'],
  ['flip'],
  ['handover'],
  ['review'],
  ['sync', 'unstamp'],
  ['verify'],
];

it.each(RUNBOOK)('--until %s holds back every later step, forwards or back, but never a handover', (until) => {
  const later = ORDER.slice(ORDER.findIndex(([name]) => name === until) + 1).flat();
  expect(ORDER.flat().filter((step) => isBeyond(step, until))).toEqual(later.filter((step) => step !== 'handover'));
});
