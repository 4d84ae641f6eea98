import { takeStock } from '../../steps/inventory.ts';
import { preflight } from '../../steps/preflight.ts';
import type { Migration, Run } from '../../steps/step.ts';
import { Interrupted } from '../common/errors.ts';
import { isKind, keyOf, refOf, type KubeObject } from '../common/kube-object.ts';
import { keepHeapSmall } from '../common/process.ts';
import { pluralise } from '../common/text.ts';
import { dig } from '../common/values.ts';
import type { Finding } from '../findings/finding.ts';
import { settingsOwner } from '../installation/apps.ts';
import { reachOf } from '../installation/inventory/objects.ts';
import { readCachedManifests, UNRENDERED } from '../installation/manifests.ts';
import { NOTIFICATIONS_NAME } from '../installation/notifications.ts';
import { mayBeOperated, rollingTemplateOf } from '../installation/operators/evidence.ts';
import { filterIn, isGatewayClass } from '../installation/operators/filters.ts';
import { definitionOf, findSchemaless } from '../installation/schemas.ts';
import { annotationsOf } from '../installation/selectors/mentions.ts';
import { podTemplateOf } from '../installation/selectors/ownership.ts';
import { bodyOf } from '../installation/selectors/path.ts';
import { maySpell } from '../installation/selectors/spelling.ts';
import type { Session } from '../installation/session.ts';
import { isPartOfArgoCd } from '../installation/workloads.ts';
import { execute } from '../machine/execute.ts';
import { showStep } from '../machine/runner.ts';
import { readOwners } from '../setting/whereabouts.ts';
import { resourceRef, type App } from '../tracking/app.ts';
import { isArgoManager } from '../tracking/difference.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { SKIP_RECONCILE } from '../tracking/settings.ts';
import { Redactor } from './redact.ts';
import { SNAPSHOT_VERSION, type Snapshot } from './snapshot.ts';

/** Reads the installation. It writes nothing to it, unless the session is asked to probe. */
export async function capture(session: Session): Promise<{ snapshot: Snapshot; migration: Migration }> {
  keepHeapSmall('copy');
  const copied = await copy(session);
  if (session.options.probe) copied.snapshot.probed = await probe(session);
  return copied;
}

/** Does what `audit --probe` does. It comes last, since the end of the machine winds the session up. */
async function probe(session: Session): Promise<Finding[]> {
  const { ending, error, run } = await execute(session, { mode: 'audit' });
  if (ending === 'failed') throw error;
  if (ending === 'interrupted' || !run) throw new Interrupted();
  return run.record.under('renders');
}

function copy(session: Session): Promise<{ snapshot: Snapshot; migration: Migration }> {
  return showStep(session, 'snapshot', async () => {
    const { snapshot, migration } = await read((await preflight.perform({ session })).made as Required<Run>);
    const objects = snapshot.clusters.reduce((sum, cluster) => sum + cluster.objects.length, 0);
    const summary = `${pluralise(migration.inventory.apps.length, 'app')} and ${pluralise(objects, 'object')} copied`;
    return { summary, snapshot, migration };
  });
}

