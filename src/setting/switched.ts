import { batchesOf, groupBy } from '../common/values.ts';
import { readAsCompared } from '../installation/compared.ts';
import type { Stock } from '../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../installation/inventory/items.ts';
import { controllerSilent, isWorkedOn, refreshApps } from '../installation/refresh.ts';
import { showsGit, type App } from '../tracking/app.ts';
import { describeRung, movesLeft, rungOf } from '../tracking/ladder.ts';
import { hasChartLabels } from '../tracking/marks.ts';
import { atLeast, hasRule } from '../tracking/settings.ts';

/** Where no manifest can show that the controller has read argocd-cm, it is given this long to. */
const UNPROVED_MS = 1000;

const WITNESSES = 3;

/**
 * Waits until the controller of every cluster works on the rung that argocd-cm has, and does `meanwhile` often. A cluster
 * whose controller stays away is passed over, as that reads argocd-cm when it comes back.
 */
export async function awaitSwitched(stock: Stock, isNewMethod: boolean, meanwhile: () => Promise<void>): Promise<void> {
  const { installation } = stock;
  const { session, silentClusters } = installation;
  const began = session.now();
  const groups = witnessesOf(stock);
  const first = groups.flatMap((apps) => apps.slice(0, 1));
  session.progress.begin(`waiting for the controller to use ${describeRung(rungOf(installation.settings))}`);
  const silent = await refreshApps(installation, first, { meanwhile });
  if (silent.length > 0 && silent.length === first.length) throw controllerSilent(silent);
  for (const { cluster } of silent) silentClusters.add(cluster);

  let isProved = isNewMethod;
  for (const apps of isProved ? groups.filter(([app]) => app && !silentClusters.has(app.cluster)) : []) {
    if (!(await anyProves(stock, apps, meanwhile))) isProved = false;
  }
  if (!isProved) await session.sleep(Math.max(0, began + UNPROVED_MS - session.now()));
  for (const apps of batchesOf(midComparison(stock), session.concurrency)) {
    const unanswered = await refreshApps(installation, apps, { meanwhile });
    if (unanswered.length > 0) throw controllerSilent(unanswered);
  }
}

/** For each cluster, which may have a controller of its own, the few small apps that are likeliest to show the method. */
function witnessesOf({ installation, inventory }: Stock): App[][] {
  const { argo } = installation;
  const items = itemsByApp(trackedItems(inventory).filter(({ inGit }) => inGit));
  const declaresLabel = ({ name }: App): number =>
    Number(items.get(name)?.every(({ labels }) => hasChartLabels(labels)));
  const apps = inventory.apps
    .filter((app) => isWorkedOn(installation, app) && showsGit(app) && items.has(app.name))
    .filter(({ cluster }) => !installation.silentClusters.has(cluster))
    .filter(({ namespace }) => !argo.core || namespace === installation.namespace)
    .sort((one, other) => declaresLabel(one) - declaresLabel(other) || one.resources.length - other.resources.length);
  return [...groupBy(apps, ({ cluster }) => cluster).values()].map((here) => here.slice(0, WITNESSES));
}

/** The first of these apps has just been refreshed. */
async function anyProves(stock: Stock, apps: App[], meanwhile: () => Promise<void>): Promise<boolean> {
  for (const [index, app] of apps.entries()) {
    if (index > 0) await refreshApps(stock.installation, [app]);
    const seen = await readAsCompared(stock, app, meanwhile);
    if (seen === 'moved') return false;
    if (typeof seen !== 'string' && seen.proves) return true;
  }
  return false;
}

/**
 * The apps whose comparison under way has to end before the method changes, which it has once a refresh is answered. A
 * comparison reads the ignore rules when it begins. One that began before ours came in would find OutOfSync the marks that
 * we write on the way down, and before 3.1 it reads the method anew for each source.
 */
function midComparison({ installation, inventory, record }: Stock): App[] {
  const { settings, version, silentClusters } = installation;
  const { goal } = record.aim;
  const [move] = movesLeft(settings, goal);
  if (!hasRule(settings) || !move || move.method === settings.method) return [];
  return inventory.apps
    .filter((app) => app.automated && isWorkedOn(installation, app) && !silentClusters.has(app.cluster))
    .filter((app) => goal.method !== 'annotation' || (app.severalSources && !atLeast(version, 3, 1)));
}
