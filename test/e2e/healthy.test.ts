import { expect, it } from 'vitest';
import { argoVersion, lacksIds } from '../lab/available.ts';
import { DEFAULT_LABEL_KEY, LABEL_KEY, SETTINGS } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { stockChart } from '../scenarios/charts.ts';
import { everyRenderer, plainApps } from '../scenarios/estates.ts';
import { service, SERVICE_MONITOR_CRD, serviceMonitor } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { describeMigration } from './migration.ts';
import { appStates, blockers, exits, expectBlocked, findings, withoutWrites } from './results.ts';

suite('argoCd', 'healthy installations', () => {
  const lab = useLab();

  async function monitored(name, content) {
    await lab.api.create(SERVICE_MONITOR_CRD);
    await lab.api.list('ServiceMonitor');
    await lab.deploy(name, content);
  }
  const monitoredBy = (key) => monitored('shop', [service('web'), serviceMonitor('web', { [key]: 'shop' })]);

  const renderers = { name: 'renderers', reset: false, arm: () => everyRenderer(lab) };
  describeMigration('plain, Helm, Kustomize and Jsonnet apps', lab, renderers, (migration) => {
    it('syncs them all', () => {
      expect(Object.values(appStates(migration.result))).toEqual(Array(4).fill('synced'));
    });

    it('writes nothing the second time', async () => {
      await withoutWrites(lab, () => exits(0, lab, ['run', '--yes']));
    });
  });

  const withId = {
    name: 'installation-id',
    skip: lacksIds(argoVersion),
    arm: () => plainApps(lab),
    args: ['--installation-id', 'blue'],
    judged: { installationId: 'blue' },
  };
  describeMigration('an installation id set with the flip', lab, withId, () => {
    it('is in argocd-cm, and the apps stay Synced', async () => {
      expect((await lab.get(SETTINGS)).data.installationID).toBe('blue');
      expect((await lab.api.list('Application')).map(({ status }) => status.sync.status)).toEqual(
        Array(3).fill('Synced'),
      );
    });
  });

  const stock = {
    name: 'stock-helm',
    reset: { labelKey: '' },
    arm: () => monitored('shop', stockChart({ monitor: true })),
    judged: { labelKey: DEFAULT_LABEL_KEY },
  };
  describeMigration('a stock Helm chart with a ServiceMonitor, under the default key', lab, stock, (migration) => {
    it('raises no blocker, and keeps the label that the chart declares', async () => {
      expect(blockers(migration.result)).toEqual([]);
      expect((await lab.get('Service/shop/web')).metadata.labels[DEFAULT_LABEL_KEY]).toBe('shop');
    });
  });

  it('keeps the label when review finds that a selector on the default key breaks', async () => {
    await lab.reset({ labelKey: '' });
    await monitoredBy(DEFAULT_LABEL_KEY);
    const before = await lab.settle();
    const object = 'ServiceMonitor/shop/web';
    expect(findings(await exits(0, lab, ['audit']), 'selector-unsettled')).toMatchObject([
      { severity: 'warning', object },
    ]);

    const conduct = await watchConduct(lab);
    const result = await exits(2, lab, ['run', '--yes']);

    expect(findings(result, 'selector-breaks')).toMatchObject([{ severity: 'blocker', object }]);
    expect([await lab.method(), result.json.stopReason]).toEqual(['annotation+label', 'label-kept']);
    expect(judge(before, await lab.settle(), { labelKey: DEFAULT_LABEL_KEY, method: 'annotation+label' })).toEqual([]);
    expect(await conduct()).toEqual([]);
  });

  it('blocks on a ServiceMonitor that selects by any other key', async () => {
    await lab.reset();
    await monitoredBy(LABEL_KEY);
    expect(await expectBlocked(lab, 'selector-breaks')).toMatchObject([
      { object: 'ServiceMonitor/shop/web', fix: expect.stringContaining('annotation+label') },
    ]);
  });

  describeMigration('that ServiceMonitor with --to annotation+label', lab, {
    name: 'monitor-to-both',
    reset: false,
    args: ['--to', 'annotation+label'],
    judged: { method: 'annotation+label' },
  });
});
