import { listRepaired } from '../src/apps/sync/leftovers.ts';
import { proofSync, UNREADABLE, type OpenOperations, type SyncReport } from '../src/apps/sync/proof.ts';
import { chooseRoute } from '../src/apps/sync/route.ts';
import { gapFindings } from '../src/audit/installation.ts';
import { messageOf, tolerate } from '../src/common/errors.ts';
import { kindName, nameOf } from '../src/common/kube-object.ts';
import { clusterNamed, isReachable } from '../src/installation/clusters.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../src/installation/inventory/items.ts';
import { needsRelabel, relabellable } from '../src/installation/inventory/work.ts';
import type { App } from '../src/tracking/app.ts';
import { finding } from './catalogue.ts';
import { stillFlipped } from './ladder.ts';
import { learnOf, manifestsForProof } from './manifests.ts';
import { stop, type Migration, type Step } from './step.ts';
import { endTurn, failedTurn, type Ended } from './turn.ts';

const FAILURES_IN_A_ROW = 5;
const UNREVIEWED = 'Argo CD did not compare it after the flip';
const UNHEALTHY = 'an object has stayed unhealthy';
const WITHHELD = 'a label is left because of what an operator may do';
/** How many apps are rendered in search of an object whose label is to go, for each custom kind. */
const APPS_PER_KIND = 3;

export const sync: Step<'stop'> = {
  about:
    'Have Argo CD apply one harmless object of each app as proof, a canary first, and set every label to what Git declares.',
  writes: ['operation', 'marks', 'refresh'],
  outcomes: {
    stop: 'argocd-cm was changed back, a sync changed an object, an object stayed unhealthy, the named canary failed, or five apps did with no good sync between them.',
  },
  // After a kill: The record of our operation may be left on an app, where a sync by kubectl could inherit it.
  // `resume` removes that record, and takes up the apps that are not noted as finished, so it may sync one again.
  async perform(migration) {
    const { installation, record } = migration;
    const { progress } = record;
    record.report({ sync: [] });
    const listed = (await listRepaired(migration)).apps;
    const turns = new Turns(migration);
    const continues = progress.count() > 0;
    // Only a few clusters keep a proxy open at a time.
    const apps = progress
      .due(listed)
      .filter(({ cluster }) => isReachable(clusterNamed(installation, cluster)))
      .sort((one, other) => one.cluster.localeCompare(other.cluster));
    await migration.marker.observer.begin();
    await tryLabels(migration, apps, turns.items);
    try {
      await finishAll(migration, turns, new Set(apps));
    } catch (error) {
      await turns.abandon();
      throw error;
    }

    const tallies = (['synced', 'stamped', 'failed'] as const).map((state) => `${progress.count(state)} ${state}`);
    const summary = tallies.join(', ') + (continues ? ' in all' : '');
    return turns.halt ? stop(migration, `stopped because ${turns.halt}; ${summary}`) : { summary };
  },
};

/** Takes the label off one object of each custom kind, all kinds at once, so that no app has to wait for its own. */
async function tryLabels(migration: Migration, apps: App[], items: Map<string, LiveObject[]>): Promise<void> {
  const { installation, record } = migration;
  const observer = migration.marker.observer;
  if (record.checkpoint.goal.method !== 'annotation' || observer.halted) return;
  const { relabelling } = migration.marker;
  // The app's own turn comes to the same refusal, and reports it.
  const write = async (item: LiveObject) =>
    (await relabelling.write(item).catch(tolerate('refused', 'forbidden'))) ?? false;
  const labelled = (app: App): LiveObject[] =>
    (items.get(app.name) ?? []).filter(
      (item) => item.inGit && installation.settings.labelKey in item.labels && observer.wouldTry(item, 'label'),
    );
  const counts = new Map<string, number>();
  const few = apps
    .filter(({ name, compared }) => compared && !record.progress.isUncompared(name))
    .sort((one, other) => Number(other.healthy) - Number(one.healthy))
    .filter((app) => {
      const kinds = [...new Set(labelled(app).map(({ ref }) => kindName(ref)))];
      for (const kind of kinds) counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return kinds.some((kind) => (counts.get(kind) ?? 0) <= APPS_PER_KIND);
    });
  await installation.session.map(few, (app) =>
    learnOf(migration, app, items.get(app.name)).catch(tolerate('refused', 'forbidden', 'conflict')),
  );
  const facts = factsOf(migration);
  const due = few.flatMap(labelled).filter((item) => needsRelabel(facts, item));
  if (due.length > 0 && (await stillFlipped(migration))) await observer.tryFirst(due, { ...relabelling, write });
}

async function finishAll(migration: Migration, turns: Turns, apps: Set<App>): Promise<void> {
  const { installation, record } = migration;
  const { session } = installation;
  const { choices } = record.checkpoint;
  session.progress.begin('apps', apps.size);
  const needsCanary = choices.sync !== 'none' && !turns.hasSynced();
  for (const canary of needsCanary ? canaries(migration, [...apps], turns.items) : []) {
    apps.delete(canary);
    await turns.finish(canary, true);
    if (canary.name === choices.canary && record.progress.resultOf(canary.name)?.state === 'failed') {
      turns.halt ??= 'the canary failed';
    }
    if (turns.hasSynced() || turns.halt) break;
  }
  await session.map([...apps], (app) => turns.finish(app, choices.sync === 'all'));
}

