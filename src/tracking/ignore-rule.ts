import { isDeepStrictEqual } from 'node:util';
import { dump } from 'js-yaml';
import { z } from 'zod';
import type { StringMap } from '../common/kube-object.ts';
import { dig } from '../common/values.ts';
import { goStruct, parseAsGo } from './go-yaml.ts';
import { INSTALLATION_ID, TOOL, TRACKING_ID } from './id.ts';

/** The key of argocd-cm whose entries Argo CD leaves out of the diff of every object. */
export const IGNORE_KEY = 'resource.customizations.ignoreDifferences.all';
export const CUSTOMIZATIONS_KEY = 'resource.customizations';

/** The tracking mark that our entries in that key hide. */
export const IGNORED = ['nothing', 'label', 'id'] as const;
export type Ignored = (typeof IGNORED)[number];

/** That key, taken apart into what is ours and what is the user's. */
export interface IgnoreRule {
  ignored: Ignored;
  /** What the key has to say once our entries are out. It is undefined if the key then has to go. */
  own?: string;
  /** The rule for all kinds in the older `resource.customizations`, which Argo CD drops while the key is there. */
  older?: string;
}

const list = z
  .array(z.string().nullable())
  .nullish()
  .transform((texts) => (texts ?? []).map((text) => text ?? ''));
const entriesSchema = goStruct
  .pipe(z.object({ jsonpointers: list, jqpathexpressions: list, managedfieldsmanagers: list }))
  .transform(({ jsonpointers, jqpathexpressions, managedfieldsmanagers }) => ({
    jsonPointers: jsonpointers,
    jqPathExpressions: jqpathexpressions,
    managedFieldsManagers: managedfieldsmanagers,
  }));
type Entries = z.infer<typeof entriesSchema>;

const NONE: Entries = { jsonPointers: [], jqPathExpressions: [], managedFieldsManagers: [] };

/** A comment in the rule keeps the user's text to the letter, so that it can be given back with no checkpoint. */
const NOTE = { own: `# Before ${TOOL}, this key was `, older: `# ${TOOL} has copied from ${CUSTOMIZATIONS_KEY}: ` };

/**
 * The pointers hide the mark. The jq entry hides the map that is left empty, or is null in Git. Argo CD turns every
 * number into a float wherever a jq entry succeeds, so this one fails unless it is needed and no number would be rounded.
 * It cannot replace the pointers, because Argo CD passes over a jq entry that takes too long.
 */
export function ourEntries(ignored: Exclude<Ignored, 'nothing'>, labelKey: string): Entries {
  const [map, keys] = ignored === 'label' ? ['labels', [labelKey]] : ['annotations', [TRACKING_ID, INSTALLATION_ID]];
  return {
    ...NONE,
    jsonPointers: keys.map((key) => `/metadata/${map}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`),
    jqPathExpressions: [
      `if (.metadata | has("${map}") and (.${map} // {}) == {}) and all(.. | numbers; fabs < 9007199254740992) then .metadata.${map} else error("skip") end`,
    ],
  };
}

/** Our entries are known by their text. What the user has added to the key since they went in is the user's too. */
export function readIgnoreRule(data: StringMap, labelKey: string): IgnoreRule {
  const text = data[IGNORE_KEY];
  const inOlder = dig(parseAsGo(CUSTOMIZATIONS_KEY, data[CUSTOMIZATIONS_KEY], z.unknown()), '*/*', 'ignoreDifferences');
  const older = typeof inOlder === 'string' ? inOlder : undefined;
  const entries = entriesIn(text);
  const ignored = (['label', 'id'] as const).find((mark) => hasAll(entries, ourEntries(mark, labelKey)));
  if (!ignored) return { ignored: 'nothing', own: text, older };

  const rest = combine(entries, ourEntries(ignored, labelKey), (all, ours) =>
    all.filter((entry, index) => !ours.includes(entry) || all.lastIndexOf(entry) !== index),
  );
  const [before, copied] = [noted(text, NOTE.own), noted(text, NOTE.older)];
  if (before !== undefined && isDeepStrictEqual(rest, entriesIn(before))) return { ignored, own: before, older };
  const isNotTheirs = [NONE, entriesIn(copied ?? older)].some((one) => isDeepStrictEqual(rest, one));
  return { ignored, own: isNotTheirs ? undefined : print(rest), older };
}

/** The text of the key that hides this mark beside all that the user hides. It is undefined if the key has to go. */
export function ruleText({ own, older }: IgnoreRule, ignored: Ignored, labelKey: string): string | undefined {
  if (ignored === 'nothing') return own;
  const theirs = own ?? older;
  const note = theirs === undefined ? '' : `${own === undefined ? NOTE.older : NOTE.own}${inOneLine(theirs)}\n`;
  return note + print(combine(entriesIn(theirs), ourEntries(ignored, labelKey), (first, ours) => [...first, ...ours]));
}

const entriesIn = (text: string | undefined): Entries => parseAsGo(IGNORE_KEY, text, entriesSchema) ?? NONE;

function combine(one: Entries, other: Entries, how: (one: string[], other: string[]) => string[]): Entries {
  return {
    jsonPointers: how(one.jsonPointers, other.jsonPointers),
    jqPathExpressions: how(one.jqPathExpressions, other.jqPathExpressions),
    managedFieldsManagers: how(one.managedFieldsManagers, other.managedFieldsManagers),
  };
}

function hasAll(entries: Entries, wanted: Entries): boolean {
  const missing = combine(wanted, entries, (ours, all) => ours.filter((entry) => !all.includes(entry)));
  return isDeepStrictEqual(missing, NONE);
}

function print(entries: Entries): string {
  return dump(Object.fromEntries(Object.entries(entries).filter(([, some]) => some.length > 0)), { lineWidth: -1 });
}

/** YAML ends a comment at some characters that JSON leaves as they are. */
function inOneLine(text: string): string {
  return JSON.stringify(text).replace(/[^ -~]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function noted(text: string | undefined, note: string): string | undefined {
  const line = text?.split('\n').find((one) => one.startsWith(note));
  try {
    return line && z.string().parse(JSON.parse(line.slice(note.length)));
  } catch {
    // Someone has edited the comment. The entries themselves still say what is the user's.
    return undefined;
  }
}
