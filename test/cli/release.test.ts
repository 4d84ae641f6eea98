import { operatorAt } from './operator.ts';
import { expect, it } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { holdsIn } from '../../steps/old-windows.ts';
import { FREEZE, holdOn, leftBy } from '../findings/released-fixtures.ts';
import { METHOD, shop, withProject } from '../findings/sites.ts';
import { configMap, SELF_HEAL } from '../memory/estates.ts';
import { NEVER } from '../scenarios/manifests.ts';

const holds = (site) => holdsIn([site.get('AppProject/argocd/default')]).map(({ app }) => app);
const settings = (method) => configMap('argocd/argocd-cm', { [METHOD]: method });
const project = (syncWindows) =>
  manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows } });

function at(site) {
  const operator = operatorAt(site);
  return {
    site,
    operator,
    release: (words, options = {}) => operator.type(`argocd-retrack release ${words}`, options),
  };
}

/** An app owns argocd-cm and says label, while an earlier release has flipped under these windows. */
function ownerUnder(...syncWindows) {
  const site = shop((argo) => addApp(argo, 'argo', { manifests: [settings('label')], spec: SELF_HEAL }));
  byHand(withProject(site, { syncWindows }).argo, settings('annotation'));
  return at(site);
}

it('keeps the manager of a project held for as long as another hold there needs it', async () => {
  const start = shop((argo) => addApp(argo, 'projects', { manifests: [project([NEVER])], spec: SELF_HEAL }));
  const { site, release } = at(
    withProject(start, { syncWindows: [NEVER, holdOn('projects', 'project'), holdOn('shop')] }),
  );

  const refused = await release('projects --yes');

  expect([refused.exitCode, refused.summary]).toEqual([
    2,
    'Refused: the window stays on argocd/projects. Nothing was lifted.',
  ]);
  expect(holds(site)).toEqual(['argocd/projects', 'argocd/shop']);
  expect([(await release('projects shop --yes')).exitCode, site.windows()]).toEqual([0, [NEVER]]);
});

it('leaves the freeze on the owner of argocd-cm alone, until its Git agrees', async () => {
  const { site, release } = ownerUnder(FREEZE);

  const { exitCode } = await release('--all --yes');

  expect([exitCode, site.method()]).toEqual([2, 'annotation']);
  expect(site.windows()).toEqual([{ ...FREEZE, applications: ['argo', 'argocd-retrack:freeze'] }]);
  commit(site.argo, 'argo', () => [settings('annotation')]);
  expect([(await release('--all --yes')).exitCode, site.windows(), site.method()]).toEqual([0, [], 'annotation']);
});

it('keeps the owner held when Argo CD does not compare it, unless that is accepted by name', async () => {
  const { site, release } = ownerUnder(holdOn('argo', 'settings'));
  commit(site.argo, 'argo', () => [settings('annotation')]);
  const annotations = { 'argocd.argoproj.io/skip-reconcile': 'true' };
  byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/argo', {}, { annotations }));

  expect([(await release('--all --yes')).exitCode, holds(site)]).toEqual([2, ['argocd/argo']]);
  expect([(await release('argo --yes --accept flip-starts-sync=argo')).exitCode, holds(site)]).toEqual([0, []]);
});

it('keeps the owner held where an ignore rule may hide what its Git says', async () => {
  const { site, release } = ownerUnder(holdOn('argo', 'settings'));
  const ignoreDifferences = [{ kind: 'ConfigMap', name: 'argocd-cm', jsonPointers: ['/data'] }];
  byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/argo', { spec: { ignoreDifferences } }));

  expect([(await release('argo --yes')).exitCode, holds(site)]).toEqual([2, ['argocd/argo']]);
});

it('lifts a freeze from before the flip', async () => {
  const { site, release } = at(leftBy('0.3.0/frozen'));
  const { next } = await release('--all');
  expect(next).toEqual(['argocd-retrack release --all --yes']);
  expect([(await release('--all --yes')).exitCode, site.windows()]).toEqual([0, []]);
  expect((await release('--all --yes')).summary).toBe('There is no hold and no freeze.');
});

it('points to `resume` for a freeze from after the flip', async () => {
  const { said, next } = await at(leftBy('0.3.0/flipped')).release('--all');
  expect([said, next]).toEqual([
    expect.stringContaining('will apply Secret/random/password'),
    ['argocd-retrack resume'],
  ]);
});

it('lifts nothing if the windows have changed while the question waited', async () => {
  const { site, release } = at(leftBy('0.3.0/frozen'));
  const windows = [...site.windows(), holdOn('random')];

  const { error } = await release('--all', { answer: () => (byHand(site.argo, project(windows)), 'yes') });

  expect([error?.message, site.windows()]).toEqual([expect.stringContaining('have changed'), windows]);
});

it('lifts nothing if auto-sync has got more to do while the question waited', async () => {
  const { site, release } = at(leftBy('0.3.0/finished-held'));
  const answer = () => (commit(site.argo, 'random', () => [configMap('random/other')]), 'yes');

  const { error } = await release('random', { answer });

  expect([error?.message, holds(site)]).toEqual([expect.stringContaining('have changed'), ['argocd/random']]);
});

it('offers --yes only where auto-sync would deploy nothing', async () => {
  const { said, next, exitCode } = await at(leftBy('0.3.0/finished-held')).release('random');
  expect([said, next, exitCode]).toEqual([expect.stringContaining('will apply Secret/random/password'), [], 2]);
});

it('names the holds when it is given an app that has none', async () => {
  const { error } = await at(leftBy('0.3.0/finished-held')).release('waves --yes');
  expect([error.message, error.remedy]).toEqual(['waves is not held.', 'Held are: argocd/random.']);
});

it('gives the windows that version 0.2.0 kept in its name to the tool whose last-applied declares them', async () => {
  const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
  const applied = {
    'f:metadata': { 'f:annotations': { [`f:${LAST_APPLIED}`]: {} } },
    'f:spec': { 'f:sourceRepos': {} },
  };
  const { site, operator, release } = at(
    withProject(shop(), { syncWindows: [NEVER] }, [
      { manager: 'kubectl', operation: 'Update', fieldsV1: applied },
      { manager: 'argocd-retrack', operation: 'Update', fieldsV1: { 'f:spec': { 'f:syncWindows': {} } } },
    ]),
  );
  site.get('AppProject/argocd/default').metadata.annotations = { [LAST_APPLIED]: JSON.stringify(project([NEVER])) };

  const { next } = await operator.type('argocd-retrack status');

  expect([next.at(-1), (await release('--all --yes')).exitCode]).toEqual(['argocd-retrack release --all', 0]);
  expect(site.get('AppProject/argocd/default').metadata.managedFields).toMatchObject([
    { manager: 'kubectl', fieldsV1: { 'f:spec': { 'f:syncWindows': {} } } },
  ]);
});
