import { keyOf, type ObjectRef } from '../common/kube-object.ts';
import type { App } from './app.ts';
import type { Resource } from './application.ts';
import { isArgoManager } from './difference.ts';
import { directionTo } from './direction.ts';
import { doubtAboutApp, doubtAboutObject, elsewhere, movedAway, type Doubt } from './doubt.ts';
import { buildId, namesObject, parseId, SHARED_KEY, TOOL, type TrackingId } from './id.ts';
import { hasTrustedId, type Marks } from './marks.ts';
import type { Neighbour } from './neighbour.ts';
import type { Goal, Settings } from './settings.ts';

/** An app that lists an object, and the entry in its `status.resources`. */
export interface Claim {
  app: App;
  resource: Resource;
}

/** What is the same for every object. */
export interface Fleet {
  settings: Settings;
  goal: Goal;
  neighbours: Neighbour[];
  /** By the name that they have in labels and ids. */
  apps: Map<string, App>;
  /** By `cluster/namespace`: an app that deploys there, and whose status may not show all that its Git has. */
  unproven: Map<string, App>;
}

/** What the ownership rules know about one object. */
export interface OwnershipFacts {
  fleet: Fleet;
  marks: Marks;
  claims: Claim[];
  /** The apps that have it in Git as an ordinary resource. */
  declarers: App[];
  /** For a Namespace, the apps whose managedNamespaceMetadata is written on it. */
  managers: App[];
  /** Argo CD tracks by label at present. */
  byLabel: boolean;
  /** The app that its label names. */
  labelled: App | undefined;
  /** That app has it in Git. */
  inLabelledGit: boolean;
  /** The app name in its id. */
  idInstance: string | undefined;
  /** The app of that name. */
  identified: App | undefined;
  /** Its id names this very object, and so was not copied from another. */
  ownId: boolean;
  /** `identified`, if the id is its own. */
  idOwner: App | undefined;
}

export const OBJECT_STATE_NAMES = [
  'migrated',
  'unmigrated',
  'wrong-id',
  'orphan',
  'stranger',
  'copy',
  'exempt',
] as const;

export interface Classification {
  state: (typeof OBJECT_STATE_NAMES)[number];
  app?: App;
  /** The app owns it today, so the migration must carry it over. */
  tracked: boolean;
  /** Untracked today, but its own id would hand it to an app at the flip. */
  leftover?: boolean;
  /** Why it is not known to have left Git. */
  doubt?: Doubt;
}

/** The label key of Argo CD's Helm chart. */
const CHART_KEY = 'argocd.argoproj.io/instance';

/** The app that a label or id names, if it deploys to that cluster. */
export function appNamed({ apps }: Fleet, instance: string | undefined, cluster: string): App | undefined {
  const app = apps.get(instance ?? '');
  return app?.cluster === cluster ? app : undefined;
}

export function listedBy(claims: Claim[], app: App | undefined): Resource | undefined {
  return claims.find((claim) => claim.app === app)?.resource;
}

/** The object belongs to this app. Its state says whether it already has the id that the run would give it. */
export function ownedBy(app: App, { marks, fleet }: OwnershipFacts): Classification {
  if (marks.id === undefined) return { state: 'unmigrated', app, tracked: true };
  const right = hasRightId(marks, app) && marks.installationId === fleet.goal.installationId;
  return { state: right ? 'migrated' : 'wrong-id', app, tracked: true };
}

/** The object's owner is unknown, so the run leaves it as it is. */
export function inDoubt(doubt: Doubt): Classification {
  return { state: 'unmigrated', app: undefined, tracked: false, doubt };
}

/** Argo CD wrote the object for this app, which no longer tracks it. It is an orphan only if it has surely left Git. */
export function lostBy(app: App, facts: OwnershipFacts): Classification {
  const listed = listedBy(facts.claims, app);
  const doubt = (listed ? undefined : listedElsewhere(facts.claims)) ?? doubtAboutObject(facts.marks, app, listed);
  if (!doubt) return { state: 'orphan', app, tracked: false };
  return doubt.settle ? inDoubt(doubt) : { ...ownedBy(app, facts), doubt };
}

/** An Argo CD wrote the object for an app that does not deploy here. It is an orphan unless someone may still use it. */
export function withoutApp({ fleet, marks, claims }: OwnershipFacts, instance = ''): Classification {
  const moved = fleet.apps.get(instance);
  const doubt =
    listedElsewhere(claims) ??
    (moved && movedAway(moved)) ??
    markedByOtherArgo(marks, fleet.settings) ??
    mayBeTakenOver(marks.ref, fleet);
  return doubt ? inDoubt(doubt) : { state: 'orphan', tracked: false };
}

