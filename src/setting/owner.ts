import { APPLICATION, type Target } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import { isKind, type StringMap } from '../common/kube-object.ts';
import { readApplication, settingsOwner } from '../installation/apps.ts';
import { operatorPatch, resourceOf } from '../installation/argocd-operator.ts';
import { readSettingsMap, type ControlPlane } from '../installation/control-plane.ts';
import type { Run } from '../installation/installation.ts';
import type { Owner, Source } from '../installation/owner.ts';
import { isInGit, resourceRef, type App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { movesLeft } from '../tracking/ladder.ts';
import { helmReleaseOf, reconcilersOf } from '../tracking/settings.ts';
import { lastValueFile, originsOf, type Origin } from '../tracking/sources.ts';

const ARGO_CHART = 'argo-cd';

/** Who has to change argocd-cm, or the ArgoCD resource behind it. It is undefined if we may write that ourselves. */
export async function findOwner(run: Run, apps: App[]): Promise<Owner | undefined> {
  const { installation, record } = run;
  const { session, controlPlane, operator } = installation;
  const kept = operator ? resourceOf(operator) : await readSettingsMap(controlPlane);
  const chart = operator ? undefined : argoChartOf(kept?.metadata.labels);
  const app = settingsOwner(installation, apps)?.app;
  if (app) return { is: 'app', app, ...sourceIn(await readOwners(controlPlane, app, apps), chart) };

  // Only a dependency can have another name. Whether the chart is one under its own name, Helm alone knows.
  const source: Source = chart
    ? { chart: { name: chart, nested: chart !== ARGO_CHART, guessed: chart === ARGO_CHART } }
    : {};
  const release = kept && helmReleaseOf(kept);
  if (release !== undefined) return { is: 'helm', release, place: `the Helm release ${release}`, ...source };
  const manager = kept && reconcilersOf(kept)[0];
  if (manager !== undefined) return { is: 'tool', manager, ...source };
  if (record.checkpoint.choices.handover ?? session.options.handover) return { is: 'asked', ...source };
  const refusal = await refusalOfMoves(run);
  return refusal === undefined ? undefined : { is: 'policy', refusal, ...source };
}

/** Every move is tried, since a policy may guard the method alone, and a rollback begins with the rule. */
async function refusalOfMoves({ installation, record }: Run): Promise<string | undefined> {
  const { session, controlPlane, operator, settings } = installation;
  // The connection of any other command lets nothing through but reads.
  if (!['audit', 'run', 'resume', 'rollback'].includes(session.options.intent)) return undefined;
  const kube = session.ports.dryRun(controlPlane.context);
  const patches = movesLeft(settings, record.checkpoint.goal).flatMap(({ data }): [Target, object][] => [
    ...(operator ? [[operator.target, operatorPatch(resourceOf(operator), data)] as [Target, object]] : []),
    [controlPlane.settingsTarget, { data }],
  ]);
  for (const [target, patch] of patches) {
    try {
      await session.retryOnConflict(() => kube.patch(target, patch, { dryRun: true, metadataOnly: true }));
    } catch (error) {
      if (hasFault(error, 'refused')) return error.message;
      // A missing permission is no owner. `preflight` names it.
      if (!hasFault(error, 'forbidden', 'missing')) throw error;
    }
  }
  return undefined;
}

interface Owners {
  application?: Application;
  parent?: Application;
}

/** The Application that manages argocd-cm, and the one that deploys that Application, if there is one. */
export async function readOwners(controlPlane: ControlPlane, owner: App, apps: App[]): Promise<Owners> {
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

/** The name under which the argo-cd chart rendered argocd-cm. As a dependency with an alias, it has that for a name. */
function argoChartOf(labels: StringMap = {}): string | undefined {
  const name = /^(.+?)-v?\d+\.\d+\.\d+/.exec(labels['helm.sh/chart'] ?? '')?.[1];
  return name === ARGO_CHART || labels['app.kubernetes.io/component'] === 'server' ? name : undefined;
}

/** Where an Application takes the settings from. `name` is that of the argo-cd chart, if that renders them. */
function sourceIn({ application, parent }: Owners, name: string | undefined): Source & { origins: Origin[] } {
  const all = application ? originsOf(application) : [];
  const rendering = all.filter(renders);
  if (!application || name === undefined) return { origins: rendering, place: placeOf(rendering) };

  const charts = rendering.filter(({ isHelm }) => isHelm);
  const named = charts.filter(({ chart, path }) => chart === name || path?.split('/').at(-1) === name);
  const [helm, ...others] = named.length > 0 ? named : charts;
  // Kustomize or a plugin renders the chart, or it is not clear which source does.
  if (!helm || others.length > 0) {
    const origins = helm ? [helm, ...others] : rendering;
    return {
      origins,
      place: placeOf(origins),
      chart: { name, nested: name !== ARGO_CHART, guessed: name === ARGO_CHART },
    };
  }
  const chart = { name, nested: helm.chart !== name, guessed: helm.chart === undefined };
  const last = helm.setsInline ? undefined : lastValueFile(helm, all);
  if (last) {
    const repository = placeOf([{ ...last.origin, path: undefined }]);
    return { chart, origins: [last.origin], place: repository && `${last.file} of ${repository}` };
  }
  const { metadata } = application;
  const set = metadata.ownerReferences?.find(({ kind }) => kind === 'ApplicationSet');
  const origins = parent ? originsOf(parent).filter(renders) : [];
  const repository = placeOf(origins);
  const place = [
    set ? `the template of the ApplicationSet ${set.name}` : `the Application ${metadata.namespace}/${metadata.name}`,
    isKnown(helm) && `for ${describe(helm)}`,
    parent && `where ${parent.metadata.namespace}/${parent.metadata.name} has it`,
    repository && `in ${repository}`,
  ];
  return { chart, origins, place: place.filter(Boolean).join(', ') };
}

const renders = ({ path, chart }: Origin): boolean => path !== undefined || chart !== undefined;

/** A snapshot of version 0.1.0 has a number in place of each address. */
const isKnown = ({ repository }: Origin): boolean => /[/:.]/.test(repository);

function describe({ repository, path, chart, revision }: Origin): string {
  const part = chart === undefined ? path && `path ${path}` : `chart ${chart}`;
  return `${repository} (${[part, `revision ${revision}`].filter(Boolean).join(', ')})`;
}

function placeOf(origins: Origin[]): string | undefined {
  return origins.length > 0 && origins.every(isKnown) ? origins.map(describe).join(' or ') : undefined;
}
