import { hasFault } from '../common/errors.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Kind, Kube, ListOptions } from './ports.ts';

const RESTARTS = 5;

export interface PagingOptions extends ListOptions {
  /** Most kinds have few objects, so many can be listed at once if the first page is short and the others take turns. */
  pages?: { first: number; inTurn(read: () => Promise<void>): Promise<void> };
}

/** Visits every object once, a page at a time. A list whose token expires starts again and skips what it has seen. */
export async function visitAll(
  kube: Kube,
  kind: Kind,
  { pages, ...options }: PagingOptions,
  visit: (object: KubeObject) => void,
): Promise<void> {
  const seen = new Set<string>();
  let cursor: string | undefined;
  const readPage = async (): Promise<void> => {
    const page = await kube.list(kind, { ...options, cursor, limit: cursor ? undefined : pages?.first });
    for (const object of page.items) {
      const name = `${object.metadata.namespace}/${object.metadata.name}`;
      if (!seen.has(name)) visit(object);
      seen.add(name);
    }
    cursor = page.cursor;
  };
  for (let restarts = 0; ;) {
    try {
      await (cursor && pages ? pages.inTurn(readPage) : readPage());
      if (!cursor) return;
    } catch (error) {
      if (!hasFault(error, 'expired') || ++restarts > RESTARTS) throw error;
      cursor = undefined;
    }
  }
}

export async function listAll(kube: Kube, kind: Kind, options: ListOptions = {}): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  await visitAll(kube, kind, options, (object) => objects.push(object));
  return objects;
}
