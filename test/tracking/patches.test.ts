import { describe, expect, it } from 'vitest';
import { describePatch } from '../../src/cluster/commands.ts';
import { CONFIG_MAP } from '../../src/cluster/ports.ts';
import { changesByArgo, isSatisfied } from '../../src/tracking/difference.ts';
import { LAST_APPLIED, TRACKING_ID } from '../../src/tracking/id.ts';
import { markPatch } from '../../src/tracking/patches.ts';

const labelKey = 'key';
const live = (applied, labels = { key: 'shop' }) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'a', resourceVersion: '7', labels, annotations: { [LAST_APPLIED]: applied } },
});
const appliedAfter = (object, edit) => markPatch(object, { labelKey, ...edit })?.metadata.annotations?.[LAST_APPLIED];

describe('a mark patch', () => {
  it('is conditional, and is nothing where nothing is missing', () => {
    expect(markPatch(live(''), { labelKey, id: 'x' }).metadata).toMatchObject({
      resourceVersion: '7',
      annotations: { [TRACKING_ID]: 'x' },
    });
    expect(markPatch(live(''), { labelKey, label: 'shop', id: null })).toBeUndefined();
  });

  it('defuses last-applied and leaves the rest of it to the letter', () => {
    const around = (metadata) =>
      `{"data":{"metadata":"\\"}"},"metadata":${metadata},"spec":{"metadata":{},"n":9007199254740993}}\n`;
    expect(appliedAfter(live(around('{"labels":{"key":"shop"},"name":"a"}')), { defuse: true })).toBe(
      around('{"name":"a"}'),
    );
  });

  it('keeps a labels map that has other labels', () => {
    const object = live('{"metadata":{"labels":{"key":"shop","tier":"web"}}}');
    expect(appliedAfter(object, { defuse: true })).toBeUndefined();
    expect(appliedAfter(object, { label: null })).toBe('{"metadata":{"labels":{"tier":"web"}}}');
  });

  it('leaves a last-applied that is no JSON', () => {
    expect(appliedAfter(live('{"metadata":'), { defuse: true, label: null })).toBeUndefined();
  });

  it('is shown without last-applied, and with every name quoted', () => {
    const patch = markPatch(live('{"data":{"password":"hunter2"},"metadata":{"labels":{"key":"shop"}}}'), {
      labelKey,
      id: 'x',
      defuse: true,
    });
    const shown = describePatch('prod', { kind: CONFIG_MAP, namespace: 'shop', name: "a'; reboot" }, patch);
    expect(shown).not.toContain('hunter2');
    expect(shown).toContain(`annotate 'configmaps/a'"'"'; reboot' --overwrite ${TRACKING_ID}=x`);
  });
});

it.each([
  [{ replicas: 1 }, { replicas: 1, paused: false }, true],
  [{ replicas: 1 }, { replicas: 5 }, false],
  [{ replicas: 0 }, { replicas: 5 }, false],
  [{ rules: [] }, { rules: [{ verbs: ['get'] }] }, false],
  [{ caBundle: null }, { caBundle: 'injected' }, false],
  [{ caBundle: '' }, { caBundle: 'injected' }, false],
  [{ cpu: 1 }, { cpu: '1' }, true],
  [{ containers: [{ name: 'a' }] }, { containers: [{ name: 'a' }, { name: 'sidecar' }] }, false],
])('applying %j to %j changes nothing: %s', (wanted, present, expected) => {
  expect(isSatisfied(wanted, present)).toBe(expected);
});

describe('a change during a sync', () => {
  const scaled = (replicas, manager) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: {
      name: 'a',
      managedFields: [{ manager, time: `t${replicas}`, fieldsV1: { 'f:spec': { 'f:replicas': {} } } }],
    },
    spec: { replicas },
  });

  it("is Argo CD's when it took the field", () => {
    expect(changesByArgo(scaled(5, 'autoscaler'), scaled(1, 'argocd-controller'), labelKey)).toEqual(['spec.replicas']);
  });

  it('is not when an autoscaler did', () => {
    expect(changesByArgo(scaled(1, 'argocd-controller'), scaled(5, 'autoscaler'), labelKey)).toEqual([]);
  });
});
