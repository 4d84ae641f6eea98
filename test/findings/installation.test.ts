import { describe, expect, it } from 'vitest';
import { TESTED_VERSIONS } from '../../src/audit/codes/installation.ts';
import { byHand, manifest } from '../../src/cli/demo/builder.ts';
import { refOf } from '../../src/common/kube-object.ts';
import { World } from '../../src/rehearsal/world.ts';
import { configMap, plainApp, setMethod } from '../memory/estates.ts';
import { codesOf, inMemory, rehearseOn } from '../memory/harness.ts';
import { audit, failing, ID, METHOD, rewriting, run, settingsWith, shop } from './sites.ts';

const found = (result, code) => result.findings.find((one) => one.code === code);
const FLUX = { managedFields: [{ manager: 'kustomize-controller', operation: 'Apply' }] };
const HELM = { annotations: { 'meta.helm.sh/release-name': 'argo' } };

const operated = (spec, metadata = {}) =>
  shop((argo) => {
    byHand(argo, manifest('argoproj.io/v1beta1', 'ArgoCD', 'argocd/main', { spec }, metadata));
    settingsWith({ ownerReferences: [{ apiVersion: 'argoproj.io/v1alpha1', kind: 'ArgoCD', name: 'main' }] })(argo);
  });

/** Applies the merge patch of a printed `kubectl patch` to an object. */
function followPatch(site, id, command) {
  byHand(site.argo, { ...site.get(id), ...JSON.parse(/ -p '(.*)'$/.exec(command)[1]) });
}

it.each([
  ['v2.12.9', false],
  ['v3.4.1', false],
  ['v2.14.21', true],
  ['v3.10.0', true],
])('calls %s untested: %s', async (version, untested) => {
  const warning = found(await audit(shop(undefined, undefined, version)), 'untested-version');
  expect(warning?.message.includes(TESTED_VERSIONS.join(', ')) ?? false).toBe(untested);
});

describe('core mode', () => {
  const core = (site) => inMemory(new World({ ...site.world.toState(), core: true }));
  const cli = (version) =>
    rewriting(
      ({ name }) => name === 'version',
      () => version,
    );
  const controller = (kind, image) => (argo) => {
    const spec = { template: { spec: { containers: [{ image: 'proxy:v9.9.9' }, { image }] } } };
    byHand(argo, manifest('apps/v1', kind, 'argocd/argocd-application-controller', { spec }));
  };

  it.each([
    ['v2.14.21', 'v3.5.1', 'label'],
    ['v3.5.1', 'v2.14.21', 'annotation'],
  ])('reads the unset method of %s from a rendering, with a CLI of %s', async (server, client, method) => {
    const site = core(shop(undefined, { [METHOD]: '' }, server));
    expect((await audit(site, cli(client))).installation.method).toBe(method);
    expect(await rehearseOn(await site.snapshot())).toMatchObject({
      exitCode: 0,
      installation: { method: 'annotation' },
    });
  });

  it('does not flip if every app is in another namespace, where no id could be checked', async () => {
    const site = core(shop());
    const { metadata, ...app } = site.get('Application/argocd/shop');
    site.world.remove(refOf(site.world.hub, site.get('Application/argocd/shop')));
    site.world.state.repositories['team/shop'] = site.world.state.repositories['argocd/shop'];
    site.world.put(site.world.hub, { ...app, metadata: { ...metadata, namespace: 'team' } });
    const { exitCode, error } = await site.perform('run');
    expect([exitCode, site.method()]).toEqual([1, 'label']);
    expect(error.remedy).toContain('leave out --core');
  });

  it.each([
    ['StatefulSet', 'quay.io/argoproj/argocd:v2.14.21@sha256:00', 'v2.14.21'],
    ['Deployment', 'bitnami/argo-cd:2.14.21-debian-12', 'v2.14.21'],
    ['StatefulSet', 'example.com/gitops:v3.0.1', 'v2.x'],
  ])('takes a %s with the image %s for %s', async (kind, image, version) => {
    const site = core(shop(controller(kind, image), { [METHOD]: '' }, 'v2.14.21'));
    expect((await audit(site)).installation.version).toBe(version);
  });

  it('refuses when no rendering can be read', async () => {
    const site = core(shop(undefined, { [METHOD]: '' }));
    const { error } = await site.perform(
      'verify',
      failing(({ name }) => name === 'manifests', 'missing'),
    );
    expect(error.message).toContain('not known how Argo CD tracks');
  });

  it('does not take a rendering from before the last change of argocd-cm for proof of annotations', async () => {
    const changed = settingsWith({ managedFields: [{ manager: 'kubectl', time: '2999-01-01T00:00:00Z' }] });
    const { error } = await core(shop(changed, { [METHOD]: '' })).perform('verify');
    expect(error.message).toContain('not known how Argo CD tracks');
  });
});

