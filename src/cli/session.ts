import { type LiveOptions, livePorts } from '../cluster/live.ts';
import { Session } from '../session/session.ts';
import type { RunOptions } from '../state/options.ts';
import { defaultFolder, fileStore } from '../state/store.ts';
import { runOptions } from './flags.ts';
import type { Invocation } from './invocation.ts';

const FEWEST_PROXIES = 8;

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
    // With fewer, the clusters that are worked on side by side would end one another's proxies.
    mostProxies: Math.max(options.concurrency, FEWEST_PROXIES),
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
