export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value at a path of field names, or undefined where the path leaves the object. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce((at, field) => (isRecord(at) && Object.hasOwn(at, field) ? at[field] : undefined), value);
}

/** The items by their key, in the order in which they come. One without a key is left out. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key | undefined): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** What `pick` finds in each item, where it finds anything. On 100,000 objects `flatMap` takes several times as long. */
export function picked<T, Found>(items: T[], pick: (item: T) => Found | undefined): Found[] {
  return items.map(pick).filter((found) => found !== undefined);
}

/** Whether any value inside JSON data, other than a list or an object, passes the test. */
export function someLeaf(value: unknown, test: (leaf: unknown) => boolean): boolean {
  if (value === null || typeof value !== 'object') return test(value);
  return Object.values(value).some((inner) => someLeaf(inner, test));
}

export function batchesOf<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

export function inOrder<T, K>(items: T[], order: K[], key: (item: T) => K): T[] {
  return order.flatMap((wanted) => items.filter((item) => key(item) === wanted));
}
