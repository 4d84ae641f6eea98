import { RetrackError } from '../common/errors.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { readApplication, toApp, type SettingsOwner } from '../installation/apps.ts';
import { declaredBy } from '../installation/argocd-operator.ts';
import { readSettingsMap, type ControlPlane } from '../installation/control-plane.ts';
import { readInstallation, type Installation, type Rendered } from '../installation/installation.ts';
import { readCachedManifests } from '../installation/manifests.ts';
import { listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { keyOf, type KubeObject, type StringMap } from '../kube/object.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import { resourceRef, type App } from '../tracking/app.ts';
import type { Resource } from '../tracking/application.ts';
import { isIgnored, isReplaced } from '../tracking/apply.ts';
import { matchesGlob } from '../tracking/glob.ts';
import { lastApplied } from '../tracking/marks.ts';
import {
  dataOf,
  effectiveMethod,
  INSTALLATION_ID_KEY,
  isMethod,
  METHOD_KEY,
  parseSettings,
  type Goal,
} from '../tracking/settings.ts';

/** Whether a sync of the owner would leave the run's goal in place. */
export async function ownerAgrees(migration: Migration, owner: SettingsOwner): Promise<boolean> {
  const { installation, record } = migration;
  const { goal } = record.checkpoint;
  const rendered = await readOrRefillManifests(migration, owner.app);
  const agrees = rendered.is === 'known' ? await manifestAgrees(installation, owner, rendered.value, goal) : undefined;
  return agrees ?? (!record.progress.isUncompared(owner.app.name) && isSeenSynced(owner));
}

/** Whether applying what Git renders would leave the goal in place. It is undefined if Git has no such manifest. */
async function manifestAgrees(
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
function isSeenSynced({ app, resource }: SettingsOwner): boolean {
  const hides = app.ignoreRules.some(({ kind = '*' }) =>
    ['ConfigMap', 'ArgoCD'].some((name) => matchesGlob(kind, name)),
  );
  return resource.status === 'Synced' && app.compared && !app.paused && !hides;
}

/** Whether Argo CD's last comparison shows that a sync would leave this object as it is. */
export function matchesGit(app: App, entry: Resource, live: KubeObject, configMap: KubeObject): Reading<boolean> {
  if (!app.compared) return unknown('Argo CD cannot render or compare the app');
  if (entry.status !== 'Synced') return known(false);
  if (isReplaced(app, live)) {
    return unknown('the app syncs with Replace=true, which removes what the comparison does not show');
  }
  try {
    // The version only decides what an unset method means.
    const settings = parseSettings(configMap, { major: 3, minor: 0, patch: 0 });
    const hidden = isIgnored(resourceRef(app.cluster, entry), app, settings);
    return hidden ? unknown('an ignoreDifferences rule may hide a difference') : known(true);
  } catch (error) {
    if (error instanceof RetrackError) return unknown('the ignoreDifferences rules in argocd-cm cannot be read');
    throw error;
  }
}

/** The same for `release`, which starts from kubectl alone, and holds the manifests to the present method. */
export async function manifestsAgree(
  controlPlane: ControlPlane,
  listed: App,
  resource: Resource,
): Promise<Reading<boolean>> {
  const { session } = controlPlane;
  try {
    const other = await readInstallation(controlPlane, session.options.clusterContexts ?? {});
    const [uids, projects, application] = await Promise.all([
      other.argo.projectUids(),
      listProjects(controlPlane),
      readApplication(controlPlane, listed),
    ]);
    if (!projects.some(({ metadata }) => uids.includes(metadata.uid ?? ''))) {
      return unknown('the argocd CLI is logged in to another installation');
    }
    if (!application) return unknown('the app has gone');
    const app = toApp(controlPlane, application);
    const rendered = await readCachedManifests(other, app);
    if (rendered.is !== 'known') return rendered;
    const owner = { app, resource };
    return known((await manifestAgrees(other, owner, rendered.value, other.settings)) ?? isSeenSynced(owner));
  } catch (error) {
    if (error instanceof RetrackError) return unknown(error.message);
    throw error;
  }
}
