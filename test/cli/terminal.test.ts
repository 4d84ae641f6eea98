import { describe, expect, it } from 'vitest';
import { atTerminal, hasPty, KEYS } from './pty.ts';
import { sandbox } from './sandbox.ts';

const [HIDE_CURSOR, SHOW_CURSOR] = ['\x1b[?25l', '\x1b[?25h'];
const leavesCursor = (raw) => raw.includes(HIDE_CURSOR) && raw.lastIndexOf(SHOW_CURSOR) > raw.lastIndexOf(HIDE_CURSOR);

describe.skipIf(!hasPty)('at a terminal', () => {
  it('draws each step, and migrates once the operator has said yes', async () => {
    const terminal = atTerminal(['demo'], sandbox());

    await terminal.agree('Migrate?');

    const { exitCode, text, raw } = await terminal.ended();
    expect(exitCode, text).toBe(0);
    expect(text).toMatch(/✔ flip +label → annotation/);
    expect(text).not.toContain('[flip] started');
    expect(text).toContain('19 of 19 tracked objects migrated');
    expect(text).not.toContain('--yes');
    expect(leavesCursor(raw)).toBe(true);
  });

  it.each([
    ['Enter', KEYS.enter, 2, 'not confirmed. Nothing was written.'],
    ['Ctrl-C', KEYS.ctrlC, 130, 'Interrupted after gate. Nothing was written.'],
  ])('writes nothing after %s at the gate', async (_name, key, code, summary) => {
    const terminal = atTerminal(['demo'], sandbox());

    await terminal.asks('Migrate?');
    terminal.press(key);

    const { exitCode, text, raw } = await terminal.ended();
    expect([exitCode, leavesCursor(raw)], text).toEqual([code, true]);
    expect(text).toContain(summary);
    expect(text).not.toContain('✔ stamp');
  });

  it('winds down after Ctrl-C in a drawn step, and goes on from there', async () => {
    const box = sandbox();
    const first = atTerminal(['demo', '--yes'], box);

    await first.shows('✔ stamp');
    first.press(KEYS.ctrlC);

    const { exitCode, text, raw } = await first.ended();
    expect([exitCode, leavesCursor(raw)], text).toEqual([130, true]);
    expect(text).toMatch(/Interrupted in \S+\.\s+Next: argocd-retrack demo/);
    const second = await box.cli('demo');
    expect(second.stdout).toContain('goes on from its checkpoint');
    expect(second.exitCode).toBe(0);
  });
});
