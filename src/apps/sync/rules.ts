import type { KubeObject } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import { isExported, isIgnored, isServerSide, nullsLabels, rankOfKind } from '../../tracking/apply.ts';
import type { ClassifiedObject } from '../../tracking/classify.ts';
import { dropsFields, isSatisfied, withoutTrackingMetadata } from '../../tracking/difference.ts';
import { lastApplied, otherLabels, readMarks, syncOptionsOf, type Marks } from '../../tracking/marks.ts';
import { decide, type Rules } from '../../tracking/rules.ts';
import { atLeast, type Settings, type Version } from '../../tracking/settings.ts';
import { doubtAboutAnnotations, doubtAboutOptions } from '../../tracking/understood.ts';

export interface Circumstances {
  /** The flag by which the operator has asked that it not be synced. */
  declinedBy?: string;
  /** A sync window of its project forbids a sync now. */
  closed: boolean;
  /** Someone is subscribed to notifications about it. */
  notifies: boolean;
  /** Someone has started an operation on it since the first run of this migration began. */
  inUse: boolean;
  /** The run is a repair, so the last sync may be from before the upgrade that changed the method. */
  mayBeUpgraded: boolean;
  version: Version;
}

/** Why no object of an app may be synced. */
export const APP_RULES: Rules<Circumstances & { app: App }, string> = {
  declined: ({ declinedBy }) => declinedBy && `excluded with ${declinedBy}`,
  // Argo CD's API refuses such a sync (server/application, Sync).
  deleting: ({ app }) => app.deleting && 'it is being deleted',
  // The operation would never start (appcontroller.go, canProcessApp).
  paused: ({ app }) => app.paused && 'Argo CD is told not to reconcile it',
  // The operation would end in an error (controller/sync.go, SyncAppState).
  'not-compared': ({ app }) => !app.compared && 'Argo CD cannot render or compare it',
  // The operation would wait, and run unattended when the window opens (controller/sync.go, syncWindowPreventsSync).
  'window-closed': ({ closed }) => closed && "its project's sync window is closed",
  // An app has one operation at a time (util/argo, SetAppOperation).
  busy: ({ app }) => app.busy && 'another operation is running',
  // These are the versions whose source shows that an operation pins every source (controller/sync.go, SyncAppState).
  'unread-version': ({ version }) =>
    (!atLeast(version, 2, 12) || atLeast(version, 3, 7)) && 'this version of Argo CD is not known to pin a sync',
  // Auto-sync and notifications would take our sync for the deploy of what is pending.
  'out-of-sync': ({ app }) => app.syncStatus !== 'Synced' && 'it is OutOfSync',
  // An app records only its last operation (appcontroller.go, setOperationState).
  'last-sync-failed': ({ app }) => app.lastOperation?.failed && 'its last operation failed, and a sync would hide that',
  unfamiliar: ({ app }) => app.unfamiliar,
  // Synced is then a verdict on something else than we would pin.
  stale: ({ app }) => (app.stale || app.lastOperation?.aheadOfStatus) && 'it has changed since Argo CD compared it',
  'other-sources': ({ app }) => app.lastOperation?.fromSpec === false && 'its last sync was from other sources',
  // The catalogue's triggers fire once for each revision, so the real deploy would pass in silence.
  'would-announce': ({ app, notifies }) =>
    notifies && app.lastOperation?.atThisRevision === false && 'a sync would announce a commit that nobody has synced',
  // Argo CD has no lock, and drops a request that is patched in while any operation runs (appcontroller.go,
  // setOperationState). So we stay off an app that is being deployed, and off one that has been patched before.
  'in-use': ({ inUse }) => inUse && 'someone has deployed it since this migration began, and may do so again',
  patched: ({ app: { lastOperation }, version, mayBeUpgraded }) =>
    (lastOperation?.askedBy === 'patch' ||
      (lastOperation?.askedBy === 'older-api' && atLeast(version, 3, 2) && !mayBeUpgraded)) &&
    'its last sync may have been asked for by a patch, and Argo CD would drop such a request during ours',
};

