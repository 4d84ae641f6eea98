import { styleText } from 'node:util';
import wrapAnsi from 'wrap-ansi';
import { entryOf } from '../../steps/catalogue.ts';
import type { WriteSort } from '../cluster/writes.ts';
import { listNames } from '../common/text.ts';
import { groupBy, inOrder } from '../common/values.ts';
import { isOpenBlocker } from '../findings/accept.ts';
import { SEVERITIES, type Finding } from '../findings/finding.ts';
import { partsOf } from '../machine/result/diagnosis.ts';
import {
  appStateOf,
  commitTitle,
  counts,
  groupFindings,
  HANDOVER_NOTICE,
  isListed,
  number,
  REHEARSAL_NOTICE,
  SIDE_EFFECTS_TITLE,
  visible,
} from '../report/wording.ts';
import type { AppResult, Result } from '../state/output.ts';

type Paint = (text: string) => string;

export interface Style {
  bad: Paint;
  warn: Paint;
  good: Paint;
  dim: Paint;
  bold: Paint;
  /** Indents a sentence, and at a terminal breaks it between words. What is to be pasted does not go through it. */
  fold: (text: string, indent?: string) => string;
  /** Show long lists whole. */
  whole: boolean;
}

const MOST = { blocker: 5, warning: 3, info: 5, reasons: 5 };

export function styleFor(stream: Partial<NodeJS.WriteStream>, whole: boolean): Style {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const paint =
    (format: Parameters<typeof styleText>[0]): Paint =>
    (text) =>
      coloured ? styleText(format, text, { validateStream: false }) : text;
  const [bad, warn, good] = [paint('red'), paint('yellow'), paint('green')];
  const fold: Style['fold'] = (text, indent = '') =>
    indent +
    (stream.isTTY && stream.columns ? wrapped(text, stream.columns - indent.length) : text).replaceAll(
      '\n',
      `\n${indent}`,
    );
  return { bad, warn, good, dim: paint('dim'), bold: paint('bold'), fold, whole };
}

