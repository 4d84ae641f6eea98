import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import { matches } from '../common/label-selector.ts';
import { parseSelector } from '../common/parse-selector.ts';
import { compareText, listSome, pluralise } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Checkpoint } from '../state/checkpoint.ts';
import { stageWords } from '../state/options/run-options.ts';
import type { Result } from '../state/output.ts';
import type { App } from '../tracking/app.ts';

/** The names of the apps that `--project` and `--selector` choose, or undefined if there is neither. */
export async function chooseApps(
  controlPlane: ControlPlane,
  { choices, plan }: Checkpoint,
  apps: App[],
): Promise<string[] | undefined> {
  const { projects, selector } = choices;
  if (!projects && selector === undefined) return undefined;
  const labelled = selector === undefined ? undefined : await appsLabelled(controlPlane, selector);
  const chosen = apps.filter(
    ({ name, project }) => (projects?.includes(project) ?? true) && (labelled?.has(name) ?? true),
  );

  // A stage that is resumed, or one project of a plan, may have lost its apps since it was chosen.
  const given = controlPlane.session.options;
  const inUse = new Set(apps.map(({ project }) => project));
  const empty = given.projects?.find((project) => !inUse.has(project) && !plan?.options.projects?.includes(project));
  if (empty !== undefined) {
    throw new RetrackError(
      `--project: no app is in a project "${empty}".`,
      `The apps are in: ${listSome([...inUse].sort(), 8)}.`,
    );
  }
  if (chosen.length === 0 && stageWords(given) !== '') {
    throw new RetrackError(
      `No app matches ${stageWords(choices)}.`,
      'See the labels with `kubectl get applications.argoproj.io -A --show-labels`. An app has to match both --project and --selector.',
    );
  }
  return chosen.map(({ name }) => name);
}

/** An `App` has no labels, to keep it small, so they are read here and dropped at once. */
async function appsLabelled({ kube }: ControlPlane, text: string): Promise<Set<string>> {
  const selector = parseSelector(text);
  if (!selector) throw new RetrackError(`"${text}" is no label selector.`, 'Give --selector as for `kubectl -l`.');
  const names = new Set<string>();
  await visitAll(kube, APPLICATION, { metadataOnly: true }, ({ metadata }) => {
    if (matches(selector, metadata.labels ?? {})) names.add(`${metadata.namespace}/${metadata.name}`);
  });
  return names;
}

/** Whether the last invocation took its stage to the end, so that there is nothing to resume. */
export function isStageOver({ chosen, stage, steps }: Checkpoint): boolean {
  const last = steps.at(-1);
  return chosen !== undefined && stage === 'flipped' && last?.name === 'verify' && last.status === 'done';
}

/** The plan and the stage that a run is held to. */
export function controlsOf({ plan, chosen, choices }: Checkpoint): Pick<Result, 'planId' | 'stage'> {
  return { planId: plan?.id, stage: chosen && { projects: choices.projects, selector: choices.selector } };
}

export function byProject(apps: App[]): Result['left'] {
  return [...groupBy(apps, ({ project }) => project)]
    .sort(([one], [other]) => compareText(one, other))
    .map(([project, own]) => ({ project, apps: own.map(({ name }) => name).sort() }));
}

export function leftSentence(left: Result['left'] = []): string {
  const total = left.reduce((sum, { apps }) => sum + apps.length, 0);
  const parts = left.map(({ project, apps }) => `${apps.length} in project ${project}`);
  return `The stage is done. ${pluralise(total, 'app')} ${total === 1 ? 'is' : 'are'} left: ${listSome(parts, 5)}.`;
}

export function requireCanaryInStage({ choices: { canary }, chosen }: Checkpoint, apps: App[]): void {
  if (canary === undefined || !chosen || chosen.includes(canary) || !apps.some(({ name }) => name === canary)) return;
  throw new RetrackError(
    `The canary ${canary} is not in this stage, so another app would be synced first.`,
    'Begin with the stage that has it, or name another canary.',
  );
}
