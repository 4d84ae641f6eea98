import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, setMethod, syncApp } from '../memory/estates.ts';
import { METHOD, monitored, shop } from './sites.ts';

/** Flipped as by an upgrade, after which only the app `web` has synced. */
export function upgraded(more = monitored(LABEL_KEY)) {
  const site = shop(more);
  byHand(site.argo, configMap('shop/settings', undefined, { labels: { backup: 'daily' } }));
  setMethod(site.argo, 'annotation');
  commit(site.argo, 'web', (manifests) => manifests);
  syncApp(site.argo, 'web');
  return site;
}

/** The model does not date its writes. */
function withReappliedNamespace(build = upgraded) {
  const site = build((argo) => addApp(argo, 'web', { manifests: [manifest('v1', 'Namespace', 'web')] }));
  const live = site.get('Namespace//web');
  const managedFields = live.metadata.managedFields.map((entry) => ({ ...entry, time: '2026-02-01T00:00:00Z' }));
  const metadata = { ...live.metadata, creationTimestamp: '2026-01-01T00:00:00Z', managedFields };
  site.world.put(site.world.hub, { ...live, metadata });
  return site;
}

export const DIAGNOSIS = {
  'selector-broken': () => upgraded().perform('verify'),
  'labels-maybe-lost': () => withReappliedNamespace().perform('verify'),
  'label-wipe-pending': () => upgraded().perform('verify'),
  'past-unknown': () => withReappliedNamespace((more) => shop(more, { [METHOD]: 'annotation' })).perform('verify'),
  'selector-broken.unblamed': () => shop(monitored(LABEL_KEY), { [METHOD]: 'annotation' }).perform('verify'),
};
