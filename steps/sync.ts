import { isChosen } from '../src/state/stage-choice.ts';
import { learnLabels } from '../src/changes/declared-labels.ts';
import { repairLeftovers } from '../src/changes/leftovers.ts';
import { needsRelabel, relabel, relabellable } from '../src/changes/marks.ts';
import { finishOperation } from '../src/changes/operation.ts';
import { type OpenOperations, safeSync, type SyncReport, UNREADABLE } from '../src/changes/safe-sync.ts';
import { circumstances } from '../src/changes/sync-windows.ts';
import { stillFlipped } from '../src/changes/tracking-method.ts';
import { routeObjects } from '../src/changes/waves.ts';
import { hasFault, messageOf } from '../src/common/errors.ts';
import type { AppResult } from '../src/common/result.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import { listApps } from '../src/installation/apps.ts';
import { clusterNamed, isReachable } from '../src/installation/clusters.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../src/inventory/items.ts';
import { keyOf } from '../src/kube/object.ts';
import { finishApp } from '../src/session/journal.ts';
import type { App } from '../src/tracking/app.ts';
import { appObstacle } from '../src/tracking/sync-rules.ts';
import type { Step } from './step.ts';

const FAILURES_IN_A_ROW = 5;
const UNREVIEWED = 'Argo CD did not compare it after the flip';

export const sync: Step<Migration, 'stop'> = {
  about:
    "Sync a canary and, unless --sync canary was given, every other app, only for objects that a sync cannot change, and put each app's previous operation state back. Set the label of the other objects to what Git declares, which is usually none.",
  writes: ['operation', 'marks', 'refresh'],
  outcomes: {
    stop: 'argocd-cm was changed back, a sync changed an object, the named canary failed, or five apps did with no good sync between them.',
  },
  ifKilled:
    'The record of our operation may be left on an app, where a sync by kubectl could inherit it. `resume` repeats `selector-audit`, asks, goes on at `handover`, removes that record, and takes up the apps that are not finished.',
  async perform(migration) {
    const { installation, record } = migration;
    const { controlPlane } = installation;
    const { scope } = record.checkpoint;
    const wanted = scope && new Set(scope);
    const isOpen = ({ name, cluster }: App): boolean =>
      (wanted?.has(name) ?? true) &&
      isReachable(clusterNamed(controlPlane, cluster)) &&
      !isFinal(record.finishedApps.get(name));
    record.report(
      'sync',
      (record.checkpoint.findings.sync ?? []).filter(({ code }) => code !== 'sync-failed'),
    );
    let listed = (await listApps(controlPlane)).apps;
    if (await repairLeftovers(migration, listed)) listed = (await listApps(controlPlane)).apps;
    const fleet = new Fleet(migration);
    try {
      await finishAll(migration, fleet, new Set(listed.filter((app) => isOpen(app) && isChosen(record, app))));
    } catch (error) {
      await fleet.abandon();
      throw error;
    }

    const results = [...record.finishedApps.values()];
    const tally = (state: AppResult['state']): string =>
      `${results.filter((app) => app.state === state).length} ${state}`;
    const summary = [tally('synced'), tally('stamped'), tally('failed')].join(', ');
    return fleet.halt ? { summary: `stopped because ${fleet.halt}; ${summary}`, outcome: 'stop' } : { summary };
  },
};

/** An app that failed, or that could not be read, is taken up again. The journal has only its words for that. */
function isFinal(result: AppResult | undefined): boolean {
  if (!result || result.state === 'failed') return false;
  return !result.reason.includes(UNREADABLE) && !result.reason.includes(UNREVIEWED);
}

async function finishAll(
  migration: Pick<Migration, 'installation' | 'record'>,
  fleet: Fleet,
  apps: Set<App>,
): Promise<void> {
  const { installation, record } = migration;
  const { session } = installation;
  const { choices } = record.checkpoint;
  session.progress.begin('apps', apps.size);
  for (const canary of fleet.hasSynced() ? [] : await canaries(migration, [...apps], fleet.items)) {
    apps.delete(canary);
    await fleet.finish(canary, true);
    if (canary.name === choices.canary && record.finishedApps.get(canary.name)?.state === 'failed') {
      fleet.halt ??= 'the canary failed';
    }
    if (fleet.hasSynced() || fleet.halt) break;
  }
  await session.forEach([...apps], (app) => fleet.finish(app, choices.sync === 'all'));
}

