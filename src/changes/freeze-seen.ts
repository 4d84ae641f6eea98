import { finding } from '../findings/catalogue.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';

// The controller watches Applications, AppProjects and argocd-cm separately. After an outage of the API server each
// watch comes back in its own time, so the controller can answer refreshes and see the flip, and still not see the
// freeze. Nothing that it writes shows which windows it has seen.

/** A watch pauses for up to a minute before it tries again, and once more if it then has to list anew. */
const RECONNECTS_WITHIN_MS = 120_000;

/** If this invocation has just seen Argo CD's cluster go away, waits until the controller must be watching it again. */
export async function awaitReconnection({ session, context }: ControlPlane): Promise<void> {
  const { clock } = session.ports;
  const left = (): number =>
    (session.recoveredAt.get(context) ?? -Infinity) + Math.min(RECONNECTS_WITHIN_MS, session.timeoutMs) - clock.now();
  while (left() > 0) {
    const doing = `waiting for Argo CD to reconnect to its API server, for ${Math.ceil(left() / 1000)} s`;
    session.ui.detail(doing);
    session.progress.begin(doing);
    await clock.sleep(left(), session.signal);
  }
}

/** Reports an auto-sync that began between two readings of an app, both of them taken under its freeze. */
export function reportIgnoredFreeze(record: RunRecord, before: App, after: App): void {
  if (after.autoSync === undefined || after.autoSync === before.autoSync || before.busy) return;
  const message = `Argo CD began an automatic sync of ${after.name}, although its project was frozen.`;
  record.replace('freeze-ignored', after.name, [finding('freeze-ignored', message, { app: after.name })]);
}
