import { everyRoute, plainApp } from '../memory/estates.ts';
import { ID, shop, run, rewriting, failing } from './sites.ts';

const otherFormat = (manifests) =>
  manifests.map((one) => ({ ...one, metadata: { ...one.metadata, annotations: { [ID]: 'v2|shop' } } }));

export const REVIEW = {
  'app-unreviewed': () => {
    const site = shop((argo) => plainApp(argo, 'other'));
    const isFlip = ({ writes, args }) => writes && args[0].name === 'argocd-cm';
    return run(
      site,
      rewriting(isFlip, () => void (site.world.state.repositories['argocd/shop'].manifests = undefined)),
    );
  },
  'flip-out-of-sync': () => run(everyRoute()),
  'id-mismatch': () =>
    run(
      shop(),
      rewriting(({ name }) => name === 'manifests', otherFormat),
    ),
  'id-corrected': () =>
    run(
      shop((argo) => plainApp(argo, 'unsampled')),
      rewriting(({ name, args }) => name === 'manifests' && args[0] === 'argocd/unsampled', otherFormat),
    ),
  'manifests-unreadable': () =>
    run(
      shop(),
      failing(({ name }) => name === 'manifests', 'forbidden'),
    ),
};