/** The apps to try as the canary, best first: the one named, then healthy ones, smallest first. */
async function canaries(
  migration: Pick<Migration, 'installation' | 'record'>,
  apps: App[],
  items: Map<string, LiveObject[]>,
): Promise<App[]> {
  const { installation, record } = migration;
  const { controlPlane } = installation;
  const projects = await listProjects(controlPlane);
  const rank = (app: App): number => (app.name === record.checkpoint.choices.canary ? 0 : app.healthy ? 1 : 2);
  const syncable = (app: App): boolean =>
    !appObstacle(app, circumstances(migration, app, projects)) &&
    routeObjects(migration, app, items.get(app.name) ?? []).length > 0;
  return apps
    .filter((app) => rank(app) === 0 || syncable(app))
    .sort((one, other) => rank(one) - rank(other) || one.resources.length - other.resources.length);
}

/** Finishes apps one by one, and knows when to stop. */
class Fleet {
  readonly items: Map<string, LiveObject[]>;
  halt?: string;
  #failures = 0;
  readonly #open: OpenOperations = new Map();

  constructor(private readonly migration: Migration) {
    this.items = itemsByApp(relabellable(migration));
  }

  hasSynced(): boolean {
    return [...this.migration.record.finishedApps.values()].some(({ state }) => state === 'synced');
  }

  async finish(app: App, withSync: boolean): Promise<void> {
    const { migration } = this;
    const { installation, record } = migration;
    const { session } = installation;
    if (!this.halt && !(await stillFlipped(migration))) this.halt = 'argocd-cm was changed back';
    if (this.halt) return;
    const result = await this.#migrate(app, withSync).catch((error: unknown): AppResult => {
      // A logged-out CLI or a dead API server would fail every app alike, so only an answer about this app fails just it.
      if (!hasFault(error, 'refused', 'forbidden', 'conflict')) throw error;
      return { name: app.name, state: 'failed', reason: error.message };
    });
    finishApp(session, record, result);
    session.progress.advance();
    if (result.state === 'failed') {
      record.add('sync', finding('sync-failed', `${app.name}: ${result.reason}`, { app: app.name }));
      if (++this.#failures >= FAILURES_IN_A_ROW) this.halt ??= `${FAILURES_IN_A_ROW} apps in a row failed`;
    } else if (result.state === 'synced') this.#failures = 0;
  }

  /** After an interrupt or an error, takes the operations that were under way off their apps. */
  async abandon(): Promise<void> {
    const { migration } = this;
    const { installation, record } = migration;
    const { session } = installation;
    if (this.#open.size === 0) return;
    session.windUp();
    await session.forEach([...this.#open], async ([app, started]) => {
      try {
        await session.lease?.require();
        await finishOperation(migration, app, started);
      } catch (error) {
        const message = `The record of our sync may be left on ${app.name}: ${messageOf(error)}`;
        record.add('sync', finding('sync-record-left', message, { app: app.name }));
      }
    });
  }

  async #migrate(listed: App, withSync: boolean): Promise<AppResult> {
    const { migration } = this;
    const { installation, record } = migration;
    const { session } = installation;
    const { name } = listed;
    const items = this.items.get(name) ?? [];
    if (items.length === 0) return { name, state: 'stamped', reason: 'it has no live object to sync' };
    if (record.checkpoint.unreviewed?.includes(name)) {
      return { name, state: 'stamped', reason: `not synced: ${UNREVIEWED}` };
    }
    const skipped: SyncReport = { app: listed, synced: 0, settled: new Set(), obstacle: 'only the canary is synced' };
    const report = withSync ? await safeSync(migration, listed, items, this.#open) : skipped;
    const { app, synced, settled, obstacle, failure, harmed } = report;
    if (harmed) {
      this.halt ??= `the sync of ${name} changed an object`;
      return { name, state: 'failed', reason: 'its sync changed more than tracking metadata' };
    }
    const left = items.filter((item) => !settled.has(item));
    const labels =
      app && (report.rendered || left.length > 0)
        ? await learnLabels(migration, app, items, report.rendered)
        : undefined;
    const unread = labels !== undefined && labels.is !== 'known';
    const stale = app ? left.filter((item) => needsRelabel(migration, item)) : [];
    // Back under label tracking, the label is all that keeps an object in its app.
    if (stale.length > 0 && withSync && !(await stillFlipped(migration))) this.halt ??= 'argocd-cm was changed back';
    // All at once, because the controller compares the app again for each burst of changes.
    else await session.forEach(stale, (item) => relabel(migration, item));

    if (failure) return { name, state: 'failed', reason: failure };
    const cause = obstacle ?? listSome([...new Set(left.flatMap(({ ref }) => record.routes.get(keyOf(ref)) ?? []))], 2);
    const why = [...new Set([cause, unread && UNREADABLE])].filter(Boolean).join(', and ');
    if (synced === 0) return { name, state: 'stamped', reason: `not synced: ${why}` };
    return {
      name,
      state: 'synced',
      reason:
        synced === items.length
          ? `${pluralise(synced, 'object')} synced`
          : `${synced} of ${items.length} objects synced; the rest: ${why}`,
    };
  }
}
