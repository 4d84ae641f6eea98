import { visitAll } from '../cluster/paging.ts';
import { APPLICATION } from '../cluster/ports.ts';
import { hasFault, RetrackError } from '../common/errors.ts';
import { listSome } from '../common/text.ts';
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
  return annotate(controlPlane, apps, `again-${Math.round(controlPlane.session.ports.clock.now())}`);
}

async function annotate(controlPlane: ControlPlane, apps: App[], value: string): Promise<void> {
  const { session } = controlPlane;
  const request = { metadata: { annotations: { [REFRESH]: value } } };
  await session.forEach(apps, async (app) => {
    try {
      await session.retryOnConflict(() => controlPlane.kube.patch(appTarget(app), request, { metadataOnly: true }));
    } catch (error) {
      if (!hasFault(error, 'missing')) throw error;
    }
  });
}

/** How long apps are waited for once the controller has been seen to work on others. */
const STRAGGLER_MS = 10_000;
/** After this long with no answer at all, and after each doubling of it, so many of the requests are repeated. */
const REPEAT = { afterMs: 3000, most: 50 };

export interface Patience {
  /** Gives up early on apps that stay silent while the controller answers for others, as under a dead shard. */
  leavesStragglers?: boolean;
  /** Apps for which the controller has answered a moment ago. */
  witnesses?: Iterable<App>;
  /** How long to wait with no answer at all, if not for `--timeout`. */
  silenceMs?: number;
}

/**
 * Yields the apps whose refresh the controller has answered, a few at a time, and takes them out of `waiting`. The
 * caller may put one back. Thousands of apps take longer than any one timeout, so it ends early only when none has
 * been answered for that long.
 */
export async function* answeredRefreshes(
  controlPlane: ControlPlane,
  waiting: Map<string, App>,
  { leavesStragglers, witnesses = [], silenceMs = controlPlane.session.timeoutMs }: Patience = {},
): AsyncGenerator<App[]> {
  const { session } = controlPlane;
  // Each cluster may have a shard of its own, and any of them can die after it has answered.
  const latest = new Map([...witnesses].map((app) => [app.cluster, app]));
  while (waiting.size > 0) {
    const others = leavesStragglers ? [...latest.values()].filter(({ name }) => !waiting.has(name)) : [];
    const answered = await (others.length > 0
      ? refreshedUnlessStraggling(controlPlane, waiting, others, silenceMs)
      : someRefreshed(controlPlane, waiting, silenceMs));
    if (!answered) return;
    for (const app of answered) {
      waiting.delete(app.name);
      latest.set(app.cluster, app);
    }
    yield answered;
    // Asking again at once would spend on lists what the controller needs for its work.
    if (waiting.size > 0) await session.ports.clock.sleep(Math.min(150 + waiting.size * 4, 5000), session.signal);
  }
}

/**
 * Waits for any of these apps, and gives up once the controller answers for a witness and not for them. While the
 * witnesses are silent too, the whole controller is away and no app is to blame, so they are asked again and again.
 */
async function refreshedUnlessStraggling(
  controlPlane: ControlPlane,
  waiting: Map<string, App>,
  witnesses: App[],
  silenceMs: number,
): Promise<App[] | undefined> {
  const { ports, timeoutMs } = controlPlane.session;
  const briefly = Math.min(STRAGGLER_MS, timeoutMs);
  const deadline = ports.clock.now() + silenceMs;
  for (let round = 0; ports.clock.now() < deadline; round++) {
    const limitMs = Math.min(briefly * 2 ** round, deadline - ports.clock.now());
    const answered = await someRefreshed(controlPlane, waiting, limitMs);
    if (answered) return answered;
    // A controller that has only just come back has had no time for the apps yet.
    if (await answers(controlPlane, witnesses, briefly)) {
      return someRefreshed(controlPlane, waiting, round > 0 ? briefly : 0);
    }
  }
  return someRefreshed(controlPlane, waiting, 0);
}

/** Has the controller compare these apps again, and waits until it has. Resolves with those that it never got to. */
export async function refreshApps(controlPlane: ControlPlane, apps: App[], patience?: Patience): Promise<App[]> {
  const waiting = byName(apps.filter((app) => !app.paused && !app.deleting));
  await requestRefresh(controlPlane, [...waiting.values()]);
  const rounds = answeredRefreshes(controlPlane, waiting, patience);
  while (!(await rounds.next()).done);
  return [...waiting.values()];
}

/** Proves that the controller is at work, by having it refresh any of these apps. */
export async function requireController(controlPlane: ControlPlane, apps: App[]): Promise<void> {
  if (apps.length > 0 && !(await answers(controlPlane, apps, controlPlane.session.timeoutMs))) {
    throw controllerSilent(apps);
  }
}

async function answers(controlPlane: ControlPlane, apps: App[], limitMs: number): Promise<boolean> {
  await requestRefresh(controlPlane, apps);
  return (await someRefreshed(controlPlane, byName(apps), limitMs)) !== undefined;
}

export function controllerSilent(apps: App[]): RetrackError {
  return new RetrackError(
    `The controller did not refresh ${listSome(apps.map(({ name }) => name))} in time.`,
    'Check that argocd-application-controller is running, or raise --timeout. Then resume.',
  );
}

function someRefreshed(
  controlPlane: ControlPlane,
  apps: Map<string, App>,
  limitMs: number,
): Promise<App[] | undefined> {
  const { session } = controlPlane;
  const { clock } = session.ports;
  const began = clock.now();
  let repeats = 0;
  return session.poll(async () => {
    const pending = await awaitingRefresh(controlPlane, apps);
    const all = [...apps.values()];
    const done = all.filter(({ name }) => !pending.has(name));
    if (done.length > 0) return done;
    if (clock.now() - began >= REPEAT.afterMs * 2 ** repeats) {
      const first = (repeats++ % Math.ceil(all.length / REPEAT.most)) * REPEAT.most;
      await repeatRefresh(controlPlane, all.slice(first, first + REPEAT.most));
    }
    return undefined;
  }, limitMs);
}

async function awaitingRefresh(controlPlane: ControlPlane, apps: Map<string, App>): Promise<Set<string>> {
  const pending = new Set<string>();
  const note = ({ metadata }: Pick<Application, 'metadata'>): void => {
    if (metadata.annotations?.[REFRESH]) pending.add(`${metadata.namespace}/${metadata.name}`);
  };
  if (apps.size > 5) await visitAll(controlPlane.kube, APPLICATION, { metadataOnly: true }, note);
  else {
    await controlPlane.session.forEach([...apps.values()], async (app) => {
      const application = await controlPlane.kube.get(appTarget(app), { metadataOnly: true });
      if (application) note(application);
    });
  }
  return pending;
}
