import { describe, expect, test } from 'vitest';
import { addApp, commit, manifest } from '../../src/cli/demo/builder.ts';
import { nameOf } from '../../src/common/kube-object.ts';
import { isListed } from '../../src/report/wording.ts';
import { SHARED_KEY } from '../../src/tracking/id.ts';
import { failing } from '../findings/sites.ts';
import { estate } from '../memory/estates.ts';
import { rehearseOn } from '../memory/harness.ts';
import { aboutLabel, verdictsOf } from './audit.ts';

const SERVICE = 'Service/shop/web';
const CHART = { 'app.kubernetes.io/name': 'web', 'helm.sh/chart': 'web-1.0.0' };

const service = (namespace, labels) => manifest('v1', 'Service', `${namespace}/web`, {}, { labels });
const monitor = (namespace, selector) =>
  manifest('monitoring.coreos.com/v1', 'ServiceMonitor', `${namespace}/web`, { spec: { selector } });
const onValue = (value) => ({ matchLabels: { [SHARED_KEY]: value } });

/** Apps that each have a Service with these labels in Git, and a monitor that selects it by the app's name. */
const monitored = (labelsByApp) =>
  estate(
    (argo) => {
      for (const [app, labels] of Object.entries(labelsByApp)) {
        addApp(argo, app, { manifests: [service(app, labels), monitor(app, onValue(app))] });
      }
    },
    { 'application.instanceLabelKey': SHARED_KEY },
  );
const declaring = (value) => ({ ...CHART, [SHARED_KEY]: value });

describe('a selector on objects that are labelled as charts do it', () => {
  const charts = () => monitored({ blog: declaring('blog'), shop: declaring('shop') });

  test('is safe in the audit, which says once what it has inferred', async () => {
    const found = aboutLabel(await charts().perform('audit'));
    expect(found.map(({ code, severity }) => `${severity} ${code}`).sort()).toEqual([
      'info selector-safe',
      'info selector-safe',
      'info selectors-inferred',
    ]);
    const { related, message } = found.find(({ code }) => code === 'selectors-inferred');
    expect(related.map(nameOf)).toEqual(['Service/blog/web', SERVICE]);
    expect(message).toContain('2 selectors');
  });

  test('is proved by the run, as the rehearsal foretells', async () => {
    const site = charts();
    const foretold = await rehearseOn(await site.snapshot());
    const result = await site.perform('run');
    expect([result.exitCode, ...verdictsOf(result)]).toEqual([0, 'selector-safe', 'selector-safe']);
    expect(verdictsOf(foretold).filter((verdict) => !verdict.includes('inferred'))).toEqual(verdictsOf(result));
  });

  test('stays an inference in the rehearsal, which has no more evidence than the audit', async () => {
    const site = charts();
    const [audited, foretold] = [await site.perform('audit'), await rehearseOn(await site.snapshot())];

    const messages = (result) => aboutLabel(result).map(({ message }) => message);
    expect(messages(foretold).sort()).toEqual(messages(audited).sort());
    expect(foretold.findings.filter(isListed).map(({ code }) => code)).toContain('selectors-inferred');
  });

  test.each([
    ['declares no label', CHART],
    ['declares another value', declaring('other')],
  ])('keeps the label if Git %s', async (_title, labels) => {
    const site = monitored({ shop: labels });
    expect(verdictsOf(await site.perform('audit'))).toContain(`selectors-inferred ${SERVICE}`);

    const result = await site.perform('run');

    expect([result.exitCode, verdictsOf(result)[0]]).toEqual([2, `selector-breaks ${SERVICE}`]);
    expect(site.get('ConfigMap/argocd/argocd-cm').data['application.resourceTrackingMethod']).toBe('annotation+label');
    expect(site.get(SERVICE).metadata.labels[SHARED_KEY]).toBe('shop');
  });

  test('is a warning once the review has failed to read the manifests', async () => {
    const site = monitored({ shop: declaring('shop') });
    const result = await site.perform(
      'run',
      failing(({ name }) => name === 'manifests', 'forbidden'),
    );
    expect(verdictsOf(result)).toEqual([`selector-unsettled ${SERVICE}`]);
  });

  test('is a warning where the app does not render, since no review can check it', async () => {
    const site = monitored({ blog: declaring('blog'), shop: declaring('shop') });
    commit(site.argo, 'shop', () => undefined);
    expect(verdictsOf(await site.perform('audit')).sort()).toEqual([
      'selector-safe',
      `selector-unsettled ${SERVICE}`,
      'selectors-inferred Service/blog/web',
    ]);
  });
});

test('a selector on objects with no label of a chart is a warning', async () => {
  expect(verdictsOf(await monitored({ shop: {} }).perform('audit'))).toEqual([`selector-unsettled ${SERVICE}`]);
});
