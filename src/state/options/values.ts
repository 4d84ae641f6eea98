import { resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { z } from 'zod';
import { parseSelector } from '../../common/parse-selector.ts';
import { parseDuration } from '../../tracking/windows.ts';

/** How a flag's value is read from a command line, stored, and written to a command line again. */
export interface Value<T> {
  schema: z.ZodType<T>;
  /** A switch has none. `earlier` is the value so far, if the flag is repeated. */
  parse?(text: string, earlier?: T): T;
  choices?: readonly string[];
  /** What follows the flag, each time that it has to be given. */
  words(value: T): string[];
}

function refuse(why: string): never {
  throw new InvalidArgumentError(why);
}

const trimmed = (text: string): string => text.trim() || refuse('It is empty.');
const single = (parse: NonNullable<Value<string>['parse']>): Value<string> => ({
  schema: z.string(),
  parse,
  words: (value) => [value],
});

export const SWITCH: Value<boolean> = { schema: z.boolean(), words: () => [] };
export const TEXT = single(trimmed);
/** A path is stored and printed in commands, so it must mean the same from any folder. */
export const PATH = single((text) => resolve(trimmed(text)));

export const PATHS: Value<string[]> = {
  schema: z.array(z.string()),
  parse: (text, earlier = []) => [...earlier, resolve(trimmed(text))],
  words: (paths) => paths,
};

export function oneOf<const Choice extends string>(...choices: Choice[]): Value<Choice> {
  return { schema: z.enum(choices), choices, words: (value) => [value] };
}

export function commaList(split = (text: string): string[] => text.split(',').map(trimmed)): Value<string[]> {
  return {
    schema: z.array(z.string()),
    parse: (text, earlier = []) => [...earlier, ...split(text)],
    words: (values) => (values.length > 0 ? [values.map((value) => value.replaceAll(',', '\\,')).join(',')] : []),
  };
}

export const CONTEXTS: Value<Record<string, string>> = {
  schema: z.record(z.string(), z.string()),
  parse(text, earlier) {
    const [, cluster, context] = /^([^=]+)=(.+)$/.exec(text) ?? [];
    return cluster && context ? { ...earlier, [cluster]: context } : refuse('Give it as CLUSTER=CONTEXT.');
  },
  words: (contexts) => Object.entries(contexts).map((entry) => entry.join('=')),
};

/** A second selector narrows the first. */
export const SELECTOR = single((text, earlier) =>
  parseSelector(trimmed(text))
    ? [earlier ?? [], trimmed(text)].flat().join()
    : refuse("Give it as for kubectl, such as team=shop,tier!=test or 'team in (shop,web)'."),
);

export const IDENTIFIER = single((text) =>
  /^[\w.:/@-]{1,253}$/.test(text) ? text : refuse('Use letters, digits and . _ : / @ - only.'),
);

export const COUNT: Value<number> = {
  schema: z.number(),
  parse: (text) =>
    /^[1-9]\d*$/.test(text) && Number(text) <= 200 ? Number(text) : refuse('Give a whole number from 1 to 200.'),
  words: (count) => [String(count)],
};

export const DURATION: Value<number> = {
  schema: z.number(),
  parse: (text) => parseDuration(text) || refuse('Give a duration with its unit, such as 90s or 10m.'),
  words: (milliseconds) => [milliseconds % 60_000 === 0 ? `${milliseconds / 60_000}m` : `${milliseconds / 1000}s`],
};
