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
