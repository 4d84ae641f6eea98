import { dump } from 'js-yaml';
import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import { listSome, pluralise } from '../common/text.ts';
import { isRecord } from '../common/values.ts';
import type { Finding } from '../findings/finding.ts';
import { resourceOf, specChange } from '../installation/argocd-operator.ts';
import { SETTINGS_NAME, type ControlPlane } from '../installation/control-plane.ts';
import type { Installation } from '../installation/installation.ts';
import { restartedBySettings } from '../installation/workloads.ts';
import type { App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import type { Move } from '../tracking/ladder.ts';
import { isCommitId, originsOf, repositoryKey, type Origin } from '../tracking/sources.ts';
import { finding } from './codes.ts';
import { keeperOf, type Owner } from './owner.ts';

const MOST_NAMES = 20;

/** Who changes the settings, where the commits go, and what else they will do. */
export async function ownerFindings(
  installation: Installation,
  owner: Owner | undefined,
  apps: App[],
): Promise<Finding[]> {
  const { operator } = installation;
  const found: Finding[] = [];
  if (owner) {
    const { who, refusal, app, origins = [] } = owner;
    const message = `${who} The commits go to ${destination(installation, owner)}.${refusal ? ` ${refusal}` : ''}`;
    found.push(finding('settings-owned', message, { app: app?.name }), ...(await restarts(installation, owner)));
    if (app) found.push(...(await neighbours(installation, app, origins, apps)));
  }
  if (operator) {
    const unread = operator.resource.is === 'known' ? '' : ` Who writes it is not known: ${operator.resource.because}.`;
    const message = `${keeperOf(installation)} owns ${SETTINGS_NAME}, so the settings are changed in its spec.${unread}`;
    found.push(finding('settings-owned-by-operator', message));
  }
  return found;
}

function destination(installation: Installation, { chart, place }: Owner): string {
  const form = chart ? `the values of the ${chart.name} chart` : `the manifest of ${keeperOf(installation)}`;
  return place ? `${form}, in ${place}` : form;
}

/** One commit in the owner's own form. It is YAML to merge into what is there, with all else said in comments. */
export function commitText(installation: Installation, owner: Owner, { data, ignored }: Move): string {
  const [{ operator }, { chart }] = [installation, owner];
  const values = { configs: { cm: data } };
  const change = operator
    ? { spec: specChange(resourceOf(operator), data) }
    : chart
      ? chart.nested
        ? { [chart.name]: values }
        : values
      : { data };
  const set = withoutRemovals(change);
  const removals = removalsIn(change, []);
  const comments = [
    `In ${destination(installation, owner)}${set ? ', set this and keep the rest:' : ':'}`,
    ...(data[IGNORE_KEY] && ignored !== 'nothing'
      ? [
          `The rule hides the tracking ${ignored} from the diff, so that no app turns OutOfSync, until a later commit.`,
          'Its jq entry hides a map that is then empty, but skips an object with a number that jq would round.',
        ]
      : []),
    ...(set && chart?.guessed
      ? [
          chart.nested
            ? `(If that is the ${chart.name} chart itself, and not a chart that depends on it, leave out the outer key.)`
            : `(For a chart that depends on it, put this under the key ${chart.name}.)`,
        ]
      : []),
  ];
  // The chart writes a null as the text <nil>, on which Argo CD can compare no app, and leaves out an empty value.
  const notNull = `Do not set it to null. Where it cannot be deleted, as with --reuse-values, set it to "".`;
  return [
    ...comments.map(asComment),
    ...(set ? [dump(set, { lineWidth: -1 }).replace(/\n$/, '')] : []),
    ...[...removals, ...(chart && removals.length > 0 ? [notNull] : [])].map(asComment),
  ].join('\n');
}

const asComment = (text: string): string => `# ${text.replace(/\s+/g, ' ')}`;

function withoutRemovals(change: unknown): unknown {
  if (!isRecord(change)) return change ?? undefined;
  const kept = Object.entries(change)
    .map(([key, value]) => [key, withoutRemovals(value)] as const)
    .filter(([, value]) => value !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

function removalsIn(change: unknown, path: string[]): string[] {
  if (change === null) return [`Remove the key ${path.at(-1)} from ${path.slice(0, -1).join('.')}.`];
  return isRecord(change) ? Object.entries(change).flatMap(([key, value]) => removalsIn(value, [...path, key])) : [];
}

async function restarts(controlPlane: ControlPlane, { app }: Owner): Promise<Finding[]> {
  const names = await restartedBySettings(controlPlane);
  if (names.is === 'known' && names.value.length === 0) return [];
  const message =
    names.is === 'known'
      ? `Each commit restarts ${listSome(names.value, MOST_NAMES)}.`
      : `Each commit may restart Argo CD. That is not known, because ${names.because}.`;
  return [finding('commit-restarts-argocd', message, { app: app?.name })];
}

/** The other apps with auto-sync that follow a repository to which the commit goes. */
async function neighbours(controlPlane: ControlPlane, owner: App, origins: Origin[], apps: App[]): Promise<Finding[]> {
  const repositories = new Set(origins.flatMap(({ repository, chart }) => (chart ? [] : repositoryKey(repository))));
  const automated = new Set(apps.flatMap((app) => (app.automated && app.name !== owner.name ? app.name : [])));
  if (repositories.size === 0 || automated.size === 0) return [];
  const follows = ({ repository, revision }: Origin): boolean =>
    repositories.has(repositoryKey(repository)) && !isCommitId(revision);
  const names: string[] = [];
  await visitAll(controlPlane.kube, APPLICATION, {}, (object) => {
    const name = `${object.metadata.namespace}/${object.metadata.name}`;
    if (automated.has(name) && originsOf(object as Application).some(follows)) names.push(name);
  });
  if (names.length === 0) return [];
  const message = `Each commit for ${owner.name} may also sync ${pluralise(names.length, 'other app')} of that repository: ${listSome(names.sort(), MOST_NAMES)}.`;
  return [finding('commit-syncs-apps', message, { app: owner.name })];
}
