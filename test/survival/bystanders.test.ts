import { describe, expect, it } from 'vitest';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, estate, SELF_HEAL } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';

describe('an app with manifest-generate-paths that is OutOfSync at a commit which it has not synced', () => {
  const CLOSED = { kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] };
  const SYNCED_BEFORE = { phase: 'Succeeded', operation: { sync: {} }, syncResult: { revision: 'earlier' } };

  /** Its status is set by hand, since the model's auto-sync passes over no commit. */
  function dormant({ version = 'v3.1.9', syncWindows = [], operationState = SYNCED_BEFORE }) {
    const annotations = { 'argocd.argoproj.io/manifest-generate-paths': '.' };
    const build = (argo) => {
      addApp(argo, 'shop', { manifests: [configMap('shop/settings')], annotations });
      byHand(argo, manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/default', { spec: { syncWindows } }));
    };
    const site = estate(build, {}, version);
    const { spec, status } = site.get('Application/argocd/shop');
    spec.syncPolicy = { automated: {} };
    status.operationState = operationState ?? undefined;
    status.resources[0].status = status.sync.status = 'OutOfSync';
    return site;
  }

  it.each([
    ['is a blocker, since a mark would start that sync', {}, true],
    ['is none while a sync window stops its auto-sync', { syncWindows: [CLOSED] }, false],
    ['is none if it has never been synced', { operationState: null }, false],
    ['is none on 2.12, whose auto-sync passes over no commit', { version: 'v2.12.3' }, false],
  ])('%s', async (_, given, isBlocker) => {
    expect(codesOf(await dormant(given).perform('audit')).includes('flip-starts-sync')).toBe(isBlocker);
  });
});

it("leaves Kubernetes' Deployment controller no long queue in front of a rollout", async () => {
  const manifests = Array.from({ length: 260 }, (_, at) => manifest('apps/v1', 'Deployment', `shop/web-${at}`));
  const site = estate((argo) => addApp(argo, 'shop', { manifests }));
  const times = [];
  const intercept = ({ writes, args }, proceed) => {
    if (writes && args[0].kind.kind === 'Deployment') times.push(site.ports.clock.now());
    return proceed();
  };

  await site.perform('run', { until: 'stamp', intercept });

  // That controller answers a stamp every 150 ms.
  const queues = times.map((time, at) => at + 1 - (time - times[0]) / 150);
  expect(times).toHaveLength(260);
  expect(Math.max(...queues)).toBeLessThanOrEqual(101);
});

const FOR_EVERY_APP = { args: ['--server-side-diff-enabled', '--loglevel', 'info'] };

it.each([
  [FOR_EVERY_APP, undefined, true],
  [FOR_EVERY_APP, 'ServerSideDiff=false', false],
  [{ envFrom: [{ secretRef: { name: 'settings' } }] }, undefined, true],
  [{ args: ['--loglevel', 'info'] }, undefined, false],
])(
  'on 2.12 with the controller %j, a self-healing Deployment with the option %s is a blocker: %s',
  async (container, option, isBlocker) => {
    const containers = [container];
    const build = (argo) => {
      const annotations = option && { 'argocd.argoproj.io/compare-options': option };
      addApp(argo, 'shop', {
        manifests: [manifest('apps/v1', 'Deployment', 'shop/web')],
        spec: SELF_HEAL,
        annotations,
      });
      byHand(
        argo,
        manifest('apps/v1', 'StatefulSet', 'argocd/argocd-application-controller', {
          spec: { template: { spec: { containers } } },
        }),
      );
    };

    expect(codesOf(await estate(build, {}, 'v2.12.3').perform('audit')).includes('flip-starts-sync')).toBe(isBlocker);
  },
);
