import { expect, it } from 'vitest';
import { freezeWindow, holdOf, holdWindow, isActive, isClosed, isGuarded } from '../../src/tracking/windows.ts';

const MINUTE = 60_000;
const app = { name: 'team/shop', shortName: 'shop', destination: { name: 'edge', namespace: 'shop' } };
const NOON = Date.parse('2025-06-02T12:00:00Z');
const mornings = { schedule: '0 8 * * *', duration: '2h', applications: ['sh*'] };

it.each(['2025-06-02T12:00:30Z', '2025-01-01T00:01:00Z', '2024-02-29T23:59:00Z'])(
  'a freeze at %s holds at once, and ends by itself',
  (time) => {
    const now = Date.parse(time);
    const window = freezeWindow(now);
    expect([-2, 0, 28, 31, 24 * 60].map((minutes) => isActive(window, now + minutes * MINUTE))).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
  },
);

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
  expect(isGuarded(placed, [{ ...byAddress, kind: 'allow' }])).toBe(true);
});

it('lets a hold allow manual syncs, unless that would open what an allow window closes', () => {
  expect([[], [{ ...mornings, kind: 'allow' }]].map((own) => isGuarded(app, own))).toEqual([false, true]);
  expect(
    [false, true].map((closed) => holdWindow(app, { reason: 'flip', since: 0, closed }, false).manualSync),
  ).toEqual([true, undefined]);
});

it('reads the app, the reason and the time back from a hold', () => {
  const hold = { reason: 'settings', since: 1_700_000_000_000 };
  expect(holdOf(holdWindow(app, hold, true))).toEqual({ app: 'team/shop', ...hold });
});
