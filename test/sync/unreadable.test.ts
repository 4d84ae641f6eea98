import { describe, expect, it } from 'vitest';
import { commit, LABEL_KEY } from '../../src/cli/demo/builder.ts';
import { IGNORE_KEY } from '../../src/tracking/ignore-rule.ts';
import { failing, shop } from '../findings/sites.ts';
import { configMap } from '../memory/estates.ts';
import { appStates, codesOf } from '../memory/harness.ts';

const hidden = failing(({ name }) => name === 'manifests', 'forbidden');
const labelOf = (site) => site.get('ConfigMap/shop/settings').metadata.labels?.[LABEL_KEY];
const gateOf = ({ steps }) => steps.find(({ name }) => name === 'gate').summary;

/** The installation with no checkpoint and no ignore rule, which makes a run a repair. */
function toRepair(site) {
  const copy = site.clone();
  copy.merge({ [IGNORE_KEY]: null });
  return copy;
}

describe('an app whose manifests cannot be read', () => {
  it.each([
    ['resume', {}, 'synced'],
    ['run', {}, 'synced'],
    ['resume', { excluded: ['shop'] }, 'stamped'],
  ])('is taken up again by %s, with %o', async (intent, options, state) => {
    const site = shop();
    expect(codesOf(await site.perform('run', { ...hidden, ...options }))).toContain('manifests-unreadable');
    expect([labelOf(site), site.store.load().stage]).toEqual(['shop', 'flipped']);

    const result = await site.perform(intent);

    expect([result.exitCode, appStates(result), labelOf(site)]).toEqual([0, { shop: state }, undefined]);
    expect(codesOf(result)).not.toContain('manifests-unreadable');
  });

  it('is not called finished at the gate', async () => {
    const site = shop();
    await site.perform('run', hidden);
    const colleague = toRepair(site);
    const result = await colleague.perform('run', hidden);
    expect(gateOf(result)).toBe('nothing can be done until the manifests of argocd/shop can be read');
    expect(result.exitCode).toBe(3);
    expect(appStates(await colleague.perform('resume'))).toEqual({ shop: 'synced' });
  });

  it("is finished by a run at whose gate Argo CD's cache has lost them", async () => {
    const first = shop();
    await first.perform('run', hidden);
    const site = toRepair(first);
    let lost = 0;
    const intercept = ({ name, run }, proceed) => (name === 'manifests' && !run.lease ? (lost++, []) : proceed());
    const result = await site.perform('run', { intercept });
    expect(lost).toBeGreaterThan(0);
    expect([result.exitCode, labelOf(site)]).toEqual([0, undefined]);
  });

  it('is reported when only the sync step fails to read them', async () => {
    const site = shop();
    await site.perform('run', { until: 'review' });
    expect(codesOf(await site.perform('resume', hidden))).toContain('manifests-unreadable');
  });

  it('is taken up again once Argo CD can render it', async () => {
    const site = shop();
    commit(site.argo, 'shop', () => undefined);
    await site.perform('run');
    expect(gateOf(await site.clone().perform('run'))).toContain('argocd/shop');
    commit(site.argo, 'shop', () => [configMap('shop/settings')]);
    expect(appStates(await site.perform('resume'))).toEqual({ shop: 'synced' });
  });
});
