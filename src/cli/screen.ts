import { stripVTControlCharacters } from 'node:util';
import { needsAttention } from '../../steps/catalogue.ts';
import { pluralise } from '../common/text.ts';
import { isOpenBlocker } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import { groupFindings } from '../report/wording.ts';
import type { Result } from '../state/output.ts';
import { closingLines, countLine, findingLines, line, type Style } from './text.ts';

/** A terminal's size. Its last row is left for the shell's prompt. */
type Screen = Pick<NodeJS.WriteStream, 'rows' | 'columns'>;

export function fits(lines: string[], { rows, columns }: Screen): boolean {
  const heights = stripVTControlCharacters(lines.join('\n'))
    .split('\n')
    .map(({ length }) => Math.max(1, Math.ceil(length / columns)));
  return heights.reduce((sum, height) => sum + height, 0) < rows;
}

/**
 * The end of a command on one screen: as many kinds of finding that need a person as there is room for, the most urgent
 * first, then the verdict and the one command to run next. All else is counted, and is in `file`.
 */
export function oneScreen(result: Result, findings: Finding[], style: Style, screen: Screen, file: string): string[] {
  const urgent = groupFindings(
    findings.filter((found) => isOpenBlocker(found) || (needsAttention(found) && !found.accepted)),
  );
  const commits = result.handover?.length
    ? `, with ${pluralise(result.handover.length, 'commit')} for the owner of argocd-cm,`
    : '';
  const withKinds = (kinds: number): string[] => {
    const shown = new Set(urgent.slice(0, kinds).flatMap((group) => group.findings));
    const rest = findings.filter((found) => found.severity !== 'info' && !shown.has(found));
    return [
      ...findingLines([...shown], style, 1),
      '',
      ...countLine('Also found', rest, style),
      style.fold(`The whole result${commits} is in`),
      line(file),
      ...closingLines({ ...result, next: result.next?.slice(0, 1) }, style),
    ];
  };
  let kinds = urgent.length;
  while (kinds > 1 && !fits(withKinds(kinds), screen)) kinds--;
  return withKinds(kinds);
}
