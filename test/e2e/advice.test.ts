import { mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { atTerminal, hasPty, KEYS } from '../cli/pty.ts';
import { which } from '../lab/available.ts';
import { PART_OF, settingsData } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { plainApps } from '../scenarios/estates.ts';
import { configMap, SELF_HEAL } from '../scenarios/manifests.ts';
import { exits, findings, ourWindows } from './results.ts';

const HOLD = expect.stringMatching(/^argocd-retrack:hold:settings:argocd\/argocd:\d+$/);
const git = (method) => [configMap('argocd-cm', settingsData({ method }), { labels: PART_OF })];

// One installation goes through these in order.
suite('argoCd', 'an app that owns argocd-cm, and whose Git says label', () => {
  const lab = useLab();
  let owner;
  function kubectlAlone() {
    const PATH = mkdtempSync(join(lab.dir, 'path-'));
    symlinkSync(which('kubectl'), join(PATH, 'kubectl'));
    return { env: { PATH } };
  }
  /** Gives self-heal its chance. It would have begun by the end of a refresh. */
  async function expectFlipKept() {
    const { operation } = await owner.refresh();
    expect([await ourWindows(lab), await lab.method(), operation]).toEqual([[HOLD], 'annotation', undefined]);
  }

  it('is deployed', async () => {
    await plainApps(lab, 1);
    owner = await lab.deploy('argocd', git('label'), { syncPolicy: SELF_HEAL });
    expect(await lab.method()).toBe('label');
  });

  it.skipIf(!hasPty)('asks before each step under --step, and is thawed by Ctrl-C at a question', async () => {
    const terminal = atTerminal(['run', '--step', '--until', 'flip'], { cwd: lab.dir, env: lab.env });

    for (const step of ['inventory', 'selector-audit', 'sync-scan', 'gate'])
      await terminal.agree(`Go on with ${step}?`);
    await terminal.agree('Migrate?');
    for (const step of ['stamp', 'freeze']) await terminal.agree(`Go on with ${step}?`);
    await terminal.asks('Go on with flip?');
    expect(await ourWindows(lab)).toEqual(['argocd-retrack:freeze']);
    terminal.press(KEYS.ctrlC);

    const { exitCode, text } = await terminal.ended();
    expect([exitCode, await ourWindows(lab), await lab.method()], text).toEqual([130, [], 'label']);
    expect(text).toContain('Next: argocd-retrack resume --until flip --step');
  });

  it('is held when `release --all` lifts a freeze from after the flip', async () => {
    await exits(2, lab, ['run', '--yes', '--until', 'flip']);

    const result = await lab.cli(['release', '--all', '--yes'], kubectlAlone());

    await expectFlipKept();
    expect([result.exitCode, findings(result, 'freeze-left')]).toEqual([2, []]);
  });

  it.each([['argocd'], ['--all']])('is not freed by `release %s`', async (wanted) => {
    if (wanted === 'argocd') await exits(2, lab, ['resume', '--yes']);

    const result = await lab.cli(['release', wanted, '--yes'], wanted === '--all' ? kubectlAlone() : {});

    await expectFlipKept();
    expect(result.exitCode).toBe(2);
    expect(findings(result, 'app-held')).toMatchObject([
      { message: expect.stringContaining('its Git differs'), commands: ['argocd-retrack resume'] },
    ]);
  });

  it('is not freed while its Git cannot be read', async () => {
    await owner.patch({ spec: { source: { targetRevision: 'no-such-branch' } } });

    const result = await exits(2, lab, ['release', 'argocd', '--yes']);

    expect(findings(result, 'app-held')[0].message).toContain('could not be checked');
    await expectFlipKept();
  });

  it('is freed with kubectl alone as soon as Git agrees', async () => {
    await owner.commit(git('annotation'));
    await owner.patch({ spec: { source: { targetRevision: 'main' } } });
    // The label that Argo CD wrote before the flip still makes argocd-cm differ, until a sync by hand removes it.
    await owner.sync();

    await exits(0, lab, ['release', 'argocd', '--yes'], kubectlAlone());

    await owner.refresh();
    expect([await ourWindows(lab), await lab.method()]).toEqual([[], 'annotation']);
  });
});
