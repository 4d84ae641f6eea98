import { describe, expect, test } from 'vitest';
import { addApp, commit, manifest } from '../../src/cli/demo/builder.ts';
import { SHARED_KEY } from '../../src/tracking/id.ts';
import { withSpoke } from '../findings/sites.ts';
import { configMap, estate, setMethod } from '../memory/estates.ts';
import { rehearseOn } from '../memory/harness.ts';
import { aboutLabel, shopWith, verdictsOf } from './audit.ts';
import { KEY, make, on, surveyOf } from './builders.ts';

const [NAMESPACE, SERVICE, DEPLOYMENT] = ['Namespace/shop', 'Service/shop/web', 'Deployment/shop/web'];
const MAY_BREAK = `selector-may-break ${NAMESPACE} ${SERVICE} ${DEPLOYMENT}`;

const spec = (type: string, name: string, fields) =>
  make(type.replace(/\/\w+$/, '/v1'), type.replace(/.*\//, ''), name, { spec: fields });
const kyverno = (kind: string, name: string, resources) =>
  spec(`kyverno.io/${kind}`, name, { match: { any: [{ resources: { kinds: ['Deployment'], ...resources } }] } });
const pool = (labels) => spec('cilium.io/CiliumLoadBalancerIPPool', 'pool', { serviceSelector: on('shop', labels) });
const widget = (fields) => spec('example.com/Widget', 'other/widget', fields);
const flow = (select) => spec('logging.banzaicloud.io/ClusterFlow', 'logging/all', { match: [{ select }] });
const monitor = (key = KEY) =>
  spec('monitoring.coreos.com/ServiceMonitor', 'shop/web', { selector: { matchLabels: { [key]: 'shop' } } });
const annotated = (annotations) => make('v1', 'Secret', 'other/registry', {}, { annotations });
const patches = [{ target: { labelSelector: `${KEY}=shop` }, patch: '[]' }];

describe.each([
  [
    'a PolicyException, which its own namespace does not limit',
    kyverno('PolicyException', 'kyverno/shop', { namespaces: ['shop'], selector: on('shop') }),
    `selector-breaks ${DEPLOYMENT}`,
  ],
  ['a Policy, which it does', kyverno('Policy', 'kyverno/shop', { selector: on('shop') }), 'selector-safe'],
  [
    'a kind with a subresource after a dot',
    kyverno('ClusterPolicy', 'scale', { kinds: ['Deployment.scale'], selector: on('shop') }),
    `selector-breaks ${DEPLOYMENT}`,
  ],
  [
    'a wildcard key',
    kyverno('ClusterPolicy', 'wild', { selector: { matchLabels: { 'argocd.argoproj.io/*': 'shop' } } }),
    `selector-may-break ${DEPLOYMENT}`,
  ],
  [
    'a key that is only a wildcard',
    kyverno('ClusterPolicy', 'wild', { selector: { matchLabels: { '*': 'shop' } } }),
    `selector-may-break ${DEPLOYMENT}`,
  ],
  [
    'another key with a wildcard',
    kyverno('ClusterPolicy', 'wild', { selector: on('shop', { 'team/*': 'a' }) }),
    `selector-may-break ${DEPLOYMENT}`,
  ],
  [
    'a variable for a value',
    kyverno('ClusterPolicy', 'variable', { selector: on('{{ request.namespace }}') }),
    `selector-may-break ${DEPLOYMENT}`,
  ],
  [
    'a namespace selector with a wildcard key',
    kyverno('ClusterPolicy', 'spaces', { selector: on('shop'), namespaceSelector: { matchLabels: { 'a/*': 'b' } } }),
    `selector-breaks ${DEPLOYMENT}`,
  ],
  [
    "a Service's namespace in Cilium",
    pool({ 'io.kubernetes.service.namespace': 'shop' }),
    `selector-breaks ${SERVICE}`,
  ],
  ["a Service's name in Cilium", pool({ 'io.kubernetes.service.name': 'web' }), `selector-breaks ${SERVICE}`],
  ['another namespace in Cilium', pool({ 'io.kubernetes.service.namespace': 'blog' }), 'selector-safe'],
  ["a key of Cilium's that is not known", pool({ 'io.kubernetes.service.x': 'y' }), `selector-breaks ${SERVICE}`],
  ['an unknown kind with a key of its own', widget({ selector: on('shop', { $namespace: 'shop' }) }), MAY_BREAK],
  ['an unknown kind with a key that no object has', widget({ selector: on('shop', { zone: 'a' }) }), MAY_BREAK],
  [
    'an operator that is not known',
    widget({ selector: { matchExpressions: [{ key: KEY, operator: 'Equals', value: 'shop' }] } }),
    MAY_BREAK,
  ],
  [
    "a filter on a generator's parameters",
    spec('argoproj.io/ApplicationSet', 'argocd/fleet', {
      generators: [{ clusters: {}, selector: { matchLabels: { [`metadata.labels.${KEY}`]: 'shop' } } }],
    }),
    MAY_BREAK,
  ],
  [
    'a backup of namespaces in a pattern that is not known',
    spec('velero.io/Schedule', 'velero/all', {
      template: { labelSelector: on('shop'), includedNamespaces: ['[rs]hop'] },
    }),
    `selector-breaks ${NAMESPACE} ${SERVICE} ${DEPLOYMENT}`,
  ],
  ["a ClusterFlow's namespace labels", flow({ namespace_labels: { [KEY]: 'shop' } }), `selector-breaks ${NAMESPACE}`],
  ["a ClusterFlow's pod labels", flow({ labels: { [KEY]: 'shop' } }), 'selector-safe'],
  ['a map of labels in an unknown kind', widget({ namespace_labels: { [KEY]: 'shop' } }), 'key-mentioned'],
  ['metadata to be matched', widget({ match: { metadata: { labels: { [KEY]: 'shop' } } } }), 'key-mentioned'],
  [
    "a template's annotation",
    widget({ template: { metadata: { annotations: { watch: `${KEY}=shop` } } } }),
    'key-mentioned',
  ],
  ['a wildcard in a list', widget({ propagate: ['*.argoproj.io/*'] }), 'key-mentioned'],
  ['a regular expression', configMap('other/rules', { a: 'x\nargocd\\.argoproj\\.io/(.+)' }), 'key-mentioned'],
  ...[
    spec('operator.victoriametrics.com/VMPodScrape', 'shop/web', { selector: on('shop') }),
    spec('keda.sh/ScaledObject', 'shop/web', { triggers: [{ metadata: { podSelector: `${KEY}=shop` } }] }),
    spec('monitoring.googleapis.com/PodMonitoring', 'shop/web', { selector: on('shop') }),
    spec('policy.linkerd.io/Server', 'shop/web', { podSelector: on('shop') }),
    spec('networking.k8s.aws/PolicyEndpoint', 'shop/web', { podSelector: on('shop') }),
    spec('kustomize.toolkit.fluxcd.io/Kustomization', 'shop/web', { patches }),
  ].map((object) => [`a ${object.kind}`, object, 'selector-safe']),
  [
    'a VMServiceScrape',
    spec('operator.victoriametrics.com/VMServiceScrape', 'shop/web', { selector: on('shop') }),
    `selector-breaks ${SERVICE}`,
  ],
])('%s', (_title, object, verdict) => {
  test(`is ${verdict.split(' ')[0]}, also in a rehearsal`, async () => {
    const site = shopWith([object]);
    expect(verdictsOf(await site.perform('audit'))).toEqual([verdict]);
    expect(verdictsOf(await rehearseOn(await site.snapshot()))).toEqual([verdict]);
  });
});

test.each([
  [{ 'replicator.v1.mittwald.de/replicate-to-matching': `${KEY}=shop` }, [`selector-breaks ${NAMESPACE}`]],
  [{ 'example.com/copy-to': `${KEY}=shop` }, ['key-mentioned']],
  [{ 'example.com/last-applied': `{"metadata":{"labels":{"${KEY}":"shop"}}}`, [KEY]: 'shop' }, []],
])('the annotations %j give %j', async (annotations, verdicts) => {
  const site = shopWith([annotated({ ...annotations, 'example.com/selector': 'hunter2' })]);
  const snapshot = await site.snapshot();
  expect(verdictsOf(await site.perform('audit'))).toEqual(verdicts);
  expect(verdictsOf(await rehearseOn(snapshot))).toEqual(verdicts);
  expect(JSON.stringify(snapshot)).not.toContain('hunter2');
});

test('wildcards that stand for names, not for label keys, are no mentions', async () => {
  const rules = configMap('other/rules', { a: 'up{job=~"argocd.*"} argo* */* * *instance *.argoproj.io' });
  expect(verdictsOf(await shopWith([rules]).perform('audit'))).toEqual([]);
});

test("an Application's patch target is safe, and no mention in a rehearsal", async () => {
  const source = { repoURL: 'https://git.example.com/deploy.git', path: 'shop', kustomize: { patches } };
  const site = shopWith([], { plan: { spec: { source } } });
  expect(verdictsOf(await site.perform('audit'))).toEqual(['selector-safe']);
  expect(verdictsOf(await rehearseOn(await site.snapshot()))).not.toContain('key-mentioned');
});

test.each([
  ['as it is documented', `- projectName: base\n  labelSelector: {matchLabels: {${KEY}: projects}}`],
  ['with a second document', `- projectName: base\n  labelSelector: {matchLabels: {${KEY}: projects}}\n---\n`],
  ['in lower case', `- projectname: base\n  labelselector: {matchlabels: {${KEY}: projects}}`],
])('globalProjects chooses AppProjects, written %s', async (_title, globalProjects) => {
  const survey = surveyOf([configMap('argocd/argocd-cm', { globalProjects })]);
  expect(survey.selectors).toMatchObject([{ readings: [{ target: { kinds: [{ kinds: ['AppProject'] }] } }] }]);
});

test('an unknown kind may choose from another cluster', async () => {
  const site = withSpoke([configMap('spoke/settings')]);
  addApp(site.argo, 'policies', { manifests: [widget({ selector: on('spoke') })] });
  expect(verdictsOf(await site.perform('audit'))).toEqual(['selector-may-break ConfigMap/spoke/settings']);
});

test('an admission rule finds a kind whose plural is another word', async () => {
  const rules = [{ apiGroups: ['example.com'], resources: ['people'] }];
  const webhook = make('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'people', {
    webhooks: [{ rules, objectSelector: on('shop') }],
  });
  const site = shopWith([webhook], { plan: { manifests: [manifest('example.com/v1', 'Person', 'shop/ann')] } });
  site.world.state.clusters[0].kinds.find(({ kind }) => kind === 'Person').resource = 'people';
  expect(verdictsOf(await site.perform('audit'))).toEqual(['selector-breaks Person/shop/ann']);
});

test('an app that does not render now loses its labels at a later sync', async () => {
  const site = shopWith([monitor()]);
  commit(site.argo, 'shop', () => undefined);
  expect(verdictsOf(await site.perform('audit'))).toEqual([`selector-breaks ${SERVICE}`]);
});

test('the CiliumIdentities of a Namespace make one finding, and those of pods none', async () => {
  const identity = (name: string, namespace: string, key: string) =>
    make('cilium.io/v2', 'CiliumIdentity', name, {
      'security-labels': { 'k8s:io.kubernetes.pod.namespace': namespace, [`k8s:${key}`]: 'shop' },
    });
  const ofNamespace = `io.cilium.k8s.namespace.labels.${KEY}`;
  const site = shopWith([
    ...['1', '2', '3'].map((name) => identity(name, 'shop', ofNamespace)),
    identity('4', 'untracked', ofNamespace),
    identity('5', 'blog', KEY),
  ]);
  for (const result of [await site.perform('audit'), await rehearseOn(await site.snapshot())]) {
    expect(aboutLabel(result)).toMatchObject([
      { code: 'cilium-identities-change', object: { name: 'shop' }, message: expect.stringContaining('3 Cilium') },
    ]);
  }
});

describe.each([KEY, SHARED_KEY])('the label %s in a hydrated branch', (key) => {
  const committed = manifest('v1', 'Service', 'shop/web', {}, { labels: { [key]: 'shop' } });
  const site = (spec) =>
    shopWith([monitor(key)], {
      settings: { 'application.instanceLabelKey': key },
      plan: { manifests: [committed], spec },
      version: 'v3.1.9',
    });
  const hydrated = () => site({ sourceHydrator: { drySource: { path: 'shop' }, syncSource: { path: 'shop' } } });

  test("is not taken for Git's own, before the flip or after it", async () => {
    const [before, after] = [hydrated(), hydrated()];
    setMethod(after.argo, 'annotation');
    expect(verdictsOf(await before.perform('run'))).toEqual([`selector-may-break ${SERVICE}`]);
    expect(verdictsOf(await after.perform('audit'))).toEqual([`selector-may-break ${SERVICE}`]);
  });

  test('is accepted once, for the gate and the review', async () => {
    const result = await hydrated().perform('run', { accepted: ['selector-may-break'] });
    expect([result.exitCode, ...verdictsOf(result)]).toEqual([0, `selector-may-break ${SERVICE}`]);
  });

  test("is Git's own in any other branch", async () => {
    const plain = site({});
    setMethod(plain.argo, 'annotation');
    expect(verdictsOf(await plain.perform('audit'))).toEqual(['selector-safe']);
  });
});

test.each([
  [KEY, []],
  [SHARED_KEY, ['label-changes-value']],
])('under %s, a release name other than the app gives %j', async (key, verdicts) => {
  const source = { repoURL: 'https://git.example.com/deploy.git', path: 'db', helm: { releaseName: 'postgresql' } };
  const plan = {
    manifests: [configMap('db/settings', {}, { labels: { 'helm.sh/chart': 'db-1.0.0' } })],
    random: true,
    spec: { source },
  };
  const site = estate((argo) => addApp(argo, 'orders-db', plan), { 'application.instanceLabelKey': key });
  expect(verdictsOf(await site.perform('audit'))).toEqual(verdicts);

  await site.perform('run', { until: 'review' });
  expect(verdictsOf(await site.perform('resume'))).toEqual([]);
});
