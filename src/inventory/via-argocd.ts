import { hasFault, RetrackError } from '../common/errors.ts';
import { controllerSilent, refreshApps } from '../installation/refresh.ts';
import type { Installation } from '../installation/installation.ts';
import { isSecret, type KubeObject, refOf } from '../kube/object.ts';
import type { App } from '../tracking/app.ts';
import { LAST_APPLIED } from '../tracking/id.ts';

/** A patch through Argo CD travels as one argument, which Linux limits to 128 KiB. Quoting can double it. */
const ARGUMENT_BYTES = 60_000;

const SENSITIVE_FIELD = /"(values?|valuesObject|args|command|[\w.-]{0,80}(passw|token|credential)[\w.-]{0,80})":/i;

/**
 * An app's live objects as the controller last compared them, for a cluster that only Argo CD can reach. One call
 * gives them all, so the latest few listings are remembered.
 */
export function objectsViaArgoCd(
  installation: Installation,
  app: App,
  want: 'fresh' | 'remembered',
): Promise<KubeObject[]> {
  const { listings } = installation.viaArgoCd;
  const listing = (want === 'remembered' && listings.get(app.name)) || list(installation, app);
  listings.set(app.name, listing);
  return listing;
}

/** Notes that the controller's copy of this app is behind, so that the next listing waits for a refresh. */
export function noteWriteViaArgoCd(installation: Installation, app: App): void {
  installation.viaArgoCd.behind.add(app.name);
}

/**
 * A patch through Argo CD is on a command line, so it must not hold env values, Helm parameters or the like. A Secret's
 * last-applied was read masked, too, and writing that back would corrupt it.
 */
export function canSendLastAppliedViaArgoCd(object: KubeObject): boolean {
  const text = object.metadata.annotations?.[LAST_APPLIED] ?? '';
  return !isSecret(refOf('', object)) && Buffer.byteLength(text) < ARGUMENT_BYTES && !SENSITIVE_FIELD.test(text);
}

async function list(installation: Installation, app: App): Promise<KubeObject[]> {
  const { controlPlane } = installation;
  if (app.paused) {
    throw new RetrackError(
      `Argo CD is told not to reconcile ${app.name}, so its copy of the objects is out of date.`,
      'Add the cluster to your kubeconfig.',
      'refused',
    );
  }
  if (installation.viaArgoCd.behind.delete(app.name) && (await refreshApps(controlPlane, [app])).length > 0) {
    throw controllerSilent([app]);
  }
  const lost = (reason: string): RetrackError =>
    new RetrackError(
      `Argo CD does not show the live objects of ${app.name}: ${reason}`,
      "Check Argo CD's Redis, and restart its application controller, which fills the cache again. Then resume.",
      'refused',
    );
  // Neither answer may pass for "the objects are gone", which would leave them unmarked or count them as done.
  const objects = await installation.argo.manifests(app.name, 'live').catch((error: unknown) => {
    throw hasFault(error, 'missing') ? lost(error.message) : error;
  });
  if (objects.length === 0 && app.resources.some(({ status }) => status === 'Synced')) throw lost('it lists none.');
  return objects;
}
