import { describe, expect, it } from 'vitest';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { operatorPatch } from '../../src/installation/argocd-operator.ts';
import { mergePatch } from '../../src/rehearsal/memory-kube.ts';
import { IGNORE_KEY } from '../../src/tracking/ignore-rule.ts';
import { movesLeft } from '../../src/tracking/ladder.ts';
import { METHOD_KEY as METHOD, parseSettings } from '../../src/tracking/settings.ts';
import { repositoryKey, withoutCredentials } from '../../src/tracking/sources.ts';
import { configMap, estate, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn } from '../memory/harness.ts';
import { argoChart, CHART_LABELS, operatorData, REPOSITORY, selfManaged, withCommit } from '../memory/self-managed.ts';

const CHARTS = 'https://argoproj.github.io/argo-helm';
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
  const VALUES = ['configs', 'cm'];
  it.each([
    [
      'plain manifests',
      { spec: { source: inGit }, labels: {} },
      `the manifest of argocd-cm, in ${REPOSITORY} (path platform/argo, revision main)`,
      ['data'],
    ],
    [
      'a chart that depends on argo-cd under an alias',
      { spec: { source: inGit }, labels: { ...CHART_LABELS, 'helm.sh/chart': 'cd-9.1.0' }, more: helm },
      `the values of the cd chart, in platform/argo/values.yaml of ${REPOSITORY} (revision main)`,
      ['cd', ...VALUES],
    ],
    [
      'the chart under Kustomize',
      { spec: { source: inGit } },
      `the values of the argo-cd chart, in ${REPOSITORY} (path platform/argo, revision main)`,
      VALUES,
    ],
    [
      'the chart with values from another source',
      { spec: { sources: [{ ...published, helm: { valueFiles } }, valuesRef] } },
      `in argo/prod.yaml of ${REPOSITORY} (revision prod)`,
      VALUES,
    ],
    ...[METHOD, IGNORE_KEY].map((key) => [
      `${key} in the Application, which overrules those files`,
      { spec: { sources: [{ ...published, helm: { valueFiles, values: `${key}: x\nkey: hunter2` } }, valuesRef] } },
      `in the Application argocd/argo, for ${CHARTS} (chart argo-cd, revision 9.1.0)`,
      VALUES,
    ]),
    [
      'a published wrapper in an app of apps',
      {
        spec: { source: { ...published, chart: 'platform', helm: { valuesObject: { path: 'hunter2' } } } },
        more: parent,
      },
      `(chart platform, revision 9.1.0), where argocd/root has it, in ${REPOSITORY} (path root, revision HEAD)`,
      ['argo-cd', ...VALUES],
    ],
  ])('is the same in the audit, the rehearsal and the handover for %s', async (_title, plan, place, path) => {
    const site = selfManaged(plan);
    const snapshot = await site.snapshot();

    const results = [await site.perform('audit'), await rehearseOn(snapshot), await site.perform('run')];

    const [{ handover }] = results;
    for (const result of results) {
      expect(messageOf(result, 'settings-owned')).toContain(place);
      expect(result.handover).toEqual(handover);
    }
    expect(results.map(({ stoppedAt }) => stoppedAt)).toEqual(['done', 'done', 'handover']);
    expect(site.told).toEqual([expect.stringContaining(handover[0].text)]);
    const nested = (data) => path.reduceRight((inner, key) => ({ [key]: inner }), data);
    let [source, data] = [{}, {}];
    for (const commit of handover) {
      [source, data] = [withCommit(source, commit.text), mergePatch(data, commit.data)];
      expect(source).toEqual(nested(data));
    }
    expect(data).toEqual({ [METHOD]: 'annotation' });
    expect(JSON.stringify([snapshot, results, site.store.load()])).not.toContain('hunter2');
  });

  it.each(['jsonPointers: [/a]', ' # odd\n\njsonPointers: [/a]  \n\n\n', '', 'jsonPointers:\r\n- /a\r\n'])(
    "gives back the user's own rule %j to the letter",
    async (own) => {
      const site = estate((argo) => plainApp(argo, 'shop'), { [IGNORE_KEY]: own });

      const { handover } = await site.perform('audit', { handover: true });

      expect(withCommit({}, `${handover.at(-1).text}\n`)).toEqual({ data: { [IGNORE_KEY]: own } });
    },
  );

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
      .filter(({ command }) => command && !/lease|refresh/i.test(command))
      .map(({ step, command }) => `${step} ${command.replace(/run [\w-]+|"revision":"[^"]*"/g, '')}`)
      .sort();

  it('assumes each commit, and foretells the writes, forwards and back', async () => {
    const site = selfManaged({ spec });
    for (const [intent, commits] of [
      ['run', 3],
      ['rollback', 5],
    ] as const) {
      const rehearsed = await rehearseOn(await site.snapshot(), intent);
      site.store.journal.length = 0;

      const result = await site.perform(intent, { merges: true });

      expect(result).toMatchObject({ exitCode: 0, stoppedAt: 'done' });
      expect(rehearsed).toMatchObject({ exitCode: 0, stoppedAt: 'done', objects: result.objects });
      expect([rehearsed.handover.length, site.told.splice(0).length]).toEqual([commits, commits]);
      expect(codesOf(rehearsed)).toContain('settings-owned');
      expect(appStates(rehearsed)).toEqual(appStates(result));
      expect(writesOf(rehearsed.writes)).toEqual(writesOf(site.store.journal));
      expect(site.store.journal.filter(({ sort }) => sort === 'settings')).toEqual([]);
    }
    expect(site.selfSynced()).not.toContain('shop');
  });
});

