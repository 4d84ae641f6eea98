import { isKind, type GroupKind, type KubeObject } from '../../common/kube-object.ts';
import { dig } from '../../common/values.ts';
import { SHARED_KEY, TRACKING_ID } from '../../tracking/id.ts';
import type { KnownOperator, MarkChange, Rule } from './reaction.ts';

const inGroup = (group: string, ...kinds: string[]): string[] => kinds.map((kind) => `${kind}.${group}`);

/** These generators give a fixed value, or a token that expires and so has to be replaced all the time. */
const HARMLESS_GENERATORS: unknown[] = [
  'ACRAccessToken',
  'CloudsmithAccessToken',
  'ECRAuthorizationToken',
  'Fake',
  'GCRAccessToken',
  'GithubAccessToken',
  'MFA',
  'QuayAccessToken',
  'STSSessionToken',
];

function generates(source: unknown): boolean {
  const generator = dig(source, 'generatorRef');
  return Boolean(generator) && !HARMLESS_GENERATORS.includes(dig(generator, 'kind'));
}

const REGENERATES: Rule = {
  when({ apiVersion, spec }) {
    const policy = dig(spec, 'refreshPolicy');
    const interval = dig(spec, 'refreshInterval');
    // Before 0.11 a change was answered even with an interval of 0. No such release serves v1.
    const never = apiVersion.endsWith('/v1') && typeof interval === 'string' && /^0[^1-9]*$/.test(interval);
    if (policy === 'CreatedOnce' || (never && policy !== 'OnChange')) return false;
    if (dig(spec, 'target', 'immutable') === true || dig(spec, 'target', 'creationPolicy') === 'None') return false;
    return [dig(spec, 'dataFrom')].flat().some((entry) => generates(dig(entry, 'sourceRef')));
  },
  harm: 'data',
  effect: 'replace the generated values in its Secret',
  fix: 'In Git, set `spec.refreshPolicy: CreatedOnce` on it, and sync. That keeps the present values and ends their scheduled renewal. It takes External Secrets 0.16 or later.',
};

const PUSHES_ANEW: Rule = {
  when: ({ spec }) => generates(dig(spec, 'selector')) && dig(spec, 'updatePolicy') !== 'IfNotExists',
  harm: 'data',
  effect: 'generate new values and overwrite those in the secret store',
  fix: 'In Git, set `spec.updatePolicy: IfNotExists` on it, and sync. That keeps the present values and ends their scheduled renewal.',
};

const ROLLS = { harm: 'restart', effect: 'restart its pods' } as const;

const hasPods = ({ spec }: KubeObject): boolean => dig(spec, 'mode') !== 'sidecar';

const ECK_ANNOTATIONS = 'eck.k8s.alpha.elastic.co/propagate-annotations';
const ECK_LABELS = 'eck.k8s.alpha.elastic.co/propagate-labels';

const listedIn =
  (annotation: string) =>
  ({ metadata }: KubeObject, { key }: MarkChange): boolean => {
    const list = metadata.annotations?.[annotation]?.trim() ?? '';
    return list === '*' || list.split(',').some((entry) => entry.trim() === key);
  };

const inherits =
  (map: 'labels' | 'annotations'): Rule['when'] =>
  ({ spec }) =>
    dig(spec, 'infrastructure', map) === undefined;

/** OpenShift's own controller of gateways is Istio too. */
const ISTIO = /^(istio(?!\.io\/unmanaged)|openshift\.io\/gateway-controller)/;
const INFRASTRUCTURE =
  "In Git, give it `spec.infrastructure.annotations` and `spec.infrastructure.labels`, and sync. Istio then copies only those. Repeat there the Gateway's own annotations and labels as the cluster has them, the tracking label too, and no pod restarts.";

const SEALED = 'sealedsecrets.bitnami.com';

