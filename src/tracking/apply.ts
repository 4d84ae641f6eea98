import type { KubeObject, ObjectRef } from '../common/kube-object.ts';
import { dig } from '../common/values.ts';
import type { App } from './app.ts';
import { matchesGlob } from './glob.ts';
import { LAST_APPLIED } from './id.ts';
import { syncOptionsOf } from './marks.ts';
import { atLeast, mayBeAtLeast, type KnownVersion, type Settings, type Version } from './settings.ts';

/** The built-in kinds that hold no secret and whose apply restarts nothing, the emptiest first. */
const HARMLESS_KINDS = [
  '/ServiceAccount',
  '/Service',
  ...['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'].map((kind) => `rbac.authorization.k8s.io/${kind}`),
  '/ConfigMap',
];

/** Where a kind stands among those that are synced, or -1. */
export const rankOfKind = ({ group, kind }: ObjectRef): number => HARMLESS_KINDS.indexOf(`${group}/${kind}`);

/** Tells whether an app has this sync option, or an object has it among its `own`. */
const hasOption =
  (option: string) =>
  (app: App, own: string[] = []): boolean =>
    [...app.syncOptions, ...own].includes(option);

export const isReplaced = hasOption('Replace=true');
export const isServerSide = hasOption('ServerSideApply=true');

/**
 * Whether an app has a server-side diff, or undefined where the controller's setting decides. From 3.6, a server-side apply
 * of the whole app brings one (state.go, shouldUseServerSideDiff).
 */
export const hasServerSideDiff = (app: App, version: Version): boolean | undefined =>
  app.serverSideDiff ?? ((atLeast(version, 3, 6) && isServerSide(app)) || undefined);

/** The same, for a server that may be newer than it is known to be. */
export const mayHaveServerSideDiff = (app: App, server: KnownVersion): boolean | undefined =>
  app.serverSideDiff ?? ((mayBeAtLeast(server, 3, 6) && isServerSide(app)) || undefined);

/** Whether a sync applies the live value of each field that a rule hides. */
export const respectsIgnored = (app: App): boolean => app.syncOptions.includes('RespectIgnoreDifferences=true');

/** Whether Git has the last-applied annotation too, so that the object is Synced only while its own is the same text. */
export function isExported(app: App, manifest: KubeObject): boolean {
  return manifest.metadata.annotations?.[LAST_APPLIED] !== undefined && !isServerSide(app, syncOptionsOf(manifest));
}

/** Whether a rule of the app or of argocd-cm hides some field of this object from the diff. */
export function isIgnored(ref: ObjectRef, app: App, settings: Settings): boolean {
  return (
    settings.ignoredKinds.some((rule) => matchesGlob(rule.group, ref.group) && matchesGlob(rule.kind, ref.kind)) ||
    app.ignoreRules.some(
      (rule) =>
        matchesGlob(rule.group ?? '', ref.group) &&
        matchesGlob(rule.kind ?? '', ref.kind) &&
        (!rule.name || rule.name === ref.name) &&
        (!rule.namespace || rule.namespace === ref.namespace),
    )
  );
}

/** A template with an empty `labels:` line gives null, and applying that deletes every label. */
export function nullsLabels(manifest: KubeObject): boolean {
  return dig(manifest, 'metadata', 'labels') === null;
}
