import QuickLRU from 'quick-lru';
import type { Kind } from '../../cluster/ports.ts';
import { hasFault, RetrackError } from '../../common/errors.ts';
import { groupOf, isSecret, keyOf, refOf, type KubeObject } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import { LAST_APPLIED } from '../../tracking/id.ts';
import { markPatch } from '../../tracking/patches.ts';
import type { Gap } from '../discovery.ts';
import type { Installation } from '../installation.ts';
import { controllerSilent, refreshApps } from '../refresh.ts';
import { itemsByApp, type LiveObject } from './items.ts';
import type { Decide, Part, Reach, Scanning } from './reach.ts';

/** A patch through Argo CD travels as one argument, which Linux limits to 128 KiB. Quoting can double it. */
const ARGUMENT_BYTES = 60_000;

const SENSITIVE_FIELD = /"(values?|valuesObject|args|command|[\w.-]{0,80}(passw|token|credential)[\w.-]{0,80})":/i;

/** The clusters that only Argo CD reaches. It shows an app's objects as the controller last compared them, in one call. */
export class ViaArgoCd implements Reach {
  /** The latest few apps' objects. A listing that fails is not kept. */
  readonly #listings = new QuickLRU<string, Promise<KubeObject[]>>({ maxSize: 64 });
  /** The apps whose copy in the controller may be behind, so that the next listing waits for a refresh. */
  readonly #behind = new Set<string>();

  constructor(private readonly installation: Installation) {}

  async scan({ cluster, apps }: Part, { visit }: Scanning): Promise<Gap[]> {
    const gaps: Gap[] = [];
    const missed = (app: App, reason: string) => gaps.push({ cluster: cluster.name, group: '', app: app.name, reason });
    await this.installation.session.map(cluster.connected ? apps : [], async (app) => {
      try {
        const objects = await this.#listAnew(app);
        // When the controller cannot read a cluster, it lists no objects and reports no error.
        if (objects.length === 0 && !app.compared) missed(app, 'Argo CD shows none of its objects.');
        for (const object of objects) visit(kindOf(object), object, !canSendLastApplied(object));
      } catch (error) {
        if (!hasFault(error, 'forbidden', 'missing', 'refused')) throw error;
        missed(app, error.message);
      }
    });
    return gaps.sort((one, other) => ((one.app ?? '') < (other.app ?? '') ? -1 : 1));
  }

  read(items: LiveObject[]): Promise<(KubeObject | undefined)[]> {
    for (const name of itemsByApp(items).keys()) {
      this.#behind.add(name);
      this.#listings.delete(name);
    }
    return Promise.all(items.map((item) => this.#find(item)));
  }

  async edit(item: LiveObject, decide: Decide, isFirstTry: boolean): Promise<boolean> {
    if (!item.app) return false;
    if (!isFirstTry) this.#listings.delete(item.app.name);
    const object = await this.#find(item);
    const edit = object && decide(object);
    const patch = edit && markPatch(object, { ...edit, keepLastApplied: item.lastAppliedLocked });
    if (!patch) return false;
    this.#behind.add(item.app.name);
    await this.installation.argo.patchResource(item.app.name, item.ref, patch, object);
    return true;
  }

  async #find({ app, ref }: LiveObject): Promise<KubeObject | undefined> {
    const objects = app ? await (this.#listings.get(app.name) ?? this.#listAnew(app)) : [];
    return objects.find((object) => keyOf(refOf(ref.cluster, object)) === keyOf(ref));
  }

  #listAnew(app: App): Promise<KubeObject[]> {
    const isBehind = this.#behind.delete(app.name);
    const listing = list(this.installation, app, isBehind).catch((error: unknown) => {
      this.#listings.delete(app.name);
      if (isBehind) this.#behind.add(app.name);
      throw error;
    });
    this.#listings.set(app.name, listing);
    return listing;
  }
}

async function list(installation: Installation, app: App, isBehind: boolean): Promise<KubeObject[]> {
  if (app.paused) {
    throw new RetrackError(
      `Argo CD is told not to reconcile ${app.name}, so its copy of the objects is out of date.`,
      'Add the cluster to your kubeconfig.',
      'refused',
    );
  }
  if (isBehind && (await refreshApps(installation, [app])).length > 0) {
    throw controllerSilent([app]);
  }
  const lost = (reason: string): RetrackError =>
    new RetrackError(
      `Argo CD does not show the live objects of ${app.name}: ${reason}`,
      "Check Argo CD's Redis, and restart its application controller, which fills the cache again. Then resume.",
      'refused',
    );
  // Neither answer may pass for "the objects are gone", which would leave them unmarked or count them as done.
  const objects = await installation.argo.manifests(app.name, 'live').catch((error: unknown) => {
    throw hasFault(error, 'missing') ? lost(error.message) : error;
  });
  if (objects.length === 0 && app.resources.some(({ status }) => status === 'Synced')) throw lost('it lists none.');
  return objects;
}

/**
 * A patch through Argo CD is on a command line, so it must not hold env values, Helm parameters or the like. A Secret's
 * last-applied was read masked, too, and writing that back would corrupt it.
 */
export function canSendLastApplied(object: KubeObject): boolean {
  const text = object.metadata.annotations?.[LAST_APPLIED] ?? '';
  return !isSecret(refOf('', object)) && Buffer.byteLength(text) < ARGUMENT_BYTES && !SENSITIVE_FIELD.test(text);
}

/** With no discovery to ask, the plural is unknown. It is only ever shown, and kubectl takes the singular too. */
function kindOf({ apiVersion, kind, metadata }: KubeObject): Kind {
  const version = apiVersion.split('/').at(-1) ?? '';
  const namespaced = Boolean(metadata.namespace);
  return { group: groupOf(apiVersion), version, kind, resource: kind.toLowerCase(), namespaced };
}
