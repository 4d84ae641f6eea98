import { commandLine } from '../../common/text.ts';
import { ROWS, type Flags, type NamedRow } from './table.ts';

/** A command to type next. It becomes text only when it is printed. */
export interface Suggestion {
  command: string;
  args?: string[];
  /** They overrule the flags of this invocation. One that is undefined is dropped. */
  flags?: Flags;
  /**
   * When it may have `--yes`, for an operator with no terminal. `shown`: they have just been shown what it will do.
   * `same`: it goes on with this invocation's plan, so it has `--yes` if this one had. Without either, it shows its
   * own plan first.
   */
  consent?: 'shown' | 'same';
}

export type Print = (suggestion: Suggestion) => string;

/** A suggestion with its own flags alone, for a caller that has no command line. */
export const printBare: Print = ({ command, args = [], flags = {} }) =>
  commandLine([command, ...argumentsOf(flags, args)]);

/** The flag as people type it. */
export const flagOf = ({ name, flag }: NamedRow): string =>
  name === 'namespace' ? '-n' : (/--[\w-]+/.exec(flag)?.[0] ?? flag);

/** The words that the parser reads back as these flags and arguments. */
export function argumentsOf(flags: Flags, args: string[] = []): string[] {
  const options = ROWS.flatMap((row) => {
    const value = flags[row.name];
    if (value === undefined || value === false) return [];
    return value === true ? flagOf(row) : row.value.words(value).flatMap((word) => [flagOf(row), word]);
  });
  // A held app's name is read from the cluster, and must not pass for a flag.
  return args.some((word) => word.startsWith('-')) ? [...options, '--', ...args] : [...args, ...options];
}

/** The choice of apps, in the flags that make it. */
export function stageWords({ projects, selector }: Flags): string {
  return [projects && `--project ${projects.join(',')}`, selector && `--selector ${selector}`]
    .filter(Boolean)
    .join(' ');
}