it('refuses an installationID that the server ignores, and migrates once it is taken out', async () => {
  const site = shop(undefined, { installationID: 'ours' }, 'v2.12.6');
  expect((await run(site)).error.message).toContain('2.12.7');
  expect(site.method()).toBe('label');
  byHand(site.argo, configMap('argocd/argocd-cm', { installationID: null }));
  expect((await run(site)).exitCode).toBe(0);
});

describe('following the fix', () => {
  it.each([
    ['argocd-cm', () => shop(undefined, { [METHOD]: '' }, 'v2.12.3'), 'ConfigMap/argocd/argocd-cm'],
    ["an operator's resource", () => operated({}), 'ArgoCD/argocd/main'],
    ['its extraConfig', () => operated({ extraConfig: { [METHOD]: 'Label' } }), 'ArgoCD/argocd/main'],
  ])('of upgrade-will-flip pins the method in %s, and no run prints a pin', async (_title, make, id) => {
    const site = make();
    const migrated = await run(site.clone());
    expect(migrated.exitCode).toBe(0);
    expect(found(migrated, 'upgrade-will-flip').commands).toBeUndefined();

    followPatch(site, id, found(await audit(site), 'upgrade-will-flip').commands[0]);
    expect(codesOf(await audit(site))).not.toContain('upgrade-will-flip');
    expect(site.method()).toBe('label');
  });

  it('of settings-owned gives commits that end migrated, with the id as text', async () => {
    const site = shop(settingsWith(HELM));
    let result = await run(site, { installationId: '1234' });
    expect(result.handover[0].data).toMatchObject({ [METHOD]: 'annotation+label', installationID: '1234' });
    expect(result.handover[0].text).toMatch(/installationID: ['"]1234['"]/);

    for (const commit of result.handover) {
      expect(result.stopReason).toBe('handover');
      site.merge(commit.data);
      result = await site.perform('resume');
    }

    expect([result.exitCode, (await site.perform('verify')).exitCode]).toEqual([0, 0]);
  });

  it('of settings-owned ends migrated, and hands a rollback over too', async () => {
    const site = shop(settingsWith(FLUX));
    expect([(await run(site, { merges: true })).exitCode, site.method()]).toEqual([0, 'annotation']);
    const { stopReason, handover } = await site.perform('rollback');
    expect([stopReason, handover.at(-1).method]).toEqual(['handover', 'label']);
  });

  it('of settings-reverted stamps what was deployed meanwhile before the method changes again', async () => {
    const site = shop();
    await run(site, { until: 'review' });
    setMethod(site.argo, 'label');
    plainApp(site.argo, 'later');

    const again = await site.perform('resume', { until: 'review' });
    expect([again.stoppedAt, site.method()]).toEqual(['review', 'annotation']);
    expect(site.get('ConfigMap/later/settings').metadata.annotations[ID]).toBeDefined();
    expect((await site.perform('resume')).exitCode).toBe(0);
  });

  it.each([
    ['method-misspelled', () => shop(undefined, { [METHOD]: 'Annotation' }, 'v2.12.3')],
    ['still-label-tracking', () => shop()],
  ])('of %s, which is a run, removes it', async (code, make) => {
    const site = make();
    expect(found(await site.perform('verify'), code).fix).toContain('`argocd-retrack run`');
    await run(site);
    expect(await site.perform('verify')).toMatchObject({ exitCode: 0, findings: [] });
  });
});

describe("an operator's resource", () => {
  it.each([
    ['settings-owned', FLUX],
    ['settings-owned', HELM],
  ])('raises %s, with the change for that resource', async (code, metadata) => {
    const result = await audit(operated({ resourceTrackingMethod: 'label' }, metadata));
    expect(found(result, code).message).toContain('ArgoCD/main');
    expect(result.handover[1].text).toMatch(/resourceTrackingMethod: annotation\b/);
  });

  it('is tried at the gate, in the newest version where its CRD cannot be read', async () => {
    const isPatch = ({ name, args }) =>
      name === 'patch' && args[0].kind.kind === 'ArgoCD' && args[0].kind.version === 'v1beta1';
    const result = await run(operated({}), failing(isPatch, 'refused'));
    expect([result.stopReason, found(result, 'settings-owned').message]).toEqual([
      'handover',
      expect.stringContaining('ArgoCD/main'),
    ]);
  });
});
