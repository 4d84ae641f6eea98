import { APP_PROJECT, APPLICATION, CONFIG_MAP, IN_CLUSTER, NAMESPACE, type Kind } from '../../cluster/ports.ts';
import { groupOf, keyOf, refOf, type KubeObject, type Metadata, type StringMap } from '../../common/kube-object.ts';
import { patchedObject } from '../../rehearsal/memory-kube.ts';
import { Controller } from '../../rehearsal/model/controller.ts';
import { World, type Repository } from '../../rehearsal/world.ts';
import type { Application, Operation } from '../../tracking/application.ts';
import { REFRESH } from '../../tracking/id.ts';
import { LABEL_KEY_KEY, METHOD_KEY } from '../../tracking/settings.ts';

export const LABEL_KEY = 'argocd.argoproj.io/instance';

export interface AppPlan extends Partial<Repository> {
  spec?: Application['spec'];
  annotations?: StringMap;
  /** Helm renders it, as it does any app that is `random`. */
  helm?: boolean;
  /** False leaves it never synced. */
  synced?: boolean;
}

/** A manifest. `path` is `namespace/name`, or a bare name for a cluster-scoped object. */
export function manifest(
  apiVersion: string,
  kind: string,
  path: string,
  body: object = {},
  metadata: Partial<Metadata> = {},
): KubeObject {
  const [name = '', namespace] = path.split('/').reverse();
  return { apiVersion, kind, metadata: { name, ...(namespace && { namespace }), ...metadata }, ...body };
}

/** An installation in memory with no apps yet, and the model's controller to deploy them. */
export function emptyInstallation(settings: StringMap = {}, argoVersion = 'v3.4.3'): Controller {
  const data = { [METHOD_KEY]: 'label', [LABEL_KEY_KEY]: LABEL_KEY, ...settings };
  const objects = [
    manifest('v1', 'Namespace', 'argocd'),
    manifest('v1', 'ConfigMap', 'argocd/argocd-cm', { data }),
    manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: {} }),
  ];
  const kinds = [NAMESPACE, CONFIG_MAP, APPLICATION, APP_PROJECT];
  const world = new World({
    takenAt: new Date().toISOString(),
    context: 'demo',
    server: 'in memory',
    namespace: 'argocd',
    argoVersion,
    core: false,
    clusters: [{ ...IN_CLUSTER, connected: true, context: 'demo', kinds, gaps: [], objects }],
    repositories: {},
    observed: {},
  });
  return new Controller(world, Date.now);
}

export function addApp(
  controller: Controller,
  name: string,
  { spec, annotations, helm, synced = true, ...repository }: AppPlan,
): void {
  const { world } = controller;
  const source = { repoURL: 'https://git.example.com/deploy.git', path: name };
  const whole = { project: 'default', source, destination: { server: IN_CLUSTER.server, namespace: name }, ...spec };
  const status = {
    controllerNamespace: 'argocd',
    sourceType: helm || repository.random ? 'Helm' : 'Directory',
    health: { status: 'Healthy' },
  };
  const operation = synced && { operation: cliOperation(whole, repository.revision ?? '1') };
  for (const object of repository.manifests ?? []) serveKind(world, object);
  world.state.repositories[`argocd/${name}`] = { hooks: [], revision: '1', ...repository };
  const body = { spec: whole, status, ...operation };
  world.put(world.hub, manifest('argoproj.io/v1alpha1', 'Application', `argocd/${name}`, body, { annotations }));
  controller.settle();
}

/** What Argo CD's API server writes for `argocd app sync`. */
export function cliOperation({ source, sources, syncPolicy }: Application['spec'], revision: string): Operation {
  const pinned = sources ? { sources, revisions: sources.map(() => revision) } : { source, revision };
  return { sync: { ...pinned, syncOptions: syncPolicy?.syncOptions, syncStrategy: { hook: {} } } };
}

/** A commit, which Argo CD notices at once. Without manifests, the app fails to render. */
export function commit(
  controller: Controller,
  name: string,
  change: (manifests: KubeObject[]) => KubeObject[] | undefined,
): void {
  const { world } = controller;
  const repository = world.state.repositories[`argocd/${name}`];
  const ref = world.applicationRef(`argocd/${name}`);
  if (!repository || !world.get(ref)) return;
  repository.manifests = change(repository.manifests ?? []);
  repository.revision = String(Number(repository.revision) + 1);
  for (const object of repository.manifests ?? []) {
    serveKind(world, object);
    delete world.state.observed[keyOf(refOf(world.hub, object))];
  }
  const webhook = { metadata: { annotations: { [REFRESH]: 'normal' } } };
  world.put(world.hub, patchedObject(world, ref, webhook, 'argocd-server'));
  controller.settle();
}

/** What a person does with kubectl: a patch of the object, or its creation if it is not there. */
export function byHand(controller: Controller, object: KubeObject): void {
  const { world } = controller;
  const ref = refOf(world.hub, object);
  serveKind(world, object);
  world.put(world.hub, world.get(ref) ? patchedObject(world, ref, object, 'kubectl') : object);
  controller.settle();
}

function serveKind(world: World, { apiVersion, kind, metadata }: KubeObject): void {
  const kinds: Kind[] = world.state.clusters[0]?.kinds ?? [];
  const group = groupOf(apiVersion);
  if (kinds.some((known) => known.group === group && known.kind === kind)) return;
  const resource = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  const version = apiVersion.split('/').at(-1) ?? '';
  kinds.push({ group, version, kind, resource, namespaced: metadata.namespace !== undefined });
}
