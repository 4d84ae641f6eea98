import type { SyncScope } from '../common/change-control.ts';
import { commandLine } from '../cluster/commands.ts';
import type { Method } from '../tracking/settings.ts';

/** The flags that a suggestion may set, by the names that the parser gives them. */
export interface SuggestedFlags {
  all?: boolean;
  dryRun?: boolean;
  snapshot?: string;
  plan?: string;
  to?: Method;
  installationId?: string;
  grep?: string[];
  sync?: SyncScope;
  canary?: string;
  exclude?: string[];
  project?: string[];
  selector?: string;
  accept?: string[];
  maxFreeze?: number;
  settle?: number;
  until?: string;
  step?: boolean;
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  clusterContext?: Record<string, string>;
  core?: boolean;
  concurrency?: number;
  timeout?: number;
  stateDir?: string;
  yes?: boolean;
}

/** A command to type next. It becomes text only when it is printed. */
export interface Suggestion {
  command: string;
  args?: string[];
  /** They overrule the flags of this invocation. One that is undefined is dropped. */
  flags?: SuggestedFlags;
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

/** The words that the parser reads back as these flags and arguments. */
export function argumentsOf(flags: SuggestedFlags, args: string[] = []): string[] {
  const each = (flag: string, ...values: (string | number | undefined)[]): string[] =>
    values.flatMap((value) => (value === undefined ? [] : [flag, String(value)]));
  const list = (flag: string, values: string[] = []): string[] =>
    values.length > 0 ? [flag, values.map((value) => value.replaceAll(',', '\\,')).join(',')] : [];
  const on = (flag: string, isOn: boolean | undefined): string[] => (isOn ? [flag] : []);
  const options = [
    ...on('--all', flags.all),
    ...on('--dry-run', flags.dryRun),
    ...each('--snapshot', flags.snapshot),
    ...each('--plan', flags.plan),
    ...each('--to', flags.to),
    ...each('--installation-id', flags.installationId),
    ...each('--grep', ...(flags.grep ?? [])),
    ...each('--sync', flags.sync),
    ...each('--canary', flags.canary),
    ...list('--exclude', flags.exclude),
    ...list('--project', flags.project),
    ...each('--selector', flags.selector),
    ...list('--accept', flags.accept),
    ...each('--max-freeze', durationWord(flags.maxFreeze)),
    ...each('--settle', durationWord(flags.settle)),
    ...each('--until', flags.until),
    ...on('--step', flags.step),
    ...each('--kubeconfig', flags.kubeconfig),
    ...each('--context', flags.context),
    ...each('-n', flags.namespace),
    ...each('--cluster-context', ...Object.entries(flags.clusterContext ?? {}).map((entry) => entry.join('='))),
    ...on('--core', flags.core),
    ...each('--concurrency', flags.concurrency),
    ...each('--timeout', durationWord(flags.timeout)),
    ...each('--state-dir', flags.stateDir),
    ...on('--yes', flags.yes),
  ];
  // A held app's name is read from the cluster, and must not pass for a flag.
  return args.some((word) => word.startsWith('-')) ? [...options, '--', ...args] : [...args, ...options];
}

function durationWord(milliseconds: number | undefined): string | undefined {
  if (milliseconds === undefined) return undefined;
  return milliseconds % 60_000 === 0 ? `${milliseconds / 60_000}m` : `${milliseconds / 1000}s`;
}
