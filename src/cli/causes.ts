import { scrub } from '../cluster/processes.ts';
import { systemCode } from '../common/errors.ts';
import { visible } from '../report/wording.ts';

/** Parsers quote their input in a message, and execa quotes a program's arguments and output. Any may be a secret. */
const QUOTES_INPUT = /^(SyntaxError|YAMLException|\$?ZodError|Execa(Sync)?Error)$/;

/** Describes an error and each of its causes, with their stacks, in text that is safe for a terminal or a log. */
export function causeChain(error: unknown): string {
  const chain = new Set<unknown>();
  for (
    let link = error;
    link !== undefined && !chain.has(link);
    link = link instanceof Error ? link.cause : undefined
  ) {
    chain.add(link);
  }
  return visible(scrub([...chain].map(describe).join('\nCaused by: ')));
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return `a thrown ${typeof error}`;
  const { name, message, stack = '' } = error;
  const code = systemCode(error);
  const said = QUOTES_INPUT.test(name) ? '(not shown, because it can quote a secret)' : message.replaceAll('\n', ' ');
  // A stack begins with the message, whose own lines can look like frames, so frames are taken only from after it.
  const start = stack.indexOf(message);
  const frames = start < 0 ? [] : (stack.slice(start + message.length).match(/^ {4}at .*/gm) ?? []);
  return [`${name}${code ? ` [${code}]` : ''}: ${said}`, ...frames].join('\n');
}
