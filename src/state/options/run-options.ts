import { isDeepStrictEqual } from 'node:util';
import { RetrackError } from '../../common/errors.ts';
import type { ApprovedPlan, ChangePlan } from './plan-format.ts';
import { flagOf, stageWords } from './suggestion.ts';
import { fromRows, ROWS, type Flags, type NamedRow, type OptionsWith } from './table.ts';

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
