import { batchesOf } from '../common/values.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp } from '../installation/inventory/items.ts';
import { controllerSilent, refreshApps } from '../installation/refresh.ts';
import { isWorkedOn } from '../installation/repo-server.ts';
import { correctIdsAndNoteLabels } from '../marks/declared-labels.ts';
import { keepUp } from '../marks/keep-up.ts';
import type { App } from '../tracking/app.ts';
import { reportFlipEffect } from './flip-effects.ts';
import { changedBack, notSwitched, readAsCompared } from './switched.ts';

/**
 * Has the controller compare the chosen apps under the present method, and takes in their manifests. It asks for a few at
 * a time, so that nobody's deploy has to queue behind a whole fleet. Resolves with the number that were read. An app for
 * which the controller does not answer stays in the checkpoint's `unreviewed`. So does one with auto-sync whose Git is out
 * of reach: that comes back with no commit, and only the ignore rule then keeps the app from syncing over its label.
 */
export async function readApps(migration: Migration, isChosen: (app: App) => boolean): Promise<number> {
  const { installation, record, inventory } = migration;
  const { session, controlPlane, silentClusters } = installation;
  const chosen = inventory.apps.filter(isChosen);
  const isReadable = (app: App): boolean => isWorkedOn(controlPlane, { ...app, paused: false });
  // An app that went unanswered before, and is accepted as such, would only cost another timeout.
  const isGivenUp = ({ name }: App): boolean =>
    record.under('unreviewed').some((found) => found.app === name && record.accepts(found));
  const apps = chosen.filter((app) => isReadable(app) && !isGivenUp(app));
  record.progress.noteCompared(chosen.filter((app) => !isReadable(app)));

  const refresh = async (batch: App[] = []): Promise<App[]> => {
    const asked = batch.filter(({ cluster }) => !silentClusters.has(cluster));
    const silent = await refreshApps(controlPlane, asked, { meanwhile: () => keepUp(migration) });
    const answered = asked.filter((app) => !silent.includes(app));
    for (const { cluster } of silent) if (!answered.some((app) => app.cluster === cluster)) silentClusters.add(cluster);
    return answered;
  };

  let [read, compared] = [0, 0];
  const take = async (batch: App[]): Promise<void> => {
    const names = new Set(batch.map(({ name }) => name));
    const items = itemsByApp(inventory.items.filter(({ app }) => app && names.has(app.name)));
    const unread = new Set<App>();
    await session.forEach(batch, async (listed) => {
      const seen = await readAsCompared(migration, listed);
      if (seen === 'moved') throw changedBack();
      if (seen === 'unswitched') throw notSwitched([listed]);
      if (seen === 'out-of-reach' && listed.automated) unread.add(listed);
      if (typeof seen === 'string') return;
      if (seen.rendered.is === 'known') read++;
      reportFlipEffect(migration, seen.app);
      await correctIdsAndNoteLabels(migration, seen.app, items.get(listed.name) ?? [], seen.rendered);
    });
    record.progress.noteCompared(batch.filter((app) => !unread.has(app)));
    session.progress.begin('apps read', apps.length);
    session.progress.advance((compared += batch.length));
  };

  const batches = batchesOf(apps, session.concurrency);
  let ready = await refresh(batches[0]);
  for (let next = 1; next <= batches.length; next++) {
    // Both have to end before an error goes on, or one would write behind the back of the steps that follow.
    const [refreshed, taken] = await Promise.allSettled([refresh(batches[next]), take(ready)]);
    if (taken.status === 'rejected') throw taken.reason;
    if (refreshed.status === 'rejected') throw refreshed.reason;
    ready = refreshed.value;
  }
  const isAway = ({ cluster }: App): boolean => silentClusters.has(cluster);
  if (apps.length > 1 && compared === 0 && inventory.apps.every(isAway)) throw controllerSilent(apps);
  return read;
}
