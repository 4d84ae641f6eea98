import { fitsAny } from '../../common/label-selector.ts';

export const LINE_END = /\r\n|\r|\n/;

interface Patterns {
  /** Any spelling, whatever surrounds it. */
  loose: RegExp;
  whole: RegExp;
}

const patternsByKey = new Map<string, Patterns>();

/**
 * A fast filter. It is true for any text that spells the key and for the JSON of such text, and may be true for others.
 */
export function maySpell(text: string, labelKey: string): boolean {
  return patternsOf(labelKey).loose.test(text) || mayHaveWildcardKey(text) || wildcardsIn(text, labelKey).length > 0;
}

/** Where a line has the key as a whole word: as it is, escaped, as Prometheus spells it, or under a wildcard. */
export function spellingsIn(line: string, labelKey: string): { spelling: string; index: number }[] {
  const { loose, whole } = patternsOf(labelKey);
  const literal = loose.test(line) ? [...line.matchAll(whole)].map(({ 0: text, index }) => ({ text, index })) : [];
  const patterns = wildcardsIn(line, labelKey).filter(({ text }) => !loose.test(text));
  // Each match is copied, because V8 keeps a whole string in memory for as long as a slice of it lives.
  return [...literal, ...patterns].map(({ text, index }) => ({ spelling: Buffer.from(text).toString(), index }));
}

export function distinctSpellings(line: string, labelKey: string): string[] {
  return [...new Set(spellingsIn(line, labelKey).map(({ spelling }) => spelling))];
}

function patternsOf(labelKey: string): Patterns {
  const patterns = patternsByKey.get(labelKey) ?? compile(labelKey);
  patternsByKey.set(labelKey, patterns);
  return patterns;
}

/**
 * Builds the patterns for a key. `loose` finds it literally, with its punctuation escaped (for regular expressions,
 * JSON pointers or URLs), or with underscores as in a Prometheus label. `whole` also checks both ends of the match, so
 * that a longer key that contains this one does not count.
 */
function compile(labelKey: string): Patterns {
  const literal = labelKey.replace(/[^\w-]/g, (mark) =>
    mark === '/' ? String.raw`(?:\\*/|~1|%2[Ff])` : `\\\\*\\${mark}`,
  );
  const sanitized = labelKey.replace(/\W/g, '_');
  // kube-state-metrics also turns camel case into snake case.
  const prometheus = `(?:${sanitized}|${sanitized.replace(/([a-z0-9])([A-Z])/g, '$1_$2').toLowerCase()})`;

  // A key without a domain is part of another key wherever a slash touches it.
  const slash = labelKey.includes('/') ? '' : '/';
  // These prefixes may touch the key without making it another key: `\nKEY`, `-lKEY`, `labels.KEY`, `%3DKEY`.
  const opener = String.raw`(?<=\\[nrt]|(?:^|\s)-l|[Ll]abels?[./]|%[0-9A-F]{2})`;
  const asKey = String.raw`(?:(?<![\w${slash}]|\w[.-])|${opener})${literal}(?![\w${slash}]|[.-]+[A-Za-z0-9])`;
  const asMetricLabel = String.raw`(?:(?<!\w)(?!(?<=\\)[nrt])|(?<=\\[nrt]))(?:\w{0,60}?label(?:s|present)?_)?${prometheus}(?!\w)`;
  const needsPrefix = sanitized === labelKey ? `(?!${sanitized})` : '';
  return {
    loose: new RegExp(`${literal}|${prometheus}`),
    whole: new RegExp(`${asKey}|${needsPrefix}${asMetricLabel}`, 'g'),
  };
}

const WILDCARD = /[*?]|\.\+/g;
const IN_WORD = /[\w./\\*?+()-]/;
const PATTERN = /(?:\(\.[*+]\)|\.\+|[\w./\\*?-])+/g;
const ESCAPED_SPACE = /\\+[nrt]/g;
/** A pattern counts only if it has a slash or a domain. `argocd*` and `*instance` match the key too, but mean names. */
const ABOUT_KEYS = /\w{4}\/|\/\w{4}|\w\.\w/;
/** The longest label key. */
const LONGEST = 317;
const WILDCARD_FIELD = new RegExp(String.raw`[*?][\w./-]{0,${LONGEST}}":`);

const signsByKey = new Map<string, RegExp>();

/**
 * A fast filter for the pieces of the key that match `ABOUT_KEYS`, escaped or not. Every pattern for the key has one.
 */
function signsOf(labelKey: string): RegExp {
  const known = signsByKey.get(labelKey);
  if (known) return known;
  const pieces = [...labelKey.matchAll(new RegExp(`(?=(${ABOUT_KEYS.source}))`, 'g'))].map(([, piece = '']) =>
    piece.replace(/[./]/, (mark) => `\\\\*\\${mark}`),
  );
  const signs = new RegExp(pieces.join('|') || '(?!)');
  signsByKey.set(labelKey, signs);
  return signs;
}

/**
 * Finds the globs and simple regular expressions in a text that match the label key. It takes the word around each
 * wildcard, turns `.*` and `.+` into `*`, and tests the result as a glob against the key.
 */
export function wildcardsIn(text: string, labelKey: string): { text: string; index: number }[] {
  const found: { text: string; index: number }[] = [];
  // This runs on the JSON of every object, so most texts must be ruled out at once.
  if (!signsOf(labelKey).test(text)) return found;
  let end = 0;
  for (const { index } of text.matchAll(WILDCARD)) {
    if (index < end) continue;
    let start = index;
    while (IN_WORD.test(text.charAt(start - 1))) start--;
    for (end = index; IN_WORD.test(text.charAt(end));) end++;
    if (end - start < 4 || end - start > LONGEST * 4) continue;
    const word = text.slice(start, end).replace(ESCAPED_SPACE, (escape) => ' '.repeat(escape.length));
    for (const match of word.matchAll(PATTERN)) {
      const glob = match[0].replaceAll('\\', '').replace(/\(\.[*+]\)|\.[*+]/g, '*');
      if (/[*?]/.test(glob) && ABOUT_KEYS.test(glob) && fitsAny([glob], labelKey)) {
        found.push({ text: match[0], index: start + match.index });
      }
    }
  }
  return found;
}

/** Whether JSON has a field with a wildcard in its name. In a selector, even `*` alone stands for the key. */
export const mayHaveWildcardKey = (json: string): boolean => WILDCARD_FIELD.test(json);
