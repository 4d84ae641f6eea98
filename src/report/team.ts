import { needsAttention } from '../../steps/catalogue.ts';
import { RetrackError } from '../common/errors.ts';
import { keyOf } from '../common/kube-object.ts';
import { listSome, pluralise } from '../common/text.ts';
import { isOpenBlocker } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import type { Result } from '../state/output.ts';
import { TOOL, TRACKING_ID } from '../tracking/id.ts';
import type { Dossier } from './dossier.ts';
import { appStateOf, directionOf, OUTCOMES } from './wording.ts';

const FINISHED = ['synced', 'stamped', 'restored'];

/** One team's part of a report. It names no app of another project, unless a finding about its own apps or objects does. */
export function teamsPart(whole: Dossier, projects: string[]): Dossier {
  const { result } = whole;
  const known = new Set(result.apps.flatMap(({ project }) => project ?? []));
  const missing = projects.find((project) => !known.has(project));
  if (missing !== undefined) {
    throw new RetrackError(
      `--project: this output has no app in a project "${missing}".`,
      known.size > 0
        ? `Its apps are in: ${listSome([...known].sort(), 8)}.`
        : 'It comes from an earlier version, or from a command that failed before its scan. Run that command again.',
    );
  }
  const apps = result.apps.filter(({ project = '' }) => projects.includes(project));
  const names = new Set<string | undefined>(apps.map(({ name }) => name));
  const isOwn = ({ of, project }: { of?: string; project?: string }): boolean =>
    names.has(of) || projects.includes(project ?? '');
  const objects = result.objects.filter(({ app }) => names.has(app));
  const keys = new Set(objects.map(({ object }) => keyOf(object)));
  const own = (all: Finding[]): Finding[] =>
    all.filter(
      ({ app, object, related = [] }) =>
        names.has(app) || [object, ...related].some((ref) => ref && keys.has(keyOf(ref))),
    );
  const findings = own(result.findings);
  const needsThem = findings.some((found) => isOpenBlocker(found) || (needsAttention(found) && !found.accepted));
  const isDone =
    result.installation?.method === result.installation?.target &&
    apps.every((app) => FINISHED.includes(appStateOf(result, app)));
  const part: Result = {
    ...result,
    outcome: result.outcome === 'incomplete' ? 'incomplete' : needsThem ? 'attention' : 'ok',
    summary: `This covers the ${pluralise(apps.length, 'app')} of ${listSome(projects, 10)}.`,
    ...{ apps, findings, objects, writes: result.writes?.filter(isOwn) },
    ...{ steps: [], next: [], error: undefined, present: undefined, diagnosis: undefined, plan: undefined },
    handover: undefined,
  };
  return {
    ...whole,
    result: part,
    team: { projects, notice: noticeOf(part, whole.unended) },
    standing: needsThem || result.rehearsal ? OUTCOMES[part.outcome] : isDone ? 'Finished' : 'Not finished',
    invocations: whole.invocations.map((one) => ({ ...one, writes: one.writes.filter(isOwn) })),
    ...{ timelines: [], acceptedRules: [], accepted: own(whole.accepted), sideEffects: own(whole.sideEffects) },
  };
}

/** What to send to the team: from a plan what will happen, and from a record what did. */
function noticeOf(result: Result, unended: boolean): string[] {
  const warnings = result.findings.filter(({ severity }) => severity !== 'info').length;
  return [
    ...(result.rehearsal ? whatWillHappen(result) : whatHappened(result, unended)),
    warnings > 0 && `Please read the ${pluralise(warnings, 'finding')} below.`,
  ].filter((one) => typeof one === 'string');
}

const appsThatAre = (result: Result, ...states: string[]): string[] =>
  result.apps.flatMap((app) => (states.includes(appStateOf(result, app)) ? app.name : []));

const marked = ({ objects }: Result): string =>
  pluralise(objects.filter(({ state }) => state === 'migrated').length, 'object');

function whatWillHappen(result: Result): (string | false)[] {
  const [label, synced] = [`\`${result.installation?.labelKey}\``, appsThatAre(result, 'synced')];
  if (directionOf(result).comes === 'label') {
    return [
      `We are going to have Argo CD track your objects by the label ${label} again. That deploys nothing, and you can deploy all the while.`,
    ];
  }
  return [
    `We are going to change how Argo CD tracks your objects. That deploys nothing. Your ${marked(result)} will get the annotation \`${TRACKING_ID}\`.`,
    result.installation?.target === 'annotation' &&
      `They will lose the label ${label} unless your manifests declare it, so tell us if a script or a dashboard uses it.`,
    'You can deploy all the while.',
    synced.length > 0 &&
      `${pluralise(synced.length, 'app')} will get a sync of one object by \`${TOOL}\`, which sends the usual notifications.`,
  ];
}

function whatHappened(result: Result, unended: boolean): (string | false)[] {
  const [synced, held] = [appsThatAre(result, 'synced'), appsThatAre(result, 'held')];
  const left = appsThatAre(result, 'pending', 'failed', 'to restore');
  return [
    unended
      ? 'The migration is under way, or has been interrupted. You can deploy all the while.'
      : `Argo CD tracks by ${result.installation?.method}, and the annotation \`${TRACKING_ID}\` is on ${marked(result)} of yours.`,
    synced.length > 0 &&
      `Argo CD has synced ${pluralise(synced.length, 'app')} with ${unended ? 'the tracking' : 'that'} annotation.`,
    left.length > 0 && `We have yet to finish ${listSome(left, 10)}.`,
    held.length > 0 &&
      `A sync window of an earlier release stops the auto-sync of ${listSome(held, 10)}. Ask us before you sync by hand.`,
  ];
}
