import { z } from 'zod';
import { RetrackError } from '../common/errors.ts';
import { decodeText, readDocument, readPresent } from '../common/files.ts';
import type { Installation } from '../installation/installation.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import { plannedAmong, planSchema, type ApprovedPlan, type ChangePlan } from '../state/options/run-options.ts';
import type { Flags } from '../state/options/table.ts';
import type { Result } from '../state/output.ts';
import { findingsIn } from '../state/record.ts';
import { digest } from '../tracking/difference.ts';
import { clustersInUse, forApproval, nameInPlan } from './plan-differences.ts';

const MAKE_ONE = 'Make one with `argocd-retrack rehearse -o json > FILE`, and have that approved.';

/** As much of a JSON output as it takes to say why it is no plan. */
const outputSchema = z.looseObject({
  command: z.string(),
  rehearsal: z.boolean().optional(),
  stoppedAt: z.string().optional(),
  stopReason: z.string().optional(),
  error: z.unknown().optional(),
  planId: z.string().optional(),
  plan: planSchema.optional(),
});

/** Dates are left out, since some tools rewrite them. */
function checksum({ steps, ...output }: Record<string, unknown>, { id, madeAt, ...plan }: ChangePlan): string {
  const undated = [steps].flat().map((step) => ({ ...(step as object), startedAt: undefined }));
  return digest(plan.version === 1 ? plan : { ...output, steps: undated, plan });
}

/** Gives the plan of a rehearsal its id, which covers all that an approver reads. */
export function sealed(result: Result): Result {
  return result.plan ? { ...result, plan: { ...result.plan, id: checksum(result, result.plan) } } : result;
}

export function readPlan(file: string): ApprovedPlan {
  const format = { name: 'plan', version: 1, versionField: 'schemaVersion', remedy: MAKE_ONE };
  const bytes = readPresent(file, 'plan');
  const output = readDocument(file, bytes, format, outputSchema);
  if (!output.plan) throw new RetrackError(`${file} is no plan: ${whyNoPlan(output)}.`, MAKE_ONE);
  // The schema drops the options that have gone, which the checksum of an older plan covers.
  const { plan: written } = JSON.parse(decodeText(bytes)) as { plan: ChangePlan };
  if (output.plan.id !== checksum(output, written)) {
    throw new RetrackError(`The plan ${file} is damaged, or was edited: its checksum does not fit.`, MAKE_ONE);
  }
  return { ...output.plan, file };
}

function whyNoPlan({ command, rehearsal, stoppedAt, stopReason, error, planId }: z.infer<typeof outputSchema>): string {
  const isRehearsal = command === 'rehearse' || (command === 'run' && rehearsal);
  if (!isRehearsal) return `it is the output of \`${command}\`, and not of \`rehearse\``;
  if (error !== undefined) return 'that rehearsal failed';
  if (planId !== undefined) return `it is only a trial of the plan ${planId}`;
  if (stopReason === undefined) return 'it is from version 0.1.0, whose rehearsals do not record what a plan needs';
  return `that rehearsal was cut short (${stopReason}${stoppedAt ? `, at ${stoppedAt}` : ''})`;
}

/** The plan of a rehearsal that has come to its end. It gets its id once the output is whole. */
export function planOf(installation: Installation, facts: Facts, checkpoint: Checkpoint): ChangePlan {
  const { identity, origin, goal, choices, chosen, startedAt, atGate } = checkpoint;
  // Later steps replace what the gate found, and find what it could not.
  const blockers = [...(atGate?.blockers ?? []), ...forApproval(facts, findingsIn(checkpoint)).map(nameInPlan)];
  return {
    id: '',
    version: 3,
    madeAt: startedAt,
    installation: {
      ...identity,
      labelKey: facts.labelKey,
      method: origin.method,
      installationId: origin.installationId,
    },
    options: plannedAmong({ ...choices, to: goal.method as Flags['to'], installationId: goal.installationId }),
    apps: facts.apps.map(({ name }) => name).sort(),
    chosen: chosen?.toSorted(),
    clusters: clustersInUse(installation, facts.apps),
    blockers: [...new Set(blockers)].sort(),
    writes: atGate?.writes ?? [],
  };
}
