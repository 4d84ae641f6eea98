import { addApp, manifest } from '../../src/demo/builder.ts';
import { withSpoke } from '../findings/sites.ts';
import { METHOD } from '../lab/installation.ts';
import { configMap, estate, everyRoute, secret, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { syncAsReleased, threeWaves } from '../sync/estates.ts';

const SHARED = 'app.kubernetes.io/instance';
const randomChart = (argo) =>
  addApp(argo, 'random', { manifests: [secret('random/password')], random: true, spec: SELF_HEAL });

/** The installations on which every call is made to fail. `reaches` lists writes that an unbroken run must make. */
export const TRIALS = [
  { title: 'a run that takes every route', intent: 'run', prepare: everyRoute, reaches: ['sync: patch'] },
  {
    title: 'a rollback',
    intent: 'rollback',
    async prepare() {
      const site = everyRoute();
      await site.perform('run');
      return site.clone();
    },
    reaches: ['restore-labels: patch', 'unstamp: patch'],
  },
  {
    title: 'a run whose flip is undone',
    intent: 'run',
    prepare() {
      const selector = { matchLabels: { [SHARED]: 'web' } };
      const monitor = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', { spec: { selector } });
      const build = (argo) => {
        addApp(argo, 'web', { manifests: [manifest('v1', 'Service', 'web/web'), monitor] });
        randomChart(argo);
      };
      return estate(build, { 'application.instanceLabelKey': SHARED });
    },
    reaches: ['undo: patch'],
  },
  {
    title: 'a run where an app owns argocd-cm',
    intent: 'run',
    prepare: () =>
      estate((argo) =>
        addApp(argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })], spec: SELF_HEAL }),
      ),
    reaches: ['thaw: patch', 'handover: patch'],
  },
  {
    title: 'a run with a cluster that only Argo CD reaches',
    intent: 'run',
    prepare: () => withSpoke([configMap('spoke/settings')]),
    reaches: ['stamp: patchResource'],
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
    flips: false,
    reaches: ['freeze: patch', 'sync: patch'],
  },
  {
    title: 'the repair of a sync record that version 0.1.0 left',
    intent: 'run',
    prepare() {
      const site = threeWaves();
      return site.perform('run').then(() => (syncAsReleased(site), site.clone()));
    },
    // It neither freezes nor reads a manifest, so no outage can touch it.
    killsOnly: true,
    reaches: ['sync: patch'],
  },
];
