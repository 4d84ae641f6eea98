import pMap from 'p-map';
import { LABEL_KEY } from '../lab/installation.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';

/**
 * The runbook as it is commonly published: change the setting, sync every app, and list the Deployments and Services
 * that have the label and no annotation. Returns that list.
 *
 * To save time the syncs run a few at once, and one that hangs is left running after `timeout` seconds.
 */
export async function publishedRunbook(lab, { labelKey = LABEL_KEY, timeout = 30 } = {}) {
  await lab.setMethod('annotation');
  // A person takes long enough over the next command for the controller to notice.
  await lab.refreshAll();
  await lab.settle();

  const apps = (await lab.argocd(['app', 'list', '-o', 'name'])).stdout.split('\n');
  const sync = (app) => lab.argocd(['app', 'sync', app, '--timeout', String(timeout)], { reject: false });
  await pMap(apps, sync, { concurrency: 4 });

  const objects = [...(await lab.api.list('Deployment')), ...(await lab.api.list('Service'))];
  return objects
    .filter(({ metadata }) => metadata.labels?.[labelKey] && !metadata.annotations?.[TRACKING_ID])
    .map(({ kind, metadata }) => `${kind}/${metadata.namespace}/${metadata.name}`);
}
