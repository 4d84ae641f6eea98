import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { addApp, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { RUNBOOK } from '../../src/common/runbook.ts';
import { World } from '../../src/rehearsal/world.ts';
import { METHOD, monitored, shop } from '../findings/sites.ts';
import { configMap, SELF_HEAL } from '../memory/estates.ts';
import { inMemory } from '../memory/harness.ts';
import { atTerminal, hasPty, KEYS } from './pty.ts';
import { sandbox } from './sandbox.ts';

/** The built CLI at a pseudo-terminal, with this installation in the place of a cluster. */
function deskAt(site, more = {}) {
  const box = sandbox();
  const WORLD = join(box.cwd, 'world.json');
  writeFileSync(WORLD, JSON.stringify(site.world.toState()));
  const env = { ...box.env, ...more, WORLD, NODE_OPTIONS: `--import ${new URL('in-memory.js', import.meta.url)}` };
  return {
    type: (...args) => atTerminal(args, { cwd: box.cwd, env }),
    typeOnSmall: (...args) => atTerminal(args, { cwd: box.cwd, env, columns: 100, rows: 35 }),
    site: () => inMemory(new World(JSON.parse(readFileSync(WORLD, 'utf8')))),
    report: async () => (await box.cli('report', '-')).stdout,
  };
}

async function agreeUpTo(terminal, last) {
  await terminal.agree('Migrate?');
  for (const step of RUNBOOK.slice(RUNBOOK.indexOf('probe'), RUNBOOK.indexOf(last))) {
    if (step !== 'handover') await terminal.agree(`Go on with ${step}?`);
  }
  await terminal.shows('No leaves argocd-cm at');
  await terminal.asks(`Go on with ${last}?`);
}

describe.skipIf(!hasPty)('the questions of a run, at a terminal', () => {
  it('asks before every step that writes under --step, and before no other', async () => {
    const desk = deskAt(shop());
    const terminal = desk.type('run', '--step');

    await agreeUpTo(terminal, 'verify');
    terminal.press(KEYS.down + KEYS.enter);

    const { exitCode, text } = await terminal.ended();
    expect([exitCode, desk.site().method(), desk.site().windows()], text).toEqual([0, 'annotation', []]);
    expect(text).not.toMatch(/Go on with (inventory|selector-audit|sync-scan|gate)/);
    expect(text).toMatch(/✔ verify[^]*1 of 1 tracked object migrated/);
  });

  it.each([
    ['Enter', KEYS.enter, 0, 'Paused after'],
    ['Ctrl-C', KEYS.ctrlC, 130, 'Interrupted after stamp'],
  ])('does not flip after %s at that question, and can be resumed', async (_name, key, code, summary) => {
    const desk = deskAt(shop());
    const terminal = desk.type('run', '--step');

    await agreeUpTo(terminal, 'flip');
    terminal.press(key);

    const { exitCode, text } = await terminal.ended();
    expect([exitCode, desk.site().method()], text).toEqual([code, 'label']);
    expect(text).toContain(summary);
    const second = desk.type('resume', '--yes');
    expect([(await second.ended()).exitCode, desk.site().method()]).toEqual([0, 'annotation']);
  });

  it('gives a blocked gate no tick, and keeps the label if that is chosen', async () => {
    const desk = deskAt(shop(monitored(LABEL_KEY)));
    const terminal = desk.type('run');

    await terminal.shows('! gate');
    await terminal.shows('Keep the label: migrate');
    terminal.press(KEYS.down + KEYS.enter);
    await terminal.shows('✔ gate');
    await terminal.agree('Migrate?');

    const { exitCode, text } = await terminal.ended();
    expect([exitCode, desk.site().method()], text).toEqual([0, 'annotation+label']);
  });

  it('waits for a commit until Ctrl-C, and gives that handover no tick', async () => {
    const manifests = [configMap('argocd/argocd-cm', { [METHOD]: 'label' })];
    const desk = deskAt(shop((argo) => addApp(argo, 'argo', { manifests })));

    const terminal = desk.type('run', '--yes');
    await terminal.shows('waiting for the commit');
    terminal.press(KEYS.ctrlC);
    const { exitCode, text } = await terminal.ended();

    expect(exitCode, text).toBe(2);
    expect(text).toMatch(/Merge now[^]*… handover[^]*Do not merge it until a run is waiting again/);
    expect(text).not.toMatch(/✔ handover|! (flip|handover)/);
    expect(await desk.report()).toContain('| `handover` | waiting |');
  });

  it('waits for a write after one Ctrl-C, stops at once after a second, and leaves a record', async () => {
    const desk = deskAt(shop(), { STUCK_AT: 'argocd-cm' });
    const terminal = desk.type('run', '--yes', '-o', 'json');

    await terminal.shows('The write is stuck.');
    terminal.press(KEYS.ctrlC);
    // Two signals that come closer together than this count as one.
    const ended = terminal.ended();
    while (!(await Promise.race([ended, sleep(400)]))) terminal.press(KEYS.ctrlC);

    expect(await ended).toMatchObject({ exitCode: 130, text: expect.stringContaining('Stopping at once') });
    expect(await desk.report()).toMatch(/\| 1 run: flip \| unconfirmed \| .*argocd-cm/);
  });
});

it.skipIf(!hasPty).each(['audit', 'run --yes'])(
  'ends `%s` with one screen of 100 by 35, and names a file with the rest',
  async (line) => {
    const site = shop((argo) => {
      addApp(argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })] });
      for (let number = 0; number < 8; number++) {
        const name = `web-${number}`;
        const selector = { matchLabels: { [LABEL_KEY]: name } };
        const monitor = manifest('monitoring.coreos.com/v1', 'ServiceMonitor', `${name}/web`, { spec: { selector } });
        addApp(argo, name, {
          manifests: [manifest('v1', 'Service', `${name}/web`), monitor],
          helm: true,
          spec: SELF_HEAL,
        });
      }
    });

    const { exitCode, text } = await deskAt(site)
      .typeOnSmall(...line.split(' '))
      .ended();

    const screen = text.trimEnd().split(/\r?\n/).slice(-34);
    const whole = readFileSync(
      screen.find((one) => one.endsWith('last-output.txt')),
      'utf8',
    );
    const start = screen.findIndex((one) => one.startsWith('blocker selector-breaks'));
    expect([exitCode, start >= 0], text).toEqual([2, true]);
    expect(screen.slice(start).filter(({ length }) => length > 100)).toEqual([]);
    const count = (pattern) => screen.filter((one) => pattern.test(one)).length;
    expect([count(/^ +Fix\b.*:/), count(/^Next:/)]).toEqual([count(/^(blocker|warning) /), 1]);
    // This warning can stop the next run, so it must not wait until the blocker is gone.
    if (line === 'audit') expect(screen.join(' ')).toMatch(/audit --probe[^]*Next: .*--to annotation\+label/);
    const ways = screen.filter((one) => /^ +Or: /.test(one));
    expect([ways.length, screen.join(' ')]).toEqual([2, expect.stringContaining('repeat this command')]);
    expect(whole).toMatch(/Commit 3 of 3[^]*ServiceMonitor\/web-7\/web/);
  },
);

it.skipIf(!hasPty)('keeps every kind of warning on the screen at the question of a run', async () => {
  const site = shop((argo) => {
    addApp(argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })] });
    for (let number = 0; number < 4; number++) {
      const name = `web-${number}`;
      const rules = configMap(`${name}/rules`, { query: `up{${LABEL_KEY}="${name}"}` });
      addApp(argo, name, { manifests: [rules], helm: true, spec: SELF_HEAL });
    }
  });
  const terminal = deskAt(site).typeOnSmall('run');

  await terminal.asks('Migrate?');
  terminal.press(KEYS.ctrlC);

  const [before] = (await terminal.ended()).text.split('Migrate?');
  const screen = before.split(/\r?\n/).slice(-31).join('\n');
  for (const code of ['settings-owned', 'key-mentioned', 'may-render-at-random'])
    expect(screen, before).toContain(code);
});
