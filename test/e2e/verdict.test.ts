import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { argoVersion } from '../lab/available.ts';
import { DEFAULT_LABEL_KEY, LABEL_KEY } from '../lab/installation.ts';
import { startNotifications } from '../lab/notifications.ts';
import { flags, freePort, LOOPBACK, until, untilListening } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { chart, randomChart } from '../scenarios/charts.ts';
import { childApplication, nightlySync, subscriptionTo } from '../scenarios/dependants.ts';
import {
  application,
  CASCADE,
  configMap,
  crd,
  deployment,
  namespace,
  object,
  ownedBy,
  service,
  SERVICE_MONITOR_CRD,
  serviceMonitor,
  syncOptions,
} from '../scenarios/manifests.ts';
import { exits, findings } from './results.ts';

const INJECTION = { 'istio-injection': 'enabled' };
const KEEP_LABEL = ['run', '--yes', '--to', 'annotation+label'];
const WEB = { labels: { tier: 'web' } };
const hasHydrator = !/^(2\.|3\.0\.)/.test(argoVersion ?? '');
const COMMIT_SERVER = await freePort();

const inject = (lab, name) => lab.api.patch(`Namespace//${name}`, { metadata: { labels: INJECTION } });
const labelsOf = async (lab, name) => (await lab.get(`Namespace//${name}`)).metadata.labels;
const blocked = (result, code) =>
  findings(result, code).flatMap(({ severity, object, app }) => (severity === 'blocker' ? (object ?? app) : []));
const withEmptyLabels = (name) => chart([namespace(name, { labels: null })]);

/** Deploys `parent` with one child. `announces` deploys a commit of the child, and says whether anyone was told. */
async function family(lab) {
  const { repository, manifest } = await childApplication(lab, 'child');
  const parent = await lab.deploy('parent', [manifest], { into: 'argocd' });
  async function announces({ sent }, seconds = 60) {
    const revision = await repository.commit([configMap('settings', { at: String(Date.now()) }, WEB)]);
    await lab.app('child').sync();
    const isSent = () => sent.some((message) => message.revision === revision);
    return until('the message', isSent, seconds).catch(() => false);
  }
  return { parent, announces };
}

