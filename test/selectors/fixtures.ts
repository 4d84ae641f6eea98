import { dump } from 'js-yaml';
import { LabelChange } from '../../src/audit/selectors/change-index.ts';
import { SelectorEffect } from '../../src/audit/selectors/simulate.ts';
import { KubeObject, StringMap } from '../../src/common/kube-object.ts';
import { changeOf, type Fields, KEY, make, on, ownedBy, where, workloadSpec } from './builders.ts';

const app = (name: string, others: StringMap = {}) => ({ labels: { [KEY]: name, ...others } });

export const database = make(
  'db.example.com/v1',
  'Database',
  'data/orders',
  {},
  { ...app('orders'), annotations: { team: 'data' } },
);
const web = make('apps/v1', 'Deployment', 'shop/web', workloadSpec('shop'), app('shop'));
const shard = make('db.example.com/v1', 'Shard', 'data/orders-0', {}, ownedBy(database));

/** Tracked objects that lose the label. */
export const unlabelled = [
  make('v1', 'Namespace', 'shop', {}, app('shop', { tier: 'front', 'kubernetes.io/metadata.name': 'shop' })),
  make('v1', 'Service', 'shop/web', { spec: { selector: { [KEY]: 'shop' } } }, app('shop')),
  web,
  make('rbac.authorization.k8s.io/v1', 'ClusterRole', 'shop-reader', {}, app('shop')),
  make('monitoring.coreos.com/v1', 'PrometheusRule', 'shop/alerts', {}, app('shop')),
  make('v1', 'Pod', 'tools/debug', {}, app('tools')),
  make('v1', 'PersistentVolume', 'archive', {}, app('storage')),
  make('v1', 'Secret', 'argocd/edge', {}, app('clusters')),
  make(
    'argoproj.io/v1alpha1',
    'Application',
    'argocd/child',
    { status: { message: KEY }, operation: { info: [KEY] } },
    app('parent'),
  ),
  database,
];
/** Its chart sets the label to the release name, `redis`. */
export const renamed = make('v1', 'Service', 'cache/redis', {}, app('prod-cache'));
/** Its chart sets the label to the value that it has now. */
export const declared = make('v1', 'Service', 'blog/blog', {}, app('blog'));

export const changes: LabelChange[] = [...unlabelled.map((object) => changeOf(object)), changeOf(renamed, 'redis')];

export interface Case {
  title: string;
  object: KubeObject;
  verdict: SelectorEffect;
  stops: string[];
  starts: string[];
}

const [SERVICE, NAMESPACE, DEPLOYMENT] = ['Service/shop/web', 'Namespace/shop', 'Deployment/shop/web'];
const [RULE, POD] = ['PrometheusRule/shop/alerts', 'Pod/tools/debug'];

const row =
  (verdict: SelectorEffect) =>
  (title: string, object: KubeObject, stops: string[] = [], starts: string[] = []): Case => ({
    title,
    object,
    verdict,
    stops,
    starts,
  });
const [breaks, safe, unknown, startsMatching] = [row('breaks'), row('safe'), row('unknown'), row('starts-matching')];

const withSpec = (apiVersion: string, kind: string) => (name: string, spec: Fields) =>
  make(apiVersion, kind, name, { spec });
