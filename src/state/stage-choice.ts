import type { App } from '../tracking/app.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { RunRecord } from './record.ts';

type Progress = Pick<RunRecord, 'checkpoint' | 'finishedApps'>;

const sets = new WeakMap<string[], Set<string>>();

/** An absent list allows every app. The lists are stored as arrays, and are asked about thousands of apps. */
function allows(names: string[] | undefined, { name }: App): boolean {
  if (!names) return true;
  const set = sets.get(names) ?? new Set(names);
  sets.set(names, set);
  return set.has(name);
}

/** Whether the approved plan, if there is one, knows of the app. */
export function isPlanned({ checkpoint }: Pick<RunRecord, 'checkpoint'>, app: App): boolean {
  return allows(checkpoint.plan?.apps, app);
}

/** Whether this invocation is to finish the app. */
export function isChosen(record: Pick<RunRecord, 'checkpoint'>, app: App): boolean {
  const { chosen, plan } = record.checkpoint;
  return allows(chosen, app) && allows(plan?.chosen, app) && isPlanned(record, app);
}

/** The apps of the run that have not had their turn, or failed. One that a plan lacks was made after the flip, and needs none. */
export function unfinishedApps(progress: Progress, apps: App[]): App[] {
  const { checkpoint, finishedApps } = progress;
  if (checkpoint.stage === 'finished') return [];
  const isOpen = ({ name }: App): boolean => (finishedApps.get(name)?.state ?? 'failed') === 'failed';
  return apps.filter((app) => isOpen(app) && allows(checkpoint.scope, app) && isPlanned(progress, app));
}

/** Whether apps are left for a later invocation to finish. */
export function hasAppsLeft(progress: Progress, apps: App[]): boolean {
  return unfinishedApps(progress, apps).some((app) => !isChosen(progress, app));
}

/** Whether the last invocation took its stage to the end, so that there is nothing to resume. */
export function isStageOver({ chosen, stage, steps }: Checkpoint): boolean {
  const last = steps.at(-1);
  return chosen !== undefined && stage === 'thawed' && last?.name === 'verify' && last.status === 'done';
}

/** The choice of apps, in the flags that make it. */
export function stageWords({ projects, selector }: Pick<Checkpoint['choices'], 'projects' | 'selector'>): string {
  return [projects && `--project ${projects.join(',')}`, selector && `--selector ${selector}`]
    .filter(Boolean)
    .join(' ');
}
