import { isCrd, isKind } from '../common/kube-object.ts';
import type { App } from './app.ts';
import { isArgoManager } from './difference.ts';
import { doubtAboutApp, isUnpruned } from './doubt.ts';
import { SHARED_KEY } from './id.ts';
import { hasArgoLabel, hasTrustedId, isFromSpec } from './marks.ts';
import {
  isForeign,
  listedBy,
  lostBy,
  ownedBy,
  withoutApp,
  type Classification,
  type OwnershipFacts,
} from './ownership.ts';
import type { Rules } from './rules.ts';

/** Who owns a live object under the present method. An `ignored` object is neither changed nor reported. */
export const OWNERSHIP_RULES: Rules<OwnershipFacts, Classification | 'ignored'> = {
  // 3.x marks a CRD whose manifest has a namespace (state.go, normalizeClusterScopeTracking).
  'crd-marked': (it) => {
    const app = isCrd(it.marks.ref) && markerOfCrd(it);
    return app && !isForeign(it, app.instance) && ownedBy(app, it);
  },
  // Argo CD marks no other CRD (repository.go, GenerateManifests).
  'crd-exempt': ({ marks, claims }) =>
    isCrd(marks.ref) && claims[0] && { state: 'exempt', app: claims[0].app, tracked: false },
  // A CRD is never reported as an orphan, because deleting it would delete all of its objects.
  'crd-unlisted': ({ marks }) => isCrd(marks.ref) && 'ignored',
  // An object with an owner is tracked only if it is in Git (cluster.go, GetManagedLiveObjs).
  'child-object': (it) => it.marks.owned && it.declarers.length === 0 && !mayBeInGit(it) && 'ignored',
  // The id comes from managedNamespaceMetadata, so the next sync would put it back (sync_namespace.go, syncNamespace).
  'namespace-id-from-spec': ({ marks, managers }) =>
    managers.length > 0 && isArgoManager(marks.idWriter) && isFromSpec(marks) && 'ignored',
  // Label tracking ignores installation ids, so what has our label and is in that app's Git stays ours
  // (resource_tracking.go, GetAppName).
  'other-installation': (it) => !(it.byLabel && it.inLabelledGit) && isForeign(it, it.idInstance) && 'ignored',
  // An Argo CD applied it for an app that is not here: one that was deleted, has moved, or belongs to another Argo CD.
  'id-of-absent-app': (it) =>
    hasIdOfAbsentApp(it) && !it.labelled && it.marks.writtenByArgo && withoutApp(it, it.idInstance),
  // With such an id, an object that is a copy or also has the label of one of our apps was not deployed from here.
  'id-from-elsewhere': (it) => hasIdOfAbsentApp(it) && { state: 'stranger', app: it.labelled, tracked: false },
  // The label decides (resource_tracking.go, GetAppName), but one that someone else wrote is not worth an id.
  'tracked-by-label': (it) =>
    it.byLabel && it.labelled && (it.inLabelledGit || it.marks.writtenByArgo) && ownedBy(it.labelled, it),
  // Its id and Git agree on the app, which finds it by its name under any method (cluster.go, GetManagedLiveObjs).
  'id-and-git': (it) => it.idOwner && it.declarers.includes(it.idOwner) && ownedBy(it.idOwner, it),
  // The id decides if the installation id matches (resource_tracking.go, getAppInstanceValue), but one that someone
  // else wrote does not outweigh another app's Git.
  'tracked-by-id': (it) =>
    !it.byLabel &&
    it.idOwner &&
    it.fleet.settings.installationId === it.marks.installationId &&
    (it.declarers.length === 0 || hasTrustedId(it.marks)) &&
    ownedBy(it.idOwner, it),
  // An app never prunes its managed Namespace, so the id is harmless after the flip (state.go, isManagedNamespace).
  'unused-id-on-namespace': (it) => {
    const app = ownerAfterFlip(it);
    return app && it.managers.includes(app) && 'ignored';
  },
  // Nor does it prune what Git has as a hook or with `hook: Skip` (state.go, CompareAppState).
  'unused-id-on-hook': (it) => {
    const app = ownerAfterFlip(it);
    const listed = app && listedBy(it.claims, app);
    return listed && app.compared && isUnpruned(listed) && ownedBy(app, it);
  },
  // Anything else with such an id would be tracked from the flip on, and could be pruned (state.go, isSelfReferencedObj).
  'leftover-id': (it) => {
    const app = ownerAfterFlip(it);
    return app && { state: 'stranger', app, tracked: false, leftover: true, doubt: doubtAboutApp(app) };
  },
  // After the flip, an app still finds by name what its Git has (cluster.go, GetManagedLiveObjs).
  'label-and-git': (it) => it.inLabelledGit && it.labelled && ownedBy(it.labelled, it),
  // An app has it in Git but has not marked it, so there is no tracking to carry over.
  'unmarked-in-git': ({ marks, declarers }) => declarers.length > 0 && marks.id === undefined && 'ignored',
  // A trusted id for another app is a move between apps, which the next sync completes. Any other id is ours to correct.
  'wrong-id-in-git': ({ marks, declarers, identified }) => {
    const app = declarers.find((declarer) => declarer === identified) ?? declarers[0];
    return app && { state: 'wrong-id', app, tracked: app === identified || !hasTrustedId(marks) };
  },
  // An id that does not name its object was copied, and Argo CD never prunes for it (state.go, isSelfReferencedObj).
  'copied-id': ({ marks, ownId, labelled, identified }) =>
    marks.id !== undefined &&
    !ownId &&
    !(marks.writtenByArgo && labelled) && { state: 'copy', app: identified, tracked: false },
  // A label from managedNamespaceMetadata is not a tracking label (sync_namespace.go, syncNamespace).
  'managed-namespace': (it) => {
    const app = markedFor(it);
    return it.managers.length > 0 && (!app || (it.managers.includes(app) && !doubtAboutApp(app))) && 'ignored';
  },
  // Argo CD wrote it for an app that no longer sees it by its marks.
  'lost-by-app': (it) => {
    const app = markedFor(it);
    return it.marks.writtenByArgo && app && lostBy(app, it);
  },
  // Argo CD wrote it, and its marks name no app that deploys here.
  'app-gone': (it) =>
    it.marks.writtenByArgo && withoutApp(it, it.marks.labels[it.fleet.settings.labelKey] ?? it.idInstance),
  // A StatefulSet copies labels to its claims, and Argo CD counts it as their owner (references.go, isStatefulSetChild).
  'statefulset-volume': ({ marks: { ref }, claims }) =>
    isKind(ref, '', 'PersistentVolumeClaim') && /-\d+$/.test(ref.name) && claims.length === 0 && 'ignored',
  // Most charts set the default label key themselves, so a value that names no app means nothing.
  'chart-label': (it) =>
    !markedFor(it) && it.marks.id === undefined && it.fleet.settings.labelKey === SHARED_KEY && 'ignored',
  // A person or another controller gave it the marks.
  'marked-by-others': (it) => {
    const app = markedFor(it);
    return { state: 'stranger', app, tracked: false, doubt: app && doubtAboutApp(app) };
  },
};

