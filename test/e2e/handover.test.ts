import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { load } from 'js-yaml';
import { expect, it, onTestFinished } from 'vitest';
import { toYaml } from '../lab/git.ts';
import { LABEL_KEY, METHOD, PART_OF, SETTINGS, settingsData } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { withCommit } from '../memory/self-managed.ts';
import { judge } from '../oracle/judge.ts';
import { requireOfUpdates } from '../scenarios/admission.ts';
import { randomChart, stockChart } from '../scenarios/charts.ts';
import { plainApps } from '../scenarios/estates.ts';
import { configMap, deployment, SELF_HEAL } from '../scenarios/manifests.ts';
import { exits, expectExit, findings } from './results.ts';

const RULE = 'resource.customizations.ignoreDifferences.all';
const OWN_RULE = '# Kept by the platform team\nmanagedFieldsManagers: [kube-controller-manager]\n';
const CONTROLLER = 'argocd-application-controller';

/** A chart that writes argocd-cm as argo-cd's does, and gives its pods a hash of it. */
function shapedChart() {
  const labels = { ...PART_OF, 'helm.sh/chart': '{{ .Chart.Name }}-{{ .Chart.Version }}' };
  const server = deployment('argocd-server', 0, { labels });
  server.spec.template.metadata.annotations = { 'checksum/cm': '{{ toJson .Values.configs.cm | sha256sum }}' };
  const { data, ...settings } = configMap('argocd-cm', {}, { labels });
  return {
    'Chart.yaml': toYaml({ apiVersion: 'v2', name: 'argo-cd', version: '1.0.0' }),
    'templates/settings.yaml': `${toYaml(settings)}data: {{ toJson .Values.configs.cm }}\n`,
    'templates/server.yaml': toYaml(server),
  };
}

/** The chart in the folder ARGO_CD_CHART, less its dependency, which is off by default. */
function realChart(folder) {
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== 'Chart.lock')
    .map(({ parentPath, name }) => join(parentPath, name));
  const files = Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, 'utf8')]));
  return { ...files, 'Chart.yaml': toYaml({ ...(load(files['Chart.yaml']) as object), dependencies: undefined }) };
}

const argoChart = () => (process.env.ARGO_CD_CHART ? realChart(process.env.ARGO_CD_CHART) : shapedChart());

/** The lab has its own CRDs, Secret and RBAC, and starts no pod, so a hook would never end. */
const chartValues = (settings = {}) => ({
  crds: { install: false },
  redisSecretInit: { enabled: false },
  configs: { secret: { createSecret: false }, rbac: { create: false }, cm: settingsData({ settings }) },
});

/** Self-healing apps that a bare flip makes OutOfSync. A sync of theirs would run a hook, or wipe a label. */
async function hazardApps(lab) {
  const hook = configMap('hook', undefined, { annotations: { 'argocd.argoproj.io/hook': 'PreSync' } });
  const onServer = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };
  const syncPolicy = SELF_HEAL;
  await Promise.all([
    lab.deploy('wiped', [hook, configMap('settings')], { syncPolicy }),
    lab.deploy('null-labels', [configMap('settings', undefined, { labels: null })], { syncPolicy }),
    lab.deploy('server-side', [configMap('settings', undefined, { labels: { tier: 'web' } })], {
      syncPolicy,
      metadata: onServer,
    }),
    lab.deploy('chart', stockChart(), { syncPolicy }),
  ]);
  await lab.api.patch('ConfigMap/wiped/settings', { metadata: { labels: { backup: 'daily' } } });
}

/** A manifest with `labels: null` keeps the label unless that is accepted, although this object has none to lose. */
const NULL_ACCEPTED = ['--accept', 'wipe-not-defused=argocd/null-labels'];

