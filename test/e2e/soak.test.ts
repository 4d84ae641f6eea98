import { expect, it } from 'vitest';
import { argoVersion } from '../lab/available.ts';
import { suite, useLab } from '../lab/suite.ts';
import { randomChart } from '../scenarios/charts.ts';
import * as invented from '../scenarios/invented.ts';
import { configMap, SELF_HEAL } from '../scenarios/manifests.ts';
import { createDraw, plainPlan } from '../soak/draw.ts';
import { isFailure, judgeTrial } from '../soak/judge.ts';
import { WINDOWS } from '../soak/projects.ts';
import { restlessAnyway, runTrial } from '../soak/trial.ts';
import { exits, expectExit, findings } from './results.ts';

suite('argoCd', 'a generated installation', () => {
  it('is migrated among its actors and killed on the way, with no harm and no false "clean"', async () => {
    const record = await runTrial(createDraw(argoVersion, 54, 12).next());
    expect(judgeTrial(record).filter(isFailure)).toEqual([]);
    expect(record.restlessBefore).toEqual([]);
    expect(record.deploys.length).toBeGreaterThan(0);
    expect(record.told.filter(({ signal }) => signal).length).toBeGreaterThan(0);
  });

  it('is warned of a wipe that local manifests hide', async () => {
    const record = await runTrial(plainPlan([{ labels: 'null', last: 'local' }]));
    expect(judgeTrial(record)).toMatchObject([{ sort: 'reported', fault: 'a later deploy wiped a label' }]);
  });

  it('is told why an app with an exported manifest would sync without end once it is released', async () => {
    const exported = { source: 'helm', values: 'null', policy: 'automated', labels: 'none', annotation: 'exported' };
    const record = await runTrial(plainPlan([exported]));
    expect(judgeTrial(record).filter(({ sort }) => sort !== 'false alarm')).toMatchObject([
      { sort: 'reported', fault: 'never came to rest' },
    ]);
    expect(await restlessAnyway(record.plan, ['app-0'])).toEqual([]);
  });

  it('keeps the password of a self-healing random chart that takes values from a second source', async () => {
    const random = { source: 'values-ref', password: 'generated', policy: 'self-heal' };
    const record = await runTrial(plainPlan([random, { ...random, last: 'api' }]));
    expect(judgeTrial(record)).toEqual([]);
    expect(record.result.json.apps.map(({ state }) => state)).toEqual(['held', 'held']);
  });
});

