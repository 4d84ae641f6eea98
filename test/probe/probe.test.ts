import { describe, expect, it } from 'vitest';
import { copyOf } from '../../src/apps/probe/copy.ts';
import { verdictOn } from '../../src/apps/probe/probe.ts';
import { commit } from '../../src/cli/demo/builder.ts';
import { Interrupted, RetrackError } from '../../src/common/errors.ts';
import { healsDrift } from '../../src/installation/apps.ts';
import { summarise } from '../../src/tracking/app.ts';
import { PROBE_LABEL } from '../../src/tracking/id.ts';
import { withRandomChart } from '../findings/renders-fixtures.ts';
import { configMap } from '../memory/estates.ts';
import { patched } from './applications.ts';

const appOf = (application) => summarise(application, 'argocd', 'in-cluster');

describe('the copy of an Application', () => {
  const copy = (...patches) => copyOf(patched(...patches), appOf(patched(...patches)), 'example.com/app', 'argocd');

  it('has no auto-sync, and none of the metadata by which something would claim it', () => {
    const metadata = {
      labels: { 'example.com/app': 'root' },
      annotations: { 'notifications.argoproj.io/subscribe.on-deleted.chat': '' },
      finalizers: ['resources-finalizer.argocd.argoproj.io'],
      ownerReferences: [{ kind: 'ApplicationSet', name: 'fleet' }],
    };
    const made = copy({ metadata });
    expect(made.spec.syncPolicy).toBeUndefined();
    expect(JSON.stringify(made.metadata)).not.toMatch(/root|notifications|resources-finalizer|fleet/);
  });

  it('fills in the variables that would differ, and only where Argo CD does', () => {
    const helm = {
      values: 'name: $ARGOCD_APP_NAME',
      valueFiles: ['$values/${ARGOCD_APP_NAME}.yaml'],
      parameters: [{ value: '$ARGOCD_APP_SOURCE_TARGET_REVISION $$ARGOCD_APP_NAME $ARGOCD_APP_NAMESPACE' }],
    };
    expect(copy({ metadata: { namespace: 'team' }, spec: { source: { helm } } }).spec.source).toEqual({
      path: 'db',
      targetRevision: 'first',
      helm: {
        releaseName: 'db',
        values: helm.values,
        valueFiles: ['$values/team_db.yaml'],
        parameters: [{ value: 'main $$ARGOCD_APP_NAME $ARGOCD_APP_NAMESPACE' }],
      },
    });
  });
});

describe('the verdict on an object that is OutOfSync in the app as well', () => {
  const { source } = patched().spec;
  const noSelfHeal = {
    spec: { syncPolicy: { automated: { selfHeal: false } } },
    status: { operationState: { syncResult: { source } } },
  };

  const failed = { status: { operationState: { phase: 'Failed', syncResult: { source } } } };
  const parked = {
    operation: { sync: {} },
    status: { operationState: { phase: 'Running', message: 'Sync operation blocked by sync window' } },
  };

  it.each([
    ['ConfigMap', 'with self-heal', { status: noSelfHeal.status }, 'probe-failed'],
    ['Secret', 'at a commit that a window keeps back', {}, 'may-render-at-random'],
    ['Secret', 'under a sync that a window has parked', parked, 'may-render-at-random'],
    ['Secret', 'under a sync that is running', { operation: { sync: {} } }, 'probe-failed'],
    ['ConfigMap', 'with a self-heal that has failed', failed, 'may-render-at-random'],
    ['Secret', 'without self-heal', noSelfHeal, 'probe-failed'],
    ['ConfigMap', 'without self-heal', noSelfHeal, 'may-render-at-random'],
  ])('for a %s %s', (kind, _, patch, code) => {
    const app = appOf(patched(patch, { status: { resources: [{ kind, name: 'one', status: 'OutOfSync' }] } }));
    expect(verdictOn(app, app, healsDrift({ plainSets: new Set() }, app)).code).toBe(code);
  });

  it('for a ConfigMap whose drift has stayed although the values have a null', () => {
    const resources = [{ kind: 'ConfigMap', name: 'one', status: 'OutOfSync' }];
    const nulled = { source: { ...source, helm: { valuesObject: { limit: null } } } };
    const application = patched(noSelfHeal, { status: { resources } });
    const app = appOf({ ...application, spec: { ...application.spec, ...nulled } });
    const resting = { ...app, lastOperation: { ...app.lastOperation, atThisRevision: true } };
    expect(healsDrift({ plainSets: new Set() }, resting)).toBe(true);
    expect(verdictOn(resting, resting, true).code).toBe('may-render-at-random');
  });

  it.each([
    [2, 'probe-failed'],
    [3, 'may-render-at-random'],
  ])('for a ConfigMap under the RollingSync of Argo CD 3.%i', (minor, code) => {
    const resources = [{ kind: 'ConfigMap', name: 'one', status: 'OutOfSync' }];
    const app = { ...appOf(patched({ status: { ...noSelfHeal.status, resources } })), set: 'argocd/fleet' };
    const installation = { plainSets: new Set(), version: { major: 3, minor, patch: 0 } };
    expect(verdictOn(app, app, healsDrift(installation, app)).code).toBe(code);
  });
});

