import { type LiveOptions, livePorts } from '../cluster/live.ts';
import { scannedAtOnce } from '../cluster/proxy-pool.ts';
import { Session } from '../session/session.ts';
import type { RunOptions } from '../state/options.ts';
import { defaultFolder, fileStore } from '../state/store.ts';
import { runOptions } from './flags.ts';
import type { Invocation } from './invocation.ts';

/** Lends a session on the real installation, and ends its child processes afterwards. */
export async function withSession<T>(
  { flags, terminal, signal }: Invocation,
  intent: RunOptions['intent'],
  access: LiveOptions['access'],
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const options = runOptions(intent, flags);
  const ports = livePorts({
    kubeconfig: flags.kubeconfig,
    core: Boolean(flags.core),
    timeoutMs: options.timeoutMs,
    access,
    // A run keeps more, because it works on that many clusters at a time, and a start would lengthen the freeze.
    mostProxies: Math.max(scannedAtOnce(options.concurrency), access === 'read' ? 0 : options.concurrency),
  });
  try {
    return await work(
      new Session(options, {
        ports,
        ui: terminal,
        signal,
        openStore: (identity) => fileStore(flags.stateDir ?? defaultFolder(identity)),
      }),
    );
  } finally {
    await ports.close();
  }
}
