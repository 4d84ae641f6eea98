import { entryOf } from '../../../steps/catalogue.ts';
import type { Finding } from '../../findings/finding.ts';
import type { Block, Cell, Table } from '../blocks.ts';
import { headlineOf, type Dossier, type Stretch, type Timeline } from '../dossier.ts';
import { sectionsOf } from '../sections.ts';
import {
  duration,
  groupFindings,
  hasRun,
  INCOMPLETE_NOTICE,
  isListed,
  number,
  placeOf,
  REHEARSAL_NOTICE,
  standingOf,
  subjectsOf,
  type FindingGroup,
} from '../wording.ts';
import { code, fence, markdownTable, more, prose, text, verbatim } from './syntax.ts';

/** A Jira field holds 32,767 characters and a GitHub comment 65,536. */
const TICKET_SIZE = 30_000;
/** A table that fills the ticket gets whatever room is left, and at least this. */
const LEAST_ROOM = 4000;
const LIST_CAPS = [20, 10, 5, 3, 1, 0];

interface Fit {
  /** How many items a list may have. */
  cap: number;
  /** How many characters a table that fills the ticket may have. */
  room: number;
  whole: boolean;
}

/** The record for a change ticket. Lists are shortened until it fits one. Information is only counted, unless `whole`. */
export function renderMarkdown(dossier: Dossier, whole = false): string {
  const sections = sectionsOf(dossier).map(
    ({ title, remark, blocks, brief }) => brief ?? { title: remark ? `${title} (${remark})` : title, blocks },
  );
  const render = (cap: number, room: number): string => {
    const parts = sections.flatMap(({ title, blocks }) =>
      blocks.length > 0 ? [`## ${title}`, ...blocks.flatMap((block) => print(block, { cap, room, whole }))] : [],
    );
    return `${[...headline(dossier), ...parts].filter(Boolean).join('\n\n')}\n`;
  };
  const isFilled = sections.some(({ blocks }) => blocks.some((block) => block.is === 'table' && block.fills));
  const cap = LIST_CAPS.find((one) => render(one, 0).length <= TICKET_SIZE - (isFilled ? LEAST_ROOM : 0)) ?? 0;
  return render(cap, TICKET_SIZE - render(cap, 0).length - 100);
}

function print(block: Block, fit: Fit): string[] {
  const { cap, whole } = fit;
  switch (block.is) {
    case 'paragraph':
      return [`${block.lead ? `**${text(block.lead)}** ` : ''}${prose(block.prose)}`];
    case 'facts':
      return [markdownTable(block.head, block.facts.map(factRow))];
    case 'counts': {
      const rows = block.counts.map(({ title, total, parts }) => [
        title,
        number(total),
        parts.map(([state, count]) => `${number(count)} ${state}`).join(', '),
      ]);
      return [markdownTable(['What', 'Total', 'Of which'], rows)];
    }
    case 'commands':
      return [...block.commands.slice(0, 10).map(fence), more(block.commands.length, 10)];
    case 'verbatim':
      return [verbatim(block.text)];
    case 'findings':
      return block.unfolded ? findings(block.findings, Math.max(cap, 3), true) : findings(block.findings, cap, whole);
    case 'timelines':
      return timelines(block.timelines, block.isTimed, Math.max(cap, 1));
    case 'table':
    case 'listing':
      return shortened(block, fit);
  }
}

function cell(value: Cell): string {
  if (typeof value === 'string') return text(value);
  if (Array.isArray(value)) return value.map(cell).join(', ');
  return 'code' in value ? code(value.code) : 'prose' in value ? prose(value.prose) : text(value.badge);
}

const factRow = ([name, value]: [string, Cell]): string[] => [name, cell(value)];

/** The positions of some items, those of the greatest weight first. */
const byWeight = (weights: number[]): number[] =>
  [...weights.keys()].sort((one, other) => (weights[other] ?? 0) - (weights[one] ?? 0));

function shortened({ columns, rows, weights, fills }: Omit<Table, 'is'>, { cap, room }: Fit): string[] {
  const shown = new Map<number, string[]>();
  for (const index of fills && room <= 0 ? [] : weights ? byWeight(weights) : rows.keys()) {
    const cells = rows[index]?.map(cell) ?? [];
    if (fills ? (room -= cells.join(' | ').length + 5) < 0 : shown.size === Math.max(cap, 5)) break;
    shown.set(index, cells);
  }
  const inOwnOrder = [...shown].sort(([one], [other]) => one - other).map(([, cells]) => cells);
  return [markdownTable(columns, inOwnOrder), more(rows.length, shown.size)];
}

