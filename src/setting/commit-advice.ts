import { dump } from 'js-yaml';
import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { isRecord } from '../common/values.ts';
import { finding } from '../findings/catalogue.ts';
import { resourceOf, specChange } from '../installation/argocd-operator.ts';
import { SETTINGS_NAME, type ControlPlane } from '../installation/control-plane.ts';
import type { Installation, Run } from '../installation/installation.ts';
import type { Owner } from '../installation/owner.ts';
import { hashesSettings, readOwnWorkloads, workloadName } from '../installation/rollout.ts';
import type { App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import type { Move } from '../tracking/ladder.ts';
import { isCommitId, originsOf, repositoryKey, type Origin } from '../tracking/sources.ts';

const MOST_NAMES = 20;

/** The object in which the settings are kept. */
export const keeperOf = ({ operator }: Installation): string =>
  operator ? `ArgoCD/${operator.target.name}` : SETTINGS_NAME;

/** Who changes the settings, where the commits go, and what else they will do. */
export async function ownerFindings({ installation }: Run, apps: App[]): Promise<Finding[]> {
  const { controlPlane, operator, owner } = installation;
  const found: Finding[] = [];
  if (owner) found.push(ownedBy(installation, owner), ...(await restarts(controlPlane, owner)));
  if (owner?.is === 'app') found.push(...(await neighbours(controlPlane, owner.app, owner.origins, apps)));
  if (operator) {
    const unread = operator.resource.is === 'known' ? '' : ` Who writes it is not known: ${operator.resource.because}.`;
    const message = `${keeperOf(installation)} owns ${SETTINGS_NAME}, so the settings are changed in its spec.${unread}`;
    found.push(finding('settings-owned-by-operator', message));
  }
  return found;
}

function ownedBy(installation: Installation, owner: Owner): Finding {
  const keeper = keeperOf(installation);
  const commits = `The commits go to ${destination(installation)}.`;
  switch (owner.is) {
    case 'app':
      return finding('settings-owned-by-app', `${owner.app.name} manages ${keeper}. ${commits}`, {
        app: owner.app.name,
      });
    case 'helm':
      return finding('settings-owned-by-helm', `Helm owns ${keeper}. ${commits}`);
    case 'tool':
      return finding('settings-owned-elsewhere', `${owner.manager} writes ${keeper}. ${commits}`);
    case 'policy':
      return finding(
        'settings-owned-elsewhere',
        `The cluster refuses our change of ${keeper}. ${commits} ${owner.refusal}`,
      );
    case 'asked':
      return finding('settings-owned-elsewhere', `--handover leaves ${keeper} to you. ${commits}`);
  }
}

function destination(installation: Installation): string {
  const { chart, place } = installation.owner ?? {};
  const form = chart ? `the values of the ${chart.name} chart` : `the manifest of ${keeperOf(installation)}`;
  return place ? `${form}, in ${place}` : form;
}

/** One commit in the owner's own form. It is YAML to merge into what is there, with all else said in comments. */
export function commitText({ installation }: Run, { data }: Move): string {
  const { operator, owner } = installation;
  const chart = owner?.chart;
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
    `In ${destination(installation)}${set ? ', set:' : ':'}`,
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

async function restarts(controlPlane: ControlPlane, owner: Owner): Promise<Finding[]> {
  const workloads = await readOwnWorkloads(controlPlane);
  const names = workloads.is === 'known' ? workloads.value.filter(hashesSettings).map(workloadName) : [];
  if (workloads.is === 'known' && names.length === 0) return [];
  const message =
    workloads.is === 'known'
      ? `Each commit restarts ${listSome(names, MOST_NAMES)}.`
      : `Each commit may restart Argo CD. That is not known, because ${workloads.because}.`;
  return [finding('commit-restarts-argocd', message, owner.is === 'app' ? { app: owner.app.name } : {})];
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
