import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { monitored, SHARED, withSpoke } from '../findings/sites.ts';
import { configMap, estate, everyRoute, plainApp, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { selfManaged } from '../memory/self-managed.ts';
import { syncAsReleased, threeWaves } from '../sync/estates.ts';

const OWN_RULE = {
  'resource.customizations.ignoreDifferences.all': '# For the autoscaler.\r\njsonPointers: [/spec/replicas]',
};

/** A self-healing app with an object that a bare flip makes OutOfSync, and whose next sync would wipe its labels. */
export function wipeable(argo, name = 'bare', plan = {}) {
  plainApp(argo, name, { spec: SELF_HEAL, ...plan });
  byHand(argo, manifest('v1', 'ConfigMap', `${name}/settings`, {}, { labels: { backup: 'daily' } }));
}

export const ownedByHelm = (argo) =>
  byHand(argo, configMap('argocd/argocd-cm', {}, { annotations: { 'meta.helm.sh/release-name': 'argo' } }));

const migrated = async (site, options = undefined) => (await site.perform('run', options), site.clone());

/**
 * The installations on which every call is made to fail. An unbroken run must make the writes in `reaches`, and end with
 * `method` and `exitCode`. The app `owner` deploys the commits to argocd-cm.
 */
export const TRIALS = [
  {
    title: 'a run that takes every route',
    intent: 'run',
    prepare: everyRoute,
    reaches: ['probe: create', 'flip: patch', 'sync: patch', 'verify: patch'],
  },
  {
    title: 'a rollback',
    intent: 'rollback',
    prepare() {
      const site = everyRoute();
      byHand(site.argo, configMap('argocd/argocd-cm', OWN_RULE));
      return migrated(site);
    },
    reaches: ['restore-labels: patch', 'unstamp: patch', 'verify: patch'],
    method: 'label',
  },
  {
    title: 'a run that has to keep the label',
    intent: 'run',
    prepare: () =>
      estate((argo) => (monitored(SHARED)(argo), wipeable(argo)), {
        'application.instanceLabelKey': SHARED,
        'resource.customizations': '"*/*": { ignoreDifferences: "jsonPointers: [/spec/replicas]" }',
      }),
    reaches: ['review: patch', 'verify: patch'],
    method: 'annotation+label',
    exitCode: 2,
  },
  {
    title: 'a run where an app owns argocd-cm',
    intent: 'run',
    options: { merges: true },
    prepare: () => selfManaged(),
    owner: 'argo',
    reaches: ['stamp: patch', 'sync: patch'],
  },
  {
    title: 'a rollback where Helm owns argocd-cm',
    intent: 'rollback',
    options: { merges: true },
    prepare: () =>
      migrated(
        estate((argo) => (wipeable(argo), ownedByHelm(argo)), OWN_RULE),
        { merges: true },
      ),
    killsOnly: true,
    reaches: ['restore-labels: patch', 'unstamp: patch'],
    method: 'label',
  },
  {
    title: 'a run with a cluster that only Argo CD reaches',
    intent: 'run',
    prepare: () => withSpoke([configMap('spoke/settings')]),
    reaches: ['stamp: patchResource'],
    exitCode: 3,
  },
  {
    title: 'the repair of an installation that was flipped by hand',
    intent: 'run',
    prepare() {
      const site = threeWaves();
      addApp(site.argo, 'auto', { manifests: [configMap('auto/settings')], spec: { syncPolicy: { automated: {} } } });
      syncAsReleased(site);
      setMethod(site.argo, 'annotation');
      return site;
    },
    reaches: ['stamp: patch', 'sync: patch'],
  },
  {
    title: 'the repair of a sync record that version 0.1.0 left',
    intent: 'run',
    prepare() {
      const site = threeWaves();
      return site.perform('run').then(() => (syncAsReleased(site), site.clone()));
    },
    // It neither asks for a refresh nor reads a manifest, so no outage can touch it.
    killsOnly: true,
    reaches: ['sync: patch'],
  },
].map((trial) => ({ options: {}, method: 'annotation', exitCode: 0, ...trial }));
