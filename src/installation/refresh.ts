import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import { RetrackError, tolerate } from '../common/errors.ts';
import { listNames } from '../common/text.ts';
import type { App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { REFRESH } from '../tracking/id.ts';
import { appTarget, byName } from './apps.ts';
import type { ControlPlane } from './control-plane.ts';

export function requestRefresh(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  return annotate(controlPlane, apps, 'normal');
}

/**
 * Asks again where an earlier request may still be on the app. The controller can drop a request, if it arrives just
 * as a refresh ends or if the answer cannot be written, and then looks again only when the app changes. Writing the
 * same value is no change, and Argo CD reads any value but `hard` as `normal`.
 */
export function repeatRefresh(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  return annotate(controlPlane, apps, `again-${Math.round(controlPlane.session.now())}`);
}

async function annotate(controlPlane: ControlPlane, apps: App[], value: string): Promise<void> {
  const { session } = controlPlane;
  const request = { metadata: { annotations: { [REFRESH]: value } } };
  const ask = (app: App) => controlPlane.kube.patch(appTarget(app), request, { metadataOnly: true });
  await session.map(apps, (app) => session.retryOnConflict(() => ask(app)).catch(tolerate('missing')));
}

/** Up to this many apps are asked about one by one, which is cheaper than a list of a whole fleet. */
const MOST_GETS = 32;
/** After this long with no answer at all, and after each doubling of it, so many of the requests are repeated. */
const REPEAT = { afterMs: 3000, most: 50 };

export interface Patience {
  /** How long to wait with no answer at all, if not for `--timeout`. */
  silenceMs?: number;
  /** Work that must not wait for the controller. It is called before each look. */
  meanwhile?: () => Promise<void>;
}

/**
 * Has the controller compare these apps again, and waits until it has. Thousands of apps take longer than any one
 * timeout, so it gives up only when none has been answered for that long. Resolves with those that it never got to.
 */
export async function refreshApps(controlPlane: ControlPlane, apps: App[], patience: Patience = {}): Promise<App[]> {
  const { session } = controlPlane;
  const waiting = byName(apps.filter((app) => !app.paused && !app.deleting));
  await requestRefresh(controlPlane, [...waiting.values()]);
  while (waiting.size > 0) {
    const answered = await someRefreshed(controlPlane, waiting, patience);
    if (!answered) break;
    for (const { name } of answered) waiting.delete(name);
    // Asking again at once would spend on lists what the controller needs for its work.
    if (waiting.size > 0) await session.sleep(Math.min(150 + waiting.size * 4, 5000));
  }
  return [...waiting.values()];
}

export function controllerSilent(apps: App[]): RetrackError {
  return new RetrackError(
    `The controller did not refresh ${listNames(apps)} in time.`,
    'Check that argocd-application-controller is running, or raise --timeout. Then resume.',
  );
}

function someRefreshed(
  controlPlane: ControlPlane,
  apps: Map<string, App>,
  { silenceMs, meanwhile }: Patience,
): Promise<App[] | undefined> {
  const { session } = controlPlane;
  const began = session.now();
  let repeats = 0;
  return session.poll(async () => {
    await meanwhile?.();
    const pending = await awaitingRefresh(controlPlane, apps);
    const all = [...apps.values()];
    const done = all.filter(({ name }) => !pending.has(name));
    if (done.length > 0) return done;
    if (session.now() - began >= REPEAT.afterMs * 2 ** repeats) {
      const first = (repeats++ % Math.ceil(all.length / REPEAT.most)) * REPEAT.most;
      await repeatRefresh(controlPlane, all.slice(first, first + REPEAT.most));
    }
    return undefined;
  }, silenceMs);
}

async function awaitingRefresh(controlPlane: ControlPlane, apps: Map<string, App>): Promise<Set<string>> {
  const pending = new Set<string>();
  const note = ({ metadata }: Pick<Application, 'metadata'>): void => {
    if (metadata.annotations?.[REFRESH]) pending.add(`${metadata.namespace}/${metadata.name}`);
  };
  if (apps.size > MOST_GETS) await visitAll(controlPlane.kube, APPLICATION, { metadataOnly: true }, note);
  else {
    await controlPlane.session.map([...apps.values()], async (app) => {
      const application = await controlPlane.kube.get(appTarget(app), { metadataOnly: true });
      if (application) note(application);
    });
  }
  return pending;
}
