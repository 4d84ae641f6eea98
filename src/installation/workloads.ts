import { listAll } from '../cluster/paging.ts';
import { CONFIG_MAP, DEPLOYMENT, STATEFUL_SET } from '../cluster/ports.ts';
import { tolerate } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { dig } from '../common/values.ts';
import { dataOf } from '../tracking/settings.ts';
import type { ControlPlane } from './control-plane.ts';

/** The annotation in which the argo-cd chart gives its pods a hash of argocd-cm. */
export const SETTINGS_HASH = 'checksum/cm';

export function isPartOfArgoCd(workload: KubeObject): boolean {
  return workload.metadata.labels?.['app.kubernetes.io/part-of'] === 'argocd' || hashesSettings(workload);
}

export function hashesSettings(workload: KubeObject): boolean {
  return dig(workload, 'spec', 'template', 'metadata', 'annotations', SETTINGS_HASH) !== undefined;
}

/** Where an Argo CD runs. */
export type Home = Pick<ControlPlane, 'kube' | 'namespace'>;

async function listWorkloads({ kube, namespace }: Home): Promise<KubeObject[] | undefined> {
  const listing = Promise.all([STATEFUL_SET, DEPLOYMENT].map((kind) => listAll(kube, kind, { namespace })));
  return (await listing.catch(tolerate('forbidden')))?.flat();
}

/** The names of Argo CD's own workloads that a change of argocd-cm restarts. */
export async function restartedBySettings(controlPlane: ControlPlane): Promise<Reading<string[]>> {
  const workloads = await listWorkloads(controlPlane);
  if (!workloads) {
    return unknown(`you may not list the Deployments and StatefulSets in namespace ${controlPlane.namespace}`);
  }
  return known(workloads.filter(hashesSettings).map(({ kind, metadata }) => `${kind}/${metadata.name}`));
}

export interface Container {
  image?: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: { configMapKeyRef?: { name: string; key: string } } }[];
  envFrom?: unknown[];
}

/** The containers of a component of Argo CD, such as `repo-server`. There are none where they may not be seen. */
export async function containersOf(home: Home, component: string): Promise<Container[]> {
  return ((await listWorkloads(home)) ?? [])
    .filter((workload) => workload.metadata.name.endsWith(component) && dig(workload, 'spec', 'replicas') !== 0)
    .flatMap((workload) => (dig(workload, 'spec', 'template', 'spec', 'containers') ?? []) as Container[]);
}

/** What each container of a component is given for one setting. */
export async function settingsOf(
  home: Home,
  component: string,
  flag: string,
  variable: string,
): Promise<(string | undefined)[]> {
  return Promise.all((await containersOf(home, component)).map((one) => settingOf(home, one, flag, variable)));
}

/** Whether the controller may diff every app on the server. It is undefined if no controller can be seen. */
export async function mayDiffOnServer(home: Home): Promise<boolean | undefined> {
  const variable = 'ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF';
  const values = await settingsOf(home, 'application-controller', '--server-side-diff-enabled', variable);
  return values.length > 0 ? values.some((value) => value !== '' && value !== 'false') : undefined;
}

/** What a container is given by a flag or else a variable: '' for nothing, and undefined where that cannot be told. */
async function settingOf(
  { kube, namespace }: Home,
  { command = [], args = [], env = [], envFrom = [] }: Container,
  flag: string,
  variable: string,
): Promise<string | undefined> {
  const given = new RegExp(`.*${flag}(?:[= ](\\S+))?`, 's').exec([...command, ...args].join(' '));
  if (given) return given[1]?.startsWith('-') === false ? given[1] : 'true';
  const entry = env.findLast(({ name }) => name === variable);
  const unset = envFrom.length > 0 ? undefined : '';
  if (!entry?.valueFrom) return entry?.value ?? unset;
  const from = entry.valueFrom.configMapKeyRef;
  if (!from) return undefined;
  const valueIn = (configMap?: KubeObject): string | undefined => (configMap && dataOf(configMap)[from.key]) ?? unset;
  return kube.get({ kind: CONFIG_MAP, namespace, name: from.name }).then(valueIn, tolerate('forbidden'));
}
