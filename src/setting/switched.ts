import { RetrackError } from '../common/errors.ts';
import type { Reading } from '../common/reading.ts';
import { listSome } from '../common/text.ts';
import { batchesOf, groupBy } from '../common/values.ts';
import { readApplication, toApp } from '../installation/apps.ts';
import { refreshSettings, serverTime, type Rendered } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../installation/inventory/items.ts';
import { controllerSilent, refreshApps } from '../installation/refresh.ts';
import { awaitRepoServer, isWorkedOn } from '../installation/repo-server.ts';
import { keepUp } from '../marks/keep-up.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import { showsGit, type App } from '../tracking/app.ts';
import { describeRung, movesLeft } from '../tracking/ladder.ts';
import { hasChartLabels } from '../tracking/marks.ts';
import { renderFailureOf } from '../tracking/render-failure.ts';
import { fitsMethod } from '../tracking/rendered-method.ts';
import { atLeast, hasRule } from '../tracking/settings.ts';

/** A change of method renders every app at once, so a render that worked before may fail for a moment. */
const RENDER_TRIES = 3;
/** Where no manifest can show that the controller has read argocd-cm, it is given this long to. */
const UNPROVED_MS = 1000;
const WITNESSES = 3;

export interface Compared {
  app: App;
  rendered: Reading<Rendered>;
  /** Its manifests have marks that only the present method gives. */
  proves: boolean;
}

/**
 * Keeps up until the controller of every cluster works on the rung that argocd-cm has. A cluster whose controller stays
 * away is passed over, as that reads argocd-cm when it comes back.
 */
export async function awaitSwitched(migration: Migration): Promise<void> {
  const { installation, record } = migration;
  const { session, controlPlane, silentClusters } = installation;
  const { clock } = session.ports;
  const { rung } = record.checkpoint;
  if (!rung || rung.settled) return;

  // Nothing depends on when the controller sees the rule go.
  if (rung.switchedAt === undefined || rung.ignored !== 'nothing') {
    const began = clock.now();
    const groups = witnessesOf(migration);
    const first = groups.flatMap((apps) => apps.slice(0, 1));
    session.progress.begin(`waiting for the controller to use ${describeRung(rung)}`);
    const silent = await refreshApps(controlPlane, first, { meanwhile: () => keepUp(migration) });
    if (silent.length > 0 && silent.length === first.length) throw controllerSilent(silent);
    for (const { cluster } of silent) silentClusters.add(cluster);

    let isProved = rung.switchedAt === undefined;
    for (const apps of isProved ? groups.filter(([app]) => app && !silentClusters.has(app.cluster)) : []) {
      if (!(await anyProves(migration, apps))) isProved = false;
    }
    if (!isProved) await clock.sleep(Math.max(0, began + UNPROVED_MS - clock.now()), session.signal);
    await outwaitComparisons(migration);
  }
  rung.switchedAt ??= serverTime(installation);
  rung.settled = true;
}

/** For each cluster, which may have a controller of its own, the few small apps that are likeliest to show the method. */
function witnessesOf({ installation, inventory }: Migration): App[][] {
  const { controlPlane, argo } = installation;
  const items = itemsByApp(trackedItems(inventory).filter(({ inGit }) => inGit));
  const declaresLabel = ({ name }: App): number =>
    Number(items.get(name)?.every(({ labels }) => hasChartLabels(labels)));
  const apps = inventory.apps
    .filter((app) => isWorkedOn(controlPlane, app) && showsGit(app) && items.has(app.name))
    .filter(({ cluster }) => !installation.silentClusters.has(cluster))
    .filter(({ namespace }) => !argo.core || namespace === controlPlane.namespace)
    .sort((one, other) => declaresLabel(one) - declaresLabel(other) || one.resources.length - other.resources.length);
  return [...groupBy(apps, ({ cluster }) => cluster).values()].map((here) => here.slice(0, WITNESSES));
}

