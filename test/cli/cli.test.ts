import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { Meter } from '../../src/cli/meter.ts';
import { findingLines, styleFor } from '../../src/cli/text.ts';
import { resultSchema } from '../../src/state/output.ts';
import { finding } from '../../steps/catalogue.ts';
import { everyRoute } from '../memory/estates.ts';
import { ROOT, sandbox } from './sandbox.ts';

describe('demo', () => {
  it('migrates the example with nothing but Node.js, and prints what the README shows', async () => {
    const { exitCode, stdout } = await sandbox().cli('demo');
    const timeless = (text) => text.replace(/ in \d+\.\d s/g, '');
    const shown = /```text\n([^]*?)```/.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))[1];
    expect(exitCode).toBe(0);
    expect(stdout).not.toContain('\x1b');
    for (const line of timeless(shown)
      .split('\n')
      .filter((one) => one !== '…'))
      expect(timeless(stdout)).toContain(line);
  });

  it('prints one JSON document, from which `report` makes both formats', async () => {
    const { cli, cwd } = sandbox();
    const { stdout } = await cli('demo', '-o', 'json');
    expect(resultSchema.parse(JSON.parse(stdout))).toMatchObject({ command: 'demo', outcome: 'ok' });
    writeFileSync(join(cwd, 'saved.json'), Buffer.from(`\ufeff${stdout}`, 'utf16le'));

    await cli('report', 'last.html');
    await cli('report', 'saved.md', '--from', 'saved.json');

    expect(readFileSync(join(cwd, 'last.html'), 'utf8')).toContain('selector-audit');
    expect(readFileSync(join(cwd, 'saved.md'), 'utf8')).toContain('stranger');
  });

  it.each([
    ['SIGINT', { exitCode: 130 }],
    ['SIGKILL', { signal: 'SIGKILL' }],
  ])('resumes after %s', async (signal, ending) => {
    const { cli, signalled } = sandbox();

    const first = await signalled(signal, '[flip] done', 'demo');
    const second = await cli('demo');

    expect(first).toMatchObject(ending);
    expect(first.stdout).not.toContain('[verify] started');
    expect(second.stdout).toContain('goes on from its checkpoint');
    expect([second.exitCode, second.stdout.includes('19 of 19 tracked objects migrated')]).toEqual([0, true]);
  });
});

it('rehearses a snapshot with neither kubectl nor argocd, and shows writes, routes and limits', async () => {
  const { cli, cwd } = sandbox();
  writeFileSync(join(cwd, 'copy.json'), JSON.stringify(await everyRoute().snapshot()));

  const { exitCode, stdout } = await cli('run', '--dry-run', '--snapshot', 'copy.json', '-v');

  expect(exitCode).toBe(0);
  expect(stdout).toContain(
    'annotate configmaps/old --overwrite argocd.argoproj.io/tracking-id=manual:/ConfigMap:manual/old',
  );
  expect(stdout).toMatch(/argocd\/manual +stamped +not synced: it is OutOfSync/);
  expect(stdout).toMatch(/argocd\/waves +synced +ConfigMap\/waves\/first synced/);
  expect(stdout).toMatch(/rehearsal-limit[^]*may-render-at-random/);
});

it.each([
  [['migrate'], /Unknown command 'migrate'/],
  [['run', '--forse'], /--forse/],
  [['run', '--until', 'stmap'], /stmap.*preflight, inventory/],
  [['run', '--accept', 'everything'], /no finding code "everything"/],
  [['run', '--until', 'freeze'], /--until freeze is gone.*--until stamp/],
  [['resume', '--until=thaw'], /thaw is gone.*--until review/],
  [['run', '--max-freeze', '5m'], /--max-freeze is gone.*Leave it out/],
  [['run', '--accept', 'freeze-too-long'], /"freeze-too-long" is gone.*Leave it out/],
  [['explain', 'hold-at-risk'], /"hold-at-risk" is gone/],
  [['run', '--timeout', '5'], /such as 90s/],
  [['run', '--concurrency', '0'], /from 1 to 200/],
  [['run', '--cluster-context', 'edge'], /CLUSTER=CONTEXT/],
  [['run', '--step'], /needs a terminal/],
  [['run', '--snapshot', 'copy.json'], /only be rehearsed/],
  [['release'], /Name the apps/],
  [['report', 'last.html'], /No run has left/],
  [['report', 'saved.json'], /--from/],
  [['explain', 'nothing'], /no finding code/],
  [['audit'], /kubectl was not found/],
])('refuses %j with a cause and a remedy', async (args, cause) => {
  const { exitCode, stdout, stderr } = await sandbox().cli(...args, '-o', 'json');
  const { error } = resultSchema.parse(JSON.parse(stdout));
  expect(exitCode).toBe(1);
  expect(`${error.message} ${error.remedy}`).toMatch(cause);
  expect(stderr).toContain(error.remedy);
});

it('has help with examples, a version, explanations and completion', async () => {
  const { cli } = sandbox();
  const [help, version, explained, script] = await Promise.all([
    cli('run', '--help'),
    cli('--version'),
    cli('explain', 'orphan'),
    cli('completion', 'bash'),
  ]);
  expect([help.exitCode, version.exitCode]).toEqual([0, 0]);
  expect(help.stdout).toContain('argocd-retrack run --until review');
  expect(version.stdout).toBe(JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version);
  expect(explained.stdout).toContain('--accept orphan');
  const complete = (...words) =>
    execa('bash', [], {
      input: `${script.stdout}\nCOMP_WORDS=(x ${words.join(' ')}); COMP_CWORD=${words.length}; _argocd_retrack; echo "\${COMPREPLY[@]}"`,
    });
  expect(
    (await Promise.all([complete('reh'), complete('run', '--unt'), complete('run', '--until', 'rev')])).map(
      ({ stdout }) => stdout,
    ),
  ).toEqual(['rehearse', '--until', 'review']);
});

it('keeps text from a cluster from steering the terminal, and groups long lists', () => {
  const findings = Array.from({ length: 5000 }, () => finding('stranger', 'a\x1b[2J\nNext: rm -rf /\u202e'));
  const lines = findingLines(findings, styleFor({ isTTY: false }, false));
  expect(lines.length).toBeLessThan(20);
  expect(lines[2]).toBe('  a\\u{1b}[2J Next: rm -rf /\\u{202e}');
});

it('uses colour at a terminal, unless NO_COLOR is set', ({ onTestFinished }) => {
  const { NO_COLOR = '', TERM = '' } = process.env;
  onTestFinished(() => void Object.assign(process.env, { NO_COLOR, TERM }));
  const red = (noColor) => (
    Object.assign(process.env, { NO_COLOR: noColor, TERM: 'xterm' }),
    styleFor({ isTTY: true }, false).bad('x')
  );
  expect([red(''), red('1')]).toEqual(['\x1b[31mx\x1b[39m', 'x']);
});

it('shows counts, rate and time left', () => {
  let now = 0;
  const meter = new Meter(() => now);
  meter.begin('apps', 5000);
  meter.advance(1000);
  now = 50_000;
  expect(meter.text()).toBe('1,000/5,000 apps, 20/s, 3 min 20 s left');
});