const monitor = withSpec('monitoring.coreos.com/v1', 'ServiceMonitor');
const prometheus = withSpec('monitoring.coreos.com/v1', 'Prometheus');
const netpol = withSpec('networking.k8s.io/v1', 'NetworkPolicy');
const budget = withSpec('policy/v1', 'PodDisruptionBudget');
const cilium = withSpec('cilium.io/v2', 'CiliumNetworkPolicy');
const schedule = withSpec('velero.io/v1', 'Schedule');
const constraint = withSpec('constraints.gatekeeper.sh/v1beta1', 'K8sReplicaLimits');
const widget = withSpec('example.com/v1', 'Widget');
const webhook = (name: string, hook: Fields) =>
  make('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, { webhooks: [hook] });
const kyverno = (name: string, resources: Fields) =>
  make('kyverno.io/v1', 'ClusterPolicy', name, { spec: { rules: [{ match: { any: [{ resources }] } }] } });
const rules = (group: string, resource: string) => [{ apiGroups: [group], resources: [resource] }];

/** Each object holds one selector that names the key. */
export const cases: Case[] = [
  breaks('a ServiceMonitor', monitor('shop/web', { selector: on('shop') }), [SERVICE]),
  breaks(
    'a ServiceMonitor for any namespace',
    monitor('mon/any', { selector: on('shop'), namespaceSelector: { any: true } }),
    [SERVICE],
  ),
  breaks(
    'a ServiceMonitor for named namespaces',
    monitor('mon/named', { selector: on('shop'), namespaceSelector: { matchNames: ['shop'] } }),
    [SERVICE],
  ),
  safe('a ServiceMonitor of another namespace', monitor('mon/own', { selector: on('shop') })),
  safe(
    'a ServiceMonitor whose other label does not match',
    monitor('shop/other', { selector: on('shop', { tier: 'db' }) }),
  ),
  safe('a label that Git declares with the same value', monitor('blog/blog', { selector: on('blog') })),
  safe('a selector that matches nothing', monitor('shop/nothing', { selector: on('gone') })),
  safe('Exists, where only the value changes', monitor('cache/exists', { selector: where('Exists') })),
  breaks('the app name, where the chart sets another value', monitor('cache/app', { selector: on('prod-cache') }), [
    'Service/cache/redis',
  ]),
  startsMatching('the release name', monitor('cache/release', { selector: on('redis') }), [], ['Service/cache/redis']),
  breaks('DoesNotExist', monitor('shop/absent', { selector: where('DoesNotExist') }), [], [SERVICE]),
  breaks('NotIn', monitor('shop/not-in', { selector: where('NotIn', 'shop') }), [], [SERVICE]),
  safe('NotIn of another value', monitor('shop/not-other', { selector: where('NotIn', 'blog') })),
  breaks(
    'a ruleSelector',
    prometheus('mon/front', { ruleSelector: on('shop'), ruleNamespaceSelector: { matchLabels: { tier: 'front' } } }),
    [RULE],
  ),
  safe(
    'a ruleSelector for other namespaces',
    prometheus('mon/back', { ruleSelector: on('shop'), ruleNamespaceSelector: { matchLabels: { tier: 'back' } } }),
  ),
  breaks("a monitor's namespace selector", prometheus('mon/spaces', { serviceMonitorNamespaceSelector: on('shop') }), [
    NAMESPACE,
  ]),
  breaks(
    "a NetworkPolicy's namespaceSelector",
    netpol('data/from-shop', { ingress: [{ from: [{ namespaceSelector: on('shop') }] }] }),
    [NAMESPACE],
  ),
  safe("a NetworkPolicy's podSelector", netpol('shop/pods', { podSelector: on('shop') })),
  safe('a PodDisruptionBudget', budget('shop/web', { selector: on('shop') })),
  breaks('a PodDisruptionBudget for a bare Pod', budget('tools/debug', { selector: on('tools') }), [POD]),
  safe('a StatefulSet', make('apps/v1', 'StatefulSet', 'shop/queue', workloadSpec('shop'))),
  safe('a DaemonSet', make('apps/v1', 'DaemonSet', 'shop/agent', workloadSpec('shop'))),
  breaks(
    'aggregation',
    make('rbac.authorization.k8s.io/v1', 'ClusterRole', 'all', {
      aggregationRule: { clusterRoleSelectors: [on('shop')] },
    }),
    ['ClusterRole/shop-reader'],
  ),
  breaks("a webhook's namespaceSelector", webhook('spaces', { namespaceSelector: on('shop') }), [NAMESPACE]),
  breaks(
    "a webhook's objectSelector",
    webhook('objects', { objectSelector: on('shop'), rules: rules('apps', 'deployments') }),
    [DEPLOYMENT],
  ),
  safe(
    'a webhook for other resources',
    webhook('accounts', { objectSelector: on('shop'), rules: rules('', 'serviceaccounts') }),
  ),
  breaks(
    'an admission policy binding',
    make('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding', 'b', {
      spec: { matchResources: { objectSelector: on('tools') } },
    }),
    [POD],
  ),
  breaks('a claim', make('v1', 'PersistentVolumeClaim', 'data/archive', { spec: { selector: on('storage') } }), [
    'PersistentVolume/archive',
  ]),
  breaks(
    'affinity to a bare Pod',
    widget('shop/near', {
      affinity: {
        podAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: on('tools'), namespaces: ['tools'] }],
        },
      },
    }),
    [POD],
  ),
  safe('topology spread', widget('shop/spread', { topologySpreadConstraints: [{ labelSelector: on('shop') }] })),
  breaks(
    'a backup',
    schedule('velero/shop', { template: { labelSelector: on('shop'), includedNamespaces: ['sh*'] } }),
    [NAMESPACE, SERVICE, DEPLOYMENT, RULE],
  ),
  safe(
    'a backup that excludes the namespace',
    schedule('velero/rest', { template: { orLabelSelectors: [on('tools')], excludedNamespaces: ['tools'] } }),
  ),
  breaks('Kyverno, with a wildcard', kyverno('wild', { kinds: ['apps/v1/Deployment'], selector: on('sh*') }), [
    DEPLOYMENT,
  ]),
  safe('Kyverno, for pods', kyverno('pods', { kinds: ['Pod'], selector: on('shop') })),
  breaks(
    'Gatekeeper',
    constraint('apps', { match: { kinds: [{ apiGroups: ['apps'], kinds: ['*'] }], labelSelector: on('shop') } }),
    [DEPLOYMENT],
  ),
  safe(
    'Gatekeeper, in other namespaces',
    constraint('elsewhere', { match: { namespaces: ['kube-*'], labelSelector: on('tools') } }),
  ),
  breaks(
    "a Gateway's allowed routes",
    make('gateway.networking.k8s.io/v1', 'Gateway', 'edge/public', {
      spec: { listeners: [{ allowedRoutes: { namespaces: { from: 'Selector', selector: on('shop') } } }] },
    }),
    [NAMESPACE],
  ),
  safe(
    "Istio's authorization",
    make('security.istio.io/v1', 'AuthorizationPolicy', 'shop/web', { spec: { selector: on('shop') } }),
  ),
  breaks(
    "Istio's subsets of a bare Pod",
    make('networking.istio.io/v1', 'DestinationRule', 'tools/debug', {
      spec: { subsets: [{ labels: { [KEY]: 'tools' } }] },
    }),
    [POD],
  ),
  safe("Cilium's pod labels", cilium('shop/pods', { endpointSelector: { matchLabels: { [`k8s:${KEY}`]: 'shop' } } })),
  breaks(
    "Cilium's namespace labels",
    cilium('data/from-shop', {
      ingress: [
        { fromEndpoints: [{ matchLabels: { [`k8s:io.cilium.k8s.namespace.labels.${KEY}`]: 'shop', role: 'web' } }] },
      ],
    }),
    [NAMESPACE],
  ),
  breaks(
    'a cluster generator',
    make('argoproj.io/v1alpha1', 'ApplicationSet', 'argocd/fleet', {
      spec: { generators: [{ matrix: { generators: [{ clusters: { selector: on('clusters') } }] } }] },
    }),
    ['Secret/argocd/edge'],
  ),
  breaks(
    "an operator's immutable selector",
    make('apps/v1', 'StatefulSet', 'data/orders-0', workloadSpec('orders', { team: 'data' }), ownedBy(shard)),
    ['Database/data/orders'],
  ),
  safe(
    "an operator's own value",
    make('apps/v1', 'Deployment', 'data/pooler', workloadSpec('pooler', { team: 'other' }), ownedBy(database)),
  ),
  unknown('an unknown kind', widget('other/map', { targetSelector: { [KEY]: 'tools' } }), [POD]),
  unknown('a selector string', widget('other/text', { labelSelector: `${KEY} in (tools, x),!canary` }), [POD]),
  safe('an unknown kind for which nothing differs', widget('other/idle', { from: on('blog') })),
];