suite('argoCd', 'a fault that the soak has found', () => {
  const lab = useLab();
  const release = (version) => ({
    'app/first.yaml': configMap('first', { version }),
    'more/second.yaml': configMap('second', { version }),
  });
  const versionIn = async (name) => (await lab.get(`ConfigMap/${name}/first`)).data.version;

  it('a flip that is undone leaves no app OutOfSync, so the next flip is told of in full', async () => {
    const [random] = await Promise.all([lab.deploy('random', randomChart()), invented.nullLabels(lab)]);
    await lab.settle();
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[undo\] started/, async () =>
      expect((await random.refresh()).status.sync.status).toBe('OutOfSync'),
    );
    expectExit(await run.result, 2);
    expect((await random.get()).status.sync.status).toBe('Synced');

    const result = await lab.cli(['run', '--yes', '--accept', 'wipe-not-defused']);
    expect(findings(result, 'flip-out-of-sync')).toMatchObject([{ app: 'argocd/random' }]);
  });

  it('a request that is parked just before its project is thawed is reported', async () => {
    await lab.reset();
    // With an allow window, the project stays closed to people until then.
    await lab.api.patch('AppProject/argocd/default', { spec: { syncWindows: WINDOWS.allow } });
    const apps = await Promise.all([
      lab.deploy('automated', release('1'), { syncPolicy: { automated: {} } }),
      lab.deploy('manual', release('1')),
    ]);
    const run = await lab.start(['run', '--yes', '-v', '--sync', 'none']);
    await run.pauseAt(/patch appprojects(?!.*freeze)/, async () => {
      for (const app of apps) {
        const sync = { revision: await app.commit(release('2')) };
        await app.patch({ operation: { initiatedBy: { username: 'deploy-bot' }, sync } });
        await app.waitFor('parked', ({ status }) => /sync window/.test(status.operationState.message));
      }
    });
    const result = await run.result;
    await lab.refreshAll();
    await lab.settle();
    expect([await versionIn('automated'), await versionIn('manual')]).toEqual(['1', '1']);
    const reported = findings(expectExit(result, 2), 'sync-request-met');
    expect(reported.map(({ app }) => app).sort()).toEqual(['argocd/automated', 'argocd/manual']);
  });

  it('a random chart with values from a second source is told of, even if the stamp turns it OutOfSync', async () => {
    await lab.reset();
    const app = await lab.deploy(
      'referring',
      { ...randomChart(), 'production.yaml': { colour: 'green' } },
      { sync: false },
    );
    const { source } = (await app.get()).spec;
    const values = { repoURL: source.repoURL, targetRevision: 'main', ref: 'values' };
    const sources = [{ ...source, helm: { valueFiles: ['$values/production.yaml'] } }, values];
    await app.patch({ spec: { source: null, sources } });
    // The controller is timed on the smallest apps, which has them compared.
    await Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => lab.deploy(name, [configMap('settings')])));
    // A RollingSync, too, names no revision.
    await app.sync({ revisions: undefined });
    await lab.settle();
    await app.refresh();
    await lab.settle();
    expect((await app.get()).status.sync.status).toBe('Synced');

    await exits(0, lab, ['run', '--yes', '--until', 'stamp']);
    await lab.settle();
    if (argoVersion.startsWith('3.3.')) expect((await app.get()).status.sync.status).toBe('OutOfSync');
    const result = await lab.cli(['resume', '--yes']);
    expect(findings(result, 'flip-out-of-sync')).toMatchObject([{ app: 'argocd/referring' }]);
  });

  it.each([
    ['keeps its password if the thaw comes first', false],
    ['is named if Argo CD heals it first', true],
  ])('a random chart whose project loses the freeze after the flip %s', async (_what, heals) => {
    await lab.reset();
    const app = await lab.deploy('random', randomChart(), { syncPolicy: SELF_HEAL });
    await lab.settle();
    const lastSync = ({ status }) => status.operationState.startedAt;
    const before = lastSync(await app.get());
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[thaw\] started/, async () => {
      expect((await lab.get('AppProject/argocd/default')).spec.syncWindows).not.toHaveLength(0);
      await lab.api.patch('AppProject/argocd/default', { spec: { syncWindows: null } });
      if (heals) await app.refresh().then(() => app.waitFor('healed', (now) => lastSync(now) !== before));
    });
    const result = expectExit(await run.result, 2);
    await lab.settle();
    expect(lastSync(await app.get()) !== before).toBe(heals);
    expect(findings(result, 'freeze-ignored').map((one) => one.app)).toEqual(heals ? ['argocd/random'] : []);
  });

  // Argo CD 2.13 to 3.1 sync an app with several sources and no self-heal only in the comparison that first sees a commit.
  it('a commit that Argo CD sees during the freeze is deployed, or reported until its app is synced', async () => {
    await lab.reset();
    const syncPolicy = { automated: {} };
    const apps = await Promise.all([
      lab.deploy('one', release('1'), { syncPolicy }),
      lab.deploy('several', release('1'), { syncPolicy, paths: ['app', 'more'] }),
    ]);
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[thaw\] started/, () => Promise.all(apps.map((app) => app.commit(release('2')))));
    const result = await run.result;
    await lab.settle();

    const isSkipped = /^(2\.1[34]|3\.[01])\./.test(argoVersion);
    expect([await versionIn('one'), await versionIn('several')]).toEqual(['2', isSkipped ? '1' : '2']);
    const reported = findings(expectExit(result, isSkipped ? 2 : 0), 'sync-request-met');
    expect(reported.map(({ app }) => app)).toEqual(isSkipped ? ['argocd/several'] : []);

    await apps[1].sync();
    expect(findings(await exits(0, lab, ['run', '--yes']), 'sync-request-met')).toEqual([]);
  });
});
