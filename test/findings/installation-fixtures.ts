import { byHand, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, plainApp, setMethod } from '../memory/estates.ts';
import { startsSync } from '../memory/harness.ts';
import { METHOD, shop, audit, run, longName, rewriting, failing, listing, withSpoke } from './sites.ts';

export const INSTALLATION = {
  'unreadable-objects': () => audit(shop(), failing(listing('ConfigMap'), 'forbidden')),
  'cluster-unreachable': () => audit(withSpoke([configMap('spoke/settings')], { connected: false })),
  'instance-name-clash': () =>
    audit(
      shop((argo) => {
        byHand(argo, configMap('other/argocd-cm', { 'application.instanceLabelKey': 'other.example.com/app' }));
        byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'other/shop', { spec: {} }));
      }),
    ),
  'rollback-name-too-long': async () => {
    const site = shop(longName);
    await run(site, { accepted: ['flip-starts-sync'] });
    return site.perform('rollback');
  },
  'cured.long-name': () => audit(shop(longName)),
  'still-label-tracking': () => shop().perform('verify'),
  'settings-reverted': () => {
    const site = shop((argo) => plainApp(argo, 'other'));
    return run(
      site,
      rewriting(startsSync, () => setMethod(site.argo, 'label')),
    );
  },
  'method-misspelled': () => audit(shop(undefined, { [METHOD]: 'Label' })),
  'upgrade-will-flip': () => audit(shop(undefined, { [METHOD]: '' }, 'v2.14.21')),
  'untested-version': () => audit(shop(undefined, undefined, 'v3.2.4')),
  'reconcile-paused': () =>
    audit(
      shop((argo) =>
        byHand(
          argo,
          manifest(
            'argoproj.io/v1alpha1',
            'Application',
            'argocd/shop',
            {},
            { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } },
          ),
        ),
      ),
    ),
  'scan-gap': () => audit(shop(), failing(listing('Namespace'), 'transient')),
  'spoke-through-argocd': () => audit(withSpoke([configMap('spoke/settings')])),
};
