import { CODE_IN_PROSE, number, visible } from '../wording.ts';

const LONGEST_TEXT = 600;
const LONGEST_COMMAND = 2000;
const LONGEST_COMMIT = 4000;

/** A word that a tracker would turn into a link, a mention, a reference or an emoji. */
const LINKABLE = /@|[#!]\w|:[\w/+-]|\w\.[a-z]{2}|www\.|\bGH-\d/i;

export function markdownTable(head: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export function more(total: number, shown: number): string {
  return total > shown ? `_${number(total - shown)} more in the HTML report._` : '';
}

/** One of our own messages, in which backticks mark code. */
export function prose(value: string): string {
  const parts = value.split(CODE_IN_PROSE);
  let room = LONGEST_TEXT;
  const shown = parts.map((part, index) => {
    if (room <= 0) return '';
    // Code may be a value to paste, so it gets as much room as a command.
    const line = oneLine(part, index % 2 ? LONGEST_COMMAND : room);
    room -= part.length;
    return index % 2 ? codeSpan(line) : escaped(line);
  });
  return shown.join('').trim();
}

/** Text from a cluster, in which nothing marks anything. */
export function text(value: string): string {
  return escaped(oneLine(value).trim());
}

/** Escapes text for use inside a line. A backslash cannot stop a mention or an autolink, so those become code spans. */
function escaped(line: string): string {
  return line.replace(/\S+/g, (word) => {
    const stem = word.replace(/[.,;:]$/, '');
    if (LINKABLE.test(stem) && !/^\d\d:\d\d:\d\d$/.test(stem)) return codeSpan(stem) + word.slice(stem.length);
    return word.replace(/[\\`*_[\]<>|~&$#{}]/g, '\\$&');
  });
}

export function code(value: string): string {
  return codeSpan(oneLine(value).trim());
}

/** Pipes go between spans, since renderers disagree about an escaped one inside a span in a table. */
function codeSpan(value: string): string {
  const spans = value.split('|').map((part) => {
    if (part.trim() === '') return part;
    const ticks = '`'.repeat(longestTicks(part) + 1);
    return part.includes('`') ? `${ticks} ${part} ${ticks}` : `${ticks}${part}${ticks}`;
  });
  return spans.join('\\|');
}

export const fence = (command: string): string => fenced(command, 'sh', LONGEST_COMMAND, 'command');
export const verbatim = (commit: string): string => fenced(commit, '', LONGEST_COMMIT, 'commit');

/** It is never cut short, because a part could do something different. */
function fenced(value: string, language: string, longest: number, noun: string): string {
  const shown = visible(value);
  if (shown.length > longest) return `_A ${noun} too long for a ticket is in the HTML report._`;
  const ticks = '`'.repeat(Math.max(3, longestTicks(shown) + 1));
  return `${ticks}${language}\n${shown}\n${ticks}`;
}

function oneLine(value: string, longest = LONGEST_TEXT): string {
  const line = visible(value.replace(/\r?\n/g, ' '));
  return line.length > longest ? `${visible(line.slice(0, longest))}…` : line;
}

function longestTicks(value: string): number {
  return Math.max(0, ...(value.match(/`+/g) ?? []).map((run) => run.length));
}