/** The first of these apps has just been refreshed. */
async function anyProves(migration: Migration, apps: App[]): Promise<boolean> {
  for (const [index, app] of apps.entries()) {
    if (index > 0) await refreshApps(migration.installation.controlPlane, [app]);
    const seen = await readAsCompared(migration, app, () => keepUp(migration));
    if (seen === 'moved') return false;
    if (seen === 'unswitched') throw notSwitched([app]);
    if (typeof seen !== 'string' && seen.proves) return true;
  }
  return false;
}

/**
 * A comparison reads the ignore rules when it begins. One that began before ours came in would find OutOfSync the marks
 * that we write on the way down, and before 3.1 it reads the method anew for each source. The controller answers a
 * refresh only once the app's earlier comparison has ended.
 */
async function outwaitComparisons(migration: Migration): Promise<void> {
  const { installation, record, inventory } = migration;
  const { session, controlPlane, settings, version } = installation;
  const { goal } = record.checkpoint;
  const [move] = movesLeft(settings, goal);
  if (!hasRule(settings) || !move || move.method === settings.method) return;
  const atRisk = inventory.apps.filter(
    (app) =>
      app.automated &&
      (goal.method !== 'annotation' || (app.severalSources && !atLeast(version, 3, 1))) &&
      isWorkedOn(controlPlane, app) &&
      !installation.silentClusters.has(app.cluster),
  );
  for (const apps of batchesOf(atRisk, session.concurrency)) {
    const silent = await refreshApps(controlPlane, apps, { meanwhile: () => keepUp(migration) });
    if (silent.length > 0) throw controllerSilent(silent);
  }
}

/**
 * An app that was just refreshed, as the controller has compared it under the present method, or why it has not. The
 * controller watches argocd-cm and Applications separately, so a refresh can still use the old method, and an app may
 * need another.
 */
export async function readAsCompared(
  migration: Migration,
  listed: App,
  meanwhile?: () => Promise<void>,
): Promise<Compared | 'deleted' | 'unrendered' | 'out-of-reach' | 'unswitched' | 'moved'> {
  const { installation, inventory } = migration;
  const { session, controlPlane, settings } = installation;
  let app = listed;
  let looks = 0;
  let failures = 0;

  const result = await session.poll(async () => {
    if (looks++ > 0) {
      await meanwhile?.();
      if ((await refreshSettings(installation)).method !== settings.method) return 'moved' as const;
      if ((await refreshApps(controlPlane, [app])).length > 0) return undefined;
    }
    const application = await readApplication(controlPlane, app);
    if (!application) return 'deleted' as const;
    app = toApp(controlPlane, application);
    if (!app.compared && renderFailureOf(application) === 'repo-server') {
      await awaitRepoServer(installation, [app], inventory.apps);
    }
    if (!app.compared) {
      if (listed.compared && ++failures < RENDER_TRIES) return undefined;
      return renderFailureOf(application) === 'content' ? ('unrendered' as const) : ('out-of-reach' as const);
    }

    const rendered = await readOrRefillManifests(migration, app);
    if (rendered.is !== 'known') return { app, rendered, proves: false };
    const fit = fitsMethod(app, rendered.value.values(), settings);
    return fit === 'no' ? undefined : { app, rendered, proves: fit === 'surely' };
  });
  return result ?? 'unswitched';
}

export function changedBack(): RetrackError {
  return new RetrackError(
    'The method in argocd-cm was changed while the run waited for the controller.',
    'Find what writes argocd-cm. If it has to own the setting, resume with --handover.',
  );
}

export function notSwitched(apps: App[]): RetrackError {
  return new RetrackError(
    `The controller still compares ${listSome(apps.map(({ name }) => name))} under the old method.`,
    'Check that it is running, and that argocd-cm has the label app.kubernetes.io/part-of=argocd. Then resume.',
  );
}
