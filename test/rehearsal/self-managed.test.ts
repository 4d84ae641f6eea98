import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/demo/builder.ts';
import { repositoryKey, withoutCredentials } from '../../src/tracking/sources.ts';
import { argoChart, CHART_LABELS, REPOSITORY, selfManaged, withPods } from '../findings/installation-sites.ts';
import { METHOD } from '../findings/sites.ts';
import { configMap, everyRoute, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn } from '../memory/harness.ts';
import { NEVER } from '../scenarios/manifests.ts';

const CHARTS = 'https://argoproj.github.io/argo-helm';
const VALUE = `configs: {cm: {${METHOD}: "annotation"}}`;
const messageOf = ({ findings }, code) => findings.find((found) => found.code === code)?.message;
const inGit = {
  repoURL: 'https://bot:hunter2@git.example.com/deploy.git',
  path: 'platform/argo',
  targetRevision: 'main',
};
const published = { repoURL: CHARTS, chart: 'argo-cd', targetRevision: '9.1.0' };
const valuesRef = { repoURL: inGit.repoURL, targetRevision: 'prod', ref: 'values' };
const valueFiles = ['$values/base.yaml', '$values/argo/prod.yaml'];
const helm = (argo) =>
  byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/argo', { status: { sourceType: 'Helm' } }));

describe('what to commit, and where', () => {
  const parent = (argo) => {
    const { apiVersion, kind, spec } = argo.world.get(argo.world.applicationRef('argocd/argo'));
    addApp(argo, 'root', { manifests: [manifest(apiVersion, kind, 'argocd/argo', { spec })] });
  };
  it.each([
    [
      'plain manifests',
      { spec: { source: inGit }, labels: {} },
      `commit ${METHOD}: annotation to the data of its manifest, in ${REPOSITORY} (path platform/argo, revision main).`,
    ],
    [
      'a chart that depends on argo-cd under an alias',
      { spec: { source: inGit }, labels: { ...CHART_LABELS, 'helm.sh/chart': 'cd-9.1.0' }, more: helm },
      `commit the Helm value \`cd: {${VALUE}}\` to platform/argo/values.yaml in ${REPOSITORY} (revision main). If the folder platform/argo holds`,
    ],
    [
      'the chart under Kustomize',
      { spec: { source: inGit } },
      `give the argo-cd chart the Helm value \`${VALUE}\`, in ${REPOSITORY} (path platform/argo, revision main).`,
    ],
    [
      'the chart with values from another source',
      { spec: { sources: [{ ...published, helm: { valueFiles } }, valuesRef] } },
      `commit the Helm value \`${VALUE}\` to argo/prod.yaml in ${REPOSITORY} (revision prod).`,
    ],
    [
      'values in the Application that overrule those files',
      {
        spec: {
          sources: [{ ...published, helm: { valueFiles, values: `${METHOD}: label\nkey: hunter2` } }, valuesRef],
        },
      },
      `set the Helm value \`${VALUE}\` in the Application argocd/argo, for ${CHARTS} (chart argo-cd, revision 9.1.0).`,
    ],
    [
      'a published wrapper in an app of apps',
      {
        spec: { source: { ...published, chart: 'platform', helm: { valuesObject: { path: 'hunter2' } } } },
        more: parent,
      },
      `\`argo-cd: {${VALUE}}\` in the Application argocd/argo, for ${CHARTS} (chart platform, revision 9.1.0). Commit that where argocd/root has it, in ${REPOSITORY} (path root, revision HEAD).`,
    ],
  ])('is the same in the audit, the rehearsal and the handover for %s', async (_title, plan, advice) => {
    const site = selfManaged(plan);
    const snapshot = await site.snapshot();

    const results = [await site.perform('audit'), await rehearseOn(snapshot), await site.perform('run')];

    for (const result of results) expect(messageOf(result, 'settings-owned-by-app')).toContain(advice);
    expect(results.map(({ stoppedAt }) => stoppedAt)).toEqual(['done', 'done', 'handover']);
    expect(JSON.stringify([snapshot, results, site.store.load()])).not.toContain('hunter2');
  });

  it.each([
    'https://git.example.com/org/deploy',
    'https://bot:p@ss/word@Git.example.com/org/deploy.git?token=hunter2',
    'git@git.example.com:org/deploy.git',
    'ssh://git@git.example.com:22/org/deploy.git/',
  ])('knows the repository in %s', (address) => {
    expect(repositoryKey(address)).toBe('git.example.com/org/deploy');
    expect(withoutCredentials(address)).not.toMatch(/bot|word|hunter2/);
  });
});

