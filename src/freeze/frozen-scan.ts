import { RetrackError } from '../common/errors.ts';
import { listSome, pluralise } from '../common/text.ts';
import { listApps, type AppList } from '../installation/apps.ts';
import type { Run } from '../installation/installation.ts';
import { refreshApps, requestRefresh } from '../installation/refresh.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { catchUp } from '../inventory/scan.ts';
import { keyOf } from '../kube/object.ts';
import { isAdopted, isHarmlessUnfrozen, markUntilSeen } from '../marks/marks.ts';
import { isBetweenFlipAndThaw } from '../state/phases.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import { hasTwoRenders, takeBaseline } from '../tracking/auto-sync.ts';
import type { Frozen } from './freeze.ts';
import type { Timed } from './timings.ts';

/**
 * Under the freeze, finds what was deployed or replaced since the stamp, and gives it its mark along with the objects
 * that could not have one earlier. Resolves with the number of patches.
 */
export async function catchUpFrozen(migration: Frozen): Promise<number> {
  const { installation, record, inventory, freeze } = migration;
  const { checkpoint } = record;
  // After the flip, failing for a running operation would only keep the fleet frozen, and a baseline would be too late.
  const flipped = isBetweenFlipAndThaw(checkpoint);
  const look = async (): Promise<void> => {
    await catchUp(migration, flipped ? undefined : await requireQuiet(migration));
    if (!flipped) checkpoint.baseline = { ...takeBaseline(inventory.apps), ...checkpoint.baseline };
    freeze.caughtUpAt = installation.session.ports.clock.now();
  };
  await look();
  // The operator has accepted that auto-sync may prune an orphan, so giving it back is no reason for a hold.
  for (const item of inventory.items.filter((candidate) => isAdopted(record, candidate))) {
    checkpoint.baseline?.[item.app?.name ?? '']?.outOfSync.push(keyOf(item.ref));
  }
  // An app that an approved plan lacks stops the flip, and is not written to.
  const due = (item: LiveObject): boolean =>
    flipped ||
    !item.app ||
    (record.isInFreezeScope(item.app) ? record.progress.isPlanned(item.app) : isHarmlessUnfrozen(migration, item));
  return markUntilSeen(migration, 'objects marked', { due, readBack: look, isFrozen: true });
}

/**
 * The baseline must come from the same sort of comparison as the one after the flip, which is a refresh, and not from
 * the one that the stamp has caused. A refresh could start a sync of an app with auto-sync, so that gets a hold instead.
 */
export async function refreshForBaseline({ installation, inventory }: Migration, timed: Timed): Promise<void> {
  const apps = inventory.apps.filter(
    (app) =>
      hasTwoRenders(app, installation.version) &&
      !app.automated &&
      app.syncStatus === 'OutOfSync' &&
      !timed.silentClusters.has(app.cluster),
  );
  await refreshApps(installation.controlPlane, apps, {
    leavesStragglers: true,
    witnesses: timed.answering.slice(0, 1),
  });
}

/** An operation on a cluster for which the controller does not answer applies nothing, and meets the freeze if it ever goes on. */
const isApplying = (record: RunRecord, silentClusters: Set<string>, app: App): boolean =>
  record.isInFreezeScope(app) && app.busy && !app.stalled && !app.paused && !silentClusters.has(app.cluster);

/** The apps once none is applying, or undefined if some still are at the limit. */
export function drain(
  { installation, record }: Run,
  silentClusters: Set<string>,
  limitMs: number,
): Promise<AppList | undefined> {
  const { session, controlPlane } = installation;
  const quiet = async (): Promise<AppList | undefined> => {
    const list = await listApps(controlPlane);
    const running = list.apps.filter((app) => isApplying(record, silentClusters, app)).length;
    if (running > 0) session.progress.begin(`waiting for ${pluralise(running, 'operation')}`);
    return running === 0 ? list : undefined;
  };
  return session.poll(quiet, limitMs);
}

/**
 * The controller looks at the windows only between the stages of an operation. Until it has reported one as blocked,
 * that one may still create objects behind our scan. It goes on after the thaw.
 */
async function requireQuiet({ installation, record, freeze }: Frozen): Promise<AppList> {
  const { session, controlPlane } = installation;
  const list = await listApps(controlPlane);
  const running = list.apps.filter((app) => isApplying(record, freeze.silentClusters, app));
  await requestRefresh(controlPlane, running);
  const quiet =
    running.length === 0 ? list : await drain({ installation, record }, freeze.silentClusters, session.timeoutMs);
  if (quiet) return quiet;
  throw new RetrackError(
    `An operation has not stopped for the freeze: ${listSome(running.map(({ name }) => name))}.`,
    'Let it finish, or end it with `argocd app terminate-op`, and then resume.',
  );
}
