import { RetrackError } from '../common/errors.ts';
import { finding } from '../findings/catalogue.ts';
import { readSettingsMap, SETTINGS_NAME } from '../installation/control-plane.ts';
import { type Installation, refreshSettings, type Rendered } from '../installation/installation.ts';
import { declaredBy, operatorPatch, type SettingsChange } from '../installation/operator.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, type KubeObject, type StringMap } from '../kube/object.ts';
import { type App, isInGit, resourceRef } from '../tracking/app.ts';
import type { Resource } from '../tracking/application.ts';
import { matchesGlob } from '../tracking/glob.ts';
import { lastApplied } from '../tracking/marks.ts';
import {
  dataOf,
  effectiveMethod,
  type Goal,
  INSTALLATION_ID_KEY,
  isMethod,
  METHOD_KEY,
  needsFlip,
} from '../tracking/settings.ts';
import { isReplaced } from '../tracking/sync-rules.ts';
import { readRendered } from './manifest-cache.ts';

/** Values for argocd-cm. One that is undefined is removed. */
export interface Written {
  written?: string;
  installationId?: string;
}

export function settingsChange(installation: Installation, { written, installationId }: Written): SettingsChange {
  const idChanges = installationId !== installation.settings.installationId;
  return { [METHOD_KEY]: written ?? null, ...(idChanges && { [INSTALLATION_ID_KEY]: installationId ?? null }) };
}

/** Sets the method where it will last: in the operator's resource, if there is one, and in argocd-cm. */
export async function writeSettings(installation: Installation, { written, installationId }: Written): Promise<void> {
  const { session, controlPlane } = installation;
  const data = settingsChange(installation, { written, installationId });
  if (installation.operator) {
    const { target } = installation.operator;
    const before = await controlPlane.kube.get(target);
    const patch = operatorPatch(before, data);
    await session.retryOnConflict(() => controlPlane.kube.patch(target, patch, { metadataOnly: true, before }));
  }
  await session.retryOnConflict(async () => {
    const before = await readSettingsMap(controlPlane);
    const { resourceVersion } = before.metadata;
    await controlPlane.kube.patch(
      controlPlane.settingsTarget,
      { metadata: { resourceVersion }, data },
      { metadataOnly: true, before },
    );
  });
  if ((await refreshSettings(installation)).writtenMethod !== written) {
    throw new RetrackError(
      `${SETTINGS_NAME} was changed back at once.`,
      'Find what owns it and suspend that, then use `resume --until thaw`. Only then make the change in its source.',
    );
  }
}

export interface SettingsOwner {
  app: App;
  resource: Resource;
}

/** The Application that has argocd-cm, or the operator's resource behind it, in Git. */
export function settingsOwner(installation: Installation, apps: App[]): SettingsOwner | undefined {
  const { controlPlane } = installation;
  const operator = installation.settings.operatorResource;
  const isSettings = ({ kind, name, namespace }: Resource): boolean =>
    namespace === controlPlane.namespace &&
    ((kind === 'ConfigMap' && name === SETTINGS_NAME) || (kind === 'ArgoCD' && name === operator?.name));
  for (const app of apps.filter(({ cluster }) => cluster === controlPlane.clusters[0]?.name)) {
    const resource = app.resources.find((entry) => isSettings(entry) && (isInGit(app, entry) || !app.compared));
    if (resource) return { app, resource };
  }
  return undefined;
}

/** Whether a sync of the owner would leave the run's goal in place. */
export async function ownerAgrees(migration: Migration, owner: SettingsOwner): Promise<boolean> {
  const { installation, record } = migration;
  const { goal, unreviewed } = record.checkpoint;
  const rendered = await readRendered(migration, owner.app);
  const agrees = rendered.is === 'known' ? await manifestAgrees(installation, owner, rendered.value, goal) : undefined;
  return agrees ?? (!unreviewed?.includes(owner.app.name) && isSeenSynced(owner));
}

/** Whether applying what Git renders would leave the goal in place. It is undefined if Git has no such manifest. */
export async function manifestAgrees(
  installation: Installation,
  { app, resource }: SettingsOwner,
  rendered: Rendered,
  goal: Goal,
): Promise<boolean | undefined> {
  const { controlPlane } = installation;
  const manifest = rendered.get(keyOf(resourceRef(app.cluster, resource)));
  if (!manifest) return undefined;
  const isOperators = manifest.kind !== 'ConfigMap';
  const read = (object: KubeObject): Partial<StringMap> => (isOperators ? declaredBy(object) : dataOf(object));
  const { operator, version, versionAssumed } = installation;
  const live = isOperators
    ? operator && (await controlPlane.kube.get(operator.target))
    : await readSettingsMap(controlPlane);
  if (!live) return false;
  const data = read(manifest);
  // An apply leaves alone a key that Git does not have and did not have last time. A replace removes it.
  const replaces = isReplaced(app, manifest);
  const applied = lastApplied(live);
  const declaresNone = (name: string): boolean =>
    data[name] === undefined && !replaces && (!applied || read(applied)[name] === undefined);
  // Without a valid method, a default decides: the operator's, whose version we cannot see, or Argo CD's.
  const isCertain = isMethod(data[METHOD_KEY]) || (!isOperators && (!versionAssumed || version.major >= 3));
  return (
    (declaresNone(METHOD_KEY) || (isCertain && effectiveMethod(data[METHOD_KEY], version) === goal.method)) &&
    (declaresNone(INSTALLATION_ID_KEY) || (data[INSTALLATION_ID_KEY] || undefined) === goal.installationId)
  );
}

/** Whether the owner's status shows the setting as Synced, with no ignore rule of its own that could hide it. */
export function isSeenSynced({ app, resource }: SettingsOwner): boolean {
  const hides = app.ignoreRules.some(({ kind = '*' }) =>
    ['ConfigMap', 'ArgoCD'].some((name) => matchesGlob(kind, name)),
  );
  return resource.status === 'Synced' && app.compared && !app.paused && !hides;
}

/** The lines to put in argocd-cm's `data`, wherever that is kept. */
export function settingsLines({ method, installationId }: Goal): string {
  const id = installationId ? ` and ${INSTALLATION_ID_KEY}: ${JSON.stringify(installationId)}` : '';
  return `${METHOD_KEY}: ${method}${id}`;
}

/** Reads argocd-cm again, and reports it if someone has changed the method back. A revert can come minutes later. */
export async function stillFlipped({
  installation,
  record,
}: Pick<Migration, 'installation' | 'record'>): Promise<boolean> {
  const settings = await refreshSettings(installation);
  if (!needsFlip(settings, record.checkpoint.goal)) return true;
  const message = `argocd-cm says ${settings.method} again. It should have ${settingsLines(record.checkpoint.goal)}.`;
  record.report('settings', [finding('settings-reverted', message)]);
  return false;
}