it('warns of the restart, and names the apps that the commit may sync', async () => {
  const from = (repoURL, targetRevision = 'main') => ({ spec: { ...SELF_HEAL, source: { repoURL, targetRevision } } });
  const site = selfManaged({
    more(argo) {
      plainApp(argo, 'same', from('git@git.example.com:deploy'));
      plainApp(argo, 'pinned', from(REPOSITORY, 'f'.repeat(40)));
      plainApp(argo, 'elsewhere', from('https://git.example.com/other.git'));
    },
  });
  const snapshot = await site.snapshot();

  for (const result of [await site.perform('audit'), await rehearseOn(snapshot)]) {
    expect(messageOf(result, 'commit-restarts-argocd')).toMatch(/restarts Deployment\/argocd-server\.$/);
    expect(messageOf(result, 'commit-syncs-apps')).toMatch(/1 other app of that repository: argocd\/same\.$/);
  }
  expect(JSON.stringify(snapshot)).not.toContain('other.git');
});

describe.each([
  ['auto-sync', SELF_HEAL],
  ['manual syncs', { syncPolicy: {} }],
])('a rehearsal, where the owner has %s,', (_title, spec) => {
  const writesOf = (lines) =>
    lines
      .filter(({ command }) => command && !/lease|schedule|refresh/i.test(command))
      .map(({ step, command }) => `${step} ${command.replace(/run [\w-]+|"revision":"[^"]*"/g, '')}`)
      .sort();

  it('assumes the commit, and foretells the writes of both invocations, forwards and back', async () => {
    const site = selfManaged({ spec });
    for (const [intent, method] of [
      ['run', 'annotation'],
      ['rollback', 'label'],
    ]) {
      const rehearsed = await rehearseOn(await site.snapshot(), intent);
      site.store.journal.length = 0;

      expect(await site.perform(intent)).toMatchObject({ exitCode: 2, stoppedAt: 'handover' });
      commit(site.argo, 'argo', () => argoChart(method));
      const result = await site.perform('resume');

      expect(rehearsed).toMatchObject({ exitCode: 0, stoppedAt: 'done', objects: result.objects });
      expect(codesOf(rehearsed)).toContain('commit-assumed');
      expect(appStates(rehearsed)).toEqual(appStates(result));
      expect(writesOf(rehearsed.writes)).toEqual(writesOf(site.store.journal));
      expect(codesOf(result).includes('argocd-restart-pending')).toBe(spec !== SELF_HEAL);
      byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/argo', { operation: { sync: {} } }));
    }
  });
});

it('assumes no commit where Git does not contradict the flip', async () => {
  const site = selfManaged({ manifests: [configMap('argocd/argocd-cm', { colour: 'blue' })] });
  const result = await rehearseOn(await site.snapshot());
  expect(result.stoppedAt).toBe('done');
  expect(codesOf(result)).not.toContain('commit-assumed');
});

it('syncs nothing until Argo CD has rolled out, unless that is accepted', async () => {
  const site = selfManaged();
  await site.perform('run');
  commit(site.argo, 'argo', () => argoChart('annotation'));
  withPods(site.argo, { replicas: 2, updatedReplicas: 1, availableReplicas: 1 });
  const other = site.clone();

  const stopped = await site.perform('resume');
  withPods(site.argo);
  const resumed = await site.perform('resume');
  const accepted = await other.perform('run', { accepted: ['argocd-not-ready'] });

  expect(stopped).toMatchObject({ exitCode: 2, stoppedAt: 'handover' });
  expect(messageOf(stopped, 'argocd-not-ready')).toContain('the rollout of Deployment/argocd-server');
  expect([appStates(stopped).shop, appStates(resumed).shop]).toEqual(['pending', 'synced']);
  expect([resumed.exitCode, accepted.exitCode]).toEqual([0, 0]);
});

it('does not wait for a sync of the owner that our own hold has stopped', async () => {
  const own = manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows: [NEVER] } });
  const site = everyRoute();
  addApp(site.argo, 'argo', { manifests: [own, ...argoChart('label')], spec: SELF_HEAL });
  withPods(site.argo);
  await site.perform('run');
  byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/argo', { operation: { sync: {} } }));
  commit(site.argo, 'argo', () => [own, ...argoChart('annotation')]);

  const result = await site.perform('resume');

  expect(site.get('Application/argocd/argo').status.operationState.message).toContain('blocked by sync window');
  expect([result.stoppedAt, codesOf(result)]).toEqual(['done', expect.arrayContaining(['commit-not-applied'])]);
});

it('puts a rollout down to the commit only where the pods have a hash of argocd-cm', async () => {
  const redis = manifest('apps/v1', 'Deployment', 'argocd/redis', {}, { labels: CHART_LABELS });
  const site = selfManaged({ manifests: [...argoChart('label'), redis] });
  await site.perform('run');
  const creationTimestamp = new Date(site.ports.clock.now() + 60_000).toISOString();
  for (const name of ['argocd-server', 'redis']) {
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name }];
    byHand(
      site.argo,
      manifest('apps/v1', 'ReplicaSet', `argocd/${name}-2`, {}, { creationTimestamp, ownerReferences }),
    );
  }

  const { findings } = await site.perform('verify');

  expect(findings.filter(({ code }) => code === 'changed-meanwhile').map(({ message }) => message)).toEqual([
    expect.stringMatching(/^Deployment\/argocd\/argocd-server rolled .* chart has them do/),
    expect.stringMatching(/^Deployment\/argocd\/redis rolled .* for a deploy/),
  ]);
});
