import { fitsAny } from '../../common/label-selector.ts';
import {
  admissionRules,
  affinityTerm,
  anywhere,
  chosenNamespaces,
  gatekeeperMatch,
  kindsOf,
  kyvernoOwnResources,
  kyvernoResources,
  monitoredNamespaces,
  ownNamespace,
  prometheusResource,
  veleroContents,
  type Scope,
} from './scopes.ts';

/**
 * Who holds a selector (`group/Kind`), where (field names joined by dots, without list positions), and what it chooses
 * from. Spaces part alternatives and `*` stands for anything. The first row that fits is used.
 */
type Row = [holders: string, paths: string, scope: Scope];

const PODS = kindsOf('', 'Pod');
const NAMESPACES = anywhere(kindsOf('', 'Namespace'));
const NODES = anywhere(kindsOf('', 'Node'));
const VOLUMES = anywhere(kindsOf('', 'PersistentVolume'));
const SERVICES = kindsOf('', 'Service');
const MESH_WORKLOADS = [...PODS, ...kindsOf('networking.istio.io', 'WorkloadEntry')];
/** These select among manifests while Kustomize builds them, before Argo CD adds its label. */
const NO_LIVE_OBJECT = anywhere([]);

/** Controllers that copy their `spec` into the objects that they make, and never their own labels into a selector. */
const WORKLOADS =
  'apps/Deployment apps/StatefulSet apps/DaemonSet apps/ReplicaSet batch/Job batch/CronJob /ReplicationController ' +
  'argoproj.io/Rollout apps.openshift.io/DeploymentConfig';
const ADMISSION = 'admissionregistration.k8s.io/* policies.kyverno.io/*';
const AFFINITY = '*.podAffinity.*.labelSelector *.podAntiAffinity.*.labelSelector';
const NETWORK_POLICIES = 'networking.k8s.io/NetworkPolicy networking.k8s.aws/ApplicationNetworkPolicy';
const CLUSTER_NETWORK_POLICIES = 'policy.networking.k8s.io/* networking.k8s.aws/Cluster*';
const GATEKEEPER = 'constraints.gatekeeper.sh/* mutations.gatekeeper.sh/*';

const REPLICATE_TO = 'replicator.v1.mittwald.de/replicate-to-matching';

export const SELECTOR_ANNOTATIONS = [REPLICATE_TO];

