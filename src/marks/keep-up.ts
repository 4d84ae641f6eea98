import { pluralise } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { byName, listApps, type AppList } from '../installation/apps.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { catchUp } from '../installation/inventory/scan.ts';
import { isWorkedOn } from '../installation/repo-server.ts';
import type { App } from '../tracking/app.ts';
import { markUntilSeen } from './marks.ts';
import { guardLabels } from './wiped-labels.ts';

/** Looking for deploys takes at most a quarter of the time, however many apps there are. */
const PAUSE = { leastMs: 500, timesTheLook: 3 };
/** Argo CD dates an operation by its own clock, in whole seconds. */
const CLOCK_SLACK_MS = 2000;

/**
 * Marks what has been deployed since the last scan. Until the controller has switched, a sync writes the old mark alone,
 * takes ours off with `Replace=true`, and arms a label wipe again. Whatever waits around the flip calls this often.
 */
export async function keepUp(migration: Migration, when: 'now' | 'if-due' = 'if-due'): Promise<void> {
  const { installation, inventory } = migration;
  const { clock } = installation.session.ports;
  const began = clock.now();
  if (when === 'if-due' && began < (inventory.nextLookAt ?? 0)) return;

  const list = await listApps(installation.controlPlane);
  const lookedFor = clock.now() - began;
  const earlier = byName(inventory.apps);
  const hasMoved = (app: App): boolean => !earlier.has(app.name) || standing(app) !== standing(earlier.get(app.name));
  if (list.apps.length !== earlier.size || list.apps.some(hasMoved)) await catchUpAndMark(migration, list);
  else await markScanned(migration);
  inventory.nextLookAt = clock.now() + Math.max(PAUSE.leastMs, PAUSE.timesTheLook * lookedFor);
}

const standing = (app?: App): string => `${app?.operation?.mark} ${app?.busy} ${app?.stalled}`;

/** The same for all that may have changed, also where no operation shows it. */
export async function catchUpAndMark(migration: Migration, list?: AppList): Promise<void> {
  await catchUp(migration, list);
  await markScanned(migration);
}

/** Brings the objects of the latest scan to what this rung needs. Resolves with the number of patches of marks. */
export async function markScanned(migration: Migration): Promise<number> {
  await guardLabels(migration);
  return markUntilSeen(migration, async () => {
    await catchUp(migration);
    await guardLabels(migration);
  });
}

/**
 * Keeps up until every operation has ended that began before the controller had switched, since such a one can still
 * write the old mark. It reports those that outlast `--timeout`, and resolves with whether all have ended.
 */
export async function outwaitOperations(migration: Migration): Promise<boolean> {
  const { installation, record, inventory } = migration;
  const { session, controlPlane } = installation;
  const { switchedAt } = record.checkpoint.rung ?? {};
  if (switchedAt === undefined) return true;
  // A stalled operation applies nothing now, and renders its manifests anew when it goes on.
  const isStraddling = (app: App): boolean =>
    app.busy &&
    !app.stalled &&
    Date.parse(app.operation?.startedAt ?? '') <= switchedAt + CLOCK_SLACK_MS &&
    isWorkedOn(controlPlane, app) &&
    !installation.silentClusters.has(app.cluster);

  let running: App[] = [];
  await session.poll(async () => {
    await keepUp(migration, 'now');
    running = inventory.apps.filter(isStraddling);
    if (running.length > 0) session.progress.begin(`waiting for ${pluralise(running.length, 'operation')}`);
    return running.length === 0 || undefined;
  });
  record.report(
    'operations',
    running.map(({ name }) =>
      finding('operation-outlasts', `A sync of ${name} began before the method changed, and has not ended.`, {
        app: name,
      }),
    ),
  );
  return running.length === 0;
}
