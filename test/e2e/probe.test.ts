import { execa } from 'execa';
import { beforeAll, expect, it } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { applyBringsDiff, argoVersion, isArgoCd2 } from '../lab/available.ts';
import { toYaml } from '../lab/git.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { startNotifications } from '../lab/notifications.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { chart, randomChart } from '../scenarios/charts.ts';
import {
  application,
  AUTO,
  configMap,
  deployment,
  namespace,
  NEVER,
  object,
  project,
  SELF_HEAL,
} from '../scenarios/manifests.ts';
import { exported, repositories } from '../scenarios/proof.ts';
import { blockers, exits, findings, trackingId } from './results.ts';

const PROBE_OF = 'argocd-retrack/probe-of';
const SERVER_SIDE_DIFF = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };
const SERVER_SIDE_APPLY = { ...SELF_HEAL, syncOptions: ['ServerSideApply=true'] };
const HELM_SECRET = 'a-value-that-no-log-may-have';

const steadyChart = (more = []) => chart([configMap('{{ .Release.Name }}-settings'), ...more]);
const uninstallHook = (when) => configMap(when, undefined, { annotations: { 'helm.sh/hook': when } });

/** As Bitnami's charts do it: the password is looked up in the cluster, which Argo CD's render cannot see. */
const POSTGRES = {
  ...chart([deployment('postgresql')]),
  'app/templates/secret.yaml': [
    '{{- $old := (lookup "v1" "Secret" .Release.Namespace "postgresql").data | default dict }}',
    'apiVersion: v1',
    'kind: Secret',
    'metadata: {name: postgresql}',
    'data: {password: {{ $old.password | default (randAlphaNum 10 | b64enc) }} }',
  ].join('\n'),
};

const SECRET_BY_FILE = {
  ...steadyChart(),
  'app/templates/secret.yaml': `{{ if .Values.auth }}\n${randomChart()['app/templates/all.yaml'].split('---')[0]}{{ end }}`,
  'app/.argocd-source-file-secret.yaml': { helm: { parameters: [{ name: 'auth', value: 'true' }] } },
};

const IMAGE_BY_FILE = {
  'app/kustomization.yaml': { resources: ['web.yaml'] },
  'app/web.yaml': deployment('web'),
  'app/.argocd-source-file-image.yaml': { kustomize: { images: ['example.invalid/web:2'] } },
};

/** The apps that only a probe shows to be steady, and those that it must stop the run for. */
const STEADY = ['bare-diff', 'hooked', 'ignored', 'paused', 'server-side', 'steady-diff', 'two-sources', 'variables'];
const CACHED = {
  'cached-diff': { metadata: SERVER_SIDE_DIFF },
  ...(applyBringsDiff(argoVersion) && { 'cached-apply': { syncPolicy: SERVER_SIDE_APPLY } }),
};
const RANDOM = [...Object.keys(CACHED), 'child', 'file-image', 'postgres'];
const UNPROBED = ['file-secret', 'random-name'];

const shortName = (name) => name.split('/')[1];
const appsWith = (result, code) =>
  findings(result, code)
    .map(({ app }) => shortName(app))
    .sort();

