import { setImmediate } from 'node:timers/promises';
import { hasFault } from '../common/errors.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Kind, Kube, ListOptions } from './ports.ts';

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
