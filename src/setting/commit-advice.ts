import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import type { Finding } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { readApplication } from '../installation/apps.ts';
import { readSettingsMap, type ControlPlane } from '../installation/control-plane.ts';
import type { Run } from '../installation/installation.ts';
import { hashesSettings, readOwnWorkloads, workloadName } from '../installation/rollout.ts';
import { isKind, type StringMap } from '../kube/object.ts';
import { isInGit, resourceRef, type App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { isCommitId, lastValueFile, originsOf, repositoryKey, type Origin } from '../tracking/sources.ts';
import { keeperOf, wantedSettings, wantedValues } from './tracking-method.ts';

const MOST_NAMES = 20;

/** The Application that manages argocd-cm, and the one that deploys that Application, if there is one. */
export async function readOwners(
  controlPlane: ControlPlane,
  owner: App,
  apps: App[],
): Promise<{ application?: Application; parent?: Application }> {
  const deploysOwner = (app: App): boolean =>
    app.cluster === owner.cluster &&
    app.resources.some(
      (resource) =>
        resource.name === owner.shortName &&
        resource.namespace === owner.namespace &&
        isKind(resourceRef('', resource), APPLICATION.group, APPLICATION.kind) &&
        isInGit(app, resource),
    );
  const parent = apps.find(deploysOwner);
  return {
    application: await readApplication(controlPlane, owner),
    parent: parent && (await readApplication(controlPlane, parent)),
  };
}

/** What to commit and where, for an Argo CD whose settings are in one of its own apps, and what else that will do. */
export async function commitFindings(migration: Run, owner: App, apps: App[]): Promise<Finding[]> {
  const { installation } = migration;
  const { controlPlane, operator } = installation;
  const [{ application, parent }, settingsMap] = await Promise.all([
    readOwners(controlPlane, owner, apps),
    readSettingsMap(controlPlane),
  ]);
  const chart = operator ? undefined : argoChartOf(settingsMap.metadata.labels);
  const { text, origins } = application ? adviceFor(migration, application, parent, chart) : inManifest(migration, []);
  const message = `${owner.name} manages ${keeperOf(installation)}. After the flip, ${text}`;
  return [
    finding('settings-owned-by-app', message, { app: owner.name }),
    ...(await restarts(controlPlane, owner)),
    ...(await neighbours(controlPlane, owner, origins, apps)),
  ];
}

/** The name under which the argo-cd chart rendered argocd-cm. As a dependency with an alias, it has that for a name. */
function argoChartOf(labels: StringMap = {}): string | undefined {
  const name = /^(.+?)-v?\d+\.\d+\.\d+/.exec(labels['helm.sh/chart'] ?? '')?.[1];
  return name === 'argo-cd' || labels['app.kubernetes.io/component'] === 'server' ? name : undefined;
}

interface Advice {
  text: string;
  /** The sources that the commit goes to. */
  origins: Origin[];
}

function adviceFor(migration: Run, application: Application, parent?: Application, chart?: string): Advice {
  const all = originsOf(application);
  const rendering = all.filter((origin) => origin.path !== undefined || origin.chart !== undefined);
  const charts = rendering.filter(({ isHelm }) => isHelm);
  if (chart === undefined) return inManifest(migration, rendering);

  const values = wantedValues(migration);
  const named = charts.filter((origin) => origin.chart === chart || origin.path?.split('/').at(-1) === chart);
  const [helm, ...others] = named.length > 0 ? named : charts;
  // Kustomize or a plugin renders the chart, or it is not clear which source does.
  if (!helm || others.length > 0) {
    const origins = helm ? [helm, ...others] : rendering;
    return { text: `give the ${chart} chart the Helm value \`${values}\`${within(origins)}.`, origins };
  }
  const value = `the Helm value \`${helm.chart === chart ? values : `${chart}: {${values}}`}\``;
  const unless =
    helm.chart === undefined && isKnown(helm)
      ? ` If the folder ${helm.path} holds the argo-cd chart itself, and not a chart that depends on it, leave out the outer key ${chart}.`
      : '';
  const last = helm.setsMethodInline ? undefined : lastValueFile(helm, all);
  if (last) {
    const place = isKnown(last.origin) ? ` to ${last.file} in ${describe({ ...last.origin, path: undefined })}` : '';
    return { text: `commit ${value}${place}.${unless}`, origins: [last.origin] };
  }
  const { name, namespace, ownerReferences } = application.metadata;
  const set = ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
  const origins = parent ? originsOf(parent).filter(({ path, chart: own }) => path ?? own) : [];
  const holder = set ? `the template of the ApplicationSet ${set.name}` : `the Application ${namespace}/${name}`;
  const source = isKnown(helm) ? `, for ${describe(helm)}` : '';
  const kept = parent
    ? ` Commit that where ${parent.metadata.namespace}/${parent.metadata.name} has it${within(origins)}.`
    : '';
  return { text: `set ${value} in ${holder}${source}.${kept}${unless}`, origins };
}

function inManifest(migration: Run, origins: Origin[]): Advice {
  const { installation } = migration;
  const where = installation.operator ? 'to its manifest' : 'to the data of its manifest';
  return { text: `commit ${wantedSettings(migration)} ${where}${within(origins)}.`, origins };
}

/** A snapshot of version 0.1.0 has a number in place of each address. */
const isKnown = ({ repository }: Origin): boolean => /[/:.]/.test(repository);

function describe({ repository, path, chart, revision }: Origin): string {
  const part = chart === undefined ? path && `path ${path}` : `chart ${chart}`;
  return `${repository} (${[part, `revision ${revision}`].filter(Boolean).join(', ')})`;
}

function within(origins: Origin[]): string {
  return origins.length > 0 && origins.every(isKnown) ? `, in ${origins.map(describe).join(' or ')}` : '';
}

async function restarts(controlPlane: ControlPlane, owner: App): Promise<Finding[]> {
  const workloads = await readOwnWorkloads(controlPlane);
  const names = workloads.is === 'known' ? workloads.value.filter(hashesSettings).map(workloadName) : [];
  if (workloads.is === 'known' && names.length === 0) return [];
  const message =
    workloads.is === 'known'
      ? `When ${owner.name} syncs that commit, it restarts ${listSome(names, MOST_NAMES)}.`
      : `When ${owner.name} syncs that commit, it may restart Argo CD. That is not known, because ${workloads.because}.`;
  return [finding('commit-restarts-argocd', message, { app: owner.name })];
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
  const message = `The commit for ${owner.name} may also sync ${pluralise(names.length, 'other app')} of that repository: ${listSome(names.sort(), MOST_NAMES)}.`;
  return [finding('commit-syncs-apps', message, { app: owner.name })];
}
