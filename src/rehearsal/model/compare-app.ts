import { isCrd, isKind, keyOf, refOf, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { summarise, type App } from '../../tracking/app.ts';
import type { Application, Resource } from '../../tracking/application.ts';
import { INSTALLATION_ID, isProbe, namesObject, parseId, PROBE_LABEL, TRACKING_ID } from '../../tracking/id.ts';
import { isHook, isSkipped, readMarks } from '../../tracking/marks.ts';
import { isInScope } from '../../tracking/neighbour.ts';
import { isPermitted, withGlobalProjects, type Project } from '../../tracking/project.ts';
import { isExcluded } from '../../tracking/settings.ts';
import type { ClusterCopy } from '../snapshot.ts';
import type { Repository, World } from '../world.ts';
import { contentDiffers, marksDiffer, type Comparison } from './diff.ts';
import { render } from './render.ts';

export interface Listed {
  ref: ObjectRef;
  resource: Resource;
  /** Its manifest as Git has it, and as the repo server returns it. */
  source?: KubeObject;
  target?: KubeObject;
  live?: KubeObject;
}

export interface Compared extends Comparison {
  cluster?: ClusterCopy;
  repository: Repository;
  /** The name of the app that it copies, if it is a probe. */
  probe?: string;
  entries: Listed[];
}

export type Described = Omit<Compared, 'entries'>;

/** The objects of a world are never changed in place, so each version of an Application is summarised once. */
const summaries = new WeakMap<Application, App>();

export function describeApp(world: World, application: Application): Described {
  const { name, server } = application.spec.destination ?? {};
  const { clusters, namespace, repositories } = world.state;
  const named = clusters.find((entry) => (server ? entry.server === server : entry.name === name));
  const cluster = clusters.find(({ context }) => context !== undefined && context === named?.context) ?? named;
  let app = summaries.get(application);
  if (app?.cluster !== (cluster?.name ?? '')) {
    summaries.set(application, (app = summarise(application, namespace, cluster?.name ?? '')));
  }
  const probe = isProbe(application) ? application.metadata.annotations?.[`${PROBE_LABEL}-of`] : undefined;
  const repository = repositories[probe ?? app.name] ?? { hooks: [] };
  return { app, cluster, repository, probe, settings: world.settings, version: world.version };
}

/** An app's resources as Argo CD lists them: all that Git has, and every ownerless object that is tracked to it. */
export function compareApp(world: World, application: Application): Compared {
  const described = describeApp(world, application);
  const { app, repository } = described;
  const entries = new Map<string, Listed>();
  const add = (entry: Listed | undefined): void => void (entry && entries.set(keyOf(entry.ref), entry));
  for (const source of repository.manifests ?? []) {
    const target = render(source, described);
    add(targetEntry(world, described, refOf(app.cluster, target), target, source));
  }
  for (const ref of repository.hooks) add(hookEntry(world, described, ref));
  for (const ref of world.markedFor(app.instance)) if (!entries.has(keyOf(ref))) add(extraEntry(world, described, ref));
  return { ...described, entries: [...entries.values()] };
}

/** What `compareApp` would give for one object, of which `source` is the manifest in Git. */
export function compareObject(
  world: World,
  described: Described,
  ref: ObjectRef,
  source: KubeObject | undefined,
): Listed | undefined {
  const isListedHook = described.repository.hooks.some((hook) => hook.name === ref.name && keyOf(hook) === keyOf(ref));
  return (
    (isListedHook ? hookEntry(world, described, ref) : undefined) ??
    (source ? targetEntry(world, described, ref, render(source, described), source) : extraEntry(world, described, ref))
  );
}

function targetEntry(
  world: World,
  described: Described,
  ref: ObjectRef,
  target: KubeObject,
  source: KubeObject,
): Listed | undefined {
  const live = world.get(ref);
  if (isSkipped(target)) return live && { ...entryOf(ref, {}, live), source };
  const known = described.repository.random ? undefined : world.state.observed[keyOf(ref)];
  // The last ignore rule of a probe hides every mark, and nothing else.
  const { app, probe } = described;
  const how = probe ? { ...described, app: { ...app, ignoreRules: app.ignoreRules.slice(0, -1) } } : described;
  const differs =
    !live || (!probe && marksDiffer(target, live, described)) || (known ?? contentDiffers(target, live, how));
  return { ...entryOf(ref, { status: differs ? 'OutOfSync' : 'Synced' }, live, target), source };
}

function hookEntry(world: World, { repository, probe }: Described, ref: ObjectRef): Listed | undefined {
  const live = probe ? undefined : world.get(ref);
  return repository.manifests && live && entryOf(ref, { hook: true, requiresPruning: true }, live);
}

function extraEntry(world: World, described: Described, ref: ObjectRef): Listed | undefined {
  const { app, repository, settings, cluster } = described;
  const live = world.get(ref);
  if (!live || ref.cluster !== app.cluster || !isTracked(world, app, live)) return undefined;
  if (isExcluded(settings, ref, cluster?.server ?? '') || !isInScope(cluster ?? {}, ref)) return undefined;
  const projects = withGlobalProjects(app.project, projectsIn(world), settings);
  if (!isPermitted(projects, cluster ?? {}, app.destination, ref)) return undefined;
  const renders = repository.manifests !== undefined;
  if (isManagedNamespace(app, ref)) return entryOf(ref, { status: renders ? 'Synced' : 'Unknown' }, live);
  if (isHook(live)) return entryOf(ref, { hook: true, requiresPruning: true }, live);
  const id = parseId(live.metadata.annotations?.[TRACKING_ID] ?? '');
  const isCopy = settings.method !== 'label' && id !== undefined && !namesObject(id, ref);
  return entryOf(ref, { requiresPruning: true, ...(!isCopy && { status: renders ? 'OutOfSync' : 'Unknown' }) }, live);
}

export const projectsIn = (world: World): Project[] =>
  world
    .list(world.hub, 'argoproj.io', 'AppProject')
    .filter(({ metadata }) => metadata.namespace === world.state.namespace);

function entryOf(ref: ObjectRef, fields: Partial<Resource>, live: KubeObject | undefined, target?: KubeObject): Listed {
  const { apiVersion, metadata } = (target ?? live) as KubeObject;
  const wave = Number(metadata.annotations?.['argocd.argoproj.io/sync-wave'] ?? 0);
  const { group, kind, namespace, name } = ref;
  const identity = {
    ...(group && { group }),
    version: apiVersion.split('/').at(-1),
    kind,
    ...(namespace && { namespace }),
    name,
  };
  return { ref, target, live, resource: { ...identity, ...fields, ...(wave !== 0 && { syncWave: wave }) } };
}

/** Argo CD makes up a manifest for it whenever it is tracked, so that it is never pruned. */
export function isManagedNamespace(app: App, ref: ObjectRef): boolean {
  return app.managesNamespace && isKind(ref, '', 'Namespace') && ref.name === app.destination.namespace;
}

/** Whether Argo CD would find this object for the app with no manifest to go by, as when it deletes the app. */
export function isTracked({ settings }: World, app: App, live: KubeObject): boolean {
  const marks = readMarks(app.cluster, live, settings.labelKey);
  if (marks.owned || isCrd(marks.ref)) return false;
  if (settings.method === 'label') return marks.labels[settings.labelKey] === app.instance;
  return (
    parseId(marks.id ?? '')?.instance === app.instance &&
    live.metadata.annotations?.[INSTALLATION_ID] === settings.installationId
  );
}