async function read(run: Required<Run>) {
  const { installation, listed } = run;
  const { session } = installation;
  const { labelKey } = installation.settings;
  const owner = settingsOwner(installation, installation.settings, listed.apps);
  const owners = owner && (await readOwners(installation, owner.app, listed.apps));
  const sources = [owners?.application, owners?.parent].filter((application) => application !== undefined);
  const redactor = new Redactor(labelKey, sources);
  const claimed = new Set(
    listed.apps.flatMap((app) => app.resources.map((entry) => keyOf(resourceRef(app.cluster, entry)))),
  );
  const paused = new Set(listed.apps.filter((app) => app.paused).map(({ name }) => name));
  const objects = new Map(installation.clusters.map(({ name }) => [name, new Map<string, KubeObject>()]));
  const add = (cluster: string, object: KubeObject): void => {
    const key = keyOf(refOf(cluster, object));
    const isOwn = cluster === installation.clusters[0]?.name && object.metadata.namespace === installation.namespace;
    const needed = claimed.has(key) ? object : neededPartOf(object, labelKey, isOwn);
    if (!needed) return;
    const redacted = redactor.object(needed);
    const isPaused =
      object.kind === 'Application' && paused.has(`${object.metadata.namespace}/${object.metadata.name}`);
    objects.get(cluster)?.set(key, isPaused ? asPaused(redacted) : redacted);
  };
  // A snapshot needs the status of each Application too, so the scan has to list them again.
  listed.objects = undefined;
  const migration = await takeStock(run, { add });
  const { inventory } = migration;
  for (const { cluster, clusterSecrets } of inventory.neighbours) {
    for (const limit of clusterSecrets) {
      const [here, key] = [objects.get(cluster), keyOf(refOf(cluster, limit))];
      here?.set(key, { ...limit, ...here.get(key), data: limit.data });
    }
  }
  for (const schemaless of await findSchemaless(installation, inventory)) {
    const [{ cluster }, definition] = [schemaless, definitionOf(schemaless)];
    const [here, key] = [objects.get(cluster), keyOf(refOf(cluster, definition))];
    here?.set(key, { ...definition, ...here.get(key) });
  }

  const unrendered: string[] = [];
  const render = async (app: App): Promise<[string, KubeObject[]][]> => {
    const manifests = await readCachedManifests(installation, app);
    if (manifests === UNRENDERED) unrendered.push(app.name);
    return manifests.is === 'known'
      ? [[app.name, [...manifests.value.values()].map((one) => redactor.object(one))]]
      : [];
  };
  const rendered = (await session.map(inventory.apps, render, 'apps rendered')).flat();

  const clusters: Snapshot['clusters'] = [];
  for (const cluster of installation.clusters) {
    const api = inventory.clusters.includes(cluster) && reachOf(installation, cluster.name).api;
    clusters.push({
      name: cluster.name,
      server: cluster.server,
      connected: cluster.connected,
      namespaces: cluster.namespaces,
      clusterResources: cluster.clusterResources,
      context: cluster.context,
      kinds: api ? (await api.served.discover(cluster.name)).kinds : [],
      gaps: inventory.gaps.filter((gap) => gap.cluster === cluster.name).map(({ cluster: _, ...gap }) => gap),
      objects: [...(objects.get(cluster.name) ?? [])]
        .sort(([one], [other]) => (one < other ? -1 : 1))
        .map(([, object]) => object),
    });
  }
  const snapshot: Snapshot = {
    format: 'argocd-retrack/snapshot',
    version: SNAPSHOT_VERSION,
    takenAt: new Date(session.ports.clock.now() + installation.clockSkewMs).toISOString(),
    context: installation.context,
    server: installation.identity.server,
    namespace: installation.namespace,
    // The model needs a number, and the rehearsal finds out for itself that the server has not told it.
    argoVersion: installation.versionAssumed
      ? `v${installation.version.major}.${installation.version.minor}.0`
      : installation.versionText,
    core: installation.argo.core,
    clusters,
    manifests: Object.fromEntries([...rendered].sort(([one], [other]) => (one < other ? -1 : 1))),
    ...(unrendered.length > 0 && { unrendered: unrendered.sort() }),
  };
  return { snapshot, migration };
}

/** A snapshot has none of our cluster Secrets, so an app that is paused by its cluster's is copied as paused by itself. */
function asPaused(application: KubeObject): KubeObject {
  const { metadata } = application;
  return {
    ...application,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [SKIP_RECONCILE]: 'true' } },
  };
}

const MADE_BY_CONTROLLERS = new Set(['Pod', 'ReplicaSet', 'ControllerRevision', 'EndpointSlice']);

/** As much as any step could care about of an object that no app lists. `isOwn` is for Argo CD's own namespace. */
function neededPartOf(object: KubeObject, labelKey: string, isOwn: boolean): KubeObject | undefined {
  const ref = refOf('', object);
  const { labels, annotations, managedFields, ownerReferences = [] } = object.metadata;
  if (
    MADE_BY_CONTROLLERS.has(ref.kind) &&
    ownerReferences.some(({ apiVersion }) => /^(apps\/|batch\/)?v1$/.test(apiVersion))
  ) {
    return undefined;
  }
  const isOwned = ownerReferences.length > 0;
  const isMarked = annotations?.[TRACKING_ID] !== undefined || labels?.[labelKey] !== undefined;
  const whole =
    (ref.group === 'argoproj.io' && (!isOwned || ref.kind.startsWith('App'))) ||
    isKind(ref, '', 'Namespace') ||
    ['argocd-cm', NOTIFICATIONS_NAME].includes(ref.name) ||
    ref.name.endsWith('application-controller') ||
    // These show how long a render is cached, and whether a diff is.
    (isOwn && (isKind(ref, '', 'ConfigMap') || (ref.group === 'apps' && ref.name.endsWith('repo-server')))) ||
    (isOwn && ref.group === 'apps' && isPartOfArgoCd(object)) ||
    // The table of operators reads these although no app lists them.
    filterIn(object) !== undefined ||
    isGatewayClass(ref) ||
    // An owned object with a mark may only have inherited it. One that Argo CD has written may be in Git.
    (isMarked && (!isOwned || managedFields?.some(({ manager }) => isArgoManager(manager)))) ||
    maySpell(JSON.stringify(isOwned ? [annotationsOf(object), bodyOf(object)] : object), labelKey);
  if (whole) return object;
  if (!isOwned && !mayBeOperated(object)) return undefined;
  // The checks of operators ask who owns it, and what it and its pods have inherited.
  const { apiVersion, kind, metadata } = object;
  const inPods = dig(podTemplateOf(object), 'metadata');
  return {
    apiVersion,
    kind,
    metadata: isMarked || rollingTemplateOf(object) ? metadata : { ...metadata, managedFields: undefined },
    ...(inPods !== undefined && {
      spec: { template: { metadata: inPods, ...(rollingTemplateOf(object) && { spec: { containers: [] } }) } },
    }),
  };
}
