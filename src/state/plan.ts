import { z } from 'zod';
import { type ChangePlan, planSchema } from '../common/change-control.ts';
import { RetrackError } from '../common/errors.ts';
import { readDocument, readPresent } from '../common/files.ts';
import { formatSelector } from '../kube/label-selector.ts';
import { parseSelector } from '../selectors/parse.ts';
import { digest } from '../tracking/compare.ts';
import type { ApprovedPlan } from './checkpoint.ts';
import type { RunOptions } from './options.ts';

const MAKE_ONE = 'Make one with `argocd-retrack rehearse -o json > FILE`, and have that approved.';

/** As much of a JSON output as it takes to say why it is no plan. */
const outputSchema = z.object({
  command: z.string(),
  rehearsal: z.boolean().optional(),
  stoppedAt: z.string().optional(),
  stopReason: z.string().optional(),
  error: z.unknown().optional(),
  planId: z.string().optional(),
  plan: planSchema.optional(),
});

/** The time is left out, since some tools rewrite dates. Two rehearsals that would do the same so have the same id. */
const checksum = ({ madeAt, ...content }: Omit<ChangePlan, 'id'>): string => digest(content);

export function sealPlan(content: Omit<ChangePlan, 'id'>): ChangePlan {
  return { id: checksum(content), ...content };
}

export function readPlan(file: string): ApprovedPlan {
  const format = { name: 'plan', version: 1, versionField: 'schemaVersion', remedy: MAKE_ONE };
  const output = readDocument(file, readPresent(file, 'plan'), format, outputSchema);
  if (!output.plan) throw new RetrackError(`${file} is no plan: ${whyNoPlan(output)}.`, MAKE_ONE);
  const { id, ...content } = output.plan;
  if (id !== checksum(content)) {
    throw new RetrackError(`The plan ${file} is damaged, or was edited: its checksum does not fit.`, MAKE_ONE);
  }
  return { ...output.plan, file };
}

function whyNoPlan({ command, rehearsal, stoppedAt, stopReason, error, planId }: z.infer<typeof outputSchema>): string {
  if (command === 'rollback') return 'it is the output of a rollback, which takes no plan';
  if (!rehearsal && command !== 'rehearse') return `it is the output of \`${command}\`, and not of \`rehearse\``;
  if (error !== undefined) return 'that rehearsal failed';
  if (planId !== undefined) return `it is only a trial of the plan ${planId}`;
  if (stopReason === undefined) return 'it is from version 0.1.0, whose rehearsals do not record what a plan needs';
  return `that rehearsal was cut short (${stopReason}${stoppedAt ? `, at ${stoppedAt}` : ''})`;
}

/** The options of a run that is held to a plan: the plan's own, narrowed by those that were given. */
export function underPlan(given: RunOptions, plan: ApprovedPlan): RunOptions {
  requireAgreement(given, plan);
  const { options } = plan;
  return {
    ...given,
    ...options,
    plan,
    accepted: [...new Set([...options.accepted, ...(given.accepted ?? [])])],
    grep: given.grep ?? options.grep,
    maxFreezeMs: given.maxFreezeMs ?? options.maxFreezeMs,
    projects: given.projects ?? options.projects,
    selector: given.selector ?? options.selector,
  };
}

/** Accepting a side effect says that someone has looked at it, and allows no write. */
const isAcknowledgement = (rule: string): boolean => rule.split('=')[0] === 'side-effect';

/** A Fix that names a flag which the plan decides has to say that, or following it would only lead to an error. */
export function fixUnderPlan(fix: string): string {
  if (!/--(accept(?! side-effect)|to|sync|exclude|max-freeze|settle)\b/.test(fix)) return fix;
  return `${fix} This run is held to a plan, so give such a flag to \`rehearse\`, and have the new plan approved.`;
}

/** A flag may repeat what the plan says. It may also choose fewer apps to finish, or bound the freeze more tightly. */
export function requireAgreement(given: RunOptions, { id, options }: ChangePlan): void {
  const isApp = (text: string, name?: string): boolean => name === text || Boolean(name?.endsWith(`/${text}`));
  const plain = (selector: string): string => formatSelector(parseSelector(selector) ?? []);
  const seconds = (milliseconds?: number): string | undefined =>
    milliseconds === undefined ? undefined : `${milliseconds / 1000}s`;
  const check = <T>(flag: string, value: T | undefined, agrees: (value: T) => boolean, planned?: string): string[] =>
    value === undefined || agrees(value) ? [] : [`${flag} (the plan has ${planned || 'none'})`];
  const same = (flag: string, value?: string, planned?: string): string[] =>
    check(flag, value, () => value === planned, planned);
  const { canary, excluded, accepted, maxFreezeMs, projects, selector } = options;
  const contradictions = [
    same('--to', given.to, options.to),
    same('--installation-id', given.installationId, options.installationId),
    same('--sync', given.sync, options.sync),
    same('--settle', seconds(given.settleMs), seconds(options.settleMs)),
    check('--canary', given.canary, (text) => isApp(text, canary), canary),
    check(
      '--exclude',
      given.excluded,
      (texts) => texts.every((text) => excluded.some((name) => isApp(text, name))),
      excluded.join(','),
    ),
    check(
      '--accept',
      given.accepted,
      (rules) => rules.every((rule) => accepted.includes(rule) || isAcknowledgement(rule)),
      accepted.join(','),
    ),
    check('--max-freeze', given.maxFreezeMs, (limit) => limit <= (maxFreezeMs ?? limit), seconds(maxFreezeMs)),
    check('--project', given.projects, (all) => all.every((one) => projects?.includes(one) ?? true), projects?.join()),
    check('--selector', given.selector, (text) => plain(text) === plain(selector ?? text), selector),
  ].flat();
  if (contradictions.length === 0) return;
  throw new RetrackError(
    `The run is held to the plan ${id}, which these flags contradict: ${contradictions.join(', ')}.`,
    'Leave them out. Or rehearse with them, have that approved, and give the new plan to `run --plan`, which goes on from where the run stands.',
  );
}
