import { expect, it } from 'vitest';
import { nightlySync, subscriptionTo } from '../../scenarios/dependants.ts';
import { application, configMap, service, serviceMonitor } from '../../scenarios/manifests.ts';
import { faultsOf, truthOf } from './judge.ts';

const KEY = 'example.com/instance';
const HOME = { namespace: 'shop' };

/** One app with a Service, a ConfigMap and a child, which all have these labels. */
function state({ labels = { [KEY]: 'shop', backup: 'on' }, listed = ['settings'], reader = [] } = {}) {
  const resources = listed.map((name) => ({ kind: 'ConfigMap', ...HOME, name }));
  const objects = [
    { ...application('shop', 'file:///shop'), status: { resources } },
    application('child', 'file:///child', { metadata: { labels } }),
    service('web', { ...HOME, labels }),
    configMap('settings', undefined, { ...HOME, labels }),
  ];
  return { 'in-cluster': objects.concat(reader) };
}

function record({ history = 'upgraded', since = 'deleted', says = 'sound', first = state(), now = first, last = now }) {
  const verified = { json: { diagnosis: { state: says, verdict: '' } } };
  return { plan: { history, labelKey: KEY, apps: [{ since }] }, first, now, next: now, last, verified };
}

const monitor = { ...serviceMonitor('web', { [KEY]: 'shop' }), metadata: { name: 'web', ...HOME } };
const unlabelled = { backup: 'on' };

it.each([
  ['a ServiceMonitor', { reader: monitor }, { reader: monitor, labels: unlabelled }],
  ['a script', { reader: nightlySync(`${KEY}=shop`) }, { reader: nightlySync(`${KEY}=shop`), labels: unlabelled }],
  [
    'a subscription',
    { reader: subscriptionTo(`${KEY}=shop`) },
    { reader: subscriptionTo(`${KEY}=shop`), labels: unlabelled },
  ],
  ['a wiped label', {}, { labels: {} }],
  ['an orphan', {}, { listed: [] }],
])('takes %s for harm once it has come, and for a risk before', (_, before, after) => {
  const [done, toCome] = [
    record({ first: state(before), now: state(after) }),
    record({ first: state(before), last: state(after) }),
  ];
  expect([done, toCome].map((one) => truthOf(one).state)).toEqual(['harmed', 'at-risk']);
  for (const one of [done, toCome]) expect(faultsOf(one)).toEqual([expect.stringContaining('wrongly sound')]);
});

it('passes an installation that has lost only the tracking label, unless verify raises an alarm', () => {
  const now = state({ labels: unlabelled });
  expect(faultsOf(record({ now }))).toEqual([]);
  expect(faultsOf(record({ now, says: 'at-risk' }))).toEqual([expect.stringContaining('false alarm')]);
});

it.each(['always', 'migrated'])('fails the blame for an orphan where the history is "%s"', (history) => {
  const now = state({ listed: [] });
  expect(faultsOf(record({ history, now, says: 'harmed' }))).toEqual([expect.stringContaining('blames')]);
  expect(faultsOf(record({ history, now, says: 'at-risk' }))).toEqual([]);
});

it('fails a run that has done harm, although verify says so', () => {
  const harmed = record({ history: 'migrated', since: 'synced', now: state({ labels: {} }), says: 'at-risk' });
  expect(faultsOf(harmed)).toEqual([expect.stringContaining('the run has done harm')]);
});
