import { byHand, manifest } from '../../src/demo/builder.ts';
import { everyRoute } from '../memory/estates.ts';
import { apiServerRestart, wait } from '../memory/outages.ts';
import { LONG, shop, audit, run, longName, after, rewriting } from './sites.ts';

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
