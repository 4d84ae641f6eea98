import { visitAll } from '../cluster/paging.ts';
import { APPLICATION, type Argo } from '../cluster/ports.ts';
import { RetrackError, tolerate } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { dig } from '../common/values.ts';
import { controllerOf, summarise, type App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { fitsMethod } from '../tracking/ladder.ts';
import {
  atLeast,
  dataOf,
  isMethod,
  labelKeyIn,
  METHOD_KEY,
  parseVersion,
  type KnownVersion,
  type Method,
} from '../tracking/settings.ts';
import type { ControlPlane } from './control-plane.ts';
import { containersOf, type Home } from './workloads.ts';

export interface ServerVersion extends KnownVersion {
  versionText: string;
}

/** How many apps are asked for a rendering that shows the method. */
const RENDERINGS = 10;

/** The version of the server. In core mode the CLI answers with its own, which says nothing about the server. */
export async function readServerVersion(
  controlPlane: ControlPlane,
  argo: Argo,
  settingsMap: KubeObject,
): Promise<ServerVersion> {
  const versionText = argo.core ? await controllerVersion(controlPlane) : await argo.version();
  if (versionText !== undefined) {
    const version = parseVersion(versionText);
    if (version && atLeast(version, 2, 12)) return { version, versionText, versionAssumed: false };
    throw new RetrackError(`Argo CD ${versionText} is not supported.`, 'Upgrade it to 2.12 or later first.');
  }
  const oldest = { version: { major: 2, minor: 12, patch: 0 }, versionAssumed: true };
  if (isMethod(dataOf(settingsMap)[METHOD_KEY])) return { ...oldest, versionText: '(version unknown)' };

  const method = await renderedMethod(controlPlane, argo, settingsMap);
  if (method.is !== 'known') {
    throw new RetrackError(
      `It is not known how Argo CD tracks. argocd-cm names no valid method, in core mode the server does not tell its version, and ${method.because}.`,
      'Log in to its API server with `argocd login SERVER`, and leave out --core. Or refresh an app that has objects, and try again.',
    );
  }
  return method.value === 'label'
    ? { ...oldest, versionText: 'v2.x' }
    : { version: { major: 3, minor: 0, patch: 0 }, versionText: 'v3.x', versionAssumed: true };
}

/** The tag of the controller's image. An image of another name, such as a vendor's, has version numbers of its own. */
export async function controllerVersion(home: Home): Promise<string | undefined> {
  const containers = await containersOf(home, 'application-controller');
  const tags = new Set(
    containers.flatMap(({ image = '' }) => /(?:^|\/)argo-?cd:v?([2-9]\.\d+\.\d+)/.exec(image)?.[1] ?? []),
  );
  return tags.size === 1 ? `v${[...tags].join()}` : undefined;
}

/** The method under which the controller last rendered, which for an unset method tells 2.x from 3.x. */
async function renderedMethod(
  controlPlane: ControlPlane,
  argo: Argo,
  settingsMap: KubeObject,
): Promise<Reading<'label' | 'annotation'>> {
  const labelKey = labelKeyIn(dataOf(settingsMap));
  const changedAt = Math.max(0, ...(settingsMap.metadata.managedFields ?? []).map((entry) => timeAt(entry, 'time')));
  for (const { app, comparedAt } of (await latestCompared(controlPlane)).slice(0, RENDERINGS)) {
    const manifests = (await argo.manifests(app.name, 'git').catch(tolerate('forbidden', 'missing', 'refused'))) ?? [];
    const shows = (method: Method): boolean => fitsMethod(app, manifests, { method, labelKey }) === 'surely';
    if (shows('label')) return known('label');
    // An older rendering may come from a method that has been taken out since, and would pass for a finished migration.
    if (shows('annotation') && comparedAt >= changedAt) return known('annotation');
  }
  return unknown('no app has a rendering that shows the method');
}

/** The apps whose manifests core mode can show, the most recently compared first. */
async function latestCompared({ kube, namespace }: ControlPlane): Promise<{ app: App; comparedAt: number }[]> {
  const found: { app: App; comparedAt: number }[] = [];
  await visitAll(kube, APPLICATION, { namespace }, (object) => {
    const application = object as Application;
    const app = summarise(application, namespace, '');
    if (controllerOf(application) !== namespace || !app.compared || app.paused || app.resources.length === 0) return;
    found.push({ app, comparedAt: timeAt(application, 'status', 'reconciledAt') });
  });
  return found.sort((one, other) => other.comparedAt - one.comparedAt);
}

function timeAt(value: unknown, ...path: string[]): number {
  const text = dig(value, ...path);
  return (typeof text === 'string' && Date.parse(text)) || 0;
}
