import type { Migration } from '../../../steps/step.ts';
import { whyPassedOver, type Route } from '../../apps/sync/route.ts';
import { hidesObjects } from '../../audit/installation.ts';
import { RetrackError } from '../../common/errors.ts';
import { nameOf } from '../../common/kube-object.ts';
import { pluralise } from '../../common/text.ts';
import type { Installation } from '../../installation/installation.ts';
import { itemsByApp, type LiveObject } from '../../installation/inventory/items.ts';
import { isUnfinished } from '../../state/checkpoint.ts';
import type { AppResult, ObjectResult } from '../../state/output.ts';
import { AppProgress } from '../../state/progress.ts';
import { loadCheckpoint } from '../../state/reconcile.ts';
import type { RunRecord } from '../../state/record.ts';
import type { App } from '../../tracking/app.ts';
import { evidenceFor } from '../../tracking/classify.ts';

const BY_LABEL = 'tracked by label';

/** Where each app stands. What the latest scan shows outranks what the journal remembers. */
export function appsOf({ installation, record, inventory, routes }: Migration): AppResult[] {
  const items = itemsByApp(inventory.items.filter(({ tracked }) => tracked));
  const byLabel = installation.settings.method === 'label';
  const todo = new Set(record.beginning.store ? record.progress.todo(inventory.apps) : []);
  const unseen = new Map(record.findings.filter(hidesObjects).map(({ app, message }) => [app, message]));
  let earlier: Map<string, AppResult> | undefined;
  return inventory.apps.map((app): AppResult => {
    const { name } = app;
    const own = items.get(name) ?? [];
    const finished = record.progress.resultOf(name);
    const behind = own.filter(({ state }) => state !== 'migrated').length;
    const pending = (reason: string): AppResult => ({ name, state: 'pending', reason });
    if (finished?.state === 'failed') return finished;
    if (unseen.has(name)) return pending(unseen.get(name) ?? '');
    if (record.direction.command === 'rollback') {
      const left = own.filter((item) => stateNow(record, item) !== 'unmigrated').length;
      const method = byLabel ? BY_LABEL : 'the tracking method is still to be changed back';
      return {
        ...pending(left > 0 ? `${pluralise(left, 'object')} still to lose the tracking id` : method),
        restored: byLabel && left === 0,
      };
    }
    if (byLabel) return pending(expected(routes.get(name)));
    if (behind > 0) return pending(`${pluralise(behind, 'object')} without the right id`);
    const applied = own.filter(({ appliedWithId }) => appliedWithId).length;
    if (finished?.state === 'stamped' && applied > 0) {
      return { ...finished, reason: `${finished.reason}; another sync has applied its ids, so verify says synced` };
    }
    if (finished) return finished;
    if (todo.has(app)) {
      return pending(
        record.progress.isChosen(app) ? 'stamped; its sync is still to come' : 'stamped; it is left for a later stage',
      );
    }
    return fromEvidence(name, own.length, applied, (earlier ??= lastRunsApps(installation, inventory.apps)).get(name));
  });
}

function expected(route: Route | undefined): string {
  if (!route) return BY_LABEL;
  return route.object ? `${nameOf(route.object)} is to be synced` : `to be stamped and relabelled: ${route.obstacle}`;
}

/** The objects show whether any sync has applied their ids. Only the journal knows whether ours did, or why not. */
function fromEvidence(name: string, objects: number, applied: number, ours: AppResult | undefined): AppResult {
  const state = applied > 0 ? 'synced' : 'stamped';
  if (ours?.state === state) return ours;
  const seen =
    objects === 0
      ? 'it has no live object to sync'
      : applied > 0
        ? `every object has its id, and a sync has applied ${applied} of ${objects}`
        : 'every object has its id, and none shows a sync since';
  return { name, state, reason: ours ? `${seen}; the run said ${ours.state} (${ours.reason})` : seen };
}

/** How the last run from this state folder left each app. `audit` and `verify` work without it, if they must. */
function lastRunsApps({ session, identity }: Installation, apps: App[]): Map<string, AppResult> {
  try {
    const store = session.openStore(identity);
    const checkpoint = loadCheckpoint(store, identity);
    if (!checkpoint || checkpoint.goal.method === 'label') return new Map();
    const progress = new AppProgress(checkpoint, store.turns(checkpoint.runId, 'leave'));
    return progress.standings(apps, isUnfinished(checkpoint) && 'its turn has not come');
  } catch (error) {
    if (!(error instanceof RetrackError)) throw error;
    session.ui.detail(`What the last run said of each app is left out: ${error.message}`);
    return new Map();
  }
}

export function objectsOf({ installation, record, inventory, routes }: Migration): ObjectResult[] {
  return inventory.items.map((item) => {
    const state = stateNow(record, item);
    return {
      object: item.ref,
      app: item.app?.name,
      state,
      evidence: evidenceFor({ ...item, state }, installation.settings.labelKey, record.checkpoint.goal),
      route: whyPassedOver(item, routes.get(item.app?.name ?? ''), installation.settings),
    };
  });
}

/** A rollback that stops before `verify` has removed ids since its last scan. */
function stateNow({ direction }: RunRecord, { tracked, id, state }: LiveObject): LiveObject['state'] {
  return direction.goes === 'id' && tracked && id === undefined ? 'unmigrated' : state;
}
