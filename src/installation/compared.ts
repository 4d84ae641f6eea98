import { RetrackError } from '../common/errors.ts';
import type { Reading } from '../common/reading.ts';
import { batchesOf } from '../common/values.ts';
import type { App } from '../tracking/app.ts';
import { renderFailureOf } from '../tracking/application.ts';
import { fitsMethod } from '../tracking/ladder.ts';
import { readApplication, toApp } from './apps.ts';
import { refreshSettings, sharedDeadline, type Installation, type Rendered } from './installation.ts';
import type { Stock } from './inventory/inventory.ts';
import { readOrRefillManifests } from './manifest-cache.ts';
import { awaitRepoServer, refreshApps } from './refresh.ts';

/** A change of method renders every app at once, so a render that worked before may fail for a moment. */
const RENDER_TRIES = 3;

/** The controller lists a cluster again ten seconds after a failure, and the listing itself takes time. */
const OUTAGE_PATIENCE_MS = 30_000;

export interface ComparedApp {
  app: App;
  rendered: Reading<Rendered>;
  /** Its manifests have marks that only the present method gives. */
  proves: boolean;
}

/**
 * An app that was just refreshed, as the controller has compared it under the present method, or why it has not. The
 * controller watches argocd-cm and Applications separately, so a refresh can still use the old method, and an app may
 * need another.
 */
export async function readAsCompared(
  stock: Stock,
  listed: App,
  meanwhile?: () => Promise<void>,
): Promise<ComparedApp | 'deleted' | 'unrendered' | 'out-of-reach' | 'moved'> {
  const { installation, inventory } = stock;
  const { session, settings } = installation;
  let app = listed;
  let looks = 0;
  let failures = 0;
  let outage: { key: string; deadline: number } | undefined;
  // A poll that runs out is an error, so the wait for an outage has to end well before `--timeout`.
  const patienceMs = Math.min(OUTAGE_PATIENCE_MS, session.timeoutMs / 2);

  const result = await session.poll(async () => {
    if (looks++ > 0) {
      await meanwhile?.();
      if ((await refreshSettings(installation)).method !== settings.method) return 'moved' as const;
      if ((await refreshApps(installation, [app])).length > 0) return undefined;
    }
    const application = await readApplication(installation, app);
    if (!application) return 'deleted' as const;
    app = toApp(installation, application);
    if (!app.compared) {
      const failure = renderFailureOf(application);
      if (failure === 'repo-server') await awaitRepoServer(installation, [app], inventory.apps);
      if (failure === 'cluster' || (failure === 'out-of-reach' && listed.compared)) {
        const key = `${failure} ${app.cluster}`;
        outage ??= { key, deadline: sharedDeadline(installation, key, patienceMs) };
        if (session.now() < outage.deadline) return undefined;
      }
      if (listed.compared && ++failures < RENDER_TRIES) return undefined;
      return failure === 'content' ? ('unrendered' as const) : ('out-of-reach' as const);
    }
    if (outage) installation.deadlines.delete(outage.key);

    const rendered = await readOrRefillManifests(stock, app);
    if (rendered.is !== 'known') return { app, rendered, proves: false };
    const fit = fitsMethod(app, rendered.value.values(), settings);
    return fit === 'no' ? undefined : { app, rendered, proves: fit === 'surely' };
  });
  if (result) return result;
  throw new RetrackError(
    `The controller still compares ${app.name} under the old method.`,
    'Check that it is running, and that argocd-cm has the label app.kubernetes.io/part-of=argocd. Then resume.',
  );
}

/**
 * Refreshes a few apps at a time, so that nobody's deploy has to queue behind a whole fleet, and has those that were
 * answered taken while the next are compared. It gives up on a cluster that answers none, and resolves with their number.
 */
export async function refreshInBatches(
  installation: Installation,
  apps: App[],
  take: (batch: App[]) => Promise<void>,
  meanwhile: () => Promise<void>,
): Promise<number> {
  const { session, silentClusters } = installation;
  const refresh = async (batch: App[]): Promise<App[]> => {
    const asked = batch.filter(({ cluster }) => !silentClusters.has(cluster));
    const silent = await refreshApps(installation, asked, { meanwhile });
    const answered = asked.filter((app) => !silent.includes(app));
    for (const { cluster } of silent) if (!answered.some((app) => app.cluster === cluster)) silentClusters.add(cluster);
    return answered;
  };
  let [ready, taken]: [App[], number] = [[], 0];
  for (const batch of [...batchesOf(apps, session.concurrency), []]) {
    // Both have to end before an error goes on, or one would write behind the back of the steps that follow.
    const [refreshed, done] = await Promise.allSettled([refresh(batch), ready.length > 0 && take(ready)]);
    if (done.status === 'rejected') throw done.reason;
    if (refreshed.status === 'rejected') throw refreshed.reason;
    session.progress.begin('apps read', apps.length);
    session.progress.advance((taken += ready.length));
    ready = refreshed.value;
  }
  return taken;
}
