import { duration, hasRun, number, standingOf, subjectsOf, when } from '../digest.ts';
import * as record from '../record.ts';
import type { Stretch, Timeline } from '../timeline.ts';
import { code, more, prose, section, table, text } from './syntax.ts';

type Dossier = record.Dossier;

const IN_HTML = 'the HTML report';
const CELLS = 30;
const SHADES = { 'all-syncs': '▒', 'auto-sync': '░' };

export function recordSection(dossier: Dossier, cap: number): string[] {
  const { invocations } = dossier;
  const facts = record.recordFacts(dossier).map(([name, value]) => [name, plain(value)]);
  const rows = most(invocations, cap, ({ writes }) => writes.length).map((invocation) => {
    const { by, began, lasted, method, writes, exit, ending } = record.invocationCells(invocation);
    return [text(invocation.title), code(by), began, lasted, text(method), writes, exit, prose(ending)];
  });
  return [
    ...section('The record', table(['The whole migration', ''], facts)),
    table(record.INVOCATION_COLUMNS, rows),
    more(invocations.length, cap, IN_HTML),
  ];
}

/** The escaping would take the colons of a time for an emoji. */
const plain = (value: string): string => (/^[\d :-]+ UTC$/.test(value) ? value : text(value));

/** The items of the greatest weight, in their own order. */
function most<T>(items: T[], cap: number, weight: (item: T) => number): T[] {
  const chosen = new Set(items.toSorted((one, other) => weight(other) - weight(one)).slice(0, cap));
  return items.filter((item) => chosen.has(item));
}

export function freezeSection(dossier: Dossier, cap: number): string[] {
  const freezes = dossier.result.rehearsal ? [] : dossier.freezes;
  const rows = freezes.slice(0, cap).map((freeze) => {
    const { stopped, from, to } = freeze;
    return [record.FREEZES[stopped].name, when(from), to ? when(to) : '', record.lengthOf([freeze])];
  });
  const blocks = [
    ...record
      .freezeSentences(dossier)
      .slice(0, cap)
      .map(([name, value]) => `**${text(name)}:** ${prose(value)}`),
    table(['Freeze', 'From', 'To', 'Length'], rows),
    more(freezes.length, cap, IN_HTML),
  ];
  return section('The freeze', blocks.filter(Boolean).join('\n\n'));
}

export function acceptedSection({ acceptedRules, accepted }: Dossier, cap: number): string[] {
  if (acceptedRules.length === 0) return [];
  const rules = acceptedRules.slice(0, cap).map(({ rule, invocation }) => {
    return [code(rule), text(invocation.title), code(invocation.by ?? '')];
  });
  const findings = accepted.slice(0, cap).map((found) => {
    return [code(found.code), subjectsOf(found).map(code).join(', '), prose(found.message)];
  });
  return [
    ...section('What was accepted', table(['Rule', 'First in', 'By'], rules)),
    more(acceptedRules.length, cap, IN_HTML),
    table(['Finding', 'About', 'Message'], findings),
    more(accepted.length, cap, IN_HTML),
  ];
}

export function timelineSection({ timelines, result }: Dossier, cap: number): string[] {
  if (timelines.length === 0) return [];
  const weight = (one: Timeline): number => (one === timelines.at(-1) ? 1 : 0) + (one.freezes.length > 0 ? 2 : 0);
  const legend = `A step is \`█\`. Under \`${SHADES['all-syncs']}\` nobody can sync, and under \`${SHADES['auto-sync']}\` only auto-sync waits.`;
  return [
    '## Timeline',
    timelines.some(({ freezes }) => freezes.length > 0) ? legend : '',
    ...most(timelines, cap, weight).flatMap(({ title, ...one }) => [
      title ? `### ${title.split(', ').map(plain).join(', ')}` : '',
      timelineTable(one, !result.rehearsal),
    ]),
    more(timelines.length, cap, IN_HTML),
  ];
}

function timelineTable({ steps, freezes }: Timeline, isTimed: boolean): string {
  const draw = (cells: string[], { start, end }: Stretch, shade: string): string[] => {
    const first = Math.min(Math.round(start * CELLS), CELLS - 1);
    return [...cells].fill(shade, first, Math.max(Math.round(end * CELLS), first + 1));
  };
  const blank = Array<string>(CELLS).fill('·');
  const ground = freezes.reduceRight(
    (cells, { freeze, stretch }) => draw(cells, stretch, SHADES[freeze.stopped]),
    blank,
  );
  const rows = [
    ...steps.map(({ step, stretch }) => [
      code(step.name),
      standingOf(step),
      isTimed && hasRun(step) ? duration(step.seconds) : '',
      stretch ? code(draw(ground, stretch, '█').join('')) : '',
      prose(step.summary ?? ''),
    ]),
    ...freezes.map(({ freeze, stretch }) => [
      '**Frozen**',
      record.FREEZES[freeze.stopped].name,
      isTimed ? record.lengthOf([freeze]) : '',
      code(draw(blank, stretch, SHADES[freeze.stopped]).join('')),
      record.meaningOf(freeze),
    ]),
  ];
  return table(['Step', 'Status', 'Time', 'When', 'Summary'], rows);
}

/** Fills `room` characters. Where not all fit, those that a reviewer looks for first are chosen. */
export function writesSection({ invocations }: Dossier, room: number): string[] {
  const writes = invocations.flatMap(({ title, writes: own }) => own.map((write) => ({ title, write })));
  if (writes.length === 0) return [];
  const tests: ((write: (typeof writes)[number]['write']) => boolean)[] = [
    ({ command }) => /resourceTrackingMethod"/i.test(command),
    ({ outcome }) => outcome === 'failed' || outcome === 'unconfirmed',
    ({ command }) => command.includes('"syncWindows"'),
    ({ command }) => !/refresh=|leases\.|"Lease"/.test(command),
    () => true,
  ];
  const rows = new Map<(typeof writes)[number], string[]>();
  let left = room - record.WRITES_NOTICE.length - 300;
  for (const test of tests) {
    for (const one of writes) {
      if (left < 0) break;
      if (rows.has(one) || !test(one.write)) continue;
      const { step, outcome, command, replaced } = one.write;
      const before = record.replacedLines(replaced).map(code).join(', ');
      const row = [text(`${one.title}: ${step}`), outcome, code(command), before];
      left -= row.join(' | ').length + 5;
      if (left >= 0) rows.set(one, row);
    }
  }
  const shown = writes.filter((one) => rows.has(one)).map((one) => rows.get(one) ?? []);
  return [
    `## Writes (${number(writes.length)})`,
    record.WRITES_NOTICE,
    table(['When', 'Outcome', 'Command', 'What it replaced'], shown),
    more(writes.length, shown.length, 'the HTML report and the journal'),
  ];
}