function markedFor({ labelled, identified }: OwnershipFacts): App | undefined {
  return labelled ?? identified;
}

/** The app for which Argo CD has marked a CRD. */
function markerOfCrd({ fleet, marks, claims, declarers, byLabel, idOwner }: OwnershipFacts): App | undefined {
  if (listedBy(claims, idOwner) && (!byLabel || hasTrustedId(marks))) return idOwner;
  // Argo CD writes no label under `annotation`, and Git often has the shared key.
  if (fleet.settings.method === 'annotation' && fleet.settings.labelKey === SHARED_KEY) return undefined;
  return declarers.find(({ instance }) => hasArgoLabel(marks.labels, fleet.settings.labelKey, instance));
}

/** Whether Argo CD wrote it for an app that still lists it, or that fails to render and so has no reliable list. */
function mayBeInGit({ marks, claims, idOwner, labelled }: OwnershipFacts): boolean {
  const app = idOwner ?? labelled;
  return marks.writtenByArgo && app !== undefined && (!app.compared || listedBy(claims, app) !== undefined);
}

function hasIdOfAbsentApp({ marks, declarers, ownId, identified }: OwnershipFacts): boolean {
  return declarers.length === 0 && ownId && !identified && isArgoManager(marks.idWriter);
}

/** Label tracking ignores ids. This is the app to which the object's id would hand it at the flip. */
function ownerAfterFlip({ byLabel, inLabelledGit, idOwner }: OwnershipFacts): App | undefined {
  return byLabel && !inLabelledGit ? idOwner : undefined;
}