/** They hold the key, and yield neither a verdict nor a mention. */
export const silent = [
  monitor('shop/longer', { selector: { matchLabels: { [`${KEY}-id`]: 'shop' } } }),
  make('apps/v1', 'ReplicaSet', 'shop/web-1', workloadSpec('shop'), ownedBy(web)),
  make('velero.io/v1', 'Backup', 'velero/old', {
    spec: { labelSelector: on('shop') },
    status: { completionTimestamp: '2024-01-01T00:00:00Z' },
  }),
  make('v1', 'ConfigMap', 'argocd/argocd-cm', { data: { 'application.instanceLabelKey': KEY } }),
  widget('shop/labels', {
    podLabels: { [KEY]: 'shop' },
    env: [{ valueFrom: { fieldRef: { fieldPath: `metadata.labels['${KEY}']` } } }],
  }),
  shard,
];

export const mentioning = [
  make('v1', 'ConfigMap', 'mon/rules', {
    data: {
      'rules.yaml': 'token: hunter2\r\nexpr: up{label_argocd_argoproj_io_instance="shop"}\n',
      selector: `${KEY}=shop`,
    },
  }),
  monitor('mon/targets', {
    targetLabels: [KEY],
    endpoints: [{ relabelings: [{ sourceLabels: ['__meta_kubernetes_service_label_argocd_argoproj_io_instance'] }] }],
  }),
  make('kyverno.io/v1', 'ClusterPolicy', 'require', {
    spec: { rules: [{ validate: { pattern: { metadata: { labels: { [KEY]: '?*' } } } } }] },
  }),
  widget('shop/script', {
    args: [`kubectl get svc -l ${KEY}=shop --token hunter2`],
    env: [{ name: 'PASSWORD', value: 'hunter2' }],
  }),
];

export const globalProjects = make('v1', 'ConfigMap', 'argocd/argocd-cm', {
  data: { globalProjects: dump([{ projectName: 'base', labelSelector: where('In', 'parent') }]) },
});

export const estate = [
  ...unlabelled,
  renamed,
  declared,
  ...cases.map(({ object }) => object),
  ...silent,
  ...mentioning,
];
