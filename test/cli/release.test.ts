import { operatorAt } from './operator.ts';
import { expect, it } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/demo/builder.ts';
import { appWith } from '../tracking/rule-rows.ts';
import { holdsIn, holdWindow, isFreeze } from '../../src/tracking/windows.ts';
import { METHOD, shop, withSpoke } from '../findings/sites.ts';
import { configMap, everyRoute, SELF_HEAL } from '../memory/estates.ts';

const holds = (site) =>
  Object.fromEntries(holdsIn([site.get('AppProject/argocd/default')]).map(({ app, reason }) => [app, reason]));
const settings = (method) => configMap('argocd/argocd-cm', { [METHOD]: method });
const owner =
  (spec = {}) =>
  (argo) =>
    addApp(argo, 'argo', { manifests: [settings('label')], spec: { ...SELF_HEAL, ...spec } });
const manager = (argo) => {
  const syncWindows = [{ kind: 'deny', schedule: '0 0 1 1 *', duration: '1m', applications: ['nobody'] }];
  const project = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows } });
  addApp(argo, 'projects', { manifests: [project], spec: SELF_HEAL });
};

async function after(line, site) {
  const operator = operatorAt(site);
  await operator.type(`argocd-retrack ${line}`);
  return { site, release: (words, options = {}) => operator.type(`argocd-retrack release ${words}`, options) };
}

it('keeps the manager of a project held for as long as another hold there needs it', async () => {
  const start = everyRoute();
  manager(start.argo);
  const { site, release } = await after('run --yes', start);

  const refused = await release('projects --yes');

  expect([refused.exitCode, refused.summary]).toEqual([2, 'Refused: argocd/projects stays held. Nothing was lifted.']);
  expect(holds(site)).toEqual({ 'argocd/projects': 'project', 'argocd/random': 'flip' });
  expect([(await release('projects random --yes')).exitCode, holds(site)]).toEqual([0, {}]);
});

it('holds the owner of argocd-cm, and the manager of its project, in the place of a freeze from after the flip', async () => {
  const { site, release } = await after(
    'run --yes --until flip',
    shop((argo) => (owner()(argo), manager(argo))),
  );

  const { exitCode } = await release('--all --yes');

  expect([exitCode, site.method(), site.windows().some(isFreeze)]).toEqual([2, 'annotation', false]);
  expect(holds(site)).toEqual({ 'argocd/argo': 'settings', 'argocd/projects': 'project' });
});

it('lifts a freeze from before the flip with no hold', async () => {
  const { site, release } = await after('run --yes --until freeze', shop(owner()));
  const { next } = await release('--all');
  expect(next).toEqual(['argocd-retrack release --all --yes']);
  expect([(await release('--all --yes')).exitCode, site.windows()]).toEqual([0, []]);
});

it('lifts the freeze when Argo CD does not compare the owner, and holds that', async () => {
  const { site, release } = await after('run --yes --until flip', shop(owner()));
  commit(site.argo, 'argo', () => [settings('annotation')]);
  const annotations = { 'argocd.argoproj.io/skip-reconcile': 'true' };
  byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/argo', {}, { annotations }));

  const { findings } = await release('--all --yes');

  expect(findings).toMatchObject([{ code: 'app-held', message: expect.stringContaining('did not compare') }]);
  expect(holds(site)).toEqual({ 'argocd/argo': 'settings' });
});

it('reads the manifests where an ignore rule may hide what Git says', async () => {
  const ignoreDifferences = [{ kind: 'ConfigMap', name: 'argocd-cm', jsonPointers: ['/data'] }];
  const { site, release } = await after('run --yes', shop(owner({ ignoreDifferences })));

  expect([(await release('argo --yes')).exitCode, holds(site)]).toEqual([2, { 'argocd/argo': 'settings' }]);
  commit(site.argo, 'argo', () => [settings('annotation')]);
  expect([(await release('argo --yes')).exitCode, holds(site), site.method()]).toEqual([0, {}, 'annotation']);
});

it('keeps an app held whose objects are not migrated, unless that is accepted by name', async () => {
  const start = withSpoke([configMap('spoke/settings')], { connected: false });
  const { site, release } = await after('run --yes --accept cluster-unreachable', start);

  const { exitCode, findings } = await release('--all --yes');

  expect([exitCode, holds(site)]).toEqual([2, { 'argocd/spoke': 'unreachable' }]);
  const way = /--accept \S+(?=\.$)/.exec(findings[0].message)[0];
  expect([(await release(`spoke --yes ${way}`)).exitCode, holds(site)]).toEqual([0, {}]);
});

it('lifts nothing if the windows have changed while the question waited', async () => {
  const { site, release } = await after('run --yes --until freeze', everyRoute());
  const syncWindows = [...site.windows(), holdWindow(appWith(), { reason: 'flip', since: 0, closed: false }, false)];
  const project = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows } });

  const { error } = await release('--all', { answer: () => (byHand(site.argo, project), 'yes') });

  expect([error?.message, site.windows().some(isFreeze)]).toEqual([expect.stringContaining('have changed'), true]);
});

it('lifts nothing if auto-sync has got more to do while the question waited', async () => {
  const { site, release } = await after('run --yes', everyRoute());
  const answer = () => (commit(site.argo, 'random', () => [configMap('random/other')]), 'yes');

  const { error } = await release('random', { answer });

  expect([error?.message, holds(site)]).toEqual([expect.stringContaining('have changed'), { 'argocd/random': 'flip' }]);
});

it('offers --yes only where auto-sync would deploy nothing', async () => {
  const { release } = await after('run --yes', everyRoute());
  const { said, next, exitCode } = await release('random');
  expect([said, next, exitCode]).toEqual([expect.stringContaining('will apply Secret/random/password'), [], 2]);
});

it('says so when a hold that takes the place of the freeze stops a namesake too', async () => {
  const namesake = manifest('argoproj.io/v1alpha1', 'Application', 'team/argo', {
    spec: { project: 'default', destination: { name: 'in-cluster', namespace: 'team' } },
    status: { controllerNamespace: 'argocd' },
  });
  const operator = operatorAt(shop((argo) => (owner()(argo), byHand(argo, namesake)), undefined, 'v2.14.21'));
  await operator.type('argocd-retrack run --yes --until flip');

  const { findings } = await operator.type('argocd-retrack release --all --yes');

  expect(holds(operator.site)).toEqual({ 'argocd/argo': 'settings' });
  expect(findings).toContainEqual(expect.objectContaining({ code: 'hold-ambiguous', app: 'argocd/argo' }));
});
