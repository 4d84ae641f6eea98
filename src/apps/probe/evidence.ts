import type { Finding } from '../../findings/finding.ts';
import type { ControlPlane } from '../../installation/control-plane.ts';
import type { ServerVersion } from '../../installation/server-version.ts';
import { mayDiffOnServer, settingsOf } from '../../installation/workloads.ts';
import type { App } from '../../tracking/app.ts';
import { mayHaveServerSideDiff } from '../../tracking/apply.ts';
import { parseDuration } from '../../tracking/windows.ts';
import { finding } from '../codes.ts';

const USUAL_EXPIRY_MS = 24 * 3_600_000;
/** Time for a periodic refresh after the expiry, which is the comparison that takes no diff from a cache. */
const MARGIN_MS = 3_600_000;

export function mayBeRandom({ name, renderDoubt }: App): Finding {
  const message = renderDoubt?.healedSecret
    ? `${name} last synced itself to heal the Secret ${renderDoubt.healedSecret}, as a chart with a random password keeps doing.`
    : `${name} has auto-sync, and nothing shows that it renders the same each time.`;
  return finding('may-render-at-random', message, { app: name });
}

/** The apps that can sync by themselves, and that have not been seen to render the same twice. */
export async function unsettledApps(installation: ControlPlane & ServerVersion, apps: App[]): Promise<App[]> {
  const doubted = apps.filter((app) => app.automated && !app.deleting && app.renderDoubt);
  // A server-side diff is taken from a cache for as long as the live object stays as it is, whatever is rendered.
  const outlasts = (app: App, ms: number): boolean =>
    !mayHaveServerSideDiff(app, installation) && (app.renderDoubt?.syncedForMs ?? 0) > ms + MARGIN_MS;
  if (!doubted.some((app) => outlasts(app, USUAL_EXPIRY_MS))) return doubted;
  const lifetime = await renderLifetimeMs(installation);
  return doubted.filter((app) => !outlasts(app, lifetime));
}

/**
 * After how long an app has surely been rendered and diffed again, because its manifests have left the cache. There is
 * no such time where the controller diffs on the server, or where the settings of either component cannot be seen.
 */
async function renderLifetimeMs(controlPlane: ControlPlane): Promise<number> {
  const [diffsOnServer, expiries] = await Promise.all([
    mayDiffOnServer(controlPlane),
    settingsOf(controlPlane, 'repo-server', '--repo-cache-expiration', 'ARGOCD_REPO_CACHE_EXPIRATION'),
  ]);
  if (diffsOnServer !== false || expiries.length === 0) return Infinity;
  const lifetimes = expiries.map((value) => (value === '' ? 0 : parseDuration(value ?? '') || Infinity));
  // A shorter expiry may have been set only just now, so the usual one is the least that counts. Zero means no end.
  return Math.max(USUAL_EXPIRY_MS, ...lifetimes);
}
