import { expect, it } from 'vitest';
import { isActive, isClosed } from '../../src/tracking/windows.ts';

const MINUTE = 60_000;
const app = { name: 'team/shop', shortName: 'shop', destination: { name: 'edge', namespace: 'shop' } };
const NOON = Date.parse('2025-06-02T12:00:00Z');
const mornings = { schedule: '0 8 * * *', duration: '2h', applications: ['sh*'] };

it('has a window active from its start for its duration', () => {
  const eight = Date.parse('2025-06-02T08:00:00Z');
  expect([-1, 0, 119, 121].map((minutes) => isActive(mornings, eight + minutes * MINUTE))).toEqual([
    false,
    true,
    true,
    false,
  ]);
});

it.each([
  ['an inactive deny window', { ...mornings, kind: 'deny' }, false],
  ['an inactive allow window', { ...mornings, kind: 'allow' }, true],
  ['a deny window that is active in its time zone', { ...mornings, kind: 'deny', timeZone: 'America/New_York' }, true],
  ['a window that cannot be read', { ...mornings, kind: 'deny', schedule: 'soon' }, true],
  ["another app's window", { ...mornings, kind: 'allow', applications: ['blog'] }, false],
  [
    'a window that needs two matches and has one',
    { ...mornings, kind: 'allow', andOperator: true, clusters: ['core'] },
    false,
  ],
])('%s: closed is %s', (_title, window, closed) => {
  expect(isClosed([window], app, NOON)).toBe(closed);
});

it('heeds a window on the other name of the cluster, which can close but never open', () => {
  const placed = { ...app, clusterAliases: ['edge', 'https://edge.example.com'] };
  const byAddress = { schedule: '* * * * *', duration: '1h', clusters: ['https://edge.*'] };
  expect(isClosed([{ ...byAddress, kind: 'deny' }], app, NOON)).toBe(false);
  expect(isClosed([{ ...byAddress, kind: 'deny' }], placed, NOON)).toBe(true);
  expect(
    isClosed(
      [
        { ...byAddress, kind: 'allow' },
        { ...mornings, kind: 'allow' },
      ],
      placed,
      NOON,
    ),
  ).toBe(true);
});
