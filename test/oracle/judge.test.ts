import { describe, expect, it } from 'vitest';
import { application, configMap, project, rbac } from '../scenarios/manifests.ts';
import { judge } from './judge.ts';
import { lapses } from './label-watch.ts';
import { INSTALLATION_ID, TRACKING_ID } from './tracked.ts';

const KEY = 'argocd.argoproj.io/instance';
const HOLD = { kind: 'deny', applications: ['shop', 'argocd-retrack:hold:argocd/shop'] };

function installation() {
  const live = (manager, more) => ({
    uid: '1',
    labels: { [KEY]: 'shop', team: 'a' },
    managedFields: [{ manager }],
    ...more,
  });
  const resources = [
    { kind: 'ConfigMap', namespace: 'shop', name: 'web', status: 'Synced' },
    { kind: 'ConfigMap', namespace: 'shop', name: 'old', status: 'OutOfSync', requiresPruning: true },
    { kind: 'ConfigMap', namespace: 'shop', name: 'copy', status: 'OutOfSync', requiresPruning: true },
    { group: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'a:b', status: 'Synced' },
  ];
  return {
    app: { ...application('shop', 'file:///shop'), status: { resources } },
    project: project('default'),
    web: configMap('web', undefined, live('argocd-controller', { namespace: 'shop' })),
    old: configMap('old', undefined, live('argocd-controller', { namespace: 'shop' })),
    copy: configMap('copy', undefined, live('kubectl', { namespace: 'shop' })),
    role: rbac('ClusterRole', 'a:b', {}, live('argocd-controller')),
  };
}

function migrated() {
  const objects = installation();
  const ids = {
    web: 'shop:/ConfigMap:shop/web',
    old: 'shop:/ConfigMap:shop/old',
    role: 'shop:rbac.authorization.k8s.io/ClusterRole:shop/a:b',
  };
  for (const [name, id] of Object.entries(ids)) {
    objects[name].metadata.annotations = { [TRACKING_ID]: id };
    delete objects[name].metadata.labels[KEY];
  }
  return objects;
}

const stateOf = (objects) => ({ 'in-cluster': Object.values(objects) });

function verdict(spoil, options = {}) {
  const after = migrated();
  spoil(after);
  return judge(stateOf(installation()), stateOf(after), options).map(({ fault, object }) => `${fault}: ${object}`);
}

describe('the judge', () => {
  it('finds no fault in a clean migration', () => {
    expect(verdict(() => {})).toEqual([]);
  });

  it.each([
    ['untracked: ConfigMap/shop/web', (s) => delete s.web.metadata.annotations],
    ['untracked: ConfigMap/shop/old', (s) => delete s.old.metadata.annotations],
    ['wrongly marked: ClusterRole//a:b', (s) => (s.role.metadata.annotations[TRACKING_ID] = 'shop:x/ClusterRole:/a:b')],
    ['wrongly marked: ConfigMap/shop/copy', (s) => (s.copy.metadata.annotations = { [TRACKING_ID]: 'shop' })],
    ['wrongly marked: ConfigMap/shop/web', (s) => (s.web.metadata.annotations[INSTALLATION_ID] = 'other')],
    ['changed: ConfigMap/shop/web', (s) => (s.web.data = { colour: 'red' })],
    ['changed: ConfigMap/shop/old', (s) => (s.old.metadata.annotations.note = 'new')],
    ['created: ConfigMap//new', (s) => (s.added = configMap('new'))],
    ['recreated: ConfigMap/shop/web', (s) => (s.web.metadata.uid = '2')],
    ['deleted: ConfigMap/shop/old', (s) => delete s.old],
    ['short of a label: ConfigMap/shop/web', (s) => delete s.web.metadata.labels],
    ['short of a label: ConfigMap/shop/copy', (s) => delete s.copy.metadata.labels[KEY]],
    ['spec edited: Application/argocd/shop', (s) => (s.app.spec.syncPolicy = {})],
    ['windows changed: AppProject/argocd/default', (s) => (s.project.spec.syncWindows = [HOLD])],
  ])('reports %s', (fault, spoil) => {
    expect(verdict(spoil)).toEqual([fault]);
  });

  it('passes a hold when told to, but never a freeze', () => {
    const freeze = { kind: 'deny', applications: ['*', 'argocd-retrack:freeze'] };
    expect(verdict((s) => (s.project.spec.syncWindows = [HOLD]), { holds: true })).toEqual([]);
    expect(verdict((s) => (s.project.spec.syncWindows = [freeze]), { holds: true })).toHaveLength(1);
  });

  it('wants the tracking label kept under annotation+label', () => {
    expect(verdict(() => {}, { method: 'annotation+label' })).toContain('short of a label: ConfigMap/shop/web');
  });

  it('wants the label back and the annotation gone after a rollback', () => {
    expect(judge(stateOf(migrated()), stateOf(installation()), { method: 'label' })).toEqual([]);
    expect(verdict(() => {}, { method: 'label' })).toContain('untracked: ConfigMap/shop/web');
  });
});

it('sees a label that was absent for one version only', () => {
  const events = [{ a: '1' }, {}, { a: '1' }].map((labels) => ({ type: 'MODIFIED', object: { metadata: { labels } } }));
  expect(lapses(events, { a: '1' })).toEqual([events[1]]);
});
