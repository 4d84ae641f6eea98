import { createHash } from 'node:crypto';

/**
 * Random numbers that depend on `key` alone. Each app and each actor has dice of its own, so that taking the other apps
 * away changes nothing about it.
 */
export function dice(...key) {
  let thrown = 0;
  function next() {
    const hash = createHash('sha256').update(JSON.stringify([key, thrown++]));
    return hash.digest().readUInt32BE() / 2 ** 32;
  }
  const below = (limit) => Math.floor(next() * limit);
  const pick = (items) => items[below(items.length)];
  return {
    below,
    pick,
    /** Picks the first item more often than any other. */
    lean: (items) => (next() < 0.4 ? items[0] : pick(items)),
    shuffle: (items) =>
      items
        .map((item) => ({ item, rank: next() }))
        .sort((one, other) => one.rank - other.rank)
        .map(({ item }) => item),
  };
}
