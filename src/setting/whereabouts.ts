import { APPLICATION } from '../cluster/ports.ts';
import { keyOf, type StringMap } from '../common/kube-object.ts';
import { readApplication } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import { isInGit, resourceRef, type App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { lastValueFile, originsOf, type Origin } from '../tracking/sources.ts';

const ARGO_CHART = 'argo-cd';

/** Where the owner keeps the settings, as far as that is known. */
export interface Whereabouts {
  /** It follows "in", as in "in values.yaml of that repository". */
  place?: string;
  /** They are values of the argo-cd chart. Without this, they are in a manifest. */
  chart?: {
    /** The chart's name, which is its alias if it has one. */
    name: string;
    /** The values go under that name, as for a dependency. */
    nested: boolean;
    /** Whether it is a dependency could not be seen, so `nested` is the likelier case. */
    guessed: boolean;
  };
}

/** Only a dependency can have another name. Whether the chart is one under its own name, Helm alone knows. */
export const chartByName = (name: string): Whereabouts['chart'] => ({
  name,
  nested: name !== ARGO_CHART,
  guessed: name === ARGO_CHART,
});

interface Owners {
  application?: Application;
  parent?: Application;
}

/** The Application that manages argocd-cm, and the one that deploys that Application, if there is one. */
export async function readOwners(controlPlane: ControlPlane, owner: App, apps: App[]): Promise<Owners> {
  const key = keyOf({ ...APPLICATION, cluster: owner.cluster, namespace: owner.namespace, name: owner.shortName });
  const deploysOwner = (app: App): boolean =>
    app.resources.some((resource) => keyOf(resourceRef(app.cluster, resource)) === key && isInGit(app, resource));
  const parent = apps.find(deploysOwner);
  return {
    application: await readApplication(controlPlane, owner),
    parent: parent && (await readApplication(controlPlane, parent)),
  };
}

/** The name under which the argo-cd chart rendered argocd-cm. As a dependency with an alias, it has that for a name. */
export function argoChartOf(labels: StringMap = {}): string | undefined {
  const name = /^(.+?)-v?\d+\.\d+\.\d+/.exec(labels['helm.sh/chart'] ?? '')?.[1];
  return name === ARGO_CHART || labels['app.kubernetes.io/component'] === 'server' ? name : undefined;
}

/** Where an Application takes the settings from. `name` is that of the argo-cd chart, if that renders them. */
export function sourceIn(
  { application, parent }: Owners,
  name: string | undefined,
): Whereabouts & { origins: Origin[] } {
  const all = application ? originsOf(application) : [];
  const rendering = all.filter(renders);
  if (!application || name === undefined) return { origins: rendering, place: placeOf(rendering) };

  const charts = rendering.filter(({ isHelm }) => isHelm);
  const named = charts.filter(({ chart, path }) => chart === name || path?.split('/').at(-1) === name);
  const [helm, ...others] = named.length > 0 ? named : charts;
  // Kustomize or a plugin renders the chart, or it is not clear which source does.
  if (!helm || others.length > 0) {
    const origins = helm ? [helm, ...others] : rendering;
    return { origins, place: placeOf(origins), chart: chartByName(name) };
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