/** Why an object is not the one to sync, as far as its metadata shows. */
export const OBJECT_RULES: Rules<{ app: App; item: ClassifiedObject; settings: Settings }, string> = {
  // Applying a hook is what runs it (sync_context.go, getSyncTasks).
  hook: ({ item }) => item.resource?.hook && 'a hook would run again',
  'not-in-git': ({ item }) => !item.inGit && 'not in Git',
  kind: ({ item }) => rankOfKind(item.ref) < 0 && 'its kind is never synced',
  // Synced says nothing about ignored fields, and a sync applies them (controller/sync.go, normalizeTargetResources).
  'ignored-fields': ({ item, app, settings }) =>
    isIgnored(item.ref, app, settings) && 'under ignoreDifferences: a sync would revert the ignored fields',
  unfamiliar: ({ item }) => doubtAboutOptions(item.syncOptions),
};

type ApplyFacts = { app: App; marks: Marks; manifest: KubeObject; live: KubeObject; labelKey: string };

/** Why applying a manifest to the object as it is now would change more than its tracking metadata. */
export const APPLY_RULES: Rules<ApplyFacts, string> = {
  unfamiliar: ({ manifest, live }) => doubtAboutAnnotations(manifest) ?? doubtAboutAnnotations(live),
  exported: ({ app, manifest }) => isExported(app, manifest) && 'its manifest has a last-applied annotation',
  // Argo CD takes over the fields of a client-side apply or of that manager, then drops what Git lacks
  // (sync_context.go, needsClientSideApplyMigration).
  'first-server-side-apply': ({ app, marks, manifest, live }) =>
    isServerSide(app, syncOptionsOf(manifest)) &&
    (marks.hasLastApplied || live.metadata.managedFields?.some(({ manager }) => manager === app.migratedManager)) &&
    'server-side apply would delete what another field manager set',
  // If it is gone by the time of the sync, the sync creates it again.
  deleting: ({ live }) => Boolean(live.metadata.deletionTimestamp) && 'it is being deleted',
  // Kubernetes fills in the rules, and the manifest has none.
  'aggregated-role': ({ manifest }) =>
    Boolean(manifest.aggregationRule) && 'an aggregated ClusterRole: a sync would empty its rules',
  // A client-side apply deletes the whole map of labels if last-applied has one and the manifest has none.
  'label-wipe': ({ manifest, marks, labelKey }) => {
    const keepsLabels = Object.keys(manifest.metadata.labels ?? {}).length > 0;
    const wipes = nullsLabels(manifest) || (marks.wipePending && !keepsLabels);
    return wipes && otherLabels(marks, labelKey).length > 0 && 'a sync would wipe its labels';
  },
  // A server-side diff shows an object as Synced although Git has dropped one of its fields.
  'dropped-field': ({ manifest, live, labelKey }) => {
    const applied = lastApplied(live);
    return (
      applied &&
      dropsFields(withoutTrackingMetadata(applied, labelKey), withoutTrackingMetadata(manifest, labelKey), live) &&
      'a sync would remove a field that Git no longer has'
    );
  },
  // The app's status may be older than an edit of the object.
  differs: ({ manifest, live, labelKey }) => {
    const { metadata, ...body } = withoutTrackingMetadata(manifest, labelKey);
    const { namespace, creationTimestamp, ...rest } = metadata as Record<string, unknown>;
    return !isSatisfied({ ...body, metadata: rest }, live) && 'its manifest differs from the live object';
  },
};

export function appObstacle(app: App, circumstances: Circumstances): string | undefined {
  return decide(APP_RULES, { ...circumstances, app })?.result;
}

export function objectObstacle(item: ClassifiedObject, app: App, settings: Settings): string | undefined {
  return decide(OBJECT_RULES, { app, item, settings })?.result;
}

export function applyObstacle(manifest: KubeObject, live: KubeObject, app: App, labelKey: string): string | undefined {
  const marks = readMarks(app.cluster, live, labelKey);
  return decide(APPLY_RULES, { app, marks, manifest, live, labelKey })?.result;
}