describe('the probe step', () => {
  const isProbe = ({ name, args }) => name === 'create' && args[0].kind.kind === 'Application';
  const probesIn = (site) => site.world.all(site.world.hub).filter(({ metadata }) => metadata.labels?.[PROBE_LABEL]);
  const blockersOf = ({ findings }) => findings.filter(({ severity }) => severity === 'blocker');

  /** Runs as far as the probe. `meddle(call, proceed, site)` may answer a call, and `made` counts the probes. */
  async function probing(meddle = undefined, options = {}) {
    const site = withRandomChart();
    let made = 0;
    const intercept = async (call, proceed) => {
      if (isProbe(call)) made++;
      return (await meddle?.(call, proceed, site)) ?? proceed();
    };
    const result = await site.perform('run', { until: 'probe', intercept, ...options });
    return { site, result, made, blockers: blockersOf(result) };
  }

  it('makes no probe that it may not delete', async () => {
    const site = withRandomChart();
    const calls = [];
    const intercept = (call, proceed) => {
      calls.push(call);
      const { verb, kind } = call.args[0] ?? {};
      return call.name === 'can' && verb === 'delete' && kind.kind === 'Application' ? false : proceed();
    };
    const result = await site.perform('run', { intercept });
    expect(blockersOf(result)).toMatchObject([
      { code: 'probe-failed', message: expect.stringMatching(/may not delete/) },
    ]);
    expect(calls.filter(isProbe)).toEqual([]);
  });

  it('makes no probe of an app whose new values are accepted', async () => {
    const { made, blockers } = await probing(undefined, { accepted: ['renders-at-random=db'] });
    expect({ made, blockers }).toEqual({ made: 0, blockers: [] });
  });

  it("names the policy that refuses a probe, and none of the policy's words", async () => {
    const refusal = new RetrackError('admission webhook "owners.example.com" denied: password=hunter2', '', 'refused');
    const { result, blockers } = await probing((call) => (isProbe(call) ? Promise.reject(refusal) : undefined));
    expect(blockers).toMatchObject([{ code: 'probe-failed', message: expect.stringContaining('owners.example.com') }]);
    expect(JSON.stringify(result)).not.toContain('hunter2');
  });

  it('does not take a probe that someone has removed for a steady app', async () => {
    let removed = 0;
    const { blockers } = await probing(async ({ name, args }, _, site) => {
      if (name !== 'patch' || args[1].operation !== null) return;
      removed++;
      await site.ports.kube('demo').patch(args[0], { metadata: { finalizers: null } });
    });
    expect(removed).toBe(1);
    expect(blockers).toMatchObject([{ code: 'probe-failed', message: expect.stringContaining('was deleted') }]);
  });

  it('probes again where a deploy has come in between', async () => {
    let deploys = 0;
    const { blockers, made } = await probing((call, _, site) => {
      if (isProbe(call) && deploys++ === 0) commit(site.argo, 'db', () => [configMap('db/settings')]);
    });
    expect({ made, blockers }).toEqual({ made: 2, blockers: [] });
  });

  /** After the first probe, the app is read to see whether it has moved, to see it at rest, and twice for the second. */
  it.each([
    ['begins just after the app was seen at rest', (read) => [3, 4].includes(read), 3, 'renders-at-random'],
    ['outlasts the timeout', (read) => read >= 2, 2, 'probe-failed'],
  ])('waits once for a sync that %s', async (_, isSynced, probes, code) => {
    let [probed, reads, synced] = [false, 0, 0];
    const { blockers, made } = await probing(async (call, proceed) => {
      probed ||= isProbe(call);
      if (!probed || call.name !== 'get' || call.args[0].name !== 'db' || !isSynced(++reads)) return;
      synced++;
      return { ...(await proceed()), operation: { sync: {} } };
    });
    expect(synced).toBeGreaterThanOrEqual(2);
    expect({ made, blockers }).toMatchObject({ made: probes, blockers: [{ code }] });
  });

  it.each([0, 1, 2, 3])('leaves no probe when the answer to its write %i is lost', async (lost) => {
    let writes = 0;
    const { site, blockers } = await probing(async ({ writes: isWrite, args }, proceed) => {
      if (!isWrite || !args[0].name.startsWith('retrack-probe-') || writes++ !== lost) return;
      await proceed();
      throw new RetrackError('The connection was reset.', '', 'transient');
    });
    expect(writes).toBeGreaterThan(lost);
    expect(blockers).toMatchObject([{ code: 'renders-at-random' }]);
    expect(probesIn(site)).toEqual([]);
  });

  it.each([0, 1, 2])('leaves no probe when it is interrupted after its write %i', async (last) => {
    const interrupt = new AbortController();
    let writes = 0;
    const meddle = ({ writes: isWrite, args }) => {
      if (isWrite && args[0].name.startsWith('retrack-probe-') && writes++ === last) interrupt.abort(new Interrupted());
    };
    const { site, made } = await probing(meddle, { signal: interrupt.signal });
    expect({ made, aborted: interrupt.signal.aborted }).toEqual({ made: 1, aborted: true });
    expect(probesIn(site)).toEqual([]);
  });
});
