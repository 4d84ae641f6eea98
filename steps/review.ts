import { stampMarkedCrds } from '../src/changes/marked-crds.ts';
import { awaitComparedUnderNewMethod } from '../src/changes/compared.ts';
import { identifies, noteDeclared } from '../src/changes/declared-labels.ts';
import { byApp, needsRelabel, relabel, relabellable } from '../src/changes/marks.ts';
import { labelChanges } from '../src/checks/label-changes.ts';
import { reviewedSelectors, valueFindings } from '../src/checks/selectors.ts';
import { hasFault, RetrackError } from '../src/common/errors.ts';
import type { Finding } from '../src/common/result.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import { refreshApps } from '../src/installation/apps.ts';
import { clusterNamed, isReachable } from '../src/installation/clusters.ts';
import { listComparedApps } from '../src/installation/comparison.ts';
import type { Rendered } from '../src/installation/installation.ts';
import { remember } from '../src/installation/manifests.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { itemsByApp, type LiveObject, trackedItems } from '../src/inventory/items.ts';
import { objectFinding } from '../src/inventory/object-finding.ts';
import { editMarks } from '../src/inventory/objects.ts';
import { isCrd, keyOf, nameOf } from '../src/kube/object.ts';
import type { App } from '../src/tracking/app.ts';
import { outOfSyncKeys } from '../src/tracking/holds.ts';
import { TRACKING_ID } from '../src/tracking/id.ts';
import { otherLabels } from '../src/tracking/marks.ts';
import { nullsLabels } from '../src/tracking/sync-rules.ts';
import type { Step } from './step.ts';

export const review: Step<Migration, 'blocked'> = {
  about:
    "Refresh every app, check Argo CD's ids against ours, and repeat the selector audit. Correct an id where only Argo CD knew its namespace, and stamp a CRD that it marks. On objects that turned OutOfSync, set the label to what Git declares, which usually removes it. A rollback only checks that Argo CD has switched.",
  writes: ['marks', 'refresh'],
  outcomes: { blocked: "Argo CD's id differs from ours, or a selector turns out to break." },
  ifKilled:
    'The permanent freeze stays. `resume` asks, goes on at `freeze`, and repeats the review. If the run had no flip to make, its freeze expires instead, and `resume` goes through the gate.',
  async perform(migration) {
    const { record } = migration;
    const { checked, findings } = await checkApps(migration);
    record.report('review', findings);
    const unread = record.unread.size;
    const caveat = unread > 0 ? `; the manifests of ${pluralise(unread, 'app')} could not be read` : '';
    if (record.isRollback) return { summary: `Argo CD tracks ${pluralise(checked, 'app')} by label${caveat}` };

    const changes = labelChanges(migration, false);
    const selectors = reviewedSelectors(migration, changes);
    record.report('selectors', [...selectors, ...valueFindings(migration, changes)]);
    const blockers = record.blockers([...selectors, ...findings]).length;
    if (blockers > 0) return { summary: pluralise(blockers, 'new blocker'), outcome: 'blocked' };

    const relabelled = await relabelOutOfSync(migration);
    return {
      summary: `ids agree in ${pluralise(checked, 'app')}, ${pluralise(relabelled, 'object')} relabelled${caveat}`,
    };
  },
};

/** One app that Argo CD does not compare must not keep the fleet frozen. If it compares none, the flip has not taken. */
async function checkApps(migration: Migration): Promise<{ checked: number; findings: Finding[] }> {
  const { installation, record, inventory } = migration;
  const { session, controlPlane } = installation;
  const before = inventory.apps.filter((app) => isReachable(clusterNamed(controlPlane, app.cluster)));
  const silent = await refreshApps(controlPlane, before, 'apps refreshed');
  const unreviewed = new Set([...silent, ...before.filter(({ paused }) => paused)].map(({ name }) => name));
  const items = itemsByApp(trackedItems(inventory).filter((item) => item.inGit));
  // On a resumed run the inventory is from after the flip, and only the baseline knows what rendered before it.
  const renderedBefore = new Set(
    before.filter((app) => app.compared || record.checkpoint.baseline?.[app.name]?.compared).map(({ name }) => name),
  );
  const apps = (await listComparedApps(installation)).apps.filter(
    ({ name }) => renderedBefore.has(name) && !unreviewed.has(name),
  );
  const found = new Map<App, Finding[]>();
  const unproven: App[] = [];
  let proven = false;
  let checked = 0;
  const check = async (listed: App): Promise<void> => {
    const seen = await awaitComparedUnderNewMethod(migration, listed);
    if (seen === 'unswitched' && !proven) throw notSwitched([listed.name]);
    if (seen === 'deleted') return;
    if (typeof seen === 'string') return void unreviewed.add(listed.name);
    const own = items.get(listed.name) ?? [];
    const { rendered } = seen;
    proven ||= seen.proves;
    if (rendered.is !== 'known') unproven.push(seen.app);
    else {
      remember(installation, seen.app, rendered.value);
      found.set(listed, record.isRollback ? [] : await checkManifests(migration, seen.app, own, rendered.value));
      if (own.some(({ ref }) => rendered.value.has(keyOf(ref)))) checked++;
    }
    noteDeclared(migration, seen.app, own, rendered);
  };
  record.report('manifests', []);
  record.unread.clear();
  await session.forEach(apps, check, 'apps checked');
  // Nothing shows that their first refresh came after the controller had seen the flip, and their status decides holds.
  for (const { name } of await refreshApps(controlPlane, unproven)) unreviewed.add(name);

  const isSilent = silent.length > 1 && found.size + unproven.length === 0;
  if (isSilent) throw notSwitched(silent.map(({ name }) => name));
  const names = [...unreviewed].sort();
  record.checkpoint.unreviewed = names;
  const doubts = names.map((app) =>
    finding('app-unreviewed', `${app} was not refreshed, or no longer renders.`, { app }),
  );
  return { checked, findings: [...apps.flatMap((app) => found.get(app) ?? []), ...doubts] };
}

