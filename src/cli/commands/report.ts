import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import { RetrackError } from '../../errors.ts';
import { readDocument, readPresent } from '../../files.ts';
import { chart } from '../../machine/chart.ts';
import { saveFile, stateRoot } from '../../machine/store.ts';
import { bareResult } from '../../report/conclude.ts';
import { type Result, resultSchema } from '../../report/result.ts';
import type { Action } from '../program.ts';

const LAST_RESULT = 'result.json';
const FORMATS: Record<string, 'markdown' | 'html'> = {
  '.md': 'markdown',
  '.markdown': 'markdown',
  '.html': 'html',
  '.htm': 'html',
};

export const report: Action = async ({ args: [file = ''], flags }) => {
  const format = flags.format ?? (file === '-' ? 'markdown' : FORMATS[extname(file).toLowerCase()]);
  if (!format) {
    throw new RetrackError(
      `${file} is the report to write, and ends in neither .md nor .html.`,
      'Rename it, or give --format. A saved JSON output goes after --from.',
    );
  }
  const source = flags.from ?? lastResult(flags.stateDir);
  const remedy = 'Save it with `-o json > FILE` from audit, rehearse, run or verify.';
  const result = readDocument(
    source,
    readPresent(source, 'JSON output'),
    { name: 'JSON output', version: 1, versionField: 'schemaVersion', remedy },
    resultSchema,
  );
  const text =
    format === 'html'
      ? (await import('../../report/html/page.ts')).renderHtml(result, chart())
      : (await import('../../report/markdown.ts')).renderMarkdown(result);
  if (file === '-') return void process.stdout.write(text);
  saveFile(dirname(file), basename(file), text);
  return { ...bareResult('report', 'ok'), summary: `Wrote ${file} from ${source}.` };
};

export function saveLastResult(folder: string, result: Result): void {
  saveFile(
    folder,
    LAST_RESULT,
    JSON.stringify({ ...result, next: result.next?.map((command) => `argocd-retrack ${command}`) }),
  );
}

function lastResult(stateDir: string | undefined): string {
  const root = stateDir ?? stateRoot();
  const folders = [root, ...(existsSync(root) ? readdirSync(root).map((name) => join(root, name)) : [])];
  const files = folders.map((folder) => join(folder, LAST_RESULT)).filter(existsSync);
  const newest = files.sort((one, other) => statSync(other).mtimeMs - statSync(one).mtimeMs)[0];
  if (newest) return newest;
  throw new RetrackError(
    `No run has left its result in ${root}.`,
    'For an audit or a rehearsal, save its `-o json` output and name it with --from.',
  );
}
