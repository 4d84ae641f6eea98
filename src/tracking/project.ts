import type { KubeObject, ObjectRef } from '../common/kube-object.ts';
import { fromLabelSelector, matches } from '../common/label-selector.ts';
import type { Destination } from './application.ts';
import { matchesGlob } from './glob.ts';
import type { Settings } from './settings.ts';

export interface SyncWindow {
  kind?: string;
  schedule?: string;
  duration?: string;
  timeZone?: string;
  applications?: string[];
  namespaces?: string[];
  clusters?: string[];
  andOperator?: boolean;
  manualSync?: boolean;
}

interface KindRule {
  group?: string;
  kind?: string;
  name?: string;
}

type KindList = `${'cluster' | 'namespace'}Resource${'White' | 'Black'}list`;

export interface Project extends KubeObject {
  spec?: { syncWindows?: SyncWindow[]; destinations?: Destination[] } & Partial<Record<KindList, KindRule[]>>;
}

/** A project, and every global project that selects it. Argo CD joins their lists. */
export function withGlobalProjects(
  name: string,
  projects: Project[],
  { globalProjects }: Pick<Settings, 'globalProjects'>,
): Project[] {
  const named = (wanted: string): Project[] => projects.filter(({ metadata }) => metadata.name === wanted);
  const labels = named(name)[0]?.metadata.labels ?? {};
  const globals = globalProjects.filter(({ labelSelector }) => matches(fromLabelSelector(labelSelector) ?? [], labels));
  return [name, ...globals.map(({ projectName }) => projectName)].flatMap(named);
}

/**
 * Whether these joined projects let an app have an object on its cluster. Argo CD neither compares nor prunes any other,
 * whatever its marks say (state.go, CompareAppState).
 */
export function isPermitted(
  projects: Project[],
  cluster: Destination,
  { namespace = '' }: Destination,
  ref: Omit<ObjectRef, 'cluster'>,
): boolean {
  // A project that refuses the app's own destination is one that we have misread, or that stops the whole app for now.
  if (!isDestination(projects, cluster, namespace)) return true;
  const kinds = (list: KindList): KindRule[] => projects.flatMap(({ spec }) => spec?.[list] ?? []);
  const isIn = (rules: KindRule[]): boolean =>
    rules.some(
      ({ group = '', kind = '', name }) =>
        matchesGlob(group, ref.group) && matchesGlob(kind, ref.kind) && matchesGlob(name || '*', ref.name),
    );
  if (ref.namespace === '') return isIn(kinds('clusterResourceWhitelist')) && !isIn(kinds('clusterResourceBlacklist'));
  const listed = kinds('namespaceResourceWhitelist');
  const isKindPermitted = (listed.length === 0 || isIn(listed)) && !isIn(kinds('namespaceResourceBlacklist'));
  return isKindPermitted && isDestination(projects, cluster, ref.namespace);
}

/** Whether they surely keep an app with this destination from every object of a namespace. */
export function keepsOutOf(projects: Project[], cluster: Destination, own: Destination, namespace: string): boolean {
  return (
    namespace !== '' &&
    isDestination(projects, cluster, own.namespace ?? '') &&
    !isDestination(projects, cluster, namespace)
  );
}

/** A pattern that begins with `!` matches all else, and overrules the other entries for its cluster. */
function isDestination(projects: Project[], { name = '', server = '' }: Destination, namespace: string): boolean {
  const destinations = projects.flatMap(({ spec }) => spec?.destinations ?? []);
  const fits = (pattern = '', text: string): boolean =>
    pattern.startsWith('!') ? !matchesGlob(pattern.slice(1), text) : matchesGlob(pattern, text);
  const isDenial = (entry: Destination): boolean =>
    Boolean(entry.namespace?.startsWith('!')) && fits(entry.server, server) && !fits(entry.namespace, namespace);
  return (
    !destinations.some(isDenial) &&
    destinations.some(
      (entry) => (fits(entry.server, server) || fits(entry.name, name)) && fits(entry.namespace, namespace),
    )
  );
}
