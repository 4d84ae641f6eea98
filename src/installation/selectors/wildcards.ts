import { fitsAny } from '../../common/label-selector.ts';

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