const ROWS: Row[] = [
  // Parts of a pod or volume spec mean the same in whatever embeds them, though that may put its pods anywhere.
  [`${WORKLOADS} /Pod`, AFFINITY, affinityTerm],
  [`${WORKLOADS} /Pod`, '*.topologySpreadConstraints.labelSelector', ownNamespace(PODS)],
  ['*', `${AFFINITY} *.topologySpreadConstraints.labelSelector`, anywhere(PODS)],
  ['*', '*.podAffinity.*.namespaceSelector *.podAntiAffinity.*.namespaceSelector', NAMESPACES],
  ['*', '*.nodeSelector *.nodeSelectorTerms *.nodeAffinity.*.preference', NODES],
  ['*', '*.volumeClaimTemplates.spec.selector *.volumeClaimTemplate.spec.selector', VOLUMES],

  // Kubernetes
  [`${WORKLOADS} /Service policy/PodDisruptionBudget`, 'spec.selector', ownNamespace(PODS)],
  ['batch/CronJob', 'spec.jobTemplate.spec.selector', ownNamespace(PODS)],
  ['/PersistentVolumeClaim', 'spec.selector', VOLUMES],
  [NETWORK_POLICIES, '*.podSelector', chosenNamespaces(PODS)],
  [NETWORK_POLICIES, '*.namespaceSelector', NAMESPACES],
  [CLUSTER_NETWORK_POLICIES, '*.podSelector', chosenNamespaces(PODS)],
  [CLUSTER_NETWORK_POLICIES, '*.namespaces *.namespaceSelector', NAMESPACES],
  [
    'rbac.authorization.k8s.io/ClusterRole',
    'aggregationRule.clusterRoleSelectors',
    anywhere(kindsOf('rbac.authorization.k8s.io', 'ClusterRole')),
  ],
  [ADMISSION, '*.objectSelector', admissionRules],
  [ADMISSION, '*.namespaceSelector', NAMESPACES],
  [ADMISSION, 'spec.paramRef.selector', anywhere()],

  // Prometheus Operator, and Azure's copy of its kinds
  ['*monitoring.coreos.com/ServiceMonitor', 'spec.selector', monitoredNamespaces(SERVICES)],
  ['*monitoring.coreos.com/PodMonitor', 'spec.selector', monitoredNamespaces(PODS)],
  [
    'monitoring.coreos.com/Probe',
    'spec.targets.ingress.selector',
    monitoredNamespaces(kindsOf('networking.k8s.io', 'Ingress')),
  ],
  ['monitoring.coreos.com/*', 'spec.*NamespaceSelector', NAMESPACES],
  [
    'monitoring.coreos.com/*',
    'spec.serviceMonitorSelector spec.podMonitorSelector spec.probeSelector spec.scrapeConfigSelector ' +
      'spec.ruleSelector spec.alertmanagerConfigSelector',
    prometheusResource,
  ],

  // Other collectors of metrics and logs
  ['operator.victoriametrics.com/VMServiceScrape', 'spec.selector', monitoredNamespaces(SERVICES)],
  ['operator.victoriametrics.com/VMPodScrape', 'spec.selector', monitoredNamespaces(PODS)],
  ['operator.victoriametrics.com/VMNodeScrape', 'spec.selector', NODES],
  ['monitoring.googleapis.com/*PodMonitoring monitoring.grafana.com/PodLogs', 'spec.selector', anywhere(PODS)],
  ['logging.banzaicloud.io/*Flow', 'spec.match.select.labels spec.match.exclude.labels', anywhere(PODS)],
  ['logging.banzaicloud.io/ClusterFlow', 'spec.match.*.namespace_labels', NAMESPACES],

  // Other pod selectors
  ['keda.sh/ScaledObject keda.sh/ScaledJob', 'spec.triggers.metadata.podSelector', ownNamespace(PODS)],
  ['keda.sh/ScaledJob', 'spec.jobTargetRef.selector', ownNamespace(PODS)],
  [
    'policy.linkerd.io/Server vpcresources.k8s.aws/SecurityGroupPolicy networking.k8s.aws/PolicyEndpoint',
    'spec.podSelector',
    ownNamespace(PODS),
  ],
  ['argoproj.io/Rollout argoproj.io/Experiment', '*.templates.selector', ownNamespace(PODS)],
  ['argoproj.io/*Workflow*', '*.podGC.labelSelector *.podDisruptionBudget.selector', ownNamespace(PODS)],

  // Istio, whose resources apply to the whole mesh from a root namespace that may have any name
  ['networking.istio.io/*', 'spec.subsets.labels *.match.sourceLabels', anywhere(MESH_WORKLOADS)],
  ['*.istio.io/*', 'spec.selector spec.workloadSelector spec.workloadSelector.labels', anywhere(MESH_WORKLOADS)],
  ['install.istio.io/IstioOperator', '*.discoverySelectors', NAMESPACES],

  // Gateway API
  ['gateway.networking.k8s.io/* gateway.networking.x-k8s.io/*', '*.namespaces.selector', NAMESPACES],

  // Cilium, whose keys are read in cilium.ts
  ['cilium.io/*', '*.endpointSelector *.localEndpointSelector', ownNamespace(PODS)],
  ['cilium.io/*', '*.fromEndpoints *.toEndpoints *.fromRequires *.toRequires *.podSelector', anywhere(PODS)],
  ['cilium.io/*', '*.k8sServiceSelector.selector *.serviceSelector', anywhere(SERVICES)],
  ['cilium.io/*', '*.namespaceSelector', NAMESPACES],
  ['cilium.io/*', '*.fromNodes *.toNodes', NODES],

  // Kyverno and Gatekeeper
  ['kyverno.io/Policy kyverno.io/CleanupPolicy', '*.resources.selector', kyvernoOwnResources],
  ['kyverno.io/*', '*.resources.selector', kyvernoResources],
  ['kyverno.io/*', '*.cloneList.selector *.targets.selector', anywhere()],
  [`kyverno.io/* ${GATEKEEPER}`, '*.namespaceSelector', NAMESPACES],
  [GATEKEEPER, 'spec.match.labelSelector', gatekeeperMatch],

  // Velero
  ['velero.io/Backup velero.io/Restore velero.io/Schedule', '*.labelSelector *.orLabelSelectors', veleroContents],

  // Argo CD and Flux
  ['argoproj.io/ApplicationSet', 'spec.generators*.clusters.selector', anywhere(kindsOf('', 'Secret'))],
  ['argoproj.io/ApplicationSet', '*.clusterDecisionResource.labelSelector', anywhere()],
  [
    'argoproj.io/ApplicationSet',
    'spec.strategy.rollingSync.steps',
    ownNamespace(kindsOf('argoproj.io', 'Application')),
  ],
  ['/ConfigMap', 'data.globalProjects.labelSelector', ownNamespace(kindsOf('argoproj.io', 'AppProject'))],
  ['/ConfigMap', 'data.subscriptions.selector', anywhere(kindsOf('argoproj.io', 'Application'))],
  [
    'argoproj.io/Application* helm.toolkit.fluxcd.io/HelmRelease',
    '*.kustomize.patches*.target.*Selector',
    NO_LIVE_OBJECT,
  ],
  ['kustomize.toolkit.fluxcd.io/Kustomization', 'spec.patches*.target.*Selector', NO_LIVE_OBJECT],

  // Annotations, which are read as selectors only if SELECTOR_ANNOTATIONS lists them
  ['*', `metadata.annotations.${REPLICATE_TO}`, NAMESPACES],
];

const TABLE = ROWS.map(([holders, paths, scope]) => ({ holders: holders.split(' '), paths: paths.split(' '), scope }));
const WORKLOAD_KINDS = new Set(WORKLOADS.split(' '));

/** What the selector at these fields of this kind chooses from; undefined where the table does not say. */
export function scopeOf({ group, kind }: { group: string; kind: string }, fields: string[]): Scope | undefined {
  const [holder, path] = [`${group}/${kind}`, fields.join('.')];
  return TABLE.find(({ holders, paths }) => fitsAny(holders, holder) && fitsAny(paths, path))?.scope;
}

/** Whether this is a selector that is applied to no object in a cluster. */
export function choosesNothingLive(holder: { group: string; kind: string }, fields: string[]): boolean {
  return scopeOf(holder, fields) === NO_LIVE_OBJECT;
}

export function isWorkload({ group, kind }: { group: string; kind: string }): boolean {
  return WORKLOAD_KINDS.has(`${group}/${kind}`);
}

export function hasImmutableSelector({ group, kind }: { group: string; kind: string }): boolean {
  return (group === 'apps' || group === 'batch') && kind !== 'CronJob' && isWorkload({ group, kind });
}

/** In these API groups, a map of labels selects other objects instead of setting labels. */
export function isPolicy({ group }: { group: string }): boolean {
  return fitsAny(['kyverno.io', '*.kyverno.io', '*.gatekeeper.sh'], group);
}