function notSwitched(apps: string[]): RetrackError {
  return new RetrackError(
    `The controller has compared no app under the new method: ${listSome(apps)}.`,
    'Check that it is running, and that argocd-cm has the label app.kubernetes.io/part-of=argocd. Then resume.',
  );
}

async function checkManifests(
  migration: Migration,
  app: App,
  items: LiveObject[],
  rendered: Rendered,
): Promise<Finding[]> {
  const { installation } = migration;
  await stampMarkedCrds(migration, app, rendered);
  const found: Finding[] = [];
  for (const item of items.filter(({ state }) => state === 'migrated')) {
    const manifest = rendered.get(keyOf(item.ref));
    const atRisk = manifest && nullsLabels(manifest) ? otherLabels(item, installation.settings.labelKey) : [];
    if (atRisk.length > 0) {
      found.push(
        objectFinding(
          item,
          'wipe-not-defused',
          `${nameOf(item.ref)} has \`labels: null\` in Git, and would lose ${listSome(atRisk)}.`,
        ),
      );
    }
    const id = manifest?.metadata.annotations?.[TRACKING_ID];
    if (id === undefined || id === item.id) continue;
    if (identifies(id, app, item)) {
      // A cluster-scoped object, whose id has a namespace that only its manifest shows.
      await editMarks(installation, item, () => ({ labelKey: installation.settings.labelKey, id }));
      item.id = id;
    } else {
      found.push(
        objectFinding(item, 'id-mismatch', `Argo CD gives ${nameOf(item.ref)} the id ${id}; we wrote ${item.id}.`),
      );
    }
  }
  return found;
}

async function relabelOutOfSync(migration: Migration): Promise<number> {
  const { installation } = migration;
  const { session, controlPlane } = installation;
  const { apps } = await listComparedApps(installation);
  const outOfSync = new Set(apps.flatMap(outOfSyncKeys));
  const items = relabellable(migration).filter(
    (item) => outOfSync.has(keyOf(item.ref)) && needsRelabel(migration, item),
  );
  // An object that cannot be relabelled stays OutOfSync, so the thaw holds its app and the sync reports it.
  const tolerate = (error: unknown): void => {
    if (!hasFault(error, 'refused', 'forbidden')) throw error;
  };
  await session.forEach(byApp(items), (item) => relabel(migration, item).catch(tolerate), 'objects relabelled');
  const touched = itemsByApp(items);
  await refreshApps(
    controlPlane,
    apps.filter(({ name }) => touched.has(name)),
    'apps refreshed',
  );
  await awaitCrdsSeen(migration, items);
  return items.length;
}

/**
 * A busy controller can answer a refresh before it has seen our edit of a CRD, and the thaw would then hold the app for
 * a difference that is gone. A CRD that is still OutOfSync after these waits does differ.
 */
async function awaitCrdsSeen({ installation }: Migration, edited: LiveObject[]): Promise<void> {
  const { session, controlPlane } = installation;
  const crds = new Set(edited.filter(({ ref }) => isCrd(ref)).map(({ ref }) => keyOf(ref)));
  if (crds.size === 0) return;
  for (const milliseconds of [1000, 2000, 4000]) {
    const { apps } = await listComparedApps(installation);
    const behind = apps.filter((app) => outOfSyncKeys(app).some((key) => crds.has(key)));
    if (behind.length === 0) return;
    await session.ports.clock.sleep(milliseconds, session.signal);
    await refreshApps(controlPlane, behind);
  }
}
