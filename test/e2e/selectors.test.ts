import { beforeAll, expect, it } from 'vitest';
import { suite, useLab } from '../lab/suite.ts';
import { chart } from '../scenarios/charts.ts';
import { ALWAYS, configMap, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { exits, findings } from './results.ts';

const KEY = 'argocd.argoproj.io/instance';
const globalProjectsBy = (matchLabels) => JSON.stringify([{ projectName: 'global', labelSelector: { matchLabels } }]);

suite('argoCd', 'a global project that selects by the label, and a release with a name of its own', () => {
  const lab = useLab({ labelKey: KEY, settings: { globalProjects: globalProjectsBy({ [KEY]: 'projects' }) } });
  const guesses = (result) => ['label-changes-value', 'cured'].flatMap((c) => findings(result, c));
  let projects, shop, audit;

  async function expectCommitKeptBack() {
    expect((await shop.refresh()).status.sync.status).toBe('OutOfSync');
    const { stderr } = await lab.argocd(['app', 'sync', 'shop'], { reject: false });
    expect(stderr).toContain('blocked by sync window');
    expect((await lab.get('ConfigMap/shop/settings')).data).toEqual({ colour: 'blue' });
  }

  beforeAll(async () => {
    await lab.api.create(project('global'));
    projects = await lab.deploy('projects', [project('team')], { into: 'argocd' });
    shop = await lab.deploy('shop', [configMap('settings')], { project: 'team', syncPolicy: SELF_HEAL });
    await lab.deploy('orders-db', chart([configMap('settings')]), { source: { helm: { releaseName: 'postgresql' } } });
    const syncWindows = [{ kind: 'deny', ...ALWAYS, applications: ['shop'] }];
    await lab.api.patch('AppProject/argocd/global', { spec: { syncWindows } });
    // The controller reads a project's inherited windows again only when that project itself changes.
    await lab.api.patch('AppProject/argocd/team', { metadata: { annotations: { touched: 'yes' } } });
    await shop.refresh();
    await shop.commit([configMap('settings', { colour: 'red' })]);
    await expectCommitKeptBack();
    audit = await lab.cli(['audit']);
  });

  it('guesses no new value for a label that charts do not set', () => {
    expect(guesses(audit)).toEqual([]);
  });

  it('stops the run, since the project would lose the windows that it inherits', async () => {
    const result = await exits(2, lab, ['run', '--yes']);
    expect(findings(result, 'selector-breaks')).toMatchObject([
      { object: 'ConfigMap/argocd/argocd-cm', related: [{ kind: 'AppProject', name: 'team' }] },
    ]);
    expect(await lab.method()).toBe('label');
  });

  it('migrates once the fix has been followed, and the commit still waits', async () => {
    await projects.commit([project('team', {}, { labels: { inherits: 'global' } })]);
    await projects.sync();
    await lab.api.patch('ConfigMap/argocd/argocd-cm', {
      data: { globalProjects: globalProjectsBy({ inherits: 'global' }) },
    });

    await exits(0, lab, ['run', '--yes', '--until', 'review']);
    const result = await exits(0, lab, ['resume', '--yes']);

    expect(guesses(result)).toEqual([]);
    expect((await lab.get('ConfigMap/orders-db/settings')).metadata.labels?.[KEY]).toBeUndefined();
    expect((await lab.get('AppProject/argocd/team')).metadata.labels).toEqual({ inherits: 'global' });
    await expectCommitKeptBack();
  });
});
