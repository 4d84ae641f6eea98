import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { RetrackError } from '../../common/errors.ts';
import { commandLine } from '../../common/text.ts';
import { fromRows, ROWS, schemaOf, type Flags, type NamedRow, type OptionsWith } from './table.ts';

/** The options that last for a whole run, in its checkpoint. */
export type Choices = OptionsWith<'stored'>;

/** What one invocation is asked to do. */
export interface RunOptions extends Flags {
  intent: 'audit' | 'verify' | 'run' | 'resume' | 'rollback' | 'status' | 'release' | 'snapshot';
  concurrency: number;
  timeoutMs: number;
  plan?: ApprovedPlan;
  /** The steps run on a copy. They report blockers and go on, and take no time that they measure for real. */
  rehearsing?: boolean;
}

function merged({ stored }: NamedRow, earlier: unknown, given: unknown): unknown {
  return typeof stored === 'function' && earlier && given ? stored(earlier, given) : (given ?? earlier);
}

export function choicesOf(options: RunOptions, earlier: Partial<Choices> = {}): Choices {
  // `resume` goes on with the stage that was begun, and `run` with all that is left, unless they are given one.
  const sameStage = options.intent === 'resume' && !stageWords(options);
  const kept: Flags = sameStage ? earlier : { ...earlier, projects: undefined, selector: undefined };
  const stored = ROWS.filter((row) => row.stored);
  return fromRows(stored, (row) =>
    merged(row, kept[row.name] ?? structuredClone(row.initial), options[row.name]),
  ) as Choices;
}

const PLANNED = ROWS.filter(({ planned }) => planned);

/** Those of these options that a plan keeps. */
export const plannedAmong = (flags: Flags) => fromRows(PLANNED, ({ name }) => flags[name]) as ChangePlan['options'];

/** The options of a run that is held to a plan: the plan's own, narrowed by those that were given. */
export function underPlan(given: RunOptions, plan: ApprovedPlan): RunOptions {
  requireAgreement(given, plan);
  const own: Flags = plan.options;
  return { ...given, ...fromRows(PLANNED, (row) => merged(row, own[row.name], row.narrows && given[row.name])), plan };
}

/** The flags that hold a run to this plan with these choices. */
export function heldTo(plan: ApprovedPlan, choices: Flags): Flags {
  const own: Flags = plan.options;
  const differs = ({ name, planned, narrows }: NamedRow): boolean =>
    !planned || (Boolean(narrows) && name !== 'accepted' && !isDeepStrictEqual(choices[name], own[name]));
  return { ...fromRows(ROWS.filter(differs), ({ name }) => choices[name]), planFile: plan.file };
}

export function requireAgreement(given: Flags, { id, options }: ChangePlan): void {
  const own: Flags = options;
  const contradictions = PLANNED.filter(
    ({ name, planned }) => given[name] !== undefined && !planned?.(given[name], own[name]),
  ).map((row) => {
    const words = own[row.name] === undefined ? [] : row.value.words(own[row.name]);
    return `${flagOf(row)} (the plan has ${words.join() || 'none'})`;
  });
  if (contradictions.length === 0) return;
  throw new RetrackError(
    `The run is held to the plan ${id}, which these flags contradict: ${contradictions.join(', ')}.`,
    'Leave them out. Or rehearse with them, have that approved, and give the new plan to `run --plan`, which goes on from where the run stands.',
  );
}

const names = z.array(z.string());

/** What a rehearsal would do, in the terms in which a run is held to it. */
export const planSchema = z.object({
  version: z.literal([1, 2, 3], 'expected the number 1, 2 or 3; for a higher one, upgrade argocd-retrack'),
  id: z
    .string()
    .describe(
      'A checksum of the whole output but its dates, or in format 1 of the plan alone. It shows damage, and is no signature.',
    ),
  madeAt: z.string(),
  installation: z.object({
    uid: z.string().describe("The UID of Argo CD's namespace, which is the same through every context and address."),
    namespace: z.string(),
    server: z.string(),
    labelKey: z.string(),
    method: z.string().describe('The tracking method before the run.'),
    installationId: z.string().optional(),
  }),
  options: schemaOf('planned', 'to'),
  apps: names,
  chosen: names.optional().describe('In the plan of one stage, the apps that it finishes.'),
  clusters: names.describe('The address of each cluster that an app deploys to.'),
  blockers: names.describe('Every blocker, accepted or not, and every accepted orphan, as --accept would name it.'),
  writes: z
    .array(z.enum(['probe', 'stamp', 'flip', 'ignore-rule', 'sync', 'relabel', 'freeze']))
    .describe('The sorts of write. Only formats 1 and 2 have `freeze`.'),
});
export type ChangePlan = z.infer<typeof planSchema>;

export const approvedPlanSchema = planSchema.extend({ file: z.string() });

export type ApprovedPlan = z.infer<typeof approvedPlanSchema>;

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