/** What operators do when the id or the tracking label of one of their objects changes. A kind has one row at most. */
export const KNOWN_OPERATORS: KnownOperator[] = [
  {
    operator: 'External Secrets',
    version: '2.9.0',
    sources: [
      'pkg/controllers/externalsecret/externalsecret_controller.go',
      'pkg/controllers/externalsecret/externalsecret_controller_template.go',
    ],
    kinds: ['ExternalSecret.external-secrets.io'],
    otherwise: 'at most reads the secret store again, and copies metadata to the Secret',
    stamp: REGENERATES,
    label: REGENERATES,
    copies: {
      group: '',
      kind: 'Secret',
      onto({ metadata, spec }) {
        const target = (field: string): unknown => dig(spec, 'target', field);
        if (target('template') || target('manifest') || target('creationPolicy') === 'None') return undefined;
        const name = target('name');
        return typeof name === 'string' && name ? name : metadata.name;
      },
      fix: 'In Git, give the ExternalSecret `spec.target.template: {engineVersion: v2}`, and sync. With a template it copies only the labels and annotations under `template.metadata`, so list there any that the Secret needs.',
    },
    reads: [
      ['spec', 'refreshPolicy'],
      ['spec', 'refreshInterval'],
      ['spec', 'target', 'name'],
      ['spec', 'target', 'creationPolicy'],
      ['spec', 'dataFrom', 'sourceRef', 'generatorRef', 'kind'],
    ],
  },
  {
    operator: 'External Secrets',
    version: '2.9.0',
    sources: ['pkg/controllers/pushsecret/pushsecret_controller.go'],
    kinds: ['PushSecret.external-secrets.io'],
    otherwise: 'pushes to the secret store again',
    stamp: PUSHES_ANEW,
    label: PUSHES_ANEW,
    reads: [
      ['spec', 'updatePolicy'],
      ['spec', 'selector', 'generatorRef', 'kind'],
    ],
  },
  {
    operator: 'External Secrets',
    version: '2.9.0',
    sources: ['pkg/controllers/clusterexternalsecret/clusterexternalsecret_controller.go'],
    kinds: ['ClusterExternalSecret.external-secrets.io'],
    otherwise: 'passes neither mark on to the ExternalSecrets',
  },
  {
    operator: 'OpenTelemetry Operator',
    version: '0.158.0',
    sources: [
      'internal/manifests/manifestutils/annotations.go',
      'internal/manifests/manifestutils/labels.go',
      'internal/manifests/targetallocator/annotations.go',
      'internal/manifests/opampbridge/annotations.go',
      'internal/manifests/mutate.go',
    ],
    kinds: inGroup('opentelemetry.io', 'OpenTelemetryCollector', 'TargetAllocator', 'OpAMPBridge'),
    otherwise: 'never takes a label or an annotation out of a pod template',
    stamp: {
      ...ROLLS,
      when: (object, { added }) => added && hasPods(object),
      unlessFilteredBy: {
        deployment: 'opentelemetry-operator',
        flag: '--annotations-filter',
        variable: 'ANNOTATIONS_FILTER',
      },
      fix: 'Add `--annotations-filter=argocd.argoproj.io/.*` and `--annotations-filter=kubectl.kubernetes.io/last-applied-configuration` to the arguments of the operator.',
    },
    label: {
      ...ROLLS,
      when: (object, { added, key }) => added && key !== SHARED_KEY && hasPods(object),
      byCopyingLabel: true,
    },
    reads: [['spec', 'mode']],
  },
  {
    operator: 'Strimzi',
    version: '1.2.0',
    sources: [
      'operator-common/src/main/java/io/strimzi/operator/common/model/Labels.java',
      'cluster-operator/src/main/java/io/strimzi/operator/cluster/model/WorkloadUtils.java',
      'cluster-operator/src/main/java/io/strimzi/operator/cluster/model/PodRevision.java',
    ],
    kinds: inGroup('kafka.strimzi.io', 'Kafka', 'KafkaNodePool', 'KafkaConnect', 'KafkaMirrorMaker2', 'KafkaBridge'),
    otherwise: 'copies no annotation to pods, and no label that it is set to exclude',
    label: {
      ...ROLLS,
      when: (_object, { key }) => !/^app\.kubernetes\.io\/(?!part-of)/.test(key),
      byCopyingLabel: true,
    },
  },
  {
    operator: 'ECK',
    version: '3.5.0',
    sources: [
      'pkg/controller/common/annotation/metadata_propagation.go',
      'pkg/controller/elasticsearch/nodespec/podspec.go',
      'pkg/controller/kibana/pod.go',
    ],
    kinds: [
      'Elasticsearch.elasticsearch.k8s.elastic.co',
      'Kibana.kibana.k8s.elastic.co',
      'ApmServer.apm.k8s.elastic.co',
      'EnterpriseSearch.enterprisesearch.k8s.elastic.co',
      'Beat.beat.k8s.elastic.co',
      'Agent.agent.k8s.elastic.co',
      'ElasticMapsServer.maps.k8s.elastic.co',
      'Logstash.logstash.k8s.elastic.co',
    ],
    otherwise: 'copies only the labels and annotations that an object asks it to',
    stamp: {
      ...ROLLS,
      when: listedIn(ECK_ANNOTATIONS),
      fix: `In Git, make ${ECK_ANNOTATIONS} list by name the annotations that it copies today and no other, and sync.`,
    },
    label: { ...ROLLS, when: listedIn(ECK_LABELS) },
    reads: [
      ['metadata', 'annotations', ECK_ANNOTATIONS],
      ['metadata', 'annotations', ECK_LABELS],
    ],
  },
  {
    operator: 'Istio',
    version: '1.30.3',
    sources: ['pilot/pkg/config/kube/gatewaycommon/deploymentcontroller.go'],
    kinds: ['Gateway.gateway.networking.k8s.io'],
    sharesKinds: true,
    otherwise: 'copies only what `spec.infrastructure` lists',
    stamp: { ...ROLLS, when: inherits('annotations'), onlyForClass: ISTIO, fix: INFRASTRUCTURE },
    label: { ...ROLLS, when: inherits('labels'), onlyForClass: ISTIO, fix: INFRASTRUCTURE },
    reads: [['spec', 'gatewayClassName']],
  },
  {
    operator: 'Opstree Redis Operator',
    version: '0.26.0',
    sources: ['internal/k8sutils/labels.go', 'internal/k8sutils/statefulset.go'],
    kinds: inGroup('redis.redis.opstreelabs.in', 'Redis', 'RedisCluster', 'RedisReplication', 'RedisSentinel'),
    otherwise: 'leaves out the annotations that an object tells it to ignore',
    stamp: {
      ...ROLLS,
      when: ({ spec }) => ![dig(spec, 'kubernetesConfig', 'ignoreAnnotations')].flat().includes(TRACKING_ID),
      fix: `In Git, add ${TRACKING_ID} to its \`spec.kubernetesConfig.ignoreAnnotations\`, and sync.`,
    },
    label: { ...ROLLS, when: () => true },
    reads: [['spec', 'kubernetesConfig', 'ignoreAnnotations']],
  },
  {
    operator: 'Sealed Secrets',
    version: '0.40.0',
    sources: ['pkg/controller/controller.go', 'pkg/apis/sealedsecrets/v1alpha1/sealedsecret_expansion.go'],
    kinds: ['SealedSecret.bitnami.com'],
    otherwise: 'unseals nothing for a change of metadata',
    copies: {
      group: '',
      kind: 'Secret',
      onto: ({ metadata, spec }) =>
        dig(spec, 'template', 'metadata', 'annotations', TRACKING_ID) ? undefined : metadata.name,
      erasesIf: ({ metadata: { annotations = {}, ownerReferences = [] } }) =>
        annotations[`${SEALED}/patch`] !== 'true' &&
        (annotations[`${SEALED}/managed`] === 'true' || ownerReferences.some(({ kind }) => kind === 'SealedSecret')),
      fix: `In Git, give the Secret the annotation \`${SEALED}/patch: "true"\`, and sync. The controller then merges into it, so a key that you take out of the SealedSecret stays in the Secret.`,
    },
  },
  {
    operator: 'KEDA',
    version: '2.20.2',
    sources: ['pkg/scaling/executor/scale_jobs.go', 'controllers/keda/scaledjob_controller.go'],
    kinds: ['ScaledJob.keda.sh'],
    otherwise: 'copies metadata to the Jobs that it starts anyway, and ends none for that',
    harmlessKinds: ['Job.batch'],
  },
  {
    operator: 'Prometheus Operator',
    version: '0.93.0',
    sources: [
      'pkg/prometheus/server/statefulset.go',
      'pkg/prometheus/agent/statefulset.go',
      'pkg/alertmanager/statefulset.go',
      'pkg/thanos/statefulset.go',
    ],
    kinds: inGroup('monitoring.coreos.com', 'Prometheus', 'PrometheusAgent', 'Alertmanager', 'ThanosRuler'),
    otherwise: 'copies metadata to the StatefulSet, but not to its pod template',
  },
  {
    operator: 'CloudNativePG',
    version: '1.30.0',
    sources: ['pkg/reconciler/instance/metadata.go', 'internal/controller/cluster_upgrade.go'],
    kinds: ['Cluster.postgresql.cnpg.io'],
    otherwise: 'patches any metadata that it is set to pass on into the running pods, with no restart',
  },
  {
    operator: 'Knative Serving',
    version: '1.23.0',
    sources: [
      'pkg/reconciler/service/resources/configuration.go',
      'pkg/reconciler/configuration/resources/revision.go',
    ],
    kinds: inGroup('serving.knative.dev', 'Service', 'Configuration'),
    otherwise: 'copies metadata to the Configuration, and makes a Revision only for a changed spec',
  },
  {
    operator: 'Crossplane',
    version: '2.3.4',
    sources: ['apis/apiextensions/v1/composition_hash.go', 'internal/controller/apiextensions/composition/revision.go'],
    kinds: ['Composition.apiextensions.crossplane.io'],
    otherwise: 'makes a new CompositionRevision, which composes the same resources as the last',
    harmlessKinds: ['CompositionRevision.apiextensions.crossplane.io'],
  },
  {
    operator: 'cert-manager',
    version: '1.21.1',
    sources: ['internal/controller/certificates/policies/policies.go'],
    kinds: ['Certificate.cert-manager.io'],
    otherwise: 'issues no certificate for a change of metadata',
  },
  {
    operator: 'Argo Rollouts',
    version: '1.9.1',
    sources: ['utils/hash/hash.go', 'utils/annotations/annotations.go'],
    kinds: ['Rollout.argoproj.io'],
    otherwise: 'copies annotations to the ReplicaSet, and starts a rollout only for a changed pod template',
  },
];

const BY_KIND = new Map(KNOWN_OPERATORS.flatMap((row) => row.kinds.map((kind) => [kind, row] as const)));

const ERASERS = KNOWN_OPERATORS.filter(({ copies }) => copies?.erasesIf);

/** The operators that would replace all of this object's annotations, given an object of theirs that names it. */
export const erasersOf = (ref: GroupKind, object: KubeObject): string[] =>
  ERASERS.flatMap(({ operator, copies }) =>
    copies && isKind(ref, copies.group, copies.kind) && copies.erasesIf?.(object) ? operator : [],
  );

export function operatorOf({ group, kind }: { group: string; kind: string }): KnownOperator | undefined {
  return BY_KIND.get(`${kind}.${group}`);
}
