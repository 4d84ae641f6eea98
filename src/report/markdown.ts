import type { Finding, ObjectResult, Result } from '../common/result.ts';
import { entryOf } from '../findings/catalogue.ts';
import * as digest from './digest.ts';
import { acceptedSection, freezeSection, recordSection, timelineSection, writesSection } from './markdown/record.ts';
import { code, fence, more, prose, section, table, text } from './markdown/syntax.ts';
import { type Dossier, headlineOf } from './record.ts';

const { number } = digest;

/** A Jira field holds 32,767 characters and a GitHub comment 65,536. */
const TICKET_SIZE = 30_000;
/** The writes get whatever room is left, and at least this. */
const ROOM_FOR_WRITES = 4000;
const EXAMPLE_SIZE = 250;
const LIST_CAPS = [20, 10, 5, 3, 1];

/** The record for a change ticket. Lists are shortened until it fits one. Information is only counted, unless `whole`. */
export function renderMarkdown(dossier: Dossier, whole = false): string {
  const { result } = dossier;
  const groups = digest.groupFindings(result.findings.filter(({ sideEffect }) => !sideEffect));
  const join = (blocks: string[]): string => `${blocks.filter(Boolean).join('\n\n')}\n`;
  const kept = dossier.invocations.length > 0 ? ROOM_FOR_WRITES : 0;
  let blocks: string[] = [];
  for (const cap of [...LIST_CAPS, 0]) {
    blocks = [
      ...headline(dossier),
      ...sideEffects(dossier, Math.max(cap, 3)),
      ...recordSection(dossier, Math.max(cap, 5)),
      ...freezeSection(dossier, Math.max(cap, 4)),
      ...acceptedSection(dossier, Math.max(cap, 3)),
      ...overview(dossier),
      '## Findings',
      ...(groups.length > 0 ? findings(groups, cap, whole) : ['None.']),
      ...attention(result, cap),
      ...timelineSection(dossier, Math.max(cap, 1)),
      ...foretoldWrites(result),
      ...next(result),
    ];
    if (join(blocks).length <= TICKET_SIZE - kept) break;
  }
  return join([...blocks, ...writesSection(dossier, TICKET_SIZE - join(blocks).length)]);
}

function headline(dossier: Dossier): string[] {
  const { result, unended, gaps } = dossier;
  const { outcome, exitCode, stoppedAt, summary, error, rehearsal, writes } = result;
  const ended = unended ? '' : ` (exit ${exitCode}${stoppedAt ? `, ended in ${code(stoppedAt)}` : ''})`;
  const wouldWrite = writes ? ` Writes that a run would make: ${number(writes.length)}.` : '';
  const { title, verdict, scope } = headlineOf(dossier);
  return [
    `# ${text(title)}`,
    rehearsal ? `> **This is a rehearsal.** ${digest.REHEARSAL_NOTICE}${wouldWrite}` : '',
    `**Outcome: ${verdict}**${ended}. ${prose(summary ?? '')}`.trimEnd(),
    outcome === 'incomplete' && !unended ? digest.INCOMPLETE_NOTICE : '',
    error ? `**Error:** ${prose(error.message)}\n\n**Remedy:** ${prose(error.remedy)}` : '',
    text(scope),
    gaps.length > 0 ? `> **The record is not whole.** ${text(gaps.join(' '))}` : '',
  ];
}

function sideEffects({ sideEffects: found }: Dossier, cap: number): string[] {
  if (found.length === 0) return [];
  return [
    `## ${digest.SIDE_EFFECTS_TITLE} (${number(found.length)})`,
    `> **Review these.** ${digest.SIDE_EFFECTS_NOTICE}`,
    ...findings(digest.groupFindings(found), cap, true),
  ];
}

function overview({ result, unended }: Dossier): string[] {
  const facts = digest.installationFacts(result).map(([name, value]) => [name, code(value)]);
  const counts = (unended ? [] : digest.counts(result)).map(({ title, total, parts }) => {
    return [title, number(total), parts.map(([state, count]) => `${number(count)} ${state}`).join(', ')];
  });
  return [
    ...section('Installation', table(['Setting', 'Value'], facts)),
    ...section('Counts', table(['What', 'Total', 'Of which'], counts)),
  ];
}

function findings(groups: digest.FindingGroup[], cap: number, whole: boolean): string[] {
  const isListed = (group: digest.FindingGroup): boolean => whole || group.findings.some(digest.isListed);
  const blocks = groups.filter(isListed).flatMap((group) => {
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
    .filter((group) => !isListed(group))
    .map((it) => `${number(it.findings.length)} ${code(it.code)}`);
  const information = `Information, which the HTML report and \`report -v\` show: ${counted.join(', ')}.`;
  return [...blocks, counted.length > 0 ? information : ''];
}

function findingItem(finding: Finding, withFix: boolean, cap: number): string {
  const { related = [], commands = [] } = finding;
  const subject = digest.subjectsOf(finding).map(code).join(', ') || 'Installation';
  const names = related.slice(0, cap).map((ref) => code(digest.placeOf(ref)));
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

function attention(result: Result, cap: number): string[] {
  const apps = digest.inOrder(result.apps, ['failed', 'held'], (app) => app.state);
  const stateOf = ({ state }: ObjectResult): string => digest.objectStateOf(result, state);
  const objects = digest.inOrder(result.objects, ['orphan', 'wrong-id', 'unmigrated', 'to restore'], stateOf);
  const need = result.rehearsal ? 'would need attention after a run' : 'need attention';
  const limit = Math.max(cap, 3);
  const appRows = apps.slice(0, limit).map((app) => [code(app.name), app.state, prose(app.reason)]);
  const objectRows = objects.slice(0, limit).map((it) => {
    return [code(digest.placeOf(it.object)), code(it.app ?? ''), stateOf(it), text(it.evidence)];
  });
  return [
    ...section(`Apps that ${need}`, table(['App', 'State', 'Reason'], appRows)),
    more(apps.length, limit),
    ...section(`Objects that ${need}`, table(['Object', 'App', 'State', 'Evidence'], objectRows)),
    more(objects.length, limit),
  ];
}

/** A ticket has no room for them all, so each step has its count and its first write that is not a refresh. */
function foretoldWrites({ writes = [] }: Result): string[] {
  const rows = [...new Set(writes.map(({ step }) => step))].map((name) => {
    const own = writes.filter(({ step }) => step === name);
    const { command = '' } = own.find((write) => !digest.isRefresh(write)) ?? own[0] ?? {};
    const example = command.length > EXAMPLE_SIZE ? `${command.slice(0, EXAMPLE_SIZE)}…` : command;
    return [code(name), number(own.length), code(example)];
  });
  if (rows.length === 0) return [];
  return [
    `## Writes that a run would make (${number(writes.length)})`,
    'The HTML report and the JSON list them all.',
    table(['Step', 'Writes', 'For example'], rows),
  ];
}

function next(result: Result): string[] {
  const next = digest.nextAfterReport(result);
  const cap = 10;
  return [...section('Next', next.slice(0, cap).map(fence).join('\n\n')), more(next.length, cap)];
}
