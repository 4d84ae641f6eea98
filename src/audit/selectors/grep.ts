import { open, readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, RetrackError, systemCode } from '../../common/errors.ts';
import { decodeText, ENCODINGS } from '../../common/files.ts';
import { LINE_END, maySpell, spellingsIn } from '../../installation/selectors/spelling.ts';

export interface GrepHit {
  file: string;
  line: number;
  spelling: string;
  /** The key is in the selector of an `argocd app` command, which breaks. */
  selectsApps: boolean;
}

const SKIPPED = new Set(['.git', 'node_modules']);
const MAX_COMMAND_LENGTH = 2000;
/** How sh, PowerShell and cmd carry a command over to the next line. */
const CONTINUED = /(\\|\s[`^])$/;
const COMMAND_BREAK = /[|;&]|\$\(/;
const ARGOCD_APP = /(?<![\w-])argocd(\.exe)?["'},]*\s(.*[\s"'])?app["',]*\s/i;
/** Matches text that ends inside the value of `-l` or `--selector`, quoted or not. */
const IN_SELECTOR = /[\s"'](-l|--selector)(["'],)?[=\s]*("[^"]*|'[^']*|[^\s"']*)$/;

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

function hitsIn(text: string, labelKey: string): Omit<GrepHit, 'file'>[] {
  if (!maySpell(text, labelKey)) return [];
  let carried = '';
  return text.split(LINE_END).flatMap((line, lineIndex) => {
    const found = new Map<string, boolean>();
    for (const { spelling, index } of spellingsIn(line, labelKey)) {
      const before = carried + line.slice(Math.max(0, index - MAX_COMMAND_LENGTH), index);
      found.set(spelling, found.get(spelling) || (spelling === labelKey && selectsApps(before)));
    }
    carried = CONTINUED.test(line) ? `${carried}${line.slice(0, -1)} `.slice(-MAX_COMMAND_LENGTH) : '';
    return [...found].map(([spelling, selects]) => ({ line: lineIndex + 1, spelling, selectsApps: selects }));
  });
}

function selectsApps(before: string): boolean {
  // A finished `$(…)` is only an argument of the command around it.
  const command =
    before
      .replace(/\$\([^()]*\)/g, 'x')
      .split(COMMAND_BREAK)
      .at(-1) ?? '';
  return IN_SELECTOR.test(command) && ARGOCD_APP.test(command) && !/\bkubectl\s(?!.*\bargocd\s+app\s)/.test(command);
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