/** What stands between backticks is one word. */
function wrapped(text: string, columns: number): string {
  const bound = text.replace(/`[^`]+`/g, (code) => code.replaceAll(' ', '\u00a0'));
  return wrapAnsi(bound, columns).replaceAll('\u00a0', ' ');
}

/** Flattens text from a cluster to one line, so that it cannot move the cursor or imitate our own output. */
export const line = (text: string): string => visible(text).replaceAll('\n', ' ');

/** Each of the ways that a Fix offers begins a line. */
const ways = (fix: string): string => line(fix).replaceAll('. Or: ', '.\nOr: ');

/** Each kind of finding, with a few examples and one Fix. `most` is the number of examples, if not the usual one. */
export function findingLines(findings: Finding[], style: Style, most?: number): string[] {
  const paints = { blocker: style.bad, warning: style.warn, info: style.dim };
  // What matters most comes last, where the eye is.
  return inOrder(groupFindings(findings), SEVERITIES.toReversed(), ({ severity }) => severity).flatMap(
    ({ code, severity, findings: members, accepted, fix }) => {
      const hasOwnFixes = fix === undefined && style.whole;
      const lead = fix === undefined ? 'Fix for the first (-v shows each)' : 'Fix';
      return [
        '',
        style.fold(`${paints[severity](severity)} ${style.bold(line(code))}: ${entryOf(code)?.title ?? ''}`),
        ...capped(members, most ?? MOST[severity], style, (found) => [
          style.fold(`${line(found.message)}${found.accepted ? ' (accepted)' : ''}`, '  '),
          ...(found.accepted ? [] : (found.commands ?? [])).map((command) => `    $ ${line(command)}`),
          ...(hasOwnFixes && !found.accepted ? [style.fold(`Fix: ${ways(found.fix)}`, '    ')] : []),
        ]),
        ...(hasOwnFixes || severity === 'info' || accepted === members.length
          ? []
          : [style.dim(style.fold(`${lead}: ${ways(members[0]?.fix ?? '')}`, '  '))]),
      ];
    },
  );
}

export function resultLines(result: Result, findings: Finding[], style: Style): string[] {
  const { rehearsal, stoppedAt } = result;
  const tallies = counts(result)
    .slice(1)
    .filter(({ total }) => total > 0)
    .map(({ title, parts }) => `${title}: ${parts.map(([state, amount]) => `${number(amount)} ${state}`).join(', ')}`);
  const own = findings.filter(({ sideEffect }) => !sideEffect);
  const blockers = own.filter(isOpenBlocker);
  const linesOf = (some: Finding[]): string[] => findingLines(some, style);
  const sideEffects = linesOf(findings.filter(({ sideEffect }) => sideEffect));
  const apps = result.apps.filter(
    (app) => (rehearsal && style.whole) || (stoppedAt === 'done' && appStateOf(result, app) === 'stamped'),
  );
  const lines = [
    ...writeLines(result, style),
    ...appLines(result, apps, style),
    ...linesOf(own.filter((found) => (style.whole || isListed(found)) && !isOpenBlocker(found))),
    ...(sideEffects.length > 0 ? ['', style.warn(style.bold(`${SIDE_EFFECTS_TITLE}:`)), ...sideEffects.slice(1)] : []),
    ...commitLines(result, style),
    '',
    ...(style.whole
      ? []
      : countLine(
          'Information, which -v shows',
          own.filter((found) => !isListed(found)),
          style,
        )),
    ...(rehearsal && result.present ? [`Tracking method now: ${line(result.present.method)}`] : []),
    ...tallies.map(line),
    ...(rehearsal ? [REHEARSAL_NOTICE] : []),
    ...(result.plan ? [style.fold(PLAN_LINE)] : []),
    ...(blockers.length > 0 ? [...findingLines(blockers, style), ''] : []),
    ...closingLines(result, style),
  ];
  return lines.length > 1 ? lines : [];
}

/** How the command has ended, and what to type next. */
export function closingLines(result: Result, style: Style): string[] {
  const { outcome, summary, next = [] } = result;
  const paint = { ok: style.good, attention: style.warn, incomplete: style.warn, error: style.bad }[outcome];
  return [
    ...(summary ? [style.fold(paint(line(summary)))] : []),
    ...diagnosisLines(result, style),
    ...next.map((step, index) => `${index === 0 ? 'Next:' : '  or:'} ${style.bold(line(step))}`),
  ];
}

/** A commit is not indented, so that it can be pasted. */
function commitLines({ handover = [] }: Result, style: Style): string[] {
  const commits = handover.flatMap((commit, index) => [
    '',
    style.bold(line(commitTitle(commit, index, handover))),
    visible(commit.text),
  ]);
  return commits.length > 0 ? ['', style.fold(HANDOVER_NOTICE), ...commits] : [];
}

/** The summary of an audit has the verdict already, and its next command gives the rest. */
function diagnosisLines({ command, diagnosis }: Result, style: Style): string[] {
  if (!diagnosis || command !== 'verify') return [];
  return [
    '',
    ...partsOf(diagnosis).flatMap(([title, lines]) =>
      lines.length === 1
        ? style.fold(`${style.bold(`${title}:`)} ${line(lines.join())}`)
        : [style.bold(`${title}:`), ...lines.map((one) => style.fold(`- ${line(one)}`, '  '))],
    ),
  ];
}

const PLAN_LINE =
  'For an approval, save this as a plan by adding `-o json > FILE`; `run --plan FILE` then does that or nothing.';

export function countLine(title: string, findings: Finding[], style: Style): string[] {
  const kinds = groupFindings(findings).map(({ code, findings: members }) => `${number(members.length)} ${line(code)}`);
  return kinds.length > 0 ? [style.fold(`${title}: ${kinds.join(', ')}`)] : [];
}

function writeLines({ writes = [] }: Result, style: Style): string[] {
  if (style.whole) {
    return [...groupBy(writes, ({ step }) => step)].flatMap(([step, own]) => [
      '',
      style.bold(`${step} would write:`),
      ...own.map(({ command }) => `  ${line(command)}`),
    ]);
  }
  const sorts = [...groupBy(writes, ({ sort }) => sort && WRITTEN_TO[sort])].map(
    ([what, { length }]) => `${number(length)} to ${what}`,
  );
  return sorts.length > 0 ? ['', style.fold(`Writes, which -v lists: ${sorts.join(', ')}`)] : [];
}

const WRITTEN_TO: Record<WriteSort, string | undefined> = {
  marks: 'tracking ids and labels',
  windows: 'sync windows',
  settings: 'argocd-cm',
  operation: 'start and tidy syncs',
  refresh: 'refresh apps',
  probe: 'make and remove probes',
  'lease-taken': undefined,
  'lease-released': undefined,
};

const UNSYNCED = 'Apps that were stamped and not synced, which tracks their objects just as well:';

function appLines(result: Result, apps: AppResult[], style: Style): string[] {
  if (apps.length === 0) return [];
  if (!style.whole) {
    const reasons = [...groupBy(apps, ({ reason }) => reason)].sort(([, one], [, other]) => other.length - one.length);
    return [
      '',
      style.bold(result.rehearsal ? 'Apps that a run would stamp and not sync:' : UNSYNCED),
      ...capped(reasons, MOST.reasons, style, ([reason, own]) => [
        style.fold(`${line(listNames(own))}  ${style.dim(line(reason))}`, '  '),
      ]),
    ];
  }
  const width = apps.reduce((widest, { name }) => Math.max(widest, Math.min(name.length, 40)), 0);
  return [
    '',
    style.bold(result.rehearsal ? 'The apps, as a run would leave them:' : UNSYNCED),
    ...apps.flatMap((app) => [
      `  ${line(app.name).padEnd(width)}  ${appStateOf(result, app).padEnd(8)}  ${style.dim(line(app.reason))}`,
    ]),
  ];
}

function capped<T>(items: T[], most: number, style: Style, show: (item: T) => string[]): string[] {
  const left = style.whole ? 0 : items.length - most;
  return left > 0
    ? [...items.slice(0, most).flatMap(show), style.dim(`  … and ${number(left)} more; -v or -o json shows all`)]
    : items.flatMap(show);
}
