import { closeSync, existsSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { z } from 'zod';
import { messageOf, RetrackError, systemCode } from './errors.ts';
import { dig, isRecord } from './values.ts';

/** Just under the longest string that Node.js can hold. */
export const MAX_FILE_BYTES = 500 * 1024 * 1024;
export const MAX_NESTING = 200;
/** What `decodeText` reads, in the words of an error message. */
export const ENCODINGS = 'UTF-8, or in UTF-16 with a byte-order mark';

/** Otherwise zod keeps an error for each bad entry, and those of a small file can fill the memory. */
const AT_FIRST_FAULT: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

export interface Format {
  /** The document's `format` field is `argocd-retrack/` and this. */
  name: string;
  version: number;
  remedy: string;
  /** For a document that has a version field of this name and no `format`. */
  versionField?: string;
}

export function readIfPresent(path: string, what: string): Buffer | undefined {
  try {
    const stats = statSync(path);
    const bytes = stats.isFile() ? stats.size <= MAX_FILE_BYTES && readFileSync(path) : readUpToLimit(path);
    if (bytes) return bytes;
  } catch (error) {
    if (systemCode(error) === 'ENOENT') return undefined;
    throw new RetrackError(
      `Cannot read the ${what} ${path}: ${messageOf(error)}`,
      'Check the path and its permissions.',
    ).because(error);
  }
  throw new RetrackError(
    `The ${what} ${path} is larger than the limit of 500 MiB.`,
    'Check that it is the right file.',
  );
}

/** A pipe or a device does not tell its size beforehand, and may have no end. */
function readUpToLimit(path: string): Buffer | undefined {
  const descriptor = openSync(path, 'r');
  try {
    const [chunks, chunk] = [new Array<Buffer>(), Buffer.alloc(2 ** 20)];
    for (let size = 0; size <= MAX_FILE_BYTES;) {
      const read = readSync(descriptor, chunk);
      if (read === 0) return Buffer.concat(chunks);
      chunks.push(Buffer.from(chunk.subarray(0, read)));
      size += read;
    }
    return undefined;
  } finally {
    closeSync(descriptor);
  }
}

/** A file is saved by a rename, which would put it in the place of a pipe or a device. */
export function requireReplaceable(path: string): void {
  if (existsSync(path) && !statSync(path).isFile()) {
    throw new RetrackError(`${path} is not a regular file.`, 'Choose another name.');
  }
}

export function readPresent(path: string, what: string): Buffer {
  const bytes = readIfPresent(path, what);
  if (!bytes) throw new RetrackError(`There is no ${what} at ${path}.`, 'Check the path.');
  return bytes;
}

/** Decodes UTF-16 if a byte-order mark says so, and UTF-8 otherwise. Invalid bytes become U+FFFD. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Parses and validates one of our JSON documents. Its errors say what is wrong with the file. */
export function readDocument<T>(path: string, bytes: Buffer, format: Format, schema: z.ZodType<T>): T {
  const fail = (
    problem: string,
    { remedy = format.remedy, cause }: { remedy?: string; cause?: unknown } = {},
  ): never => {
    throw new RetrackError(`The ${format.name} ${path} ${problem}.`, remedy).because(cause);
  };
  const text = decodeText(bytes).trim();
  if (text.includes('\0')) fail(`is not text in ${ENCODINGS}`);
  if (text === '') fail('is damaged: it is empty');
  if (!text.startsWith('{')) fail(`is not an argocd-retrack ${format.name}: it is no JSON object`);
  const { depth, deepest } = nesting(text);
  if (deepest > MAX_NESTING) fail(`is nested deeper than the limit of ${MAX_NESTING} levels`);
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch (cause) {
    fail(depth > 0 ? 'is damaged: it is cut off before its end' : 'is damaged: it is not valid JSON', { cause });
  }
  const version = dig(document, format.versionField ?? 'version');
  const ours = format.versionField
    ? version !== undefined
    : dig(document, 'format') === `argocd-retrack/${format.name}`;
  if (!isRecord(document) || !ours) fail(`is not an argocd-retrack ${format.name}`);
  if (typeof version === 'number' && version > format.version) {
    fail(`has format version ${version}, which is newer than this release reads`, {
      remedy: 'Upgrade argocd-retrack.',
    });
  }
  const parsed = schema.safeParse(document, AT_FIRST_FAULT);
  const issue = parsed.error?.issues[0];
  return parsed.success
    ? parsed.data
    : fail(`is damaged at ${issue?.path.join('.')}: ${issue?.message}`, { cause: parsed.error });
}

export const isTooDeep = (json: string): boolean => nesting(json).deepest > MAX_NESTING;

/** Measures the nesting of JSON text without parsing it. `depth` is how many brackets are still open at its end. */
function nesting(text: string): { depth: number; deepest: number } {
  let depth = 0;
  let deepest = 0;
  for (let at = 0; at < text.length && deepest <= MAX_NESTING; at++) {
    const character = text[at];
    if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (character === '{' || character === '[') deepest = Math.max(deepest, ++depth);
    else if (character === '}' || character === ']') depth--;
  }
  return { depth, deepest };
}