suite('argoCd', 'the owner of argocd-cm makes each change', () => {
  const lab = useLab();
  const dataNow = async () => (await lab.get(SETTINGS)).data;

  /** Runs the CLI, and hands `merge` the text of each commit that it asks for. */
  async function handOver(args, merge) {
    const run = await lab.start([...args, '--yes']);
    let [seen, commits] = ['', 0];
    const next = {
      test(stderr) {
        seen = [...stderr.matchAll(/^Merge now.*\n([^]*?)\n[^\n]*\[handover\] started/gm)][commits]?.[1];
        return seen !== undefined;
      },
    };
    while (await run.printed(next)) await merge(seen, commits++);
    return { ...(await run.result), commits };
  }

  /** Waits for a commit to reach argocd-cm, and replaces these components, as the chart's hash would have it. */
  async function restartAfter(commit, components) {
    const before = JSON.stringify(await dataNow());
    await commit();
    await until('the commit to arrive', async () => JSON.stringify(await dataNow()) !== before);
    await Promise.all(components.map((name) => lab.argoCd().stopComponent(name)));
    await sleep(1000);
    for (const name of components) lab.argoCd().startComponent(name);
  }

  /** Starts to watch. The function that it returns tells who has synced by itself, and what we have written. */
  async function watch() {
    const before = await lab.refreshAll().then(() => lab.settle());
    const [synced, written] = [new Set(), new Set()];
    const watches = await Promise.all([
      lab.api.watch('Application', ({ object }) => {
        if (object.operation?.initiatedBy?.automated) synced.add(object.metadata.name);
      }),
      lab.api.watch('AppProject', ({ type }) => type !== 'ADDED' && written.add('a project')),
      lab.api.watch('ConfigMap/argocd', ({ object: { metadata } }) => {
        const ours = metadata.managedFields?.filter(({ manager }) => manager === 'argocd-retrack');
        if (ours?.some(({ fieldsV1 }) => fieldsV1['f:data'])) written.add(metadata.name);
      }),
    ]);
    onTestFinished(() => watches.forEach((one) => one.destroy()));
    // Each commit changes the pods of Argo CD, and is a new revision of a Helm release.
    const isOfCommit = ({ fault, object }) =>
      /^(Deployment|StatefulSet)\/argocd\//.test(object)
        ? fault === 'changed'
        : /^(ReplicaSet|ControllerRevision|Pod)\/argocd\/|^Secret\/argocd\/sh\.helm\./.test(object);
    return async (method) => {
      await lab.refreshAll();
      const faults = judge(before, await lab.settle(), { method }).filter((fault) => !isOfCommit(fault));
      return { faults, synced: [...synced], written: [...written] };
    };
  }

  it('an Application with self-heal, up and down again, though each commit restarts Argo CD', async () => {
    const dependencies = [{ name: 'argo-cd', version: '*' }];
    let values = { 'argo-cd': chartValues({ [RULE]: OWN_RULE }) };
    const files = {
      ...Object.fromEntries(Object.entries(argoChart()).map(([path, text]) => [`app/charts/argo-cd/${path}`, text])),
      'app/Chart.yaml': { apiVersion: 'v2', name: 'platform', version: '1.0.0', dependencies },
      'app/values.yaml': values,
    };
    const owner = await lab.deploy('argocd', files, { syncPolicy: SELF_HEAL });
    await hazardApps(lab);
    const merge = (text) => {
      const commit = async () => {
        await owner.commit({ 'app/values.yaml': (values = withCommit(values, text)) });
        await owner.patch({ metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } } });
      };
      return restartAfter(commit, [CONTROLLER, 'argocd-repo-server', 'argocd-server']);
    };
    const [outcome, data] = [await watch(), await dataNow()];
    const rehearsed = await exits(0, lab, ['rehearse', ...NULL_ACCEPTED]);
    const printed = [];

    const run = expectExit(
      await handOver(['run', ...NULL_ACCEPTED], (text) => (printed.push(text.trim()), merge(text))),
      0,
    );

    expect(printed).toEqual(rehearsed.json.handover.map(({ text }) => text.trim()));
    expect(printed).toHaveLength(3);
    expect(findings(run, 'settings-owned')[0].message).toContain('app/values.yaml of file://');
    expect(await outcome('annotation')).toEqual({ faults: [], synced: ['argocd'], written: [] });
    expect(await dataNow()).toEqual({ ...data, [METHOD]: 'annotation' });

    const back = expectExit(await handOver(['rollback'], merge), 0);

    expect([...findings(run, 'rung-skipped'), ...findings(back, 'rung-skipped')]).toEqual([]);
    expect(await outcome('label')).toEqual({ faults: [], synced: ['argocd'], written: [] });
    expect(await dataNow()).toEqual(data);
  });

  it('a Helm release, up and down again, after which an upgrade changes nothing', async () => {
    await lab.reset();
    const folder = mkdtempSync(join(lab.dir, 'chart-'));
    for (const [path, text] of Object.entries(argoChart())) {
      mkdirSync(dirname(join(folder, 'argo-cd', path)), { recursive: true });
      writeFileSync(join(folder, 'argo-cd', path), text);
    }
    let values = chartValues();
    const upgrade = () => {
      writeFileSync(join(folder, 'values.yaml'), toYaml(values));
      const args = ['upgrade', '--install', 'argocd', './argo-cd', '--namespace', 'argocd', '--values', 'values.yaml'];
      return execa('helm', args, { cwd: folder, env: lab.env, extendEnv: false });
    };
    await lab.api.remove(SETTINGS);
    await upgrade();
    await lab.restartArgoCd();
    await hazardApps(lab);
    const merge = (text) => restartAfter(() => ((values = withCommit(values, text)), upgrade()), [CONTROLLER]);
    const [outcome, data] = [await watch(), await dataNow()];

    const run = expectExit(await handOver(['run', ...NULL_ACCEPTED], merge), 0);
    await upgrade();

    expect([run.commits, findings(run, 'settings-owned').length]).toEqual([3, 1]);
    expect(await outcome('annotation')).toEqual({ faults: [], synced: [], written: [] });
    expect(await dataNow()).toEqual({ ...data, [METHOD]: 'annotation' });

    expectExit(await handOver(['rollback'], merge), 0);
    await upgrade();

    expect(await outcome('label')).toEqual({ faults: [], synced: [], written: [] });
    expect(await dataNow()).toEqual(data);
  });

  it('a pipeline, where a policy lets the settings change only by pull request', async () => {
    await lab.reset();
    await plainApps(lab, 2);
    const byPipeline = "has(request.options.fieldManager) && request.options.fieldManager == 'pipeline'";
    onTestFinished(await requireOfUpdates(lab, SETTINGS, byPipeline));
    const merge = async (text) => {
      const settings = withCommit(await lab.get(SETTINGS), text);
      await lab.api.send('PUT', `${await lab.api.pathOf(SETTINGS)}?fieldManager=pipeline`, settings);
    };
    const outcome = await watch();

    const run = expectExit(await handOver(['run'], merge), 0);

    expect(findings(run, 'settings-owned')[0].message).toContain('refused by policy');
    expect(await outcome('annotation')).toEqual({ faults: [], synced: [], written: [] });

    expectExit(await handOver(['rollback'], merge), 0);

    expect(await outcome('label')).toEqual({ faults: [], synced: [], written: [] });
  });

  it('a random chart that is created while the run waits, which stops it before the commit is merged', async () => {
    await lab.reset();
    await plainApps(lab, 1);
    const deployLate = () => lab.deploy('late', randomChart(), { syncPolicy: { automated: {} } });

    const run = expectExit(await handOver(['run', '--handover'], deployLate), 2);

    expect([run.commits, run.json.stopReason, await lab.method()]).toEqual([1, 'blocker', 'label']);
    expect(findings(run, 'renders-at-random').map(({ app }) => app)).toEqual(['argocd/late']);
    expect(run.json.summary).toContain('Do not merge');
    expect((await lab.api.list('Application')).map(({ metadata }) => metadata.name)).toEqual(['late', 'plain-1']);
  });

  it('someone who merges too late, then while no run waits, and then two commits at once', async () => {
    await lab.reset();
    const [manual] = await plainApps(lab, 2);
    const waited = await exits(2, lab, ['run', '--yes', '--handover', '--timeout', '20s']);
    const [first, ...others] = waited.json.handover;
    expect([waited.json.stopReason, others.length, await lab.method()]).toEqual(['handover', 2, 'label']);

    // This object has the label alone when the commit arrives.
    await manual.commit({ 'app/late.yaml': configMap('late') });
    await manual.sync();
    const outcome = await watch();
    await lab.api.patch(SETTINGS, { data: first.data });
    const both = Object.assign({}, ...others.map(({ data }) => data));
    const resumed = await handOver(['resume'], () => lab.api.patch(SETTINGS, { data: both }));

    expect([expectExit(resumed, 0).commits, findings(resumed, 'rung-skipped').length]).toEqual([1, 2]);
    expect(await outcome('annotation')).toMatchObject({ faults: [], written: [] });
    expect((await lab.get('ConfigMap/plain-1/late')).metadata.labels?.[LABEL_KEY]).toBeUndefined();
  });
});
