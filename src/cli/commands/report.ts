import { basename, dirname, extname } from 'node:path';
import { split } from 'shlex';
import { RetrackError } from '../../common/errors.ts';
import { requireReplaceable } from '../../common/files.ts';
import { commandLine, pluralise } from '../../common/text.ts';
import { isOpenBlocker } from '../../findings/accept.ts';
import { bareResult } from '../../machine/result/conclude.ts';
import { dossierOf } from '../../report/dossier.ts';
import { teamsPart } from '../../report/team.ts';
import type { Result } from '../../state/output.ts';
import { commandIn } from '../../state/released.ts';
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
  const { source, dossier: whole } =
    flags.from === undefined
      ? readRecord(flags.stateDir)
      : { source: flags.from, dossier: dossierOf(asPlan(readResult(flags.from))) };
  const dossier = flags.projects ? teamsPart(whole, flags.projects) : whole;
  const text =
    format === 'html'
      ? (await import('../../report/html/page.ts')).renderHtml(dossier)
      : (await import('../../report/markdown/ticket.ts')).renderMarkdown(dossier, flags.verbose);
  if (file === '-') return void process.stdout.write(text);
  requireReplaceable(file);
  saveFile(dirname(file), basename(file), text);
  const { result, invocations, gaps } = dossier;
  const { installation } = result;
  const what = invocations.length > 1 ? `${pluralise(invocations.length, 'invocation')}` : `\`${result.command}\``;
  const where = installation?.context ? ` in ${installation.context}/${installation.namespace}` : '';
  const summary = [`Wrote ${file} from ${source}: ${what}${where}.`, ...gaps].join(' ');
  return { ...bareResult('report', gaps.length > 0 ? 'incomplete' : 'ok'), summary };
};

/** The report of a plan is what gets approved, so the run that it leads to is held to that file. */
function asPlan({ source, result }: { source: string; result: Result }): Result {
  if (!result.plan || result.findings.some(isOpenBlocker)) return result;
  const held = (line: string): string => commandLine(split(line).toSpliced(2, 0, '--plan', source));
  return { ...result, next: result.next?.map((line) => (commandIn(line) === 'run' ? held(line) : line)) };
}
