// What an installation must be like for any command to work on it.

import { hasFault, RetrackError } from '../common/errors.ts';
import { listNames } from '../common/text.ts';
import { dig } from '../common/values.ts';
import { showsGit, type App } from '../tracking/app.ts';
import type { Resource } from '../tracking/application.ts';
import { directionTo } from '../tracking/direction.ts';
import { knowsInstallationIds } from '../tracking/neighbour.ts';
import type { Project } from '../tracking/project.ts';
import type { Goal } from '../tracking/settings.ts';
import { readApplication } from './apps.ts';
import { clusterNamed, usedClusters } from './clusters.ts';
import type { Installation } from './installation.ts';
import { readCachedManifests } from './manifests.ts';
import { requireAll } from './permissions.ts';

export async function requireSameInstallation(installation: Installation, projects: Project[]): Promise<void> {
  const theirs = await installation.argo.projectUids();
  if (projects.some(({ metadata }) => theirs.includes(metadata.uid ?? ''))) return;
  if (theirs.length === 0) requireAll(['get projects in Argo CD']);
  throw new RetrackError(
    `kubectl and argocd point at different installations: argocd has no project of ${installation.context}/${installation.namespace}.`,
    'Aim --context and -n, or `argocd context` and ARGOCD_SERVER, at the same Argo CD.',
  );
}

/** The agent gives a hub's app the status that another controller wrote. */
export function refuseAgents(installation: Installation, apps: App[]): void {
  const copied = apps.filter(
    ({ mirrored, cluster }) => mirrored || clusterNamed(installation, cluster).server.includes('?agentName='),
  );
  if (copied.length === 0) return;
  throw new RetrackError(
    `argocd-agent copies ${listNames(copied)} between clusters, so no one argocd-cm decides how they are tracked.`,
    'Installations that use argocd-agent are not supported. Nothing was written.',
  );
}

/** A context that was only matched by its address and does not work gives way to Argo CD. One that was named must work. */
export async function checkContexts(installation: Installation, apps: App[], named: string[]): Promise<void> {
  const { session } = installation;
  await session.map(usedClusters(installation, apps), async (cluster) => {
    try {
      if (cluster.context !== undefined) return void (await session.ports.kube(cluster.context).time());
    } catch (error) {
      const chosen = [installation.context, ...named].includes(cluster.context ?? '');
      if (chosen || !hasFault(error, 'transient', 'terminal')) throw error;
      session.ui.detail(error.message);
      cluster.context = undefined;
    }
    const here = apps.filter((app) => app.cluster === cluster.name && !app.paused);
    cluster.connected &&= await argoReaches(installation, here);
  });
}

/** Whether Argo CD reaches the cluster of these apps, as far as they can show. Its own connection state lags behind. */
async function argoReaches(installation: Installation, apps: App[]): Promise<boolean> {
  const isSynced = ({ status }: Resource): boolean => status === 'Synced';
  // Core mode sees no app in another namespace.
  const visible = apps.filter(({ namespace }) => !installation.argo.core || namespace === installation.namespace);
  const witness = visible.find((app) => app.compared && app.resources.some(isSynced));
  const resource = witness?.resources.find(isSynced);
  if (witness && resource) return installation.argo.reaches(witness.name, resource);

  const failing = apps.find((app) => !app.compared);
  const conditions = failing && (await readApplication(installation, failing))?.status?.conditions;
  return !conditions?.some((condition) =>
    /failed to get cluster (info|version)/i.test(String(dig(condition, 'message'))),
  );
}

/** An Argo CD that knows no installation id never renders one, so the run would wait for it in vain. */
export function requireInstallationIds(installation: Installation, goal: Goal): void {
  const { version, versionText, versionAssumed, settings } = installation;
  if (goal.installationId === undefined || directionTo(goal).comes !== 'id' || knowsInstallationIds(version)) return;
  const isSet = settings.installationId !== undefined;
  if (versionAssumed) {
    if (isSet) return;
    throw new RetrackError(
      '--installation-id needs Argo CD 2.12.7 or later, and in core mode the server does not tell its version.',
      'Log in to its API server with `argocd login SERVER`, and leave out --core.',
    );
  }
  throw new RetrackError(
    `${isSet ? 'The installationID in argocd-cm' : '--installation-id'} needs Argo CD 2.12.7 or later, and this is ${versionText}.`,
    isSet
      ? 'Take installationID out of argocd-cm, since this version ignores it. Or upgrade to a later 2.x while it tracks by label.'
      : 'Upgrade to a later 2.x first. If no other Argo CD deploys to these clusters, leave out --installation-id.',
  );
}

/**
 * In core mode the CLI finds Redis by the label of its pod, and its password in one Secret. Both have other names under
 * argocd-operator and some releases of the chart. It could then show no manifests, and no id would be checked.
 */
export async function requireCoreReads(installation: Installation, apps: App[]): Promise<void> {
  const { argo, namespace, operator, session } = installation;
  const few = apps
    .filter((app) => argo.core && showsGit(app) && !app.deleting)
    .sort((one, other) => Number(other.namespace === namespace) - Number(one.namespace === namespace))
    .slice(0, 3);
  const readings = await session.map(few, (app) => readCachedManifests(installation, app));
  if (few.length === 0 || readings.some(({ is }) => is === 'known')) return;
  const name = operator?.target.name ?? 'NAME';
  throw new RetrackError(
    `In core mode the argocd CLI shows no manifests of ${listNames(few)}, so no tracking id could be checked.`,
    [
      'Log in with `argocd login SERVER`, and leave out --core. Or make `argocd app manifests APP --core` work, which it can only for apps in the namespace of Argo CD:',
      `- Set ARGOCD_REDIS_NAME to the label app.kubernetes.io/name of the Redis pod (under argocd-operator, ${name}-redis), or ARGOCD_REDIS_HAPROXY_NAME to that of its HAProxy.`,
      `- Put the password of Redis (under argocd-operator, it is in the Secret ${name}-redis-initial-password) into the key auth of a Secret argocd-redis.`,
      '- Use a later CLI than 2.12. If Redis has been emptied, restart the application controller.',
    ].join('\n'),
  );
}
