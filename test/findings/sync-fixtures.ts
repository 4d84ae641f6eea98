import { startsSync } from '../memory/harness.ts';
import { configMap, everyRoute, plainApp } from '../memory/estates.ts';
import { afterRelease, commitRed, runBeside, syncByPatch, threeWaves } from '../sync/estates.ts';
import { shop, audit, run, rewriting, failing } from './sites.ts';

export const SYNC = {
  'sync-failed': () => run(shop(), failing(startsSync, 'forbidden')),
  'sync-changed-object': () => {
    const site = shop();
    const revert = () =>
      site.world.put('in-cluster', { ...site.get('ConfigMap/shop/settings'), data: { colour: 'red' } });
    return run(
      site,
      rewriting(startsSync, () => (site.argo.settle(), revert())),
    );
  },
  'sync-request-met': () => runBeside(threeWaves(), (site) => syncByPatch(site, { initiatedBy: { username: 'bot' } })),
  'last-applied-in-git': () => {
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"metadata":{"name":"settings"}}' };
    const manifests = [configMap('exported/settings', undefined, { annotations })];
    return run(shop((argo) => plainApp(argo, 'exported', { manifests })));
  },
  'sync-record-left': async () => (await afterRelease()).perform('verify'),
  'sync-deployed-part': async () => {
    const site = await afterRelease();
    commitRed(site);
    syncByPatch(site);
    return run(site);
  },
  'sync-record-repaired': async () => run(await afterRelease()),
  'apply-out-of-sync-only': () =>
    audit(
      shop((argo) => plainApp(argo, 'lazy', { spec: { syncPolicy: { syncOptions: ['ApplyOutOfSyncOnly=true'] } } })),
    ),
  'sync-passed-over': () => audit(everyRoute()),
  'notifications-fire': () =>
    audit(
      shop((argo) =>
        plainApp(argo, 'loud', {
          annotations: { 'notifications.argoproj.io/subscribe.on-sync-succeeded.slack': 'ops' },
        }),
      ),
    ),
};
