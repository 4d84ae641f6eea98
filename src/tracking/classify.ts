import { isCrd, isKind, type ObjectRef } from '../common/kube-object.ts';
import { isInGit, type App } from './app.ts';
import type { Resource } from './application.ts';
import { doubtAboutApp, hasNamesake } from './doubt.ts';
import { parseId } from './id.ts';
import type { Marks } from './marks.ts';
import type { Neighbour } from './neighbour.ts';
import { OWNERSHIP_RULES } from './ownership-rules.ts';
import {
  appNamed,
  expectedId,
  hasRightId,
  isOwnId,
  listedBy,
  type Claim,
  type Classification,
  type Fleet,
  type OwnershipFacts,
} from './ownership.ts';
import { decide } from './rules.ts';
import type { Goal, Settings } from './settings.ts';

/** A live object with a tracking label or id, and what it is to Argo CD. */
export interface ClassifiedObject extends Marks, Classification {
  /** Its entry in the app's `status.resources`. */
  resource?: Resource;
  inGit: boolean;
}

/** Indexes the apps once, then gathers the facts about each object and applies the ownership rules to them. */
export class Classifier {
  readonly #fleet: Fleet;
  /** By cluster, namespace and name. A key that joins them would have to be built and hashed for each of 100,000 objects. */
  readonly #claims = new Map<string, Map<string, Map<string, Claim[]>>>();
  /** The apps with managedNamespaceMetadata, by `cluster/namespace`. */
  readonly #managers = new Map<string, App[]>();

  constructor(apps: Iterable<App>, settings: Settings, goal: Goal, neighbours: Neighbour[]) {
    this.#fleet = { settings, goal, neighbours, apps: new Map(), unproven: new Map() };
    for (const app of apps) {
      this.#fleet.apps.set(app.instance, app);
      const place = `${app.cluster}/${app.destination.namespace}`;
      if (app.managesNamespace) this.#managers.set(place, (this.#managers.get(place) ?? []).concat(app));
      if (!app.deleting && doubtAboutApp(app)) this.#fleet.unproven.set(place, app);
      for (const resource of app.resources) {
        const names = mapIn(mapIn(this.#claims, app.cluster), resource.namespace ?? '');
        names.set(resource.name, (names.get(resource.name) ?? []).concat({ app, resource }));
      }
    }
  }

  /** The apps that list an object in their status. */
  claims(ref: ObjectRef): Claim[] {
    const namesakes = this.#claims.get(ref.cluster)?.get(ref.namespace)?.get(ref.name) ?? [];
    return namesakes.filter(({ resource }) => isKind(ref, resource.group ?? '', resource.kind));
  }

  /** The app that a label or id names, if it deploys to that cluster. */
  named(instance: string | undefined, cluster: string): App | undefined {
    return appNamed(this.#fleet, instance, cluster);
  }

  /** Adds the classification to `marks` in place. Returns undefined for an object that the migration ignores. */
  classify(marks: Marks): ClassifiedObject | undefined {
    const facts = this.factsAbout(marks);
    const { claims, declarers, labelled } = facts;
    // A backup restored into another namespace keeps the managedFields of the original, which is what Argo CD wrote.
    if (marks.predated && labelled && !isCrd(marks.ref) && hasNamesake(labelled, marks.ref)) {
      marks.writtenByArgo = false;
    }
    const result = decide(OWNERSHIP_RULES, facts)?.result;
    if (!result || result === 'ignored') return undefined;
    const { state, app, tracked, leftover, doubt } = result;
    const inGit = declarers.some((one) => one === app);
    // Spreading would give each object a hidden class of its own in V8, and take four times the memory.
    return Object.assign(marks, { state, app, tracked, leftover, doubt, resource: listedBy(claims, app), inGit });
  }

  factsAbout(marks: Marks): OwnershipFacts {
    const { ref } = marks;
    const { labelKey, method } = this.#fleet.settings;
    const claims = this.claims(ref);
    const declarers = claims.filter(({ app, resource }) => isInGit(app, resource)).map(({ app }) => app);
    const labelled = this.named(marks.labels[labelKey], ref.cluster);
    const id = marks.id === undefined ? undefined : parseId(marks.id);
    const ownId = id !== undefined && isOwnId(id, marks);
    const identified = this.named(id?.instance, ref.cluster);
    return {
      fleet: this.#fleet,
      marks,
      claims,
      declarers,
      managers: (isKind(ref, '', 'Namespace') && this.#managers.get(`${ref.cluster}/${ref.name}`)) || [],
      byLabel: method === 'label',
      labelled,
      inLabelledGit: labelled !== undefined && declarers.includes(labelled),
      idInstance: id?.instance,
      identified,
      ownId,
      idOwner: ownId ? identified : undefined,
    };
  }
}

function mapIn<T>(maps: Map<string, Map<string, T>>, key: string): Map<string, T> {
  if (!maps.has(key)) maps.set(key, new Map());
  return maps.get(key) as Map<string, T>;
}

/** What was read from the object to give it its state. */
export function evidenceFor(item: ClassifiedObject, labelKey: string, goal: Goal): string {
  const label = item.labels[labelKey];
  const writer = item.idWriter ? ` (written by ${item.idWriter})` : '';
  const gone = item.doubt ? `it may be in Git, since ${item.doubt.because}` : 'it is not in Git';
  switch (item.state) {
    case 'migrated':
      return `tracking-id is ${item.id}`;
    case 'unmigrated':
      if (!item.tracked) return `Argo CD wrote it for ${label ?? item.id}; ${gone}`;
      return `label is ${label}; no tracking-id${item.doubt ? `; ${gone}` : ''}`;
    case 'wrong-id':
      return item.app && !hasRightId(item, item.app)
        ? `tracking-id is ${item.id}${writer}, not ${expectedId(item.ref, item.app)}`
        : `installation-id is ${item.installationId ?? 'absent'}, not ${goal.installationId ?? 'absent'}`;
    case 'copy':
      return `tracking-id ${item.id} names another object`;
    case 'exempt':
      return 'Argo CD does not mark this CRD';
    case 'orphan':
      return `Argo CD wrote it for ${label ?? item.id}, and ${item.app ? 'that app no longer sees it' : 'no such app deploys here'}`;
    case 'stranger':
      return item.leftover
        ? `carries the tracking-id ${item.id}; ${gone}`
        : `marked ${label ?? item.id}, but not written by this Argo CD; ${gone}`;
  }
}
