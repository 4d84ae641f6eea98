import { beforeAll, expect, it } from 'vitest';
import { until } from '../lab/processes.ts';
import { startExternalSecrets, startPrometheusOperator } from '../lab/real-operators.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { object } from '../scenarios/manifests.ts';
import { appStates, blockers, exits, expectExit, findings, trackingId } from './results.ts';

const RUN = ['run', '--yes'];
const externalSecret = (name, spec) => object('external-secrets.io/v1', 'ExternalSecret', name, { spec });

suite('externalSecrets', 'a password that the real External Secrets generates', () => {
  const lab = useLab();
  const length = { length: 24, noUpper: false, allowRepeat: true };
  const generator = object('generators.external-secrets.io/v1alpha1', 'Password', 'db', { spec: length });
  const dataFrom = [
    { sourceRef: { generatorRef: { apiVersion: generator.apiVersion, kind: 'Password', name: 'db' } } },
  ];
  const password = async (name = 'db') => (await lab.get(`Secret/db/${name}`))?.data.password;
  const manifests = (spec = {}) => [
    generator,
    externalSecret('db', { dataFrom, refreshInterval: '24h', ...spec }),
    externalSecret('once', { dataFrom, refreshInterval: '0s' }),
  ];
  let app, first, once;

  beforeAll(async () => {
    await startExternalSecrets(lab);
    app = await lab.deploy('db', manifests());
    await until('the passwords', async () => (await password()) && password('once'));
    await lab.settle();
    [first, once] = [await password(), await password('once')];
  });

  it('stops `run --yes` at the gate, as the rehearsal says', async () => {
    const result = await lab.cli(RUN);
    await lab.settle();
    expect(await password()).toBe(first);
    expect(blockers(expectExit(result, 2))).toMatchObject([{ code: 'operator-loses-data', object: { name: 'db' } }]);
    expect(blockers(result)[0].fix).toContain('`spec.refreshPolicy: CreatedOnce`');
    expect(blockers(await exits(2, lab, ['rehearse']))).toEqual(blockers(result));
  });

  it('is kept by a clean migration once the fix is followed', async () => {
    await app.commit(manifests({ refreshPolicy: 'CreatedOnce' }));
    await app.sync();
    const before = await lab.settle();
    await exits(0, lab, ['rehearse']);
    expect(appStates(await exits(0, lab, RUN))).toEqual({ 'argocd/db': 'synced' });
    expect(judge(before, await lab.settle())).toEqual([]);
    expect([await password(), await password('once')]).toEqual([first, once]);
    await exits(0, lab, ['verify']);
  });
});

suite('externalSecrets', 'a Secret in Git into which the real External Secrets merges', () => {
  const lab = useLab();
  const SECRET = 'Secret/mail/mail';
  const provider = { fake: { data: [{ key: 'token', value: 'not-a-real-token' }] } };
  const manifests = (target = {}) => [
    object('v1', 'Secret', 'mail', { data: { user: btoa('postmaster') } }),
    object('external-secrets.io/v1', 'SecretStore', 'fake', { spec: { provider } }),
    externalSecret('token', {
      secretStoreRef: { name: 'fake', kind: 'SecretStore' },
      refreshInterval: '24h',
      target: { name: 'mail', creationPolicy: 'Merge', ...target },
      data: [{ secretKey: 'token', remoteRef: { key: 'token' } }],
    }),
  ];
  let app;

  /** Makes the operator refresh now, as it would when the interval is up. */
  async function refresh() {
    const id = 'ExternalSecret/mail/token';
    const { finalizers = [] } = (await lab.api.patch(id, { status: { refreshTime: null } }, '/status')).metadata;
    // A change of status alone does not wake it. One of finalizers does, and leaves labels and annotations as they are.
    for (const list of [[...finalizers, 'example.com/wake'], finalizers]) {
      await lab.api.patch(id, { metadata: { finalizers: list } });
    }
    await until('the refresh', async () => (await lab.get(id)).status.refreshTime);
  }

  beforeAll(async () => {
    await startExternalSecrets(lab);
    app = await lab.deploy('mail', manifests());
    await until('the merge', async () => (await lab.get(SECRET)).data.token);
    await app.sync();
  });

  it('is never called clean, although a run can put its id back for a while', async () => {
    const [foreseen] = findings(await exits(2, lab, RUN), 'id-contested');
    expect(foreseen).toMatchObject({ object: SECRET, related: [{ kind: 'ExternalSecret', name: 'token' }] });
    expect(foreseen.fix).toContain('`spec.target.template: {engineVersion: v2}`');

    const accepting = [...RUN, '--accept', 'id-contested', '--settle', '2s'];
    await exits(2, lab, accepting);
    expect(await lab.method()).toBe('annotation');
    await refresh();
    expect(trackingId(await lab.get(SECRET))).toBe('mail:external-secrets.io/ExternalSecret:mail/token');
    const [seen] = findings(await exits(2, lab, ['verify']), 'id-contested');
    expect(seen.message).toContain('externalsecrets.external-secrets.io/token');

    // The operator may take the id away again at any moment.
    const versions = await lab.api.record(SECRET);
    await exits(2, lab, accepting);
    const all = (await versions()).map((event) => event.object);
    expect(all.map(trackingId)).toContain('mail:/Secret:mail/mail');
    for (const args of [RUN, ['verify']]) expect(findings(await exits(2, lab, args), 'id-contested')).toHaveLength(1);
  });

  it('keeps its id and its data once the fix is followed', async () => {
    await refresh();
    const { data } = await lab.get(SECRET);
    await app.commit(manifests({ template: { engineVersion: 'v2' } }));
    await app.sync();
    await lab.settle();
    await exits(0, lab, RUN);
    await refresh();
    expect(trackingId(await lab.get(SECRET))).toBe('mail:/Secret:mail/mail');
    expect((await lab.get(SECRET)).data).toEqual(data);
    await exits(0, lab, ['verify']);
  });
});

suite('prometheusOperator', 'a Prometheus and an Alertmanager under the real Prometheus Operator', () => {
  const lab = useLab();
  const workloads = async () =>
    (await lab.api.list('StatefulSet', 'metrics')).map(({ metadata, spec }) => ({ uid: metadata.uid, spec }));

  it('migrate with no alarm and no changed pod template', async () => {
    await startPrometheusOperator(lab);
    const kinds = ['Alertmanager', 'Prometheus'];
    await lab.deploy(
      'metrics',
      kinds.map((kind) => object('monitoring.coreos.com/v1', kind, 'main', { spec: { replicas: 1 } })),
    );
    await until('the StatefulSets', async () => (await workloads()).length === 2);
    await lab.settle();
    const before = await workloads();

    const untried = findings(await exits(0, lab, ['rehearse']), 'operator-untried');
    expect(untried.map(({ message }) => /try (\w+)/.exec(message)[1])).toEqual(kinds);
    const result = await exits(0, lab, RUN);
    expect(result.json.findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
    expect(appStates(result)).toEqual({ 'argocd/metrics': 'synced' });
    await lab.settle();
    // The copied id shows that the operator has answered the stamp.
    expect(trackingId(await lab.get('StatefulSet/metrics/prometheus-main'))).toContain('/Prometheus:metrics/main');
    expect(await workloads()).toEqual(before);
    await exits(0, lab, ['verify']);
  });
});
