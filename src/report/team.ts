import { needsAttention } from '../../steps/catalogue.ts';
import { RetrackError } from '../common/errors.ts';
import { keyOf } from '../common/kube-object.ts';
import { listSome, pluralise } from '../common/text.ts';
import { isOpenBlocker } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import type { Result } from '../state/output.ts';
import { TOOL, TRACKING_ID } from '../tracking/id.ts';
import type { Dossier } from './dossier.ts';
import { appStateOf, commandOf, OUTCOMES } from './wording.ts';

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
        : 'Versions before 0.3.0 did not note the projects, and nor does a command that has not ended, or that failed before its scan. Let it end, or run it again.',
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
    team: { projects, notice: noticeOf(part) },
    standing: needsThem || result.rehearsal ? OUTCOMES[part.outcome] : isDone ? 'Finished' : 'Not finished',
    invocations: whole.invocations.map((one) => ({ ...one, writes: one.writes.filter(isOwn) })),
    ...{ timelines: [], acceptedRules: [], accepted: own(whole.accepted), sideEffects: own(whole.sideEffects) },
  };
}

/** What to send to the team: from a plan what will happen, and from a record what did. */
function noticeOf(result: Result): string[] {
  const { rehearsal, installation, apps, objects, findings } = result;
  const named = (...states: string[]): string[] =>
    apps.flatMap((app) => (states.includes(appStateOf(result, app)) ? app.name : []));
  const [synced, held, left] = [named('synced'), named('held'), named('pending', 'failed', 'to restore')];
  const marked = pluralise(objects.filter(({ state }) => state === 'migrated').length, 'object');
  const label = installation?.target === 'annotation' && `\`${installation.labelKey}\``;
  const warnings = findings.filter(({ severity }) => severity !== 'info').length;
  const sentences =
    rehearsal && commandOf(result) === 'rollback'
      ? [
          `We are going to have Argo CD track your objects by the label \`${installation?.labelKey}\` again. That deploys nothing, and you can deploy all the while.`,
        ]
      : rehearsal
        ? [
            `We are going to change how Argo CD tracks your objects. That deploys nothing. Your ${marked} will get the annotation \`${TRACKING_ID}\`.`,
            label &&
              `They will lose the label ${label} unless your manifests declare it, so tell us if a script or a dashboard uses it.`,
            'You can deploy all the while.',
            synced.length > 0 &&
              `${pluralise(synced.length, 'app')} will get a sync of one object by \`${TOOL}\`, which sends the usual notifications.`,
          ]
        : [
            `Argo CD tracks by ${installation?.method}, and the annotation \`${TRACKING_ID}\` is on ${marked} of yours.`,
            synced.length > 0 && `Argo CD has synced ${pluralise(synced.length, 'app')} with that annotation.`,
            left.length > 0 && `We have yet to finish ${listSome(left, 10)}.`,
            held.length > 0 &&
              `A sync window of an earlier release stops the auto-sync of ${listSome(held, 10)}. Ask us before you sync by hand.`,
          ];
  return [...sentences, warnings > 0 && `Please read the ${pluralise(warnings, 'finding')} below.`].filter(
    (one) => typeof one === 'string',
  );
}