suite('argoCd', 'what depends on the label, before the flip', () => {
  const lab = useLab({
    env: {
      ARGOCD_HYDRATOR_ENABLED: 'true',
      ARGOCD_APPLICATION_CONTROLLER_COMMIT_SERVER: `${LOOPBACK}:${COMMIT_SERVER}`,
    },
  });

  describe('under the default key', () => {
    const results = {};

    beforeAll(async () => {
      const unapproved = { 'api-approved.kubernetes.io': 'unapproved, for a test' };
      const ofGateways = (kind) => crd('gateway.networking.k8s.io', kind);
      const [gateways, classes] = ['Gateway', 'GatewayClass'].map(ofGateways);
      classes.spec.scope = 'Cluster';
      await lab.reset({ labelKey: '' });
      for (const one of [gateways, classes, crd('triggers.example.com', 'EventListener')]) {
        await lab.api.create({ ...one, metadata: { ...one.metadata, annotations: unapproved } });
      }
      const VERSION = 'gateway.networking.k8s.io/v1';
      const controllerName = 'istio.io/gateway-controller';
      await lab.api.create(object(VERSION, 'GatewayClass', 'public', { spec: { controllerName } }));
      const declaring = (value) => {
        const labels = { [DEFAULT_LABEL_KEY]: value, 'app.kubernetes.io/name': value };
        return deployment(value, 0, { labels }, labels);
      };
      const [broken] = await Promise.all([
        lab.deploy('broken', withEmptyLabels('broken')),
        lab.deploy('edge', [object(VERSION, 'Gateway', 'edge', { spec: { gatewayClassName: 'public' } })]),
        lab.deploy('hooks', [object('triggers.example.com/v1', 'EventListener', 'github', { spec: {} })]),
        lab.deploy('mixed', [declaring('one'), declaring('two'), ...['a', 'b', 'c'].map((name) => configMap(name))]),
        family(lab),
      ]);
      await inject(lab, 'broken');
      await broken.commit({ 'app/Chart.yaml': 'no chart' });
      const listener = await lab.get('EventListener/hooks/github');
      const copy = { namespace: 'hooks', ...ownedBy(listener) };
      await lab.api.create(deployment('el-github', 0, copy, listener.metadata.labels));
      await lab.api.create(nightlySync(`${DEFAULT_LABEL_KEY}=parent`, { namespace: 'default' }));
      await lab.api.create(subscriptionTo(`${DEFAULT_LABEL_KEY}=parent`));
      await lab.refreshAll();
      for (const words of [['audit'], ['rehearse'], ['run', '--yes']]) results[words[0]] = await lab.cli(words);
    });

    describe.each(['audit', 'rehearse', 'run'])('%s', (command) => {
      it.each([
        ['a Namespace with a label of its own in an app that does not render', 'wipe-not-defused', 'Namespace//broken'],
        ['a CronJob that syncs apps by the label', 'script-selects-apps', 'CronJob/default/nightly'],
        ["a copy of the label that has the app's name", 'operator-restarts-pods', 'EventListener/hooks/github'],
        ['a Gateway whose class Istio serves under another name', 'operator-restarts-pods', 'Gateway/edge/edge'],
      ])('stops for %s', (_, code, subject) => {
        expect([results[command].exitCode, blocked(results[command], code)]).toEqual([
          2,
          expect.arrayContaining([subject]),
        ]);
      });

      it('gives each value that the label takes, with its count', () => {
        const { message } = findings(results[command], 'label-changes-value').find(({ app }) => app === 'argocd/mixed');
        for (const part of ['one on 1 object', 'two on 1 object', 'no value on 3 objects'])
          expect(message).toContain(part);
      });
    });
  });

  it.each([
    ['has no other label yet', false],
    ['is in a paused app', true],
  ])('keeps the label of a Namespace with an empty `labels:` that %s', async (_, isPaused) => {
    await lab.reset();
    const app = await lab.deploy('mesh', withEmptyLabels('mesh'));
    const pause = (value) => app.patch({ metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': value } } });
    if (isPaused) await inject(lab, 'mesh').then(() => pause('true'));

    const result = await exits(2, lab, ['run', '--yes']);

    expect([blocked(result, 'wipe-not-defused'), await lab.method()]).toEqual([
      ['Namespace//mesh'],
      'annotation+label',
    ]);
    await inject(lab, 'mesh').then(() => pause(null));
    await app.sync();
    expect(await labelsOf(lab, 'mesh')).toMatchObject(INJECTION);
  });

  it('stops for a subscription to child apps, whose subscribers are still told once the label is kept', async () => {
    await lab.reset();
    const { parent, announces } = await family(lab);
    const notifications = await startNotifications(lab, { selector: `${LABEL_KEY}=parent` });
    onTestFinished(notifications.stop);
    expect(await announces(notifications)).toBe(true);

    for (const words of [['rehearse'], ['run', '--yes']]) {
      expect(blocked(await exits(2, lab, words), 'selector-breaks')).toEqual([
        'ConfigMap/argocd/argocd-notifications-cm',
      ]);
    }

    await exits(0, lab, KEEP_LABEL);
    await parent.sync();
    expect(await announces(notifications)).toBe(true);
  });

  it("says that a manual app's new password is to come, and a wipe that was accepted, also after another run", async () => {
    await lab.reset();
    await Promise.all([lab.deploy('db', randomChart()), lab.deploy('mesh', withEmptyLabels('mesh'))]);
    await exits(0, lab, ['run', '--yes', '--accept', 'wipe-not-defused']);
    await exits(0, lab, ['run', '--yes']);
    const { state, toCome } = (await lab.cli(['verify'])).json.diagnosis;
    expect([state, toCome]).toEqual([
      'at-risk',
      ['Namespace/mesh', 'argocd/db'].map((name) => expect.stringContaining(name)),
    ]);
  });

  it.skipIf(!hasHydrator)('lets no hydration wipe a label (from 3.1)', async () => {
    await lab.reset();
    const NAME = 'argocd-commit-server';
    const { program, env } = lab.argoCd().server;
    const listening = { address: LOOPBACK, port: COMMIT_SERVER, 'metrics-address': LOOPBACK, 'metrics-port': 0 };
    lab.processes.start(NAME, program, flags(listening), { ...env, ARGOCD_BINARY_NAME: NAME });
    onTestFinished(() => lab.processes.stop(NAME));
    // Argo CD repeats a failed hydration only after two minutes.
    await untilListening(COMMIT_SERVER);
    const content = (colour) => [namespace('mesh', { annotations: { colour } })];
    const { url, commit } = await lab.repository(content('blue'));
    const manifest = application('mesh', url);
    const { source, ...spec } = manifest.spec;
    const sourceHydrator = { drySource: source, syncSource: { targetBranch: 'hydrated', path: 'app' } };
    await lab.api.create({ ...manifest, spec: { ...spec, sourceHydrator } });
    const app = lab.app('mesh');
    async function hydrateAndSync(colour) {
      const drySHA = await commit(content(colour));
      await app.waitFor('hydrated', async ({ status }) => {
        if (status.sourceHydrator.lastSuccessfulOperation.drySHA === drySHA) return true;
        // Any write of the app's status takes the request away, even before the hydrator has seen it.
        await app.patch({ metadata: { annotations: { 'argocd.argoproj.io/hydrate': 'normal' } } });
        await app.refresh();
        return false;
      });
      await app.sync();
    }
    await app.waitFor('hydrated', ({ status }) => status?.sourceHydrator?.lastSuccessfulOperation);
    await hydrateAndSync('green');
    await inject(lab, 'mesh');

    const { exitCode } = await lab.cli(['run', '--yes']);
    if (exitCode !== 0) await exits(0, lab, KEEP_LABEL);
    await app.sync();
    await hydrateAndSync('red');

    expect((await lab.get('Namespace//mesh')).metadata).toMatchObject({
      labels: INJECTION,
      annotations: { colour: 'red' },
    });
  });

  it('blames no change of method for a claim that a deleted app has kept', async () => {
    await lab.reset({ method: 'annotation' });
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const claim = object('v1', 'PersistentVolumeClaim', 'data', { spec }, syncOptions('Delete=false'));
    const app = await lab.deploy('gone', [claim], { metadata: CASCADE });
    await lab.api.remove(app.id);
    await until('the app to be gone', async () => !(await app.get()));

    const result = await exits(2, lab, ['verify']);

    expect(findings(result, 'orphan')).toMatchObject([{ object: 'PersistentVolumeClaim/gone/data' }]);
    expect(result.json.diagnosis).toMatchObject({ state: 'at-risk', done: [] });
    expect(result.stdout).not.toContain('change to annotation');
  });
});

suite('upgrade', 'what depends on the label, after an upgrade and a sync of every app', () => {
  const lab = useLab({ binary: process.env.ARGOCD_OLD_BIN, method: '' });
  let announces, notifications, verified;

  beforeAll(async () => {
    await lab.api.create(SERVICE_MONITOR_CRD);
    const [{ parent, ...child }, ...apps] = await Promise.all([
      family(lab),
      lab.deploy('shop', [service('web', WEB), serviceMonitor('web', { [LABEL_KEY]: 'shop' })]),
      lab.deploy('mesh', [namespace('mesh')]),
      lab.deploy('empty', withEmptyLabels('empty')),
    ]);
    ({ announces } = child);
    await inject(lab, 'mesh');
    await lab.api.create(nightlySync(`${LABEL_KEY}=parent`, { namespace: 'default' }));
    // Kubernetes dates a write in whole seconds, and no installation is upgraded in the second of its first deploy.
    await sleep(3000);
    await lab.restartArgoCd(process.env.ARGOCD_BIN);
    await Promise.all([parent, ...apps].map((app) => app.sync()));
    notifications = await startNotifications(lab, { selector: `${LABEL_KEY}=parent` });
    verified = await lab.cli(['verify']);
    return notifications.stop;
  });

  it('is not sound, and has the ServiceMonitor that matches nothing named', async () => {
    expect(await labelsOf(lab, 'mesh')).not.toMatchObject(INJECTION);
    expect([verified.exitCode, verified.json.diagnosis.state]).toEqual([2, 'at-risk']);
    expect(findings(verified, 'selector-broken').map(({ object }) => object)).toContain('ServiceMonitor/shop/web');
    expect(findings(verified, 'past-unknown').map(({ object }) => object)).toContain('Namespace//mesh');
  });

  it('has the empty `labels:` named', () => {
    expect(findings(verified, 'label-wipe-pending')).toMatchObject([{ object: 'Namespace//empty' }]);
  });

  it('has a script named alike in a CronJob and in a file', async () => {
    const file = join(lab.dir, 'deploy.sh');
    writeFileSync(file, `argocd app sync -l ${LABEL_KEY}=parent\n`);
    const found = findings(await exits(2, lab, ['verify', '--grep', file]), 'script-selects-apps');
    expect(found).toMatchObject([
      { severity: 'blocker', object: 'CronJob/default/nightly' },
      { severity: 'blocker', file },
    ]);
  });

  it('has the subscription named that tells nobody, and the one command brings its messages back', async () => {
    expect(findings(verified, 'selector-broken').map(({ object }) => object)).toContain(
      'ConfigMap/argocd/argocd-notifications-cm',
    );
    expect(await announces(notifications, 5)).toBe(false);
    expect(verified.json.next).toEqual(['argocd-retrack run --to annotation+label']);

    await exits(0, lab, KEEP_LABEL);

    expect(await announces(notifications)).toBe(true);
  });
});
