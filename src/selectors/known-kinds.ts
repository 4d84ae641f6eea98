import {
  admissionRules,
  affinityTerm,
  anywhere,
  chosenNamespaces,
  gatekeeperMatch,
  kindsOf,
  kyvernoResources,
  meshWorkloads,
  monitoredNamespaces,
  ownNamespace,
  prometheusResource,
  veleroContents,
  type Scope,
} from './scopes.ts';
import { fitsAny } from './selector.ts';

/**
 * Who holds a selector (`group/Kind`), where (field names joined by dots, without list positions), and what it chooses
 * from. Spaces part alternatives and `*` stands for anything. The first row that fits is used.
 */
type Row = [holders: string, paths: string, scope: Scope];

const PODS = kindsOf('', 'Pod');
const NAMESPACES = anywhere(kindsOf('', 'Namespace'));
const NODES = anywhere(kindsOf('', 'Node'));
const VOLUMES = anywhere(kindsOf('', 'PersistentVolume'));
const APPLICATIONS = kindsOf('argoproj.io', 'Application');

/** Controllers that copy their `spec` into the objects that they make, and never their own labels into a selector. */
const WORKLOADS =
  'apps/Deployment apps/StatefulSet apps/DaemonSet apps/ReplicaSet batch/Job batch/CronJob /ReplicationController ' +
  'argoproj.io/Rollout apps.openshift.io/DeploymentConfig';
const ADMISSION = 'admissionregistration.k8s.io/* policies.kyverno.io/*';
const GATEKEEPER = 'constraints.gatekeeper.sh/* mutations.gatekeeper.sh/*';

const ROWS: Row[] = [
  // Parts of a pod or volume spec mean the same in whatever embeds them.
  ['*', '*.podAffinity.*.labelSelector *.podAntiAffinity.*.labelSelector', affinityTerm],
  ['*', '*.podAffinity.*.namespaceSelector *.podAntiAffinity.*.namespaceSelector', NAMESPACES],
  ['*', '*.topologySpreadConstraints.labelSelector', ownNamespace(PODS)],
  ['*', '*.nodeSelector *.nodeSelectorTerms *.nodeAffinity.*.preference', NODES],
  ['*', '*.volumeClaimTemplates.spec.selector *.volumeClaimTemplate.spec.selector', VOLUMES],

  // Kubernetes
  [`${WORKLOADS} /Service policy/PodDisruptionBudget`, 'spec.selector', ownNamespace(PODS)],
  ['batch/CronJob', 'spec.jobTemplate.spec.selector', ownNamespace(PODS)],
  ['/PersistentVolumeClaim', 'spec.selector', VOLUMES],
  ['networking.k8s.io/NetworkPolicy', '*.podSelector', chosenNamespaces(PODS)],
  ['networking.k8s.io/NetworkPolicy', '*.namespaceSelector', NAMESPACES],
  ['policy.networking.k8s.io/*', '*.podSelector', chosenNamespaces(PODS)],
  ['policy.networking.k8s.io/*', '*.namespaces *.namespaceSelector', NAMESPACES],
  [
    'rbac.authorization.k8s.io/ClusterRole',
    'aggregationRule.clusterRoleSelectors',
    anywhere(kindsOf('rbac.authorization.k8s.io', 'ClusterRole')),
  ],
  [ADMISSION, '*.objectSelector', admissionRules],
  [ADMISSION, '*.namespaceSelector', NAMESPACES],
  [ADMISSION, 'spec.paramRef.selector', anywhere()],

  // Prometheus Operator
  ['monitoring.coreos.com/ServiceMonitor', 'spec.selector', monitoredNamespaces(kindsOf('', 'Service'))],
  ['monitoring.coreos.com/PodMonitor', 'spec.selector', monitoredNamespaces(PODS)],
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

  // Istio
  ['networking.istio.io/Gateway', 'spec.selector', anywhere(PODS)],
  ['networking.istio.io/*', 'spec.subsets.labels *.match.sourceLabels', anywhere(PODS)],
  ['*.istio.io/*', 'spec.selector spec.workloadSelector spec.workloadSelector.labels', meshWorkloads],
  ['install.istio.io/IstioOperator', '*.discoverySelectors', NAMESPACES],

  // Gateway API
  ['gateway.networking.k8s.io/* gateway.networking.x-k8s.io/*', '*.namespaces.selector', NAMESPACES],

  // Cilium, whose keys are read in cilium.ts
  ['cilium.io/*', '*.endpointSelector', ownNamespace(PODS)],
  ['cilium.io/*', '*.fromEndpoints *.toEndpoints *.fromRequires *.toRequires *.podSelector', anywhere(PODS)],
  ['cilium.io/*', '*.k8sServiceSelector.selector *.serviceSelector', anywhere(kindsOf('', 'Service'))],
  ['cilium.io/*', '*.namespaceSelector', NAMESPACES],
  ['cilium.io/*', '*.fromNodes *.toNodes', NODES],

  // Kyverno and Gatekeeper
  ['kyverno.io/*', '*.resources.selector', kyvernoResources],
  ['kyverno.io/*', '*.cloneList.selector *.targets.selector', anywhere()],
  [`kyverno.io/* ${GATEKEEPER}`, '*.namespaceSelector', NAMESPACES],
  [GATEKEEPER, 'spec.match.labelSelector', gatekeeperMatch],

  // Velero
  ['velero.io/Backup velero.io/Restore velero.io/Schedule', '*.labelSelector *.orLabelSelectors', veleroContents],

  // Argo CD
  ['argoproj.io/ApplicationSet', 'spec.generators*.clusters.selector', anywhere(kindsOf('', 'Secret'))],
  ['argoproj.io/ApplicationSet', '*.clusterDecisionResource.labelSelector', anywhere()],
  ['argoproj.io/ApplicationSet', 'spec.strategy.rollingSync.steps', ownNamespace(APPLICATIONS)],
  ['/ConfigMap', 'data.globalProjects.labelSelector', anywhere(APPLICATIONS)],
];

const TABLE = ROWS.map(([holders, paths, scope]) => ({ holders: holders.split(' '), paths: paths.split(' '), scope }));
const WORKLOAD_KINDS = new Set(WORKLOADS.split(' '));

/** What the selector at these fields of this kind chooses from; undefined where the table does not say. */
export function scopeOf({ group, kind }: { group: string; kind: string }, fields: string[]): Scope | undefined {
  const [holder, path] = [`${group}/${kind}`, fields.join('.')];
  return TABLE.find(({ holders, paths }) => fitsAny(holders, holder) && fitsAny(paths, path))?.scope;
}

export function isWorkload({ group, kind }: { group: string; kind: string }): boolean {
  return WORKLOAD_KINDS.has(`${group}/${kind}`);
}

export function hasImmutableSelector({ group, kind }: { group: string; kind: string }): boolean {
  return (group === 'apps' || group === 'batch') && kind !== 'CronJob' && isWorkload({ group, kind });
}

/** In these groups a map of labels is a demand on other objects, not a template. */
export function isPolicy({ group }: { group: string }): boolean {
  return fitsAny(['kyverno.io', '*.kyverno.io', '*.gatekeeper.sh'], group);
}
