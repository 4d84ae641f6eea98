import { setImmediate } from 'node:timers/promises';
import { hasFault } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { resourceName, type Kind, type Kube, type ListOptions } from './ports.ts';

const RESTARTS = 5;

export interface PagingOptions extends ListOptions {
  /** Most kinds have few objects, so many can be listed at once if the first page is short and the others take turns. */
  pages?: { first: number; inTurn<T>(read: () => Promise<T>): Promise<T> };
}

/**
 * Visits every object once, a page at a time, while the server prepares the next page. A list whose token expires starts
 * again and skips what it has seen.
 */
export async function visitAll(
  kube: Kube,
  kind: Kind,
  { pages, ...options }: PagingOptions,
  visit: (object: KubeObject) => void,
): Promise<void> {
  const seen = new Set<string>();
  const readPage = (cursor?: string): ReturnType<Kube['list']> => {
    const read = () => kube.list(kind, { ...options, cursor, limit: cursor ? undefined : pages?.first });
    return cursor && pages ? pages.inTurn(read) : read();
  };
  let next = readPage();
  for (let restarts = 0; ;) {
    try {
      const { items, cursor } = await next;
      if (cursor) {
        next = readPage(cursor);
        // Its failure is met at the next turn of the loop.
        next.catch(() => {});
        // The request has to leave before the visits, which keep the process busy.
        await setImmediate();
      }
      for (const object of items) {
        const name = `${object.metadata.namespace}/${object.metadata.name}`;
        if (!seen.has(name)) visit(object);
        seen.add(name);
      }
      if (!cursor) return;
    } catch (error) {
      if (!hasFault(error, 'expired') || ++restarts > RESTARTS) throw error;
      next = readPage();
    }
  }
}

export async function listAll(kube: Kube, kind: Kind, options: ListOptions = {}): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  await visitAll(kube, kind, options, (object) => objects.push(object));
  return objects;
}

/** Whole objects can be a megabyte each, so their pages are shorter. */
const USUAL = { metadata: 500, whole: 250 };
const LONGEST = { objects: 2000, characters: 3_000_000 };

interface Page {
  items: KubeObject[];
  cursor: string | undefined;
}

/**
 * Chooses the length of each page of one server's lists. A page costs a round trip, and has etcd count all that is left,
 * so pages of small objects double in length. A kind of which a long page has failed keeps to short ones.
 */
export class PageLengths {
  /** By cursor: how many objects the page may have. */
  readonly #allowed = new Map<string | undefined, number>();
  readonly #failedKinds = new Set<string>();

  async read(
    kind: Kind,
    { cursor, limit, metadataOnly }: ListOptions,
    readPage: (length: number) => Promise<Page & { characters: number }>,
  ): Promise<Page> {
    const usual = metadataOnly ? USUAL.metadata : USUAL.whole;
    const allowed = this.#failedKinds.has(resourceName(kind)) ? 0 : (this.#allowed.get(cursor) ?? 0);
    this.#allowed.delete(cursor);
    const { characters, ...page } = await readPage(limit ?? Math.max(usual, allowed)).catch((error: unknown) => {
      if (allowed > usual) this.#failedKinds.add(resourceName(kind));
      throw error;
    });
    const fitting = Math.floor((page.items.length * LONGEST.characters) / characters);
    if (page.cursor) this.#allowed.set(page.cursor, Math.min(page.items.length * 2, fitting, LONGEST.objects));
    return page;
  }
}
