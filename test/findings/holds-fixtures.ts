import { byHand, manifest } from '../../src/demo/builder.ts';
import { NEVER } from '../scenarios/manifests.ts';
import { everyRoute } from '../memory/estates.ts';
import { apiServerRestart, wait } from '../memory/outages.ts';
import { LONG, shop, audit, run, longName, after, rewriting, withProject } from './sites.ts';

const ARGO = 'argoproj.io/v1alpha1';
const owning = (manager, operation, field) => ({ manager, operation, fieldsV1: { 'f:spec': { [`f:${field}`]: {} } } });

async function leftByOldRelease() {
  const site = shop();
  await run(site);
  const managers = [owning('kubectl', 'Apply', 'sourceRepos'), owning('argocd-retrack', 'Update', 'syncWindows')];
  return withProject(site, { syncWindows: [NEVER] }, managers);
}

export const HOLDS = {
  'freeze-too-long': () => run(shop(), { maxFreezeMs: 1 }),
  'freeze-limit-reached': () => {
    const site = shop();
    const isFlip = ({ writes, args }) => writes && args[0].name === 'argocd-cm';
    const slowly = (answer) => wait(site, 20).then(() => answer);
    return run(site, { maxFreezeMs: 10_000, ...rewriting(isFlip, slowly) });
  },
  'freeze-ignored': async () => {
    const site = everyRoute();
    await wait(site, 5);
    apiServerRestart(site, { unnoticed: true }).strike();
    return run(site);
  },
  'rollback-name-too-long': async () => (await after(shop(longName), 'run'))('rollback'),
  'hold-expected': () => audit(shop(longName)),
  'app-held': () => run(everyRoute()),
  'hold-at-risk': () => run(withProject(everyRoute(), {}, [owning('terraform', 'Apply', 'sourceRepos')])),
  'hold-vanished': async () => {
    const site = everyRoute();
    await run(site);
    return withProject(site, { syncWindows: null }).perform('resume');
  },
  'hold-stalls-rollout': () => {
    const site = everyRoute();
    const ownerReferences = [{ apiVersion: ARGO, kind: 'ApplicationSet', name: 'unreadable' }];
    for (const name of ['random', 'waves']) {
      byHand(site.argo, manifest(ARGO, 'Application', `argocd/${name}`, {}, { ownerReferences }));
    }
    return run(site);
  },
  'windows-still-ours': async () => (await leftByOldRelease()).perform('verify'),
  'windows-unowned': async () => run(await leftByOldRelease()),
  'hold-ambiguous': () => {
    const namesake = manifest('argoproj.io/v1alpha1', 'Application', `team/${LONG}`, {
      spec: { destination: { name: 'in-cluster' } },
      status: { controllerNamespace: 'argocd' },
    });
    return run(shop((argo) => (longName(argo), byHand(argo, namesake)), undefined, 'v2.14.21'));
  },
  'freeze-left': () => run(shop(), { until: 'flip' }),
  'cures-long-name': () => audit(shop(longName)),
};
