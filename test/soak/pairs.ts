import { goTogether, oddnessOf } from './dimensions.ts';

const keyOf = (one, other) => [one.join(':'), other.join(':')].sort().join(' ');
const pairsOf = (entries) => entries.flatMap((one, at) => entries.slice(at + 1).map((other) => [one, other]));

/** Draws rows that between them have every pair of values that can go together, and counts the pairs of those that ran. */
export function createPairs(dimensions) {
  const valuesOf = (name) => dimensions[name].map((value) => [name, value]);
  const names = Object.keys(dimensions);
  const fits = (entries, entry) => entries.every((other) => goTogether(entry, other));
  const canBeCompleted = (entries) =>
    names.every(
      (name) => entries.some(([taken]) => taken === name) || valuesOf(name).some((entry) => fits(entries, entry)),
    );
  const usableValues = (entries, name) =>
    valuesOf(name).filter((entry) => fits(entries, entry) && canBeCompleted([...entries, entry]));

  const possible = new Map(
    pairsOf(names.flatMap(valuesOf))
      .filter(([one, other]) => one[0] !== other[0] && goTogether(one, other) && canBeCompleted([one, other]))
      .map((pair) => [keyOf(...pair), pair]),
  );
  const wanted = new Map(possible);
  const ran = new Set();

  /** Adds a value for each of `open` to the row, each time one that makes the most pairs that are still wanted. */
  function complete(row, open, dice) {
    const entries = Object.entries(row);
    const isUsable = (pair) =>
      pair.every(([name, value]) => (name in row ? row[name] === value : fits(entries, [name, value]))) &&
      pair.some(([name]) => open.includes(name)) &&
      canBeCompleted([...entries, ...pair]);
    // Beginning with a wanted pair, even one that a later dimension completes, reaches the rare ones.
    const start = dice.shuffle([...wanted.values()].slice(0, 400)).find(isUsable) ?? [];
    entries.push(...start.filter(([name]) => open.includes(name)));

    for (const name of dice.shuffle(open.filter((one) => !start.some(([taken]) => taken === one)))) {
      const usable = usableValues(entries, name);
      const gains = usable.map((entry) => entries.filter((other) => wanted.has(keyOf(entry, other))).length);
      entries.push(dice.pick(usable.filter((_, at) => gains[at] === Math.max(...gains))));
    }
    return take(entries, open);
  }

  function take(entries, open) {
    for (const pair of pairsOf(entries)) wanted.delete(keyOf(...pair));
    const whole = Object.fromEntries(entries);
    return Object.fromEntries(open.map((name) => [name, whole[name]]));
  }

  /** Adds a value for each of `open`, most often the plain one, so that one oddity does not hide another. */
  function sprinkle(row, open, dice) {
    const entries = Object.entries(row);
    const odd = new Set(open.filter((name) => dice.below(4) < oddnessOf(name)));
    for (const name of [...dice.shuffle([...odd]), ...open.filter((one) => !odd.has(one))]) {
      const usable = usableValues(entries, name);
      entries.push(odd.has(name) ? dice.pick(usable.length > 1 ? usable.slice(1) : usable) : usable[0]);
    }
    return take(entries, open);
  }

  return {
    complete,
    sprinkle,
    count(row) {
      for (const pair of pairsOf(names.map((name) => [name, row[name]]))) ran.add(keyOf(...pair));
    },
    coverage: () => ({ covered: ran.size, possible: possible.size }),
  };
}
