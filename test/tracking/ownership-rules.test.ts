import { expect, it } from 'vitest';
import type { App } from '../../src/tracking/app.ts';
import { Classifier } from '../../src/tracking/classify.ts';
import { SHARED_KEY } from '../../src/tracking/id.ts';
import type { Marks } from '../../src/tracking/marks.ts';
import { OWNERSHIP_RULES } from '../../src/tracking/ownership-rules.ts';
import type { Neighbour } from '../../src/tracking/neighbour.ts';
import type { Settings } from '../../src/tracking/settings.ts';
import { appWith, KEY, marksWith, SETTINGS, SYNCED, testRules } from './rule-rows.ts';

type Input = Partial<Marks> & { shop?: Partial<App>; settings?: Partial<Settings>; others?: Neighbour[] };

const classifierOf = ({ shop, settings, others = [] }: Input) =>
  new Classifier([appWith(shop), appWith({}, 'rival')], { ...SETTINGS, ...settings }, { method: 'annotation' }, others);
const factsOf = (input: Input) => classifierOf(input).factsAbout(marksWith(input));

const refTo = (group: string, kind: string, name: string) => ({
  cluster: 'in-cluster',
  group,
  kind,
  namespace: '',
  name,
});
const idFor = (app: string, name = 'web') => ({ id: `${app}:/ConfigMap:shop/${name}` });

const LABEL = { labels: { [KEY]: 'shop' } };
const ID = idFor('shop');
const BY_ARGO = { writtenByArgo: true };
const ARGO_ID = { idWriter: 'argocd-controller' };
const IN_GIT = { shop: { resources: [SYNCED] } };
const FLIPPED = { settings: { method: 'annotation' } } as const;
const CRD = refTo('apiextensions.k8s.io', 'CustomResourceDefinition', 'toys.example.com');
const CRD_IN_GIT = { ref: CRD, shop: { resources: [{ ...CRD, status: 'Synced' }] } };
const NAMESPACE = { ref: refTo('', 'Namespace', 'shop'), shop: { managesNamespace: true } };
const NAMESPACE_ID = { ...NAMESPACE, id: 'shop:/Namespace:shop/shop' };
const OTHER = { namespace: 'other', labelKey: KEY, instances: new Map([['theirs', undefined]]), declared: new Set() };

const shop = expect.objectContaining({ instance: 'shop' });
const because = (words: string) => expect.objectContaining({ because: expect.stringContaining(words) });
const tracked = (state: string, rest = {}) => ({ state, app: shop, tracked: true, ...rest });
const untracked = (state: string, rest = {}) => ({ state, tracked: false, ...rest });

testRules(OWNERSHIP_RULES, factsOf, [
  ['crd-marked', 'in Git, with the label', { ...CRD_IN_GIT, ...LABEL }, tracked('unmigrated')],
  ['crd-exempt', 'in Git, with no label', CRD_IN_GIT, untracked('exempt', { app: shop })],
  ['crd-unlisted', 'it has left Git', { ref: CRD, ...LABEL, ...BY_ARGO }, 'ignored'],
  ['child-object', 'an operator copied the label', { ...LABEL, owned: true }, 'ignored'],
  [
    'namespace-id-from-spec',
    'Argo CD wrote it',
    { ...NAMESPACE_ID, ...ARGO_ID, syncOptions: ['ServerSideApply=true'] },
    'ignored',
  ],
  ['other-installation', 'by installation id', { ...ID, installationId: 'other' }, 'ignored'],
  ['other-installation', 'by app name', { labels: { [KEY]: 'theirs' }, others: [OTHER] }, 'ignored'],
  ['id-of-absent-app', 'after the flip', { ...idFor('gone'), ...ARGO_ID, ...BY_ARGO, ...FLIPPED }, untracked('orphan')],
  [
    'id-of-absent-app',
    'before the flip',
    { ...idFor('gone'), ...ARGO_ID, ...BY_ARGO },
    untracked('unmigrated', { doubt: because('tracks by label') }),
  ],
  [
    'id-from-elsewhere',
    'with our label',
    { ...idFor('gone'), ...ARGO_ID, ...BY_ARGO, ...LABEL },
    untracked('stranger', { app: shop }),
  ],
  ['tracked-by-label', 'in Git', { ...LABEL, ...IN_GIT }, tracked('unmigrated')],
  ['tracked-by-label', 'waiting to be pruned', { ...LABEL, ...BY_ARGO, ...ID }, tracked('migrated')],
  [
    'tracked-by-label',
    'with an owner, in an app that fails to render',
    { ...LABEL, ...BY_ARGO, owned: true, shop: { compared: false } },
    tracked('unmigrated'),
  ],
  [
    'tracked-by-label',
    'with a foreign installation id',
    { ...LABEL, ...IN_GIT, ...ID, ...ARGO_ID, installationId: 'other' },
    tracked('wrong-id'),
  ],
  ['id-and-git', 'with no label', { ...ID, ...IN_GIT }, tracked('migrated')],
  ['tracked-by-id', 'not in Git', { ...ID, ...FLIPPED }, tracked('migrated')],
  ['unused-id-on-namespace', 'of the app that manages it', NAMESPACE_ID, 'ignored'],
  [
    'unused-id-on-hook',
    'that the app lists',
    { ...ID, shop: { resources: [{ ...SYNCED, hook: true }] } },
    tracked('migrated'),
  ],
  ['leftover-id', 'not in Git', ID, untracked('stranger', { app: shop, leftover: true })],
  ['label-and-git', 'after the flip', { ...LABEL, ...IN_GIT, ...FLIPPED }, tracked('unmigrated')],
  ['unmarked-in-git', 'never synced', IN_GIT, 'ignored'],
  ['wrong-id-in-git', 'written by a person', { ...IN_GIT, ...idFor('shop', 'other') }, tracked('wrong-id')],
  [
    'wrong-id-in-git',
    'written by Argo CD for another app',
    { ...IN_GIT, ...idFor('gone'), ...ARGO_ID },
    untracked('wrong-id', { app: shop }),
  ],
  ['copied-id', 'it names another object', idFor('shop', 'other'), untracked('copy', { app: shop })],
  ['managed-namespace', 'with the label', { ...NAMESPACE, ...LABEL }, 'ignored'],
  ['lost-by-app', 'it has left Git', { ...LABEL, ...BY_ARGO, ...FLIPPED }, untracked('orphan', { app: shop })],
  [
    'lost-by-app',
    'a hook',
    { ...LABEL, ...BY_ARGO, ...FLIPPED, hook: true },
    tracked('unmigrated', { doubt: because('hook') }),
  ],
  ['app-gone', 'its app was deleted', { labels: { [KEY]: 'gone' }, ...BY_ARGO }, untracked('orphan')],
  [
    'statefulset-volume',
    'with the label',
    { ref: refTo('', 'PersistentVolumeClaim', 'data-db-0'), ...LABEL },
    'ignored',
  ],
  [
    'chart-label',
    'a Helm release',
    { labels: { [SHARED_KEY]: 'redis' }, settings: { labelKey: SHARED_KEY } },
    'ignored',
  ],
  ['marked-by-others', 'labelled by hand', LABEL, untracked('stranger', { app: shop })],
]);

it('classifies in place, and takes a backup restored into another namespace for a copy', () => {
  const marks = marksWith({ ...LABEL, ...BY_ARGO, predated: true });

  expect(classifierOf({ shop: { resources: [{ ...SYNCED, namespace: 'original' }] } }).classify(marks)).toBe(marks);
  expect(marks).toMatchObject({ state: 'stranger', writtenByArgo: false, inGit: false });
});
