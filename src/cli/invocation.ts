import { readPlan } from '../approval/plan-file.ts';
import { livePorts, type LiveOptions } from '../cluster/live.ts';
import { scannedAtOnce } from '../cluster/proxy-pool.ts';
import { Session, type Surroundings } from '../installation/session.ts';
import { underPlan, type Print, type RunOptions } from '../state/options/run-options.ts';
import { DEFAULTS, type Flags } from '../state/options/table.ts';
import type { Result } from '../state/output.ts';
import { defaultFolder, fileStore } from '../state/store.ts';
import type { Terminal } from './terminal.ts';

export interface Invocation {
  command: string;
  args: string[];
  flags: Flags;
  terminal: Terminal;
  signal: AbortSignal;
  /** Spells out a suggested command for this operator. */
  print: Print;
}

/** Resolves with the result to print, or with nothing if it has printed its own text. */
export type Action = (invocation: Invocation) => Promise<Result | undefined>;

/** Lends a session on the real installation, and ends its child processes afterwards. */
export async function withSession<T>(
  { flags, terminal, signal }: Invocation,
  intent: RunOptions['intent'],
  access: LiveOptions['access'],
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const options = runOptions(intent, flags);
  const { kubeconfig, core = false, timeoutMs, concurrency } = options;
  // A run keeps more, because it works on that many clusters at a time, and a start would slow its keeping up.
  const mostProxies = Math.max(scannedAtOnce(concurrency), access === 'read' || intent === 'audit' ? 0 : concurrency);
  const ports = livePorts({ kubeconfig, core, timeoutMs, access, mostProxies });
  const openStore: Surroundings['openStore'] = (identity) => fileStore(flags.stateDir ?? defaultFolder(identity));
  try {
    return await work(new Session(options, { ports, ui: terminal, signal, openStore }));
  } finally {
    await ports.close();
  }
}

export function runOptions(intent: RunOptions['intent'], flags: Flags): RunOptions {
  const given = { ...DEFAULTS, ...flags, intent };
  return flags.planFile === undefined ? given : underPlan(given, readPlan(flags.planFile));
}