/** The apps to try as the canary, best first: the one named, then healthy ones, smallest first. */
function canaries(migration: Migration, apps: App[], items: Map<string, LiveObject[]>): App[] {
  const { record } = migration;
  const { projects } = migration.inventory;
  const rank = (app: App): number => (app.name === record.checkpoint.choices.canary ? 0 : app.healthy ? 1 : 2);
  const syncable = (app: App): boolean => !!chooseRoute(migration, app, items.get(app.name) ?? [], projects).object;
  return apps
    .filter((app) => rank(app) === 0 || syncable(app))
    .sort((one, other) => rank(one) - rank(other) || one.resources.length - other.resources.length);
}

/** Finishes apps one by one, and knows when to stop. */
class Turns {
  readonly items: Map<string, LiveObject[]>;
  halt?: string;
  #failures = 0;
  /** The apps with objects that the last scan could not read, and which therefore get another turn. */
  readonly #unseen: Set<string | undefined>;
  readonly #open: OpenOperations = new Map();

  constructor(private readonly migration: Migration) {
    this.items = itemsByApp(relabellable(factsOf(migration)));
    const gaps = gapFindings(factsOf(migration)).filter(({ code }) => code === 'unreadable-objects');
    this.#unseen = new Set(gaps.map(({ app }) => app));
  }

  hasSynced(): boolean {
    return this.migration.record.progress.count('synced') > 0;
  }

  async finish(app: App, withSync: boolean): Promise<void> {
    const { migration } = this;
    if (migration.marker.observer.halted) this.halt ??= UNHEALTHY;
    if (!this.halt && !(await stillFlipped(migration))) this.halt = 'argocd-cm was changed back';
    if (this.halt) return;
    const result = await this.#migrate(app, withSync).catch((error: unknown) => failedTurn(app.name, error));
    endTurn(migration, result);
    migration.installation.session.progress.advance();
    if (result.state === 'failed') {
      if (++this.#failures >= FAILURES_IN_A_ROW) this.halt ??= `${FAILURES_IN_A_ROW} apps in a row failed`;
    } else if (result.state === 'synced') this.#failures = 0;
  }

  /** After an interrupt or an error, takes the operations that were under way off their apps, and compares their objects. */
  async abandon(): Promise<void> {
    const { installation, record } = this.migration;
    const { session } = installation;
    if (this.#open.size === 0) return;
    session.windUp();
    await session.map([...this.#open], async ([app, finish]) => {
      try {
        await session.lease?.require();
        await finish();
      } catch (error) {
        const message = `The record of our sync may be left on ${app.name}: ${messageOf(error)}`;
        record.note('scan', finding('sync-record-left', message, { app: app.name }));
      }
    });
  }

  async #migrate(listed: App, withSync: boolean): Promise<Ended> {
    const { migration } = this;
    const { record } = migration;
    const observer = migration.marker.observer;
    const { name } = listed;
    const items = this.items.get(name) ?? [];
    const isUnseen = this.#unseen.has(name);
    if (items.length === 0) {
      const reason = isUnseen ? 'not synced: its objects could not be read' : 'it has no live object to sync';
      return { name, state: 'stamped', reason, again: isUnseen };
    }
    if (record.progress.isUncompared(name)) {
      return { name, state: 'stamped', reason: `not synced: ${UNREVIEWED}`, again: true };
    }
    const declined =
      record.checkpoint.choices.sync === 'none' ? 'excluded with --sync none' : 'only the canary is synced';
    const report: SyncReport = withSync
      ? await proofSync(migration, listed, items, this.#open, (app) => manifestsForProof(migration, app, items))
      : { app: listed, obstacle: declined };
    const { app, object, passed, failure, obstacle = failure, harmed, isProved } = report;
    migration.routes.set(name, { object, obstacle, passed });
    if (harmed) {
      this.halt ??= `the sync of ${name} changed an object`;
      return { name, state: 'failed', reason: 'its sync changed more than tracking metadata' };
    }
    const unread = report.unread ?? (app !== undefined && (await learnOf(migration, app, items)).is !== 'known');
    const facts = factsOf(migration);
    const stale = app ? items.filter((item) => needsRelabel(facts, item)) : [];
    let withheld = false;
    // Back under label tracking, the label is all that keeps an object in its app.
    if (stale.length > 0 && withSync && !(await stillFlipped(migration))) this.halt ??= 'argocd-cm was changed back';
    // All at once, because the controller compares the app again for each burst of changes.
    else if (stale.length > 0) {
      withheld = (await observer.writeAll(stale, migration.marker.relabelling)).withheld.length > 0;
      if (observer.halted) this.halt ??= UNHEALTHY;
    }

    if (failure) return { name, state: 'failed', reason: failure };
    const outcome = object ? `${nameOf(object)} synced` : obstacle;
    const left = [unread && UNREADABLE, withheld && WITHHELD];
    const why = [...new Set([outcome, ...left])].filter(Boolean).join(', and ');
    const again = left.some(Boolean) || isUnseen;
    return object || isProved
      ? { name, state: 'synced', reason: why, again }
      : { name, state: 'stamped', reason: `not synced: ${why}`, again };
  }
}
