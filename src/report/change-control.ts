import { clustersInUse, forApproval, nameInPlan } from '../checks/plan.ts';
import { type CHANGE_CONTROL_FIELDS, type ChangePlan, formatFor, type StopReason } from '../common/change-control.ts';
import type { Result } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { Execution } from '../machine/execute.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import { sealPlan } from '../state/plan.ts';
import { hasAppsLeft, unfinishedApps } from '../state/stage-choice.ts';
import type { App } from '../tracking/app.ts';

const REACTIONS = ['operator-reacted', 'stayed-unhealthy'];

export function changeControlOf(execution: Execution): Pick<Result, keyof typeof CHANGE_CONTROL_FIELDS> {
  const { session, installation, record, inventory, ending } = execution;
  const stopReason = stopReasonOf(execution);
  if (!installation || !record || !inventory) return { stopReason, planId: session.options.plan?.id };
  const makesPlan = session.options.pastBlockers && ending === 'done' && !record.checkpoint.plan;
  return {
    stopReason,
    ...controlsOf(record.checkpoint),
    left: stopReason === 'stage-done' ? byProject(unfinishedApps(record, inventory.apps)) : undefined,
    plan: makesPlan ? planOf({ installation, record, inventory }) : undefined,
  };
}

export function stopReasonOf({ ending, lastStep, steps, session, record, inventory }: Execution): StopReason {
  if (ending === 'failed') return 'error';
  if (ending === 'paused' || ending === 'interrupted') return ending;
  if (!record) return 'error';
  if (ending === 'done') return inventory && hasAppsLeft(record, inventory.apps) ? 'stage-done' : 'done';
  const blockers = record.blockers().map(({ code }) => code);
  const has = (wanted: string): boolean => record.findings.some(({ code }) => code === wanted);
  if (blockers.includes('plan-differs')) return 'plan-differs';
  if (record.declined) return 'declined';
  if (!session.lease) return 'blocker';
  if (steps.some(({ name }) => name === 'undo')) return 'undone';
  if (blockers.some((code) => REACTIONS.includes(code))) return 'reaction';
  if (blockers.length > 0) return 'blocker';
  if (lastStep === 'handover' && !has('settings-reverted')) return 'handover';
  return has('freeze-limit-reached') && record.checkpoint.stage === 'before-flip' ? 'freeze-limit' : 'halted';
}

/** The plan and the stage that a run is held to. */
export function controlsOf({ plan, chosen, choices }: Checkpoint): Pick<Result, 'planId' | 'stage'> {
  return { planId: plan?.id, stage: chosen && { projects: choices.projects, selector: choices.selector } };
}

export function byProject(apps: App[]): Result['left'] {
  const projects = new Map<string, string[]>();
  for (const { project, name } of apps) {
    if (!projects.has(project)) projects.set(project, []);
    projects.get(project)?.push(name);
  }
  return [...projects.keys()].sort().map((project) => ({ project, apps: projects.get(project)?.sort() ?? [] }));
}

export function leftSentence(left: Result['left'] = []): string {
  const total = left.reduce((sum, { apps }) => sum + apps.length, 0);
  const parts = left.map(({ project, apps }) => `${apps.length} in project ${project}`);
  return `The stage is done. ${pluralise(total, 'app')} ${total === 1 ? 'is' : 'are'} left: ${listSome(parts, 5)}.`;
}

function planOf(migration: Migration): ChangePlan | undefined {
  const { installation, record, inventory } = migration;
  const { identity, origin, goal, choices, chosen, startedAt, atGate } = record.checkpoint;
  if (goal.method === 'label') return undefined;
  const { clusterContexts, ...options } = choices;
  // Later steps replace what the gate found, and find what it could not.
  const blockers = [...(atGate?.blockers ?? []), ...forApproval(record, record.findings).map(nameInPlan)];
  return sealPlan({
    version: formatFor(choices.sync),
    madeAt: startedAt,
    installation: {
      ...identity,
      labelKey: installation.settings.labelKey,
      method: origin.method,
      installationId: origin.installationId,
    },
    options: { to: goal.method, installationId: goal.installationId, ...options },
    apps: inventory.apps.map(({ name }) => name).sort(),
    chosen: chosen?.toSorted(),
    clusters: clustersInUse(migration),
    blockers: [...new Set(blockers)].sort(),
    writes: atGate?.writes ?? [],
  });
}