function headline(dossier: Dossier): string[] {
  const { result, unended, gaps } = dossier;
  const { outcome, exitCode, stoppedAt, summary, error, rehearsal, writes } = result;
  const ended =
    unended || dossier.standing ? '' : ` (exit ${exitCode}${stoppedAt ? `, ended in ${code(stoppedAt)}` : ''})`;
  const wouldWrite = writes ? ` Writes that a run would make: ${number(writes.length)}.` : '';
  const { title, verdict, scope } = headlineOf(dossier);
  return [
    `# ${text(title)}`,
    rehearsal ? `> **This is a rehearsal.** ${REHEARSAL_NOTICE}${wouldWrite}` : '',
    `**Outcome: ${verdict}**${ended}. ${prose(summary ?? '')}`.trimEnd(),
    outcome === 'incomplete' && !unended ? INCOMPLETE_NOTICE : '',
    error ? `**Error:** ${prose(error.message)}\n\n**Remedy:** ${prose(error.remedy)}` : '',
    text(scope),
    gaps.length > 0 ? `> **The record is not whole.** ${text(gaps.join(' '))}` : '',
  ];
}

function findings(all: Finding[], cap: number, whole: boolean): string[] {
  const groups = groupFindings(all);
  const isShown = (group: FindingGroup): boolean => whole || group.findings.some(isListed);
  const blocks = groups.filter(isShown).flatMap((group) => {
    // Blockers are the last findings to be shortened.
    const shown = group.findings.slice(0, group.severity === 'blocker' ? Math.max(cap, 1) : cap);
    const title = entryOf(group.code)?.title;
    const accepted = group.accepted ? `, ${number(group.accepted)} accepted` : '';
    return [
      `### ${code(group.code)}: ${group.severity} (${number(group.findings.length)}${accepted})`,
      title ? `${prose(title)}.` : '',
      ...shown.map((finding) => findingItem(finding, !group.fix, Math.max(cap, 3))),
      more(group.findings.length, shown.length),
      group.fix ? `**Fix:** ${prose(group.fix)}` : '',
    ];
  });
  const counted = groups
    .filter((group) => !isShown(group))
    .map((it) => `${number(it.findings.length)} ${code(it.code)}`);
  const information = `Information, which the HTML report and \`report -v\` show: ${counted.join(', ')}.`;
  return [...blocks, all.length === 0 ? 'None.' : '', counted.length > 0 ? information : ''];
}

function findingItem(finding: Finding, withFix: boolean, cap: number): string {
  const { related = [], commands = [] } = finding;
  const subject = subjectsOf(finding).map(code).join(', ') || 'Installation';
  const names = related.slice(0, cap).map((ref) => code(placeOf(ref)));
  const rest = related.length > cap ? ` and ${number(related.length - cap)} more` : '';
  const blocks = [
    `${subject}${finding.accepted ? ' (accepted)' : ''}: ${prose(finding.message)}`,
    names.length ? `Related: ${names.join(', ')}${rest}` : '',
    withFix && finding.fix ? `**Fix:** ${prose(finding.fix)}` : '',
    // Each command gets its own block, because they are alternatives and must not be pasted together.
    ...commands.slice(0, cap).map(fence),
    more(commands.length, cap),
  ];
  const body = blocks.filter(Boolean).join('\n\n');
  return `- ${body.replace(/\n(?=[^\n])/g, '\n  ')}`;
}

/** Where a ticket cannot have all, it has the last, and those that flipped. */
function timelines(all: Dossier['timelines'], isTimed: boolean, cap: number): string[] {
  const flips = ({ steps }: Timeline): boolean => steps.some(({ step }) => step.name === 'flip' && hasRun(step));
  const chosen = byWeight(all.map((one) => Number(one === all.at(-1)) + (flips(one) ? 2 : 0))).slice(0, cap);
  return [
    ...all
      .filter((_, index) => chosen.includes(index))
      .flatMap(({ title, ...one }) => [title ? `### ${text(title)}` : '', timelineTable(one, isTimed)]),
    more(all.length, cap),
  ];
}

const CELLS = 30;

function timelineTable({ steps }: Timeline, isTimed: boolean): string {
  const draw = ({ start, end }: Stretch): string => {
    const first = Math.min(Math.round(start * CELLS), CELLS - 1);
    return Array<string>(CELLS)
      .fill('·')
      .fill('█', first, Math.max(Math.round(end * CELLS), first + 1))
      .join('');
  };
  const rows = steps.map(({ step, stretch }) => [
    code(step.name),
    standingOf(step),
    isTimed && hasRun(step) ? duration(step.seconds) : '',
    stretch ? code(draw(stretch)) : '',
    prose(step.summary ?? ''),
  ]);
  return markdownTable(['Step', 'Status', 'Time', 'When', 'Summary'], rows);
}
