import { appsToReview, reviewLabels } from '../src/checks/review.ts';
import { RetrackError } from '../src/common/errors.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import type { Frozen } from '../src/freeze/freeze.ts';
import { allowManualSyncs } from '../src/freeze/projects.ts';
import { refreshApps } from '../src/installation/refresh.ts';
import { itemsByApp } from '../src/inventory/items.ts';
import { correctIdsAndNoteLabels } from '../src/marks/declared-labels.ts';
import { awaitComparedUnderNewMethod } from '../src/setting/switched.ts';
import type { App } from '../src/tracking/app.ts';
import type { Step } from './step.ts';

export const review: Step<Frozen, 'blocked'> = {
  about:
    "Decide whether the flip stays. Read the manifests of a few apps and check Argo CD's ids against ours. Read those of every app on which a selector, a policy or another label depends, and repeat the selector audit. Stamp any CRD that Argo CD turns out to track. A rollback only checks that Argo CD has switched. If --max-freeze cuts this short, the flip stays, and `thaw` checks the rest. Then let people sync again, except in a project with an allow window, and for apps that manage a project or are under a RollingSync; auto-sync still waits.",
  writes: ['marks', 'refresh', 'windows'],
  outcomes: {
    blocked:
      "Argo CD's id differs from ours, a selector turns out to break, a policy needs a label that Git lacks, or a sync would wipe labels.",
  },
  // After a kill: The permanent freeze stays. `resume` asks, goes on at `freeze`, and repeats the review. If the run
  // had no flip to make, its freeze expires instead, and `resume` goes through the gate.
  async perform(migration) {
    const { record } = migration;
    record.clear('review', 'ids', 'manifests', 'flip-effects');
    record.progress.unread.clear();
    const read = await migration.freeze.within(() => readApps(migration));
    const selectors = record.isRollback ? [] : reviewLabels(migration);
    const blockers = record.blockers([...selectors, ...record.under('ids')]).length;
    if (blockers > 0) return { summary: pluralise(blockers, 'new blocker'), outcome: 'blocked', halted: 'stopped' };

    const closed = await allowManualSyncs(migration);
    const agreed = record.isRollback ? 'Argo CD tracks by label' : 'the ids agree';
    const parts = [
      read === undefined
        ? 'cut short by --max-freeze'
        : read > 0
          ? `${agreed} in the ${pluralise(read, 'app')} read`
          : 'no manifests were read',
      record.progress.unread.size > 0 &&
        `the manifests of ${pluralise(record.progress.unread.size, 'app')} could not be read`,
      `people can sync again${closed > 0 ? `, but for ${pluralise(closed, 'project')} with an allow window` : ''}`,
    ];
    return { summary: parts.filter(Boolean).join('; ') };
  },
};

/** Resolves with the number of apps whose manifests were read. If Argo CD compares none, the flip has not taken. */
async function readApps(migration: Frozen): Promise<number> {
  const { installation, inventory, freeze } = migration;
  const { session, controlPlane } = installation;
  const { sample, needed } = appsToReview(migration, freeze.silentClusters);
  const apps = [...sample, ...needed];
  const silent = new Set(await refreshApps(controlPlane, apps, { leavesStragglers: needed.length === 0 }));
  if (silent.size > 1 && silent.size === apps.length) throw notSwitched(apps);

  const items = itemsByApp(inventory.items);
  const unswitched: App[] = [];
  let proven = false;
  let read = 0;
  const check = async (listed: App): Promise<void> => {
    const seen = await awaitComparedUnderNewMethod(migration, listed);
    if (seen === 'unswitched') unswitched.push(listed);
    if (typeof seen === 'string') return;
    freeze.witnesses.set(seen.app.cluster, seen.app);
    proven ||= seen.proves;
    if (seen.rendered.is === 'known') read++;
    await correctIdsAndNoteLabels(migration, seen.app, items.get(listed.name) ?? [], seen.rendered, { mayUndo: true });
  };
  await session.forEach(
    apps.filter((app) => !silent.has(app)),
    check,
    'apps checked',
  );
  if (unswitched.length > 0 && !proven) throw notSwitched(unswitched);
  // The controller of these clusters has not seen the flip, so what it says of their apps means nothing yet.
  for (const { cluster } of unswitched) freeze.unswitchedClusters.add(cluster);
  return read;
}

function notSwitched(apps: App[]): RetrackError {
  return new RetrackError(
    `The controller has compared no app under the new method: ${listSome(apps.map(({ name }) => name))}.`,
    'Check that it is running, and that argocd-cm has the label app.kubernetes.io/part-of=argocd. Then resume.',
  );
}