/**
 * Whether the object belongs to another Argo CD. An installation id settles that, unless it is unknown and either we
 * wrote it in an earlier attempt, or it came with an untrusted id on an object in our Git. Without an installation id,
 * what is in our Git is ours, and anything else is foreign if the other has it in Git, or its label or id names an app
 * that only the other Argo CD has. An app name that both have counts as theirs under their own label key, or in an id
 * when ours are to carry an installation id.
 */
export function isForeign({ fleet, marks, declarers }: OwnershipFacts, instance: string | undefined): boolean {
  const { settings, goal } = fleet;
  const { installationId, labels, ref } = marks;
  const neighbours = fleet.neighbours.filter(({ isOnSpoke, cluster }) => !isOnSpoke || cluster === ref.cluster);
  if (installationId !== undefined) {
    if (installationId === goal.installationId) return false;
    const known = neighbours.some((other) => other.installationId === installationId);
    if (!known && marks.idWriter === TOOL && appNamed(fleet, instance, ref.cluster)) return false;
    return known || declarers.length === 0 || hasTrustedId(marks);
  }
  if (declarers.length > 0) return false;
  // An app that does not render may have in Git what has its label, unless that is in another namespace and has the mark
  // by which the other Argo CD tracks. After a rollback our label would claim the object, whoever has it in Git.
  const app = appNamed(fleet, labels[settings.labelKey], ref.cluster);
  const hasMarkOf = ({ byLabel, labelKey }: Neighbour): boolean =>
    byLabel ? labelKey in labels : isArgoManager(marks.idWriter);
  const mayBeInGit = (other: Neighbour): boolean =>
    app?.compared === false && (app.destination.namespace === ref.namespace || !hasMarkOf(other));
  const isTheirs = (other: Neighbour): boolean => other.declared.has(keyOf(ref)) && !mayBeInGit(other);
  if (directionTo(goal).comes === 'id' && neighbours.some(isTheirs)) return true;
  const unclaimed = (name: string | undefined): boolean => !appNamed(fleet, name, ref.cluster);
  return neighbours.some(({ labelKey, instances }) => {
    const label = labels[labelKey];
    const theirKey = labelKey !== settings.labelKey && labelKey !== SHARED_KEY;
    if (label !== undefined && instances.has(label) && (theirKey || unclaimed(labels[settings.labelKey]))) {
      return theirKey || unclaimed(instance);
    }
    return instance !== undefined && instances.has(instance) && (unclaimed(instance) || !!goal.installationId);
  });
}

export function expectedId(ref: ObjectRef, app: App): string {
  return buildId(app.instance, ref, app.destination.namespace ?? '');
}

/**
 * On 2.x, a cluster-scoped manifest with a stray namespace has that namespace in its id. Nothing on the live object
 * shows it, so an id with another namespace is accepted if Argo CD wrote it, or we did after asking Argo CD.
 */
export function hasRightId(marks: Marks, app: App): boolean {
  if (marks.id === expectedId(marks.ref, app)) return true;
  const id = parseId(marks.id ?? '');
  return id?.instance === app.instance && isOwnId(id, marks) && hasTrustedId(marks);
}

/** Argo CD renders the id of a `generateName` hook before the hook has a name, and leaves that part empty. */
export function isOwnId(id: TrackingId, { ref, idWriter }: Marks): boolean {
  return namesObject(id.name === '' && isArgoManager(idWriter) ? { ...id, name: ref.name } : id, ref);
}

function listedElsewhere([claim]: Claim[]): Doubt | undefined {
  return (
    claim && {
      because: `${claim.app.name} lists it`,
      settle: `If ${claim.app.name} has it as a hook, its next sync marks it.`,
    }
  );
}

function markedByOtherArgo({ id, idWriter, installationId, labels }: Marks, settings: Settings): Doubt | undefined {
  if (id === undefined || !isArgoManager(idWriter)) {
    const theirs = settings.labelKey !== CHART_KEY && CHART_KEY in labels;
    return theirs ? elsewhere(`it has the label ${CHART_KEY}, which this Argo CD does not use`) : undefined;
  }
  if (settings.method === 'label') return elsewhere('an Argo CD wrote its tracking id, and this one tracks by label');
  return installationId === settings.installationId ? undefined : elsewhere("it lacks this Argo CD's installation id");
}

/** An app that deploys to the object's namespace may have it in Git now, as after the app was renamed. */
function mayBeTakenOver({ cluster, namespace }: ObjectRef, { unproven }: Fleet): Doubt | undefined {
  const heir = unproven.get(`${cluster}/${namespace}`);
  const doubt = heir && doubtAboutApp(heir);
  return (
    doubt && {
      because: `${doubt.because}, which deploys to its namespace`,
      settle: `Once Argo CD has compared ${heir.name}, verify again.`,
    }
  );
}