describe('who owns argocd-cm', () => {
  const OPERATED = { ownerReferences: [{ apiVersion: 'argoproj.io/v1beta1', kind: 'ArgoCD', name: 'main' }] };
  const HELM = { annotations: { 'meta.helm.sh/release-name': 'argo' } };
  const resource = (metadata = {}) => manifest('argoproj.io/v1beta1', 'ArgoCD', 'argocd/main', { spec: {} }, metadata);
  const settings = (metadata) => configMap('argocd/argocd-cm', {}, metadata);
  const failing = (fault, fits = () => true) => ({
    intercept: ({ name, args }, proceed) =>
      name === 'patch' && args[0].name === 'argocd-cm' && args[2]?.dryRun && fits(args[1])
        ? Promise.reject(new RetrackError('No.', 'Ask.', fault))
        : proceed(),
  });

  it.each([
    ['Helm', [settings({ ...HELM, labels: CHART_LABELS })], {}, 'settings-owned', /^configs:$/m],
    ['Flux', [settings({ managedFields: [{ manager: 'kustomize-controller' }] })], {}, 'settings-owned'],
    ['Terraform', [settings({ managedFields: [{ manager: 'HashiCorp' }] })], {}, 'settings-owned'],
    ['a policy', [], failing('refused'), 'settings-owned'],
    [
      'a policy that guards the last method only',
      [],
      failing('refused', ({ data }) => data[METHOD] === 'annotation'),
      'settings-owned',
    ],
    ['whoever gives --handover', [], { handover: true }, 'settings-owned'],
    ['Helm, through the operator', [settings(OPERATED), resource(HELM)], {}, 'settings-owned', /^spec:$/m],
  ])('is %s, who is asked for each commit', async (_title, objects, options, code, form = /^data:$/m) => {
    const site = estate((argo) => (plainApp(argo, 'shop'), objects.forEach((object) => byHand(argo, object))));

    const result = await site.perform('run', { ...options, merges: true });

    expect([result.exitCode, site.method(), site.told.length]).toEqual([0, 'annotation', 3]);
    expect(codesOf(result)).toContain(code);
    expect(site.told[0]).toMatch(form);
    expect(site.store.journal.filter(({ sort }) => sort === 'settings')).toEqual([]);
  });

  it.each([
    ['an operator whose resource nobody owns', [settings(OPERATED), resource()], {}],
    ['a missing permission', [], failing('forbidden')],
  ])('is not %s', async (_title, objects, options) => {
    const site = estate((argo) => (plainApp(argo, 'shop'), objects.forEach((object) => byHand(argo, object))));

    const result = await site.perform('run', options);

    expect([result.exitCode, site.method(), site.told]).toEqual([0, 'annotation', []]);
  });
});

const all = { jsonPointers: ['/spec/replicas'] };
it.each([
  ['nothing else', {}],
  ['a rule for all kinds', { resourceIgnoreDifferences: { all } }],
  ['rules for single kinds only', { resourceIgnoreDifferences: { resourceIdentifiers: [] } }],
  ['other keys in extraConfig', { extraConfig: { 'ui.bannercontent': 'Hello' } }],
  ['a rule in extraConfig', { extraConfig: { [IGNORE_KEY]: 'jsonPointers: [/a]' } }],
  ['both', { resourceIgnoreDifferences: { all }, extraConfig: { [IGNORE_KEY]: 'jsonPointers: [/spec/replicas]' } }],
  ['the method in extraConfig', { resourceTrackingMethod: undefined, extraConfig: { [METHOD]: 'label' } }],
])('takes an ArgoCD resource with %s up the ladder and down, and leaves it as it was', (_title, more) => {
  const spec = { resourceTrackingMethod: 'label', ...more };
  let resource = manifest('argoproj.io/v1beta1', 'ArgoCD', 'argocd/main', { spec });
  const made = () => configMap('argocd/argocd-cm', operatorData(resource.spec));

  for (const method of ['annotation', 'label'] as const) {
    for (const { data } of movesLeft(parseSettings(made(), { major: 3, minor: 4, patch: 3 }), { method })) {
      const wanted = mergePatch(made(), { data });
      resource = mergePatch(resource, operatorPatch(resource, data)) as typeof resource;
      expect(made()).toEqual(wanted);
    }
    expect(resource.spec).toEqual(JSON.parse(JSON.stringify(spec).replace('"label"', `"${method}"`)));
  }
});

it('puts a rollout down to the commit only where the pods have a hash of argocd-cm', async () => {
  const redis = manifest('apps/v1', 'Deployment', 'argocd/redis', {}, { labels: CHART_LABELS });
  const site = selfManaged({ manifests: [...argoChart('label'), redis] });
  await site.perform('run', { merges: true });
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
