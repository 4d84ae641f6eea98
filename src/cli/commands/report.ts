import { basename, dirname, extname } from 'node:path';
import { RetrackError } from '../../common/errors.ts';
import { pluralise } from '../../common/text.ts';
import { bareResult } from '../../report/conclude.ts';
import { dossierOf } from '../../report/record.ts';
import { saveFile } from '../../state/store.ts';
import type { Action } from '../invocation.ts';
import { readRecord, readResult } from '../last-result.ts';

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
  const { source, dossier } =
    flags.from === undefined
      ? readRecord(flags.stateDir)
      : { source: flags.from, dossier: dossierOf(readResult(flags.from).result) };
  const text =
    format === 'html'
      ? (await import('../../report/html/page.ts')).renderHtml(dossier)
      : (await import('../../report/markdown.ts')).renderMarkdown(dossier, flags.verbose);
  if (file === '-') return void process.stdout.write(text);
  saveFile(dirname(file), basename(file), text);
  const { result, invocations, gaps } = dossier;
  const { installation } = result;
  const what = invocations.length > 1 ? `${pluralise(invocations.length, 'invocation')}` : `\`${result.command}\``;
  const where = installation?.context ? ` in ${installation.context}/${installation.namespace}` : '';
  const summary = [`Wrote ${file} from ${source}: ${what}${where}.`, ...gaps].join(' ');
  return { ...bareResult('report', gaps.length > 0 ? 'incomplete' : 'ok'), summary };
};
