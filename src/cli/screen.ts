import { stripVTControlCharacters } from 'node:util';
import { needsAttention } from '../../steps/catalogue.ts';
import { isOpenBlocker } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import { groupFindings } from '../report/wording.ts';
import { countLine, findingLines, type Style } from './text.ts';

/** A terminal's size. Its last row is left for the shell's prompt. */
export type Screen = Pick<NodeJS.WriteStream, 'rows' | 'columns'>;

export function fits(lines: string[], { rows, columns }: Screen): boolean {
  const heights = stripVTControlCharacters(lines.join('\n'))
    .split('\n')
    .map(({ length }) => Math.max(1, Math.ceil(length / columns)));
  return heights.reduce((sum, height) => sum + height, 0) < rows;
}

/**
 * One screen: as many kinds of finding that need a person as there is room for, the most urgent first, and then `tail`.
 * The other findings are counted.
 */
export function oneScreen(findings: Finding[], tail: string[], style: Style, screen: Screen): string[] {
  const open = findings.filter(({ accepted }) => !accepted);
  // That warning is the only one that the next run may turn into a blocker.
  const isUrgent = (found: Finding): boolean =>
    isOpenBlocker(found) || needsAttention(found) || found.code === 'may-render-at-random';
  const others = open.filter((found) => !isUrgent(found) && found.severity !== 'info');
  const groups = [open.filter(isUrgent), others].flatMap(groupFindings);
  const withKinds = (kinds: number): string[] => {
    const shown = new Set(groups.slice(0, kinds).flatMap((group) => group.findings));
    const rest = findings.filter((found) => found.severity !== 'info' && !shown.has(found));
    return [...findingLines([...shown], style, 1), '', ...countLine('Also found', rest, style), ...tail];
  };
  let kinds = groups.length;
  while (kinds > 1 && !fits(withKinds(kinds), screen)) kinds--;
  return withKinds(kinds);
}
