import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { argoVersion, heedsOurId } from '../lab/available.ts';
import { startNeighbour, THEIR_NAMESPACE } from '../lab/neighbour.ts';
import { configMap, service } from '../scenarios/manifests.ts';
import { isForeign, theirLabelKey } from './surroundings.ts';

/**
 * Starts the drawn neighbour, if there is one, and deploys its apps. It ends with the lab.
 *
 * `remedy` is set once a clash is ended. It has the states `before` and `after` that, and any `installationId` that we
 * are to take.
 */
export async function settleNeighbour({ lab, plan }) {
  const { neighbour: method, theirScope, namesake, remedy } = plan.surroundings;
  const apps = new Map();
  let other;

  const contentOf = (at) => [configMap(`their-settings-${at}`), service(`their-web-${at}`)];
  const deploy = async (name, at) => apps.set(name, await other.deploy(name, contentOf(at)));
  if (method !== 'none') {
    const namespaces = theirScope === 'none' ? undefined : [THEIR_NAMESPACE];
    other = await startNeighbour(lab, { method, labelKey: theirLabelKey(plan), namespaces });
    await Promise.all([namesake ?? 'blog', 'shop', 'wiki'].map(deploy));
  }

  /** Every object by its id, once the neighbour has compared its apps again: `ours`, and the `foreign` ones. */
  async function look() {
    await Promise.all([...apps.values()].map((app) => app.refresh().then(() => app.waitFor('idle', isIdle))));
    const state = { ours: {}, foreign: {} };
    for (const object of await lab.api.everything()) {
      state[isForeign(idOf(object)) ? 'foreign' : 'ours'][idOf(object)] = object;
    }
    return state;
  }

  async function rename() {
    await lab.api.remove(apps.get(namesake).id);
    apps.delete(namesake);
    for (const { kind, metadata } of contentOf(0)) await lab.api.remove(`${kind}/${THEIR_NAMESPACE}/${metadata.name}`);
    await deploy('renamed', 0);
    return look();
  }

  const neighbour = {
    look,
    remedy: undefined,
    async endClash() {
      const before = await look();
      const takesId = remedy === 'installation-id' && heedsOurId(argoVersion);
      neighbour.remedy = takesId
        ? { before, after: before, installationId: 'ours' }
        : { before, after: await rename() };
    },
  };
  return neighbour;
}
