import { reviewLabels, labelsToSettle } from '../checks/review.ts';
import { byName, readApplication, toApp } from '../installation/apps.ts';
import { refreshSettings } from '../installation/installation.ts';
import { answeredRefreshes, requestRefresh, type Patience } from '../installation/refresh.ts';
import { awaitRepoServer } from '../installation/repo-server.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../inventory/items.ts';
import { keyOf } from '../kube/object.ts';
import { correctFromManifests } from '../marks/declared-labels.ts';
import { needsRelabel, needsUnstamp, relabelAll, unstampAll } from '../marks/marks.ts';
import { RENDER_TRIES } from '../setting/switched.ts';
import type { App } from '../tracking/app.ts';
import { outOfSyncKeys } from '../tracking/auto-sync.ts';
import { renderFailureOf, type RenderFailure } from '../tracking/render-failure.ts';
import { needsFlip } from '../tracking/settings.ts';

/** An app as the controller has compared it since the flip. */
export interface Answer {
  app: App;
  /** It has been deleted, and `app` is how it was before. */
  gone?: boolean;
  /** What the flip does to it is still not known. */
  inDoubt?: boolean;
  renderFailure?: RenderFailure;
}

export interface Comparing extends Patience {
  /** Says which of these apps must keep their labels for now. Without it nothing is relabelled, as after an undo. */
  vet?: (apps: App[]) => Promise<App[]>;
}

/**
 * Has the controller compare these apps, and yields them as they are done. Where the tracking label makes an object
 * OutOfSync, it is relabelled and its app compared again. An app that the controller never gets to is not yielded.
 */
export async function* compareApps(migration: Migration, apps: App[], how: Comparing): AsyncGenerator<Answer[]> {
  const { installation, record, inventory } = migration;
  const { session, controlPlane } = installation;
  const { clock } = session.ports;
  const items = itemsByApp(inventory.items);
  const failures = new Map<string, number>();
  const relabelled = new Set<string>();
  const askedAt = new Map<string, number>();
  const ask = (some: App[]): Promise<void> => {
    for (const { name } of some) askedAt.set(name, clock.now());
    return requestRefresh(controlPlane, some);
  };
  const waiting = byName(apps);
  if (record.isRollback && how.vet) {
    await unstampAll(
      migration,
      apps.flatMap(({ name }) => items.get(name)?.filter(needsUnstamp) ?? []),
    );
  }
  session.progress.begin('apps compared', apps.length);
  await ask(apps);

  for await (const answered of answeredRefreshes(controlPlane, waiting, how)) {
    const answers = await readAnswers(migration, answered);
    const stranded = answers.filter(({ renderFailure }) => renderFailure === 'repo-server').map(({ app }) => app);
    if (stranded.length > 0) await awaitRepoServer(installation, stranded, inventory.apps);

    const fresh = answers
      .filter(({ app, gone }) => !gone && app.compared && !relabelled.has(app.name))
      .map(({ app }) => app);
    const differing = how.vet && !record.isRollback ? outOfSyncObjects(fresh, items) : new Map<App, LiveObject[]>();
    // Reading the manifests stamps any CRD that Argo CD marks.
    const unstamped = new Set([...differing.values()].flat().filter(({ id }) => id === undefined));
    await session.forEach([...differing.keys()], (app) =>
      correctFromManifests(migration, app, items.get(app.name) ?? []),
    );
    const doubted = new Set(await how.vet?.(fresh));
    for (const app of doubted) differing.delete(app);
    const edited = itemsByApp(await relabelDiffering(migration, [...differing.values()].flat(), unstamped));
    for (const name of edited.keys()) relabelled.add(name);

    const needsAnotherLook = ({ app, gone, inDoubt, renderFailure }: Answer): boolean => {
      if (gone || edited.has(app.name)) return !gone;
      if (inDoubt || renderFailure === 'repo-server') {
        failures.set(app.name, (failures.get(app.name) ?? 0) + 1);
        return (failures.get(app.name) ?? 0) < RENDER_TRIES;
      }
      const asked = askedAt.get(app.name) ?? 0;
      return outOfSyncKeys(app).some((key) => installation.unseenEdits.mayBeMissed(app.cluster, key, asked));
    };
    const again = new Set(answers.filter(needsAnotherLook));
    await ask([...again].map(({ app }) => app));
    for (const { app } of again) waiting.set(app.name, app);
    session.progress.advance(answers.length - again.size);
    yield answers.flatMap((answer) =>
      again.has(answer) ? [] : doubted.has(answer.app) ? { ...answer, inDoubt: true } : answer,
    );
  }
}

