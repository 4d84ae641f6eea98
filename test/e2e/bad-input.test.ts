import { mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { which } from '../lab/available.ts';
import { startLab, versionsOf } from '../lab/lab.ts';
import { freePort, LOOPBACK } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { plainApps } from '../scenarios/estates.ts';
import { binding, rbac } from '../scenarios/manifests.ts';
import { exits } from './results.ts';

suite('argoCd', 'bad input', () => {
  const lab = useLab();
  const folder = () => mkdtempSync(join(lab.dir, 'input-'));
  beforeAll(async () => {
    await plainApps(lab, 1);
    await lab.settle();
  });

  /** Nothing here wakes a controller, so the lab stays at rest and need not settle again. */
  async function withoutWrites(action) {
    const before = versionsOf(await lab.state());
    const result = await action();
    expect(versionsOf(await lab.state())).toEqual(before);
    return result;
  }

  /** Requires an error with a remedy, before any write. Returns all that it says. */
  async function refusal(args, env = {}) {
    const { json } = await withoutWrites(() => exits(1, lab, [...args, '--yes'], { env }));
    expect(json).toMatchObject({ outcome: 'error', error: { remedy: expect.stringMatching(/\w/) } });
    return `${json.error.message}\n${json.error.remedy}`;
  }

  it.each(['kubectl', 'argocd'])('names %s when it is not on PATH', async (missing) => {
    const PATH = folder();
    const programs = { node: process.execPath, kubectl: which('kubectl'), argocd: join(lab.bin, 'argocd') };
    for (const [name, path] of Object.entries(programs)) if (name !== missing) symlinkSync(path, join(PATH, name));
    expect(await refusal(['run'], { PATH })).toContain(missing);
  });

  it.each(['--namespace', '--context'])('names a wrong %s', async (flag) => {
    expect(await refusal(['run', flag, 'no-such-thing'])).toContain('no-such-thing');
  });

  it.each([
    ['--no-such-thing'],
    ['--until', 'no-such-thing'],
    ['--accept', 'no-such-thing'],
    ['--to', 'no-such-thing'],
  ])('names an unknown word in %s', async (...args) => {
    const { stdout, stderr } = await withoutWrites(() => exits(1, lab, ['run', '--yes', ...args]));
    expect(stdout + stderr).toContain('no-such-thing');
  });

  it('says so when argocd reaches no server', async () => {
    expect(await refusal(['run', '--timeout', '5s'], { ARGOCD_SERVER: `${LOOPBACK}:${await freePort()}` })).toMatch(
      /argocd/,
    );
  });

  it('names a TMPDIR that does not exist', async () => {
    expect(await refusal(['run'], { TMPDIR: join(lab.dir, 'absent') })).toContain('TMPDIR');
  });

  it('lists every missing permission at once', async () => {
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }];
    await lab.api.create(rbac('ClusterRole', 'reader', { rules }));
    await lab.api.create(binding('ClusterRole', 'reader', 'operator'));

    const said = await refusal(['run'], { KUBECONFIG: lab.kubeconfig({ user: 'operator' }) });

    for (const resource of [/configmap/i, /application/i, /lease/i]) expect(said).toMatch(resource);
  });

  it.each([
    ['cut off', '{"version": 1, "steps": ['],
    ['empty', ''],
    ['some other JSON', '{"name": "not a checkpoint"}'],
  ])('names a checkpoint that is %s, and leaves it there', async (_title, content) => {
    const dir = folder();
    writeFileSync(join(dir, 'checkpoint.json'), content);
    expect(await refusal(['resume', '--state-dir', dir])).toContain('checkpoint.json');
    expect(readFileSync(join(dir, 'checkpoint.json'), 'utf8')).toBe(content);
  });

  describe('beside another installation', () => {
    let other;
    beforeAll(async () => {
      other = await startLab();
      await plainApps(other, 1);
    });
    afterAll(() => other?.stop());

    it('refuses an argocd that is aimed at it, though its apps have the same names', async () => {
      const aim = Object.fromEntries(Object.entries(other.env).filter(([name]) => name.startsWith('ARGOCD_')));
      expect(await refusal(['run'], aim)).toMatch(/installation|same Argo CD|another Argo CD/);
    });

    it('refuses its checkpoint', async () => {
      const dir = folder();
      await exits(0, other, ['run', '--yes', '--until', 'stamp', '--state-dir', dir]);
      expect(await refusal(['resume', '--state-dir', dir])).toMatch(/another (cluster|installation)/);
    });
  });
});
