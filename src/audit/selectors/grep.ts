import { open, readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, RetrackError, systemCode } from '../../common/errors.ts';
import { decodeText, ENCODINGS } from '../../common/files.ts';
import { hitsIn, type Hit } from '../../installation/selectors/scripts.ts';

export type GrepHit = Hit & { file: string };

const SKIPPED = new Set(['.git', 'node_modules']);

/**
 * Finds the lines of local files that spell the key. A line may hold a secret, so its text is never returned.
 * A file that is not text is an error if `paths` names it, and is skipped if it was found in a folder.
 */
export async function grepPaths(
  paths: string[],
  labelKey: string,
  onSkipped?: (notice: string) => void,
): Promise<GrepHit[]> {
  const seen = new Set<string>();
  const hits: GrepHit[] = [];

  async function search(path: string, named: boolean): Promise<void> {
    try {
      const real = await realpath(path);
      if (seen.has(real)) return;
      seen.add(real);
      const stats = await stat(path);
      if (stats.isDirectory()) {
        const names = (await readdir(path)).filter((name) => !SKIPPED.has(name));
        for (const name of names.sort()) await search(join(path, name), false);
      } else if (stats.isFile()) {
        const text = await readText(path);
        if (text === undefined && named) {
          throw new RetrackError(
            `${path} is not text in ${ENCODINGS}.`,
            'Save it as UTF-8, or leave it out of --grep.',
          );
        }
        if (text === undefined) onSkipped?.(`${path} is not text, and was not searched.`);
        else for (const hit of hitsIn(text, labelKey)) hits.push({ file: path, ...hit });
      } else if (named) {
        throw new RetrackError(`${path} is neither a file nor a folder.`, 'Give --grep a file or a folder.');
      }
    } catch (error) {
      if (error instanceof RetrackError) throw error;
      // A dangling or circular link inside a folder has no content, so it is skipped.
      if (named || !['ENOENT', 'ELOOP'].includes(systemCode(error) ?? '')) throw unreadable(path, error).because(error);
    }
  }

  for (const path of paths) await search(path, true);
  return hits;
}

function unreadable(path: string, error: unknown): RetrackError {
  return systemCode(error) === 'ENOENT'
    ? new RetrackError(`${path} does not exist.`, 'Check the path given to --grep.')
    : new RetrackError(`Cannot read ${path}: ${messageOf(error)}`, 'Make it readable, or give --grep other paths.');
}

export const MAX_TEXT_BYTES = 64 * 2 ** 20;
const SAMPLE_BYTES = 8192;

/** Returns a file's text, or undefined if it is not text. Only the start of such a file is read, whatever its size. */
async function readText(file: string): Promise<string | undefined> {
  const handle = await open(file);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(SAMPLE_BYTES), 0, SAMPLE_BYTES, 0);
    if (decodeText(buffer.subarray(0, bytesRead)).includes('\0')) return undefined;
    if ((await handle.stat()).size > MAX_TEXT_BYTES) {
      throw new RetrackError(
        `${file} is larger than ${MAX_TEXT_BYTES / 2 ** 20} MiB, too large to search.`,
        'Give --grep the files and folders beside it, and search this one yourself.',
      );
    }
    return decodeText(await handle.readFile());
  } finally {
    await handle.close();
  }
}
