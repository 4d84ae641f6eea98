import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { plainApps } from '../scenarios/estates.ts';
import { configMap, namespace, project } from '../scenarios/manifests.ts';
import { appStates, exits, objectStates, syncedByUs, withoutWrites } from './results.ts';

const MANUAL = readFileSync(join(import.meta.dirname, '../../docs/permissions.md'), 'utf8');
const [READING, MIGRATING] = [...MANUAL.matchAll(/```csv\n([^`]*)```/g)].map(([, lines]) =>
  lines.replace('YOU', 'operator'),
);

suite('argoCd', "Argo CD's own RBAC, as the manual gives it", () => {
  const lab = useLab({ remote: true, account: 'operator' });

  async function grant(policy, maySync) {
    await lab.api.patch('ConfigMap/argocd/argocd-rbac-cm', { data: { 'policy.csv': policy } });
    const may = async (action) => (await lab.argocd(['account', 'can-i', action, 'applications', '*/*'])).stdout;
    await until('the policy', async () => (await may('get')) === 'yes' && ((await may('sync')) === 'yes') === maySync);
  }

  beforeAll(() => plainApps(lab, 1));

  it('lets a reader audit, and names what a run lacks before any write', async () => {
    await grant(READING, false);

    await exits(0, lab, ['audit']);
    const refused = await withoutWrites(lab, () => exits(1, lab, ['run', '--yes']));

    expect(refused.json.error.message).toContain('sync applications default/* in Argo CD');
  });

  it('is enough to migrate, also a cluster that the kubeconfig lacks', async () => {
    await grant(READING + MIGRATING, true);
    await lab.deploy('spoke', [namespace('spoke'), configMap('settings')], { cluster: 'remote' });
    const before = await lab.settle();

    const result = await exits(3, lab, ['run', '--yes'], { env: { KUBECONFIG: lab.kubeconfig({ only: ['lab'] }) } });

    expect(new Set(Object.values(appStates(result)))).toEqual(new Set(['synced']));
    expect(objectStates(result)['remote:ConfigMap/spoke/settings']).toBe('migrated');
    expect(judge(before, await lab.settle())).toEqual([]);
  });

  it.each([
    ['the policy', (deny) => grant(`${READING}${MIGRATING}${deny}\n`, true)],
    [
      "the project's role",
      async (deny) => {
        await grant(`${READING}${MIGRATING}g, operator, proj:prod:careful\n`, true);
        const roles = [{ name: 'careful', policies: [deny.replace('operator', 'proj:prod:careful')] }];
        await lab.api.patch('AppProject/argocd/prod', { spec: { roles } });
      },
    ],
  ])('does not sync an app where %s denies that, and says why', async (_, impose) => {
    await lab.reset();
    await lab.api.create(project('prod'));
    await plainApps(lab, 1);
    const pay = await lab.deploy('pay', [configMap('settings')], { project: 'prod' });
    await impose('p, operator, applications, sync, prod/pay, deny');
    const maySync = async () => (await lab.argocd(['account', 'can-i', 'sync', 'applications', 'prod/pay'])).stdout;
    await until('the denial', async () => (await maySync()) === 'no');

    const result = await exits(0, lab, ['run', '--yes']);

    expect(appStates(result)).toEqual({ 'argocd/pay': 'stamped', 'argocd/plain-1': 'synced' });
    expect(result.json.apps.find(({ name }) => name === pay.name).reason).toContain("Argo CD's policy");
    expect(syncedByUs(await pay.get())).toBe(false);
  });

  it('says to log in when Argo CD refuses the token, and does not print it', async () => {
    const token = `${lab.env.ARGOCD_AUTH_TOKEN.slice(0, -8)}AAAAAAAA`;

    const refused = await withoutWrites(lab, () =>
      exits(1, lab, ['run', '--yes'], { env: { ARGOCD_AUTH_TOKEN: token } }),
    );

    expect(refused.json.error.remedy).toContain('argocd login');
    expect(refused.stdout + refused.stderr).not.toContain(token);
  });
});
