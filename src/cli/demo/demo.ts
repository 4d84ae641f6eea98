import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readIfPresent } from '../../common/files.ts';
import { Session } from '../../installation/session.ts';
import { UNSEEN, type Ui } from '../../installation/ui.ts';
import { execute } from '../../machine/execute.ts';
import { conclude } from '../../machine/result/conclude.ts';
import { memoryPorts, stopwatch } from '../../rehearsal/memory.ts';
import { World, type WorldState } from '../../rehearsal/world.ts';
import { isUnfinished } from '../../state/checkpoint.ts';
import type { RunOptions } from '../../state/options/run-options.ts';
import type { Result } from '../../state/output.ts';
import { fileStore, saveFile, stateRoot, type Store } from '../../state/store.ts';
import { runOptions, type Action } from '../invocation.ts';
import { DEMO_FOLDER, saveLastResult } from '../last-result.ts';
import { printer } from '../suggested-commands.ts';
import { exampleWorld, pinPassword, repairMonitor } from './example.ts';

const WORLD_FILE = 'example.json';
/** At a terminal each call takes a moment, so that there is something to watch and to interrupt. */
const CALL_MS = 12;

/** An operator's whole day on the example: audit, repair the blockers, run. */
export const demo: Action = async ({ command, flags, terminal, signal }) => {
  const folder = join(flags.stateDir ?? stateRoot(), DEMO_FOLDER);
  const print = printer({ output: flags.output, stateDir: flags.stateDir }, true);
  if (!terminal.canAsk) flags.yes = true;
  const saved = savedWorld(folder);
  if (!saved) forget(folder);
  const world = saved ?? exampleWorld();
  const ports = memoryPorts(world, { pause: terminal.canAsk ? () => sleep(CALL_MS) : undefined, elapsed: stopwatch() });
  const keep = (): void => saveFile(folder, WORLD_FILE, JSON.stringify(world.toState()));
  // The example is saved with each checkpoint, as a real cluster would outlive the process.
  const openStore = (): Store => {
    const store = fileStore(folder);
    return { ...store, save: (...what) => (keep(), store.save(...what)) };
  };
  const begin = (intent: RunOptions['intent'], ui: Ui = terminal): Session =>
    new Session(runOptions(intent, { ...flags, probe: intent === 'audit' }), { ports, ui, signal, openStore });
  const carryOut = async (session: Session, mode: 'audit' | 'migrate'): Promise<Result> => {
    const execution = await execute(session, { mode });
    const result = conclude(command, execution);
    execution.log?.save(result);
    return result;
  };
  const narrate = (text: string): void => terminal.say(['', `» ${text}`]);

  if (saved) narrate('The demo was interrupted, and goes on from its checkpoint.');
  else {
    narrate('This example lives in memory; no cluster is touched. First: argocd-retrack audit --probe');
    const audit = await carryOut(begin('audit', UNSEEN), 'audit');
    terminal.show({
      ...audit,
      findings: audit.findings.filter(({ severity }) => severity === 'blocker'),
      apps: [],
      objects: [],
      next: [],
    });
    repairMonitor(ports.controller);
    pinPassword(ports.controller);
    narrate(
      'We make the ServiceMonitor select a label that Git declares, and pin the password in Git. Then: argocd-retrack run',
    );
  }
  const ran = await carryOut(begin('run'), 'migrate');
  if (ran.stoppedAt !== 'done') return { ...ran, next: [print({ command: 'demo' })] };

  const next = [{ command: 'report', args: ['demo.html'], flags: { stateDir: folder } }, { command: 'audit' }];
  const result = { ...ran, next: next.map(print) };
  saveLastResult(folder, result);
  return result;
};

/** Removes what an earlier demo has left, which `report` would take for part of this one. */
function forget(folder: string): void {
  const isOurs = (name: string): boolean =>
    name === WORLD_FILE || /^(checkpoint|journal-.+|invocation-.+)\.jsonl?$/.test(name);
  for (const name of existsSync(folder) ? readdirSync(folder).filter(isOurs) : []) rmSync(join(folder, name));
}

/** The example as an interrupted demo left it. Nothing of value is in it, so if it cannot be read the demo starts afresh. */
function savedWorld(folder: string): World | undefined {
  try {
    const checkpoint = fileStore(folder).load();
    const bytes = readIfPresent(join(folder, WORLD_FILE), 'example');
    return checkpoint && isUnfinished(checkpoint) && bytes
      ? new World(JSON.parse(bytes.toString()) as WorldState)
      : undefined;
  } catch {
    return undefined;
  }
}
