import { describe, expect, it } from 'vitest';
import { isBeyond, RUNBOOK } from '../../src/common/runbook.ts';
import { STEPS } from '../../steps/index.ts';
import { pathsOf, placeOf } from './drive.ts';

const walk = (mode) =>
  pathsOf(mode).map((snapshots) => ({
    places: snapshots.map(placeOf),
    steps: snapshots.slice(0, -1).map((snapshot) => placeOf(snapshot).at(-1)),
    ending: snapshots.at(-1).context.ending,
  }));
const paths = walk('migrate');
const before = ({ steps }, step) => steps[steps.indexOf(step) - 1];

describe('every path of a migration', () => {
  it('together reach every step', () => {
    expect([...new Set(paths.flatMap(({ steps }) => steps))].sort()).toEqual(Object.keys(STEPS).sort());
    console.info(`${paths.length} paths`);
  });

  it('comes to the flip straight from the freeze, and to that from the marks unless it resumes after a flip', () => {
    const flipping = paths.filter(({ steps }) => steps.includes('flip'));
    expect(new Set(flipping.map((path) => before(path, 'flip')))).toEqual(new Set(['freeze']));
    expect(new Set(flipping.map((path) => before(path, 'freeze')))).toEqual(
      new Set(['stamp', 'restore-labels', 'confirm-resume']),
    );
  });

  it('ends through wind-down, which lifts a freeze or reports it', () => {
    expect(new Set(paths.map(({ steps }) => steps.at(-1)))).toEqual(new Set(['wind-down']));
  });

  it('ends as done only with its freeze thawed', () => {
    const frozen = paths.filter(({ steps, ending }) => ending === 'done' && steps.includes('freeze'));
    expect(new Set(frozen.map(({ steps }) => steps.includes('thaw')))).toEqual(new Set([true]));
  });

  it('asks just before it begins to write', () => {
    const last = paths.flatMap(({ places, steps }) => {
      const first = places.findIndex((place) => place.includes('writing'));
      return first < 0 ? [] : steps[first - 1];
    });
    expect(new Set(last)).toEqual(new Set(['confirm', 'confirm-resume']));
  });

  it('has only steps that declare no write where it reads, but for verify, which needs the Lease to write', () => {
    const reading = new Set(
      paths.flatMap(({ places }) => places.flatMap((at) => (at.includes('reading') ? at.at(-1) : []))),
    );
    expect([...reading].filter((step) => STEPS[step].writes.length > 0)).toEqual(['verify']);
  });

  it('goes from an undo to the thaw, and no further', () => {
    const undone = paths.filter(({ steps }) => steps.includes('undo'));
    const after = undone.flatMap(({ steps }) => steps.slice(steps.indexOf('undo') + 1));
    expect(new Set(after)).toEqual(new Set(['thaw', 'wind-down']));
  });
});

it.each([
  ['audit', ['preflight', 'inventory', 'selector-audit', 'sync-scan', 'wind-down']],
  ['verify', ['preflight', 'verify', 'wind-down']],
])('%s comes to its own steps and no other, whatever they say', (mode, own) => {
  const all = walk(mode);
  expect(new Set(all.flatMap(({ steps }) => steps))).toEqual(new Set(own));
  expect(all.flatMap(({ places }) => places.flat())).not.toContain('writing');
});

// Written out here, so that the table of places is not compared with itself.
const ORDER = [
  ['preflight'],
  ['inventory'],
  ['selector-audit', 'rollback-scan'],
  ['sync-scan'],
  ['gate', 'confirm', 'confirm-resume'],
  ['stamp', 'restore-labels'],
  ['freeze'],
  ['flip'],
  ['review', 'undo'],
  ['thaw', 'unstamp'],
  ['handover'],
  ['sync'],
  ['verify'],
];

it.each(RUNBOOK)('--until %s holds back every later step, forwards or back, but the thaw after an undo', (until) => {
  const later = ORDER.slice(ORDER.findIndex(([name]) => name === until) + 1).flat();
  expect(ORDER.flat().filter((step) => isBeyond(step, until, 'preflight'))).toEqual(later);
  expect(isBeyond('thaw', until, 'undo')).toBe(false);
});