suite('argoCd', 'charts that render at random', () => {
  const lab = useLab();
  const events = [];
  let child, notifications, before;

  const probeEvents = () => events.filter(({ object: { metadata } }) => metadata.annotations?.[PROBE_OF]);
  const probed = () => [
    ...new Set(probeEvents().map(({ object }) => shortName(object.metadata.annotations[PROBE_OF]))),
  ];
  const probes = async () =>
    (await lab.api.list('Application')).filter(({ metadata }) => metadata.annotations?.[PROBE_OF]);

  /** The version of every object that an app has deployed, and the last operation of every app. */
  async function deployed() {
    const lists = await Promise.all(['ConfigMap', 'Secret', 'AppProject'].map((kind) => lab.api.list(kind)));
    const objects = lists.flat().filter(({ metadata }) => metadata.labels?.[LABEL_KEY]);
    const apps = (await lab.api.list('Application')).filter(({ metadata }) => !metadata.annotations?.[PROBE_OF]);
    return {
      objects: objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name} ${metadata.resourceVersion}`),
      operations: apps.map(({ metadata, status }) => `${metadata.name} ${status?.operationState?.startedAt}`),
    };
  }

  const heal = (name, content, options = {}) => lab.deploy(name, content, { syncPolicy: SELF_HEAL, ...options });

  async function deployRoot() {
    child = await lab.repository(randomChart());
    await lab.api.ensure(namespace('child'));
    const manifests = [
      project('databases', { syncWindows: [NEVER] }),
      application('child', child.url, { project: 'databases', syncPolicy: SELF_HEAL }),
    ];
    await heal('root', manifests, { into: 'argocd' });
    await lab.app('child').refresh();
    await lab.app('child').waitFor('deployed', (app) => app.status?.operationState && isIdle(app));
    await lab.app('child').synced();
  }

  /** Apps that were last synced three days ago, on an Argo CD whose workloads show the usual settings. */
  async function deployIdle() {
    for (const name of ['argocd-application-controller', 'argocd-repo-server']) {
      await lab.api.create(deployment(name, 1, { namespace: 'argocd' }));
    }
    const token = chart([configMap('token', { token: '{{ randAlphaNum 24 }}' })]);
    const finishedAt = new Date(Date.now() - 3 * 86_400_000).toISOString().replace(/\.\d+/, '');
    const idle = [await heal('idle', steadyChart())];
    for (const [name, options] of Object.entries(CACHED)) idle.push(await heal(name, token, options));
    for (const app of idle) await app.patch({ status: { operationState: { finishedAt } } });
  }

  async function expireManifestsOf(name) {
    const { askRedis } = lab.argoCd();
    const keys = (await askRedis('KEYS', `mfst|*|${name}|*`)).split('\n');
    expect(Number(await askRedis('DEL', ...keys))).toBeGreaterThan(0);
  }

  async function deployVariables() {
    const parameters = [
      { name: 'app', value: '$ARGOCD_APP_NAME' },
      { name: 'branch', value: '${ARGOCD_APP_SOURCE_TARGET_REVISION}' },
      { name: 'password', value: HELM_SECRET },
    ];
    const content = steadyChart([configMap('build', { app: '{{ .Values.app }}', branch: '{{ .Values.branch }}' })]);
    await heal('variables', content, { source: { helm: { parameters } }, metadata: { namespace: 'team-a' } });
  }

  async function deployTwoSources() {
    const values = await lab.repository({ 'values.yaml': { colour: 'red' } });
    await heal('two-sources', steadyChart([configMap('colour', { colour: '{{ .Values.colour }}' })]), {
      paths: ['app'],
      source: { helm: { valueFiles: ['$values/values.yaml'] } },
      moreSources: [{ repoURL: values.url, targetRevision: 'main', ref: 'values' }],
    });
  }

  async function subscribeToDeletions() {
    notifications = await startNotifications(lab, { everybody: false });
    const body = '{"app": "{{.app.metadata.name}}"}';
    const data = {
      'template.deleted': toYaml({ webhook: { chat: { method: 'POST', body } } }),
      'trigger.on-deleted': toYaml([{ when: 'app.metadata.deletionTimestamp != nil', send: ['deleted'] }]),
      subscriptions: toYaml([{ recipients: ['chat'], triggers: ['on-deleted'] }]),
    };
    await lab.api.patch('ConfigMap/argocd/argocd-notifications-cm', { data });
    const metadata = { finalizers: ['example.com/keep'] };
    const control = await lab.deploy('control', [configMap('settings')], { metadata, sync: false });
    await lab.api.remove(control.id);
    await until('the notification of a deletion', () => notifications.sent.length > 0);
    await control.patch({ metadata: { finalizers: null } });
  }

  beforeAll(async () => {
    const ignoreDifferences = [{ kind: 'Secret', jsonPointers: ['/data/password'] }];
    const paused = { metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } } };
    await Promise.all([
      deployRoot(),
      deployIdle(),
      deployVariables(),
      deployTwoSources(),
      subscribeToDeletions(),
      exported(lab, 'exported', { tier: 'web' }, SELF_HEAL),
      heal('postgres', POSTGRES),
      heal('file-secret', SECRET_BY_FILE),
      heal('file-image', IMAGE_BY_FILE),
      heal('random-name', chart([configMap('job-{{ randAlpha 8 | lower }}')]), { syncPolicy: AUTO }),
      heal('hooked', steadyChart([uninstallHook('pre-delete'), uninstallHook('post-delete')])),
      heal('ignored', randomChart(), { ignoreDifferences }),
      heal('server-side', steadyChart([deployment('web')]), { syncPolicy: SERVER_SIDE_APPLY }),
      heal('steady-diff', steadyChart(isArgoCd2 ? [] : [deployment('web')]), { metadata: SERVER_SIDE_DIFF }),
      heal('bare-diff', steadyChart(), { syncPolicy: SERVER_SIDE_APPLY, metadata: SERVER_SIDE_DIFF }),
      heal('paused', steadyChart()).then((app) => app.patch(paused)),
      heal('moved-on', steadyChart()).then((app) => app.commit({ README: 'A commit.' }).then(() => app.refresh())),
      lab.deploy('manual', randomChart()),
    ]);
    await lab.settle();
    for (const name of Object.keys(CACHED)) await expireManifestsOf(name);
    await lab.api.watch('Application', (event) => events.push(event));
    before = await deployed();
  });

  it('has a plain audit name the auto-sync apps that evidence does not settle, and make no probe', async () => {
    const result = await exits(0, lab, ['audit']);
    expect(appsWith(result, 'may-render-at-random')).toEqual([...STEADY, ...RANDOM, ...UNPROBED].sort());
    expect(probed()).toEqual([]);
  });

  it('runs no hook when it is killed before any write to a probe, whoever deletes that probe then', async () => {
    expect((await lab.app('hooked').get()).metadata.finalizers).toContain('post-delete-finalizer.argocd.argoproj.io');
    const others = [...STEADY, ...RANDOM, ...UNPROBED].filter((name) => name !== 'hooked');
    const accept = others.map((name) => `renders-at-random=${name}`).join();
    const kills = [
      { before: /delete applications\S*\/retrack-probe/, left: { deleting: false, paused: true } },
      { before: /skip-reconcile":null/, left: { deleting: true, paused: true } },
      { before: /skip-reconcile":null/, then: /"finalizers":null/, left: { deleting: true, paused: false } },
    ];
    for (const kill of kills) {
      const run = await lab.start(['audit', '--probe', '-v', '--accept', accept]);
      const end = () => run.kill('SIGKILL');
      // The run first removes the probe that the last kill has left, so only a line after `before` counts.
      const then = kill.then && {
        source: kill.then.source,
        test: (text) => kill.then.test(text.split(kill.before)[1]),
      };
      const [ending] = await run.pauseAt(kill.before, () => [then ? run.pauseAt(then, end) : end()]);
      await ending;
      expect((await run.result).signal).toBe('SIGKILL');
      await lab.api.remove('Lease/argocd/argocd-retrack');

      const [{ metadata }] = await probes();
      const paused = 'argocd.argoproj.io/skip-reconcile' in metadata.annotations;
      expect({ deleting: Boolean(metadata.deletionTimestamp), paused }).toEqual(kill.left);
      if (!paused) {
        const { stderr } = await lab.argocd(['app', 'sync', metadata.name], { reject: false });
        expect(stderr).toContain('application is deleting');
      }
      await lab.argocd(['app', 'delete', metadata.name, '--cascade', '--yes'], { reject: false });
      expect(await probes()).toHaveLength(1);
    }
    expect(probed()).toEqual(['hooked']);
    expect(findings(await exits(0, lab, ['audit']), 'probe-left')).toHaveLength(1);
  });

  it('stops before any stamp for each app that is not shown to be steady, and for no other', async () => {
    const result = await exits(2, lab, ['run', '--yes', '-v']);
    const related = (code) =>
      Object.fromEntries(
        findings(result, code).map((one) => [shortName(one.app), one.related?.map(({ name }) => name)]),
      );

    expect(related('renders-at-random')).toEqual({
      ...Object.fromEntries(Object.keys(CACHED).map((name) => [name, ['token']])),
      child: ['password'],
      'file-image': ['web'],
      postgres: ['postgresql'],
    });
    expect(related('probe-failed')).toEqual({
      'file-secret': ['password'],
      'random-name': [expect.stringMatching(/^job-/), expect.stringMatching(/^job-/)],
    });
    expect(findings(result, 'exported-manifest').map((one) => one.object)).toEqual(['ConfigMap/exported/settings']);
    expect(blockers(result)).toHaveLength(RANDOM.length + UNPROBED.length + 1);
    expect(findings(result, 'may-render-at-random')).toEqual([]);
    expect(result.stdout).toContain('.argocd-source-file-image.yaml, which the probe cannot see');
    expect(probed().sort()).toEqual([...STEADY, ...RANDOM, ...UNPROBED].sort());
    expect(await lab.method()).toBe('label');

    const inFiles = await execa('grep', ['-rl', HELM_SECRET, lab.env.XDG_STATE_HOME], { reject: false });
    expect(inFiles.exitCode).toBe(1);
    expect(result.stdout + result.stderr).not.toContain(HELM_SECRET);
  });

  it('has left no probe, changed no object or project, started no sync and notified nobody', async () => {
    await lab.settle();
    expect(await probes()).toEqual([]);
    expect(await deployed()).toEqual(before);
    expect((await lab.api.list('ConfigMap', 'hooked')).filter(({ metadata }) => /delete/.test(metadata.name))).toEqual(
      [],
    );
    expect(
      probeEvents()
        .flatMap(({ object }) => object.metadata.finalizers ?? [])
        .join(),
    ).not.toMatch(/-delete-/);
    expect(notifications.sent).toEqual([{ app: 'control' }]);
  });

  it.each(Object.keys(CACHED))('was right not to refresh %s, since that replaces its token', async (name) => {
    const token = async () => (await lab.get(`ConfigMap/${name}/token`)).data.token;
    const old = await token();
    await lab.app(name).refresh();
    await until('the self-heal', async () => (await token()) !== old);
    expect((await lab.app(name).synced()).status.operationState.operation.initiatedBy.automated).toBe(true);
  });

  it('lets the Fix deploy under a root app, then migrates and rolls back with the steady apps unsynced', async () => {
    const pinned = object('v1', 'Secret', 'password', { data: (await lab.get('Secret/child/password')).data });
    await child.commit(chart([pinned, configMap('settings', { colour: 'green' }, { labels: { tier: 'db' } })]));
    await lab.app('child').refresh();
    await until('the Fix', async () => (await lab.get('ConfigMap/child/settings')).data.colour === 'green');
    await repositories.exported.commit([configMap('settings', undefined, { labels: { tier: 'web' } })]);
    await lab.app('exported').refresh().then(lab.app('exported').synced);
    for (const name of [...Object.keys(CACHED), 'file-image', 'postgres', ...UNPROBED]) {
      await lab.app(name).patch({ spec: { syncPolicy: null } });
    }
    await lab.app('paused').patch({ metadata: { annotations: null } });
    await lab.app('child').synced();
    const { operations } = await deployed();

    const stages = [
      ['annotation+label', ['run', '--to', 'annotation+label', '--sync', 'none']],
      ['annotation', ['run', '--to', 'annotation', '--sync', 'none']],
      ['label', ['rollback']],
    ];
    for (const [method, command] of stages) {
      events.length = 0;
      expect(blockers(await exits(0, lab, [...command, '--yes']))).toEqual([]);
      expect(await lab.method()).toBe(method);
      expect(Boolean(trackingId(await lab.get('Secret/child/password')))).toBe(method !== 'label');
      expect(probed().sort()).toEqual([...STEADY, 'child'].sort());
    }
    expect((await lab.get('Secret/child/password')).data).toEqual(pinned.data);
    expect((await lab.get('AppProject/argocd/databases')).spec.syncWindows).toEqual([NEVER]);
    expect((await deployed()).operations).toEqual(operations);
    expect(await probes()).toEqual([]);
  });
});

suite('argoCd', 'a random chart that is created between the two changes of method', () => {
  const lab = useLab();

  it('stops the run before the second, and keeps its password', async () => {
    await lab.deploy('plain', [configMap('settings')]);
    let password;
    const beforeArgocd = async () => {
      if (password || (await lab.method()) !== 'annotation+label') return;
      await lab.deploy('late', randomChart(), { syncPolicy: SELF_HEAL });
      password = (await lab.get('Secret/late/password')).data;
    };

    const result = await lab.cli(['run', '--yes'], { beforeArgocd });

    await lab.app('late').refresh();
    await lab.settle();
    expect(password).toBeDefined();
    expect((await lab.get('Secret/late/password')).data).toEqual(password);
    expect([result.exitCode, await lab.method()]).toEqual([2, 'annotation+label']);
    expect(appsWith(result, 'renders-at-random')).toEqual(['late']);
  });
});
