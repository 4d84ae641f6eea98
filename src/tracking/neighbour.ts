// Where this installation ends, and another begins.

import type { KubeObject, ObjectRef } from '../common/kube-object.ts';
import { atLeast, type Version } from './settings.ts';

/** The limit in a cluster Secret. With no namespaces, Argo CD sees the whole cluster. */
export interface Limit {
  namespaces?: string[];
  clusterResources?: boolean;
}

/** Whether Argo CD reads the place where this object is (cluster.go, processApi). */
export function isInScope(
  { namespaces = [], clusterResources = false }: Limit,
  { namespace }: Pick<ObjectRef, 'namespace'>,
): boolean {
  return namespaces.length === 0 || (namespace === '' ? clusterResources : namespaces.includes(namespace));
}

/** Argo CD sees whatever any of its entries for a cluster lets it, and with no entry all of its own cluster. */
export function widest(limits: Limit[]): Limit {
  const isLimited = limits.every(({ namespaces }) => namespaces?.length);
  return {
    namespaces: isLimited ? limits.flatMap(({ namespaces = [] }) => namespaces) : undefined,
    clusterResources: limits.some(({ clusterResources }) => clusterResources) || undefined,
  };
}

/** Where an app deploys on its cluster: the limit of its Argo CD there, and the namespaces that it uses today. */
export interface Footprint {
  limit: Limit;
  used: (string | undefined)[];
}

/** The namespaces to which an app deploys, or to which its limit lets it, that an Argo CD with the `viewer` limit sees. */
export function seenBy(viewer: Limit, { limit, used }: Footprint): string[] {
  const places = [...used, ...(limit.namespaces ?? []), isInScope(limit, { namespace: '' }) ? '' : undefined];
  return places.filter((namespace): namespace is string => namespace !== undefined && isInScope(viewer, { namespace }));
}

/** What decides how an Argo CD reads a tracking id. Its version may be unknown. */
export interface Reader {
  installationId?: string;
  version?: Version;
}

/** Another Argo CD, on our own cluster or on one that we deploy to. */
export interface Neighbour extends Reader {
  cluster: string;
  namespace: string;
  /** It runs on a spoke, and only what it deploys to that cluster is known. */
  isOnSpoke: boolean;
  labelKey: string;
  /** It is known to track by label, and so reads no id at present. */
  byLabel: boolean;
  /** By the name in its marks, where each of its apps deploys. It has a `cluster` if that is one that we know. */
  instances: Map<string, Footprint & { cluster?: string }>;
  /** Its cluster Secrets, cut down to their addresses and limits. They are read only if it has a namesake of an app of ours. */
  clusterSecrets: KubeObject[];
  /** By `keyOf`, what those of its apps have in Git that are named like one of ours. */
  declared: Set<string>;
}

export const knowsInstallationIds = (version: Version): boolean => atLeast(version, 2, 12, 7);

/**
 * Whether an Argo CD may take a tracking id for its own that comes with this installation id, or with none. From 3.6,
 * one that has no installation id takes every id (resource_tracking.go, getAppInstanceValue).
 */
export function mayTakeId({ installationId, version }: Reader, written: string | undefined): boolean {
  if (version && !knowsInstallationIds(version)) return true;
  if (installationId !== undefined) return installationId === written;
  return written === undefined || !version || atLeast(version, 3, 6);
}
