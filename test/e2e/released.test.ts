import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { FREEZE, holdOn } from '../findings/released-fixtures.ts';
import { toYaml } from '../lab/git.ts';
import { suite, useLab } from '../lab/suite.ts';
import { configMap, NEVER, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { exits, findings } from './results.ts';

const TOOL = 'argocd-retrack';
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

suite('argoCd', 'the windows of version 0.3.0', () => {
  const lab = useLab();
  const shop = () => lab.get('AppProject/argocd/shop');
  const owners = async () =>
    (await shop()).metadata.managedFields.flatMap(({ manager, fieldsV1 }) =>
      manager.startsWith(TOOL) || fieldsV1['f:spec']?.['f:syncWindows'] ? manager : [],
    );

  /** Adds a window as that release did: under its own field manager, and with a note of the one before. */
  async function addWindow(window) {
    const { metadata } = await shop();
    const applier = metadata.managedFields.find(({ manager }) => manager === 'kubectl');
    const note = { ...applier, manager: `${TOOL}/kubectl`, fieldsV1: { 'f:spec': {} } };
    const patch = {
      metadata: { managedFields: [...metadata.managedFields, note] },
      spec: { syncWindows: [NEVER, window] },
    };
    await lab.kubectl([
      '-n',
      'argocd',
      'patch',
      'appproject/shop',
      '--type=merge',
      `--field-manager=${TOOL}`,
      '-p',
      JSON.stringify(patch),
    ]);
    expect((await owners()).sort()).toEqual([TOOL, `${TOOL}/kubectl`]);
  }

  it('`resume` finishes a flip that was left frozen, and no app syncs itself', async () => {
    const file = join(lab.dir, 'project.yaml');
    writeFileSync(file, toYaml(project('shop', { syncWindows: [NEVER] })));
    await lab.kubectl(['apply', '--server-side', '-f', file]);
    const apps = await Promise.all(
      ['cart', 'till'].map((name) =>
        lab.deploy(name, [configMap('settings')], { project: 'shop', syncPolicy: SELF_HEAL }),
      ),
    );
    const operations = () => Promise.all(apps.map(async (app) => (await app.refresh()).status.operationState));
    const before = await operations();
    await exits(0, lab, ['run', '--yes', '--until', 'stamp', '--sync', 'none']);
    await addWindow(FREEZE);
    // With the label back in last-applied, self-heal would wipe another writer's label under the new method.
    for (const name of ['cart', 'till']) {
      const { metadata } = await lab.get(`ConfigMap/${name}/settings`);
      const applied = JSON.parse(metadata.annotations[LAST_APPLIED]);
      applied.metadata.labels = metadata.labels;
      const annotations = { [LAST_APPLIED]: JSON.stringify(applied) };
      await lab.api.patch(`ConfigMap/${name}/settings`, { metadata: { annotations, labels: { backup: 'daily' } } });
    }
    await lab.setMethod('annotation');
    await Promise.all(
      apps.map((app) => app.waitFor('OutOfSync', async () => (await app.refresh()).status.sync.status === 'OutOfSync')),
    );
    expect(findings(await exits(2, lab, ['status']), 'freeze-left')).toHaveLength(1);

    await exits(0, lab, ['resume', '--yes']);

    expect(await operations()).toEqual(before);
    expect((await lab.get('ConfigMap/cart/settings')).metadata.labels).toEqual({ backup: 'daily' });
    for (const app of apps) expect((await app.get()).status.sync.status).toBe('Synced');
    expect([(await shop()).spec.syncWindows, await owners()]).toEqual([[NEVER], ['kubectl']]);
    expect(JSON.stringify((await lab.get('ConfigMap/argocd/argocd-cm')).data)).not.toContain('jsonPointers');
  });

  it('`release` lifts a hold, and gives the field back', async () => {
    await addWindow(holdOn('cart'));
    expect((await exits(2, lab, ['status'])).json.holds).toMatchObject([{ app: 'argocd/cart', reason: 'flip' }]);

    await exits(0, lab, ['release', 'cart', '--yes']);

    expect([(await shop()).spec.syncWindows, await owners()]).toEqual([[NEVER], ['kubectl']]);
  });
});
