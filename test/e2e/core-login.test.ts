import { mkdtempSync, symlinkSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { lacksIds, versionOf } from '../lab/available.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { configMap } from '../scenarios/manifests.ts';
import { exits, findings, objectStates } from './results.ts';

suite('upgrade', 'a 2.x server with the method unset, and a 3.x CLI after `argocd login --core`', () => {
  const lab = useLab({ binary: process.env.ARGOCD_OLD_BIN, method: '', core: true });
  let env;

  beforeAll(async () => {
    const folder = mkdtempSync(join(lab.dir, 'cli-'));
    symlinkSync(resolve(process.env.ARGOCD_BIN), join(folder, 'argocd'));
    const login = { ARGOCD_SERVER: undefined, ARGOCD_OPTS: undefined, ARGOCD_AUTH_TOKEN: undefined };
    env = { ...login, PATH: folder + delimiter + lab.env.PATH, ARGOCD_CONFIG_DIR: join(folder, 'config') };
    await lab.argocd(['login', '--core'], { env: { ...lab.env, ...env } });
  });

  it('refuses to guess the method while no app shows it', async () => {
    const { json } = await exits(1, lab, ['verify'], { env });
    expect(json.error.message).toContain('not known how Argo CD tracks');
  });

  it('sees from a rendering that it tracks by label', async () => {
    await lab.deploy('shop', [configMap('settings')]);
    const result = await exits(2, lab, ['verify'], { env });
    expect(result.json.installation).toMatchObject({ method: 'label', version: 'v2.x' });
    expect(findings(result, 'still-label-tracking')).toHaveLength(1);
  });

  it('refuses --installation-id unless the server is known to have ids', async () => {
    const args = ['run', '--yes', '--installation-id', 'ours', '--until', 'gate'];
    expect((await exits(1, lab, args, { env })).json.error.message).toContain('2.12.7');
    const refuses = lacksIds(versionOf(process.env.ARGOCD_OLD_BIN));
    expect((await lab.cli(args)).json.error?.message.includes('2.12.7') ?? false).toBe(refuses);
  });

  it('says what to set, and writes nothing, where Redis has the name that argocd-operator gives it', async () => {
    const labels = { 'app.kubernetes.io/name': 'gitops-redis' };
    await lab.api.patch('Pod/argocd/argocd-redis', { metadata: { labels } });
    await lab.setMethod('label');

    const { json } = await exits(1, lab, ['run', '--yes'], { env });

    expect([json.stoppedAt, json.error.remedy]).toEqual(['preflight', expect.stringContaining('ARGOCD_REDIS_NAME')]);
    await lab.setMethod(null);
    env.ARGOCD_REDIS_NAME = 'gitops-redis';
  });

  it('migrates it', async () => {
    const before = await lab.state();
    const result = await exits(0, lab, ['run', '--yes'], { env });
    expect(await lab.method()).toBe('annotation');
    expect(objectStates(result)).toEqual({ 'ConfigMap/shop/settings': 'migrated' });
    expect(judge(before, await lab.state())).toEqual([]);
  });
});
