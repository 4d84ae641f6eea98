import QuickLRU from 'quick-lru';
import { keyOf, refOf, type KubeObject, type ObjectRef } from '../common/kube-object.ts';
import type { Application } from '../tracking/application.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { parseSettings, parseVersion, type Settings, type Version } from '../tracking/settings.ts';
import type { Snapshot } from './snapshot.ts';

/** What the model knows of an app beyond its Application. */
export interface Repository {
  /** The manifests as Git has them, with no tracking metadata of Argo CD's. Absent when they fail to render. */
  manifests?: KubeObject[];
  /** The live hooks that Git has. Argo CD does not show their manifests. */
  hooks: ObjectRef[];
  /** The head commit, where it is not the one in the app's status. */
  revision?: string;
  /** Its Secrets come out differently each time that it is rendered anew. */
  random?: boolean;
  /** Git no longer renders, and `manifests` are those that the controller last compared with. */
  unrendered?: boolean;
  /** The CLI may not see this app. */
  hidden?: boolean;
}

/** All of a world, as plain data. */
export interface WorldState extends Omit<Snapshot, 'format' | 'version' | 'manifests' | 'unrendered' | 'probed'> {
  repositories: Record<string, Repository>;
  /** By `keyOf`: whether the real Argo CD saw a difference in content. It holds until that content is written. */
  observed: Record<string, boolean>;
}

const MOST_VERSIONS = 100;

/** The objects of an installation, in memory. They are never changed in place, so they can be handed out as they are. */
export class World {
  readonly state: WorldState;
  readonly hub: string;
  readonly version: Version;
  /** Called after each change, with the object before it. */
  onChange: (ref: ObjectRef, before: KubeObject | undefined, after: KubeObject | undefined) => void = () => {};
  /** The latest versions of the Applications that were last asked to sync, from before the request on, by `keyOf`. */
  readonly #replaced = new QuickLRU<string, KubeObject[]>({ maxSize: 250 });
  readonly #kinds = new Map<string, Map<string, KubeObject>>();
  readonly #marked = new Map<string, Map<string, ObjectRef>>();
  #settings?: Settings;
  #serial = 0;

  constructor(state: WorldState) {
    // The objects go into the tables alone, so that each version is freed once it has been replaced.
    this.state = { ...state, clusters: state.clusters.map((cluster) => ({ ...cluster, objects: [] })) };
    this.hub = state.clusters[0]?.name ?? '';
    this.version = parseVersion(state.argoVersion) ?? { major: 3, minor: 0, patch: 0 };
    const settings = state.clusters[0]?.objects.find(
      (object) => keyOf(refOf(this.hub, object)) === keyOf(this.settingsRef),
    );
    if (settings) this.#settings = parseSettings(settings, this.version);
    for (const { name, objects } of state.clusters) for (const object of objects) this.put(name, object);
  }

  get settingsRef(): ObjectRef {
    return { cluster: this.hub, group: '', kind: 'ConfigMap', namespace: this.state.namespace, name: 'argocd-cm' };
  }

  get settings(): Settings {
    return (
      this.#settings ?? parseSettings({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: '' } }, this.version)
    );
  }

  get(ref: ObjectRef): KubeObject | undefined {
    return this.#table(ref).get(`${ref.namespace}/${ref.name}`);
  }

  /** The version of an Application that came before this one, if it is still known. */
  earlier(ref: ObjectRef, resourceVersion: string): KubeObject | undefined {
    const versions = this.#replaced.peek(keyOf(ref));
    return versions?.findLast(({ metadata }) => Number(metadata.resourceVersion) < Number(resourceVersion));
  }

  list(cluster: string, group: string, kind: string): KubeObject[] {
    return [...this.#table({ cluster, group, kind }).values()];
  }

  all(cluster: string): KubeObject[] {
    return [...this.#kinds]
      .filter(([key]) => key.startsWith(`${cluster}\n`))
      .flatMap(([, table]) => [...table.values()]);
  }

  applications(): Application[] {
    return this.list(this.hub, 'argoproj.io', 'Application') as Application[];
  }

  applicationRef(qualifiedName: string): ObjectRef {
    const [namespace = '', name = ''] = qualifiedName.split('/');
    return { cluster: this.hub, group: 'argoproj.io', kind: 'Application', namespace, name };
  }

  /** The objects whose label or id has ever named this instance. */
  markedFor(instance: string): ObjectRef[] {
    return [...(this.#marked.get(instance)?.values() ?? [])];
  }

  instancesOf({ metadata }: KubeObject): string[] {
    const names = [metadata.labels?.[this.settings.labelKey], metadata.annotations?.[TRACKING_ID]?.split(':')[0]];
    return names.filter((name) => name !== undefined);
  }

  put(cluster: string, object: KubeObject): KubeObject {
    const ref = refOf(cluster, object);
    const before = this.get(ref);
    const serial = ++this.#serial;
    const uid = object.metadata.uid ?? crypto.randomUUID();
    const stored = { ...object, metadata: { ...object.metadata, uid, resourceVersion: String(serial) } };
    this.#table(ref).set(`${ref.namespace}/${ref.name}`, stored);
    if (before?.kind === 'Application') this.#remember(ref, before, stored);
    if (keyOf(ref) === keyOf(this.settingsRef)) this.#settings = parseSettings(stored, this.version);
    for (const instance of this.instancesOf(stored)) {
      this.#marked.set(instance, (this.#marked.get(instance) ?? new Map<string, ObjectRef>()).set(keyOf(ref), ref));
    }
    this.onChange(ref, before, stored);
    return stored;
  }

  remove(ref: ObjectRef): void {
    const before = this.get(ref);
    this.#table(ref).delete(`${ref.namespace}/${ref.name}`);
    this.onChange(ref, before, undefined);
  }

  toState(): WorldState {
    return {
      ...this.state,
      clusters: this.state.clusters.map((cluster) => ({ ...cluster, objects: this.all(cluster.name) })),
    };
  }

  /** Each app has its own few versions, so that the writes to other apps cannot push them out. */
  #remember(ref: ObjectRef, before: KubeObject, after: KubeObject): void {
    const key = keyOf(ref);
    if (after.operation && !this.#replaced.get(key)) this.#replaced.set(key, []);
    const versions = this.#replaced.peek(key);
    if (versions && versions.push(before) > MOST_VERSIONS) versions.shift();
  }

  #table({ cluster, group, kind }: Pick<ObjectRef, 'cluster' | 'group' | 'kind'>): Map<string, KubeObject> {
    const key = `${cluster}\n${group}/${kind}`;
    if (!this.#kinds.has(key)) this.#kinds.set(key, new Map());
    return this.#kinds.get(key) as Map<string, KubeObject>;
  }
}
