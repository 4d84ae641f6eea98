import { isDeepStrictEqual } from 'node:util';
import { keyOf, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import type { Application, Resource } from '../../tracking/application.ts';
import type { World } from '../world.ts';
import { compareApp, compareObject, describeApp } from './compare-app.ts';

/**
 * An app's `status.resources`, kept from its last whole comparison. A migration writes each object in turn, so to
 * compare the whole app after each write would take time in the square of its size.
 */
export class Listing {
  resources: Resource[];
  outOfSync: Resource[];
  readonly #basis: unknown[];
  readonly #positions = new Map<string, number>();
  readonly #sources: (KubeObject | undefined)[];

  constructor(
    private readonly world: World,
    application: Application,
  ) {
    const { entries } = compareApp(world, application);
    this.resources = entries.map(({ resource }) => resource);
    this.outOfSync = this.resources.filter(isOutOfSync);
    this.#sources = entries.map(({ source }) => source);
    for (const [position, { ref }] of entries.entries()) this.#positions.set(keyOf(ref), position);
    this.#basis = basisOf(world, application);
  }

  /** Compares the objects that have changed. False means that this is not enough, and the listing is of no more use. */
  update(application: Application, changed: Iterable<ObjectRef>): boolean {
    const { world } = this;
    if (basisOf(world, application).some((part, index) => part !== this.#basis[index])) return false;
    const described = describeApp(world, application);
    const before = this.resources;
    for (const ref of changed) {
      const position = this.#positions.get(keyOf(ref));
      const entry = compareObject(world, described, ref, position === undefined ? undefined : this.#sources[position]);
      if (position === undefined && !entry) continue;
      if (position === undefined || !entry) return false;
      if (isDeepStrictEqual(entry.resource, before[position])) continue;
      if (this.resources === before) this.resources = [...before];
      this.resources[position] = entry.resource;
    }
    if (this.resources !== before) this.outOfSync = this.resources.filter(isOutOfSync);
    return true;
  }
}

const isOutOfSync = ({ status }: Resource): boolean => status === 'OutOfSync';

/** All that a comparison depends on, apart from the live objects. */
function basisOf(world: World, application: Application): unknown[] {
  const { app, repository, settings } = describeApp(world, application);
  const { manifests, hooks, random, revision } = repository;
  return [application.spec, settings, app.serverSideDiff, manifests, hooks, random, revision];
}
