import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { split } from 'shlex';
import { onTestFinished, vi } from 'vitest';
import { saveLastResult } from '../../src/cli/last-result.ts';
import { buildProgram } from '../../src/cli/program.ts';
import { aimResult, printer } from '../../src/cli/suggested-commands.ts';
import { Terminal } from '../../src/cli/terminal.ts';
import { bareResult } from '../../src/machine/result/conclude.ts';
import { defaultFolder, fileStore } from '../../src/state/store.ts';
import { quietUi } from '../memory/harness.ts';

const reached = vi.hoisted(() => ({ ports: undefined }));
vi.mock('../../src/cluster/live.ts', () => ({ livePorts: () => ({ ...reached.ports, close: async () => {} }) }));

const STARTED_IN = process.cwd();

/** The words that a shell makes of a printed command. */
export const wordsOf = split;

/** What the real parser makes of a printed command. It throws at one that it refuses. */
export async function parse(line) {
  const [program, ...words] = wordsOf(line);
  if (program !== 'argocd-retrack') throw new Error(`Not a command of ours: ${line}`);
  let parsed;
  await buildProgram(async (command, action, args, flags) => {
    parsed = { command, action, args, flags };
  }).parseAsync(words, { from: 'user' });
  return parsed;
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'operator-'));
  onTestFinished(() => {
    process.chdir(STARTED_IN);
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true, force: true });
  });
  return folder;
}

/** Someone with no terminal, who types commands of the real CLI at an installation in memory. */
export function operatorAt(site, home = scratchFolder()) {
  return {
    site,
    home,

    /**
     * - `intercept`, `signal`: as for `site.perform`.
     * - `answer(question)`: answers in the place of the terminal.
     *
     * The result also has what was `said` while the command ran, and the `closing` text that follows that.
     */
    async type(
      line,
      { intercept = undefined, signal = new AbortController().signal, answer = undefined, cwd = home } = {},
    ) {
      process.chdir(cwd);
      // Typing takes a moment, and only a wait moves the clock.
      await site.ports.clock.sleep(1000, new AbortController().signal);
      const { command, action, args, flags } = await parse(line);
      const said = [];
      const terminal = Object.assign(new Terminal(flags, signal), { say: (lines) => said.push(...lines) });
      if (answer) terminal.ask = quietUi(answer).ask;
      reached.ports = intercept ? withIntercept(site.ports, intercept) : site.ports;
      vi.stubEnv('XDG_STATE_HOME', home);
      const result = await action({ command, args, flags, terminal, signal, print: printer(flags, false) }).catch(
        (error) => bareResult(command, 'error', error),
      );
      site.argo.refreshAll();
      const aimed = aimResult(result ?? bareResult(command, 'ok'), flags);
      const before = said.splice(0).join('\n');
      terminal.show(aimed);
      return { ...aimed, said: before, closing: said.join('\n') };
    },

    /** Takes over the checkpoint and the result that `site.perform` has left. */
    inherit(result) {
      const checkpoint = site.store.load();
      if (!checkpoint) return this;
      vi.stubEnv('XDG_STATE_HOME', home);
      fileStore(defaultFolder(checkpoint.identity)).save(checkpoint, true);
      saveLastResult(defaultFolder(checkpoint.identity), { ...result, steps: checkpoint.steps });
      return this;
    },

    /** Returns a function that gives an operator at a copy of this moment. Each such copy ends the one before. */
    moment() {
      const [copy, files] = [site.clone(), scratchFolder()];
      cpSync(home, files, { recursive: true });
      return () => {
        rmSync(join(home, 'argocd-retrack'), { recursive: true, force: true });
        cpSync(files, home, { recursive: true });
        return operatorAt(copy.clone(), home);
      };
    },
  };
}

function withIntercept(ports, intercept) {
  const wrap = (port) =>
    new Proxy(port, {
      get: (target, name) =>
        typeof target[name] === 'function'
          ? async (...args) => intercept({ name, args }, () => target[name](...args))
          : target[name],
    });
  return { ...ports, kube: (context) => wrap(ports.kube(context)), argo: (...where) => wrap(ports.argo(...where)) };
}
