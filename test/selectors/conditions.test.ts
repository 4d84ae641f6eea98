import { describe, expect, it } from 'vitest';
import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { CHILD, service, SHARED } from '../findings/sites.ts';
import { configMap, estate, setMethod, syncApp } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';

const blockersOf = ({ findings }) => findings.filter(({ severity }) => severity === 'blocker').map(({ code }) => code);
const beside = (object, key = LABEL_KEY, manifests = [CHILD, service]) =>
  estate(
    (argo) => (addApp(argo, 'child', { manifests: [] }), addApp(argo, 'web', { manifests }), byHand(argo, object)),
    { 'application.instanceLabelKey': key },
  );

const admission = (kind, body) => manifest('admissionregistration.k8s.io/v1', kind, 'policy', body);
const rules = (kind) => [{ apiGroups: [''], resources: [`${kind.toLowerCase()}s`] }];
const matchConditions = (key) => [{ name: 'ours', expression: `object.metadata.labels['${key}'] == 'hunter2'` }];
const POLICIES = {
  "a webhook's matchConditions": (key, kind) =>
    admission('MutatingWebhookConfiguration', {
      webhooks: [{ rules: rules(kind), matchConditions: matchConditions(key) }],
    }),
  "a ValidatingAdmissionPolicy's matchConditions": (key, kind) =>
    admission('ValidatingAdmissionPolicy', {
      spec: { matchConstraints: { resourceRules: rules(kind) }, matchConditions: matchConditions(key) },
    }),
  "Kyverno's preconditions": (key, kind) => {
    const all = [{ key: `{{ request.object.metadata.labels."${key}" }}`, operator: 'Equals', value: 'hunter2' }];
    const rule = { match: { any: [{ resources: { kinds: [kind] } }] }, preconditions: { all } };
    return manifest('kyverno.io/v1', 'ClusterPolicy', 'policy', { spec: { rules: [rule] } });
  },
};
const trigger = (key) =>
  configMap('argocd/argocd-notifications-cm', {
    'trigger.on-deployed': `- when: app.metadata.labels["${key}"] == "hunter2"\n  send: [deployed]\n`,
  });

describe.each(Object.entries({ ...POLICIES, 'a notification trigger': trigger }))('the label in %s', (_, make) => {
  it('stops an audit and a rehearsal, whose snapshot does not hold the expression', async () => {
    const site = beside(make(LABEL_KEY, 'Service'));
    const snapshot = await site.snapshot();
    for (const result of [await site.perform('audit'), await rehearseOn(snapshot)]) {
      expect(blockersOf(result)).toEqual(['selector-may-break']);
    }
    expect(JSON.stringify(snapshot)).not.toContain('hunter2');
  });

  it('is kept under the default key', async () => {
    expect((await beside(make(SHARED, 'Service'), SHARED).perform('run')).stopReason).toBe('label-kept');
  });

  it('may go where Git declares it', async () => {
    const labels = { [SHARED]: 'web', 'app.kubernetes.io/name': 'web' };
    const chart = [CHILD, service].map((one) => ({ ...one, metadata: { ...one.metadata, labels } }));
    const site = beside(make(SHARED, 'Service'), SHARED, chart);
    expect((await site.perform('run')).exitCode).toBe(0);
    expect((await site.perform('verify')).diagnosis.state).toBe('sound');
  });

  it('is not called sound after an upgrade and a sync', async () => {
    const site = beside(make(LABEL_KEY, 'Service'));
    setMethod(site.argo, 'annotation');
    syncApp(site.argo, 'web');
    expect((await site.perform('verify')).diagnosis.state).toBe('unknown');
    expect(codesOf(await site.perform('verify'))).toContain('past-unknown');
  });
});

it.each(Object.entries(POLICIES))('the label in %s stops nothing where they are about pods', async (_, make) => {
  const site = beside(make(LABEL_KEY, 'Pod'));
  for (const result of [await site.perform('audit'), await rehearseOn(await site.snapshot())]) {
    expect(blockersOf(result)).toEqual([]);
  }
});