async function readAnswers({ installation, record }: Migration, apps: App[]): Promise<Answer[]> {
  const { session, controlPlane } = installation;
  const answers = new Map<App, Answer>(apps.map((app) => [app, { app, gone: true }]));
  await session.forEach(apps, async (listed) => {
    const application = await readApplication(controlPlane, listed);
    if (!application) return;
    const app = toApp(controlPlane, application);
    // On a resumed run the inventory is from after the flip, and only the baseline knows what rendered before it.
    const inDoubt = listed.compared || record.checkpoint.baseline?.[app.name]?.compared;
    answers.set(listed, app.compared ? { app } : { app, inDoubt, renderFailure: renderFailureOf(application) });
  });
  return [...answers.values()];
}

/** The objects in Git that are OutOfSync, for each of these apps that has any. */
function outOfSyncObjects(apps: App[], items: Map<string, LiveObject[]>): Map<App, LiveObject[]> {
  const differing = new Map<App, LiveObject[]>();
  for (const app of apps) {
    const keys = new Set(outOfSyncKeys(app));
    const own =
      keys.size === 0 ? [] : (items.get(app.name) ?? []).filter(({ ref, inGit }) => inGit && keys.has(keyOf(ref)));
    if (own.length > 0) differing.set(app, own);
  }
  return differing;
}

/** Relabels those of these objects that need it. Resolves with them, and with those that were `unstamped` a moment ago. */
async function relabelDiffering(
  migration: Migration,
  differing: LiveObject[],
  unstamped: Set<LiveObject>,
): Promise<LiveObject[]> {
  const { installation, record } = migration;
  // Back under label tracking, the label is all that keeps an object in its app.
  if (differing.length === 0 || needsFlip(await refreshSettings(installation), record.checkpoint.goal)) return [];
  const refused = new Set(record.exemptions.relabel);
  const objects = differing.filter(({ tracked }) => tracked);
  const stale = new Set(objects.filter((item) => needsRelabel(migration, item) && !refused.has(keyOf(item.ref))));
  await relabelAll(migration, [...stale]);
  return objects.filter((item) => stale.has(item) || unstamped.has(item));
}

/**
 * The review may have gone on without an app on whose Git a selector depends, and it cannot foresee an app whose Git
 * gives the label another value. Such an app keeps its labels, and stays in doubt, until its manifests have been read
 * and no selector matches differently.
 */
export function labelVet(migration: Migration): (apps: App[]) => Promise<App[]> {
  const { installation, record, inventory } = migration;
  const undecided = itemsByApp(record.isRollback ? [] : labelsToSettle(migration));
  const items = itemsByApp(record.isRollback ? [] : inventory.items);
  const getsValue = (item: LiveObject): boolean =>
    needsRelabel(migration, item) && inventory.declared.get(keyOf(item.ref)) !== null;
  return async (apps) => {
    const deciding = apps.filter(({ name }) => undecided.has(name) || items.get(name)?.some(getsValue));
    if (deciding.length === 0) return [];
    await installation.session.forEach(deciding, (app) =>
      correctFromManifests(migration, app, items.get(app.name) ?? []),
    );
    const isBlocked = record.blockers(reviewLabels(migration)).length > 0;
    return deciding.filter(({ name }) => isBlocked || record.progress.unread.has(name));
  };
}
