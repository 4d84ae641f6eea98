import type { KubeObject } from '../kube/object.ts';
import { type Kind, type ListOptions, resourceName } from './ports.ts';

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
