import { addApp } from '../../src/cli/demo/builder.ts';
import { configMap, secret } from '../memory/estates.ts';
import { ID, shop, run, rewriting, failing, unanswered, withSpoke } from './sites.ts';

const otherFormat = (manifests) =>
  manifests.map((one) => ({ ...one, metadata: { ...one.metadata, annotations: { [ID]: 'v2|shop' } } }));

export const REVIEW = {
  'app-unreviewed': () => {
    const site = withSpoke([configMap('spoke/settings')]);
    return run(site, { intercept: unanswered('spoke', ({ run }) => run.step === 'review').intercept });
  },
  'flip-out-of-sync': () =>
    run(shop((argo) => addApp(argo, 'random', { manifests: [secret('random/password')], random: true }))),
  // The model has no local manifests, so a random render stands for the difference that a real Argo CD 2.12 finds.
  'local-sync-differs': () => {
    const site = shop((argo) => addApp(argo, 'local', { manifests: [secret('local/password')], random: true }));
    const application = structuredClone(site.world.get(site.world.applicationRef('argocd/local')));
    application.status.operationState.operation.sync.manifests = ['{}'];
    site.world.put(site.world.hub, application);
    return run(site);
  },
  'id-corrected': () =>
    run(
      shop(),
      rewriting(({ name }) => name === 'manifests', otherFormat),
    ),
  'manifests-unreadable': () =>
    run(
      shop(),
      failing(({ name }) => name === 'manifests', 'forbidden'),
    ),
};
