import { leftoverFindings } from '../src/apps/sync/leftovers.ts';
import { deployedInPart } from '../src/apps/sync/requests.ts';
import { gapFindings } from '../src/audit/installation.ts';
import { isStillOutOfSync } from '../src/audit/manifests.ts';
import { nameClashes } from '../src/audit/neighbours.ts';
import { objectFindings } from '../src/audit/objects.ts';
import { contestFinding } from '../src/audit/operators.ts';
import { RetrackError } from '../src/common/errors.ts';
import { pluralise } from '../src/common/text.ts';
import type { Finding } from '../src/findings/finding.ts';
import { byName, listApps } from '../src/installation/apps.ts';
import { factsOf, takeInventory, type Facts, type Inventory } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../src/installation/inventory/items.ts';
import { hasIdFromGit, mayWaitForFlip, missingMark, unmarked } from '../src/installation/inventory/work.ts';
import type { SelectorIndex } from '../src/installation/selectors/selector-index.ts';
import { Marker } from '../src/marks/marker.ts';
import { isFlipped } from '../src/state/checkpoint.ts';
import { originOf } from '../src/state/reconcile.ts';
import type { RunRecord } from '../src/state/record.ts';
import { hasRule } from '../src/tracking/settings.ts';
import { foresee } from './manifests.ts';
import type { Migration, Run, Step } from './step.ts';

export const inventory: Step<never, Run> = {
  about: 'List every app and every marked object, and tell whose each is.',
  writes: [],
  outcomes: {},
  async perform(run) {
    const migration = await takeStock(run);
    const { record, inventory: found } = migration;
    const { checkpoint } = record;
    const { apps, clusters } = found;
    requireRightClusters(found);
    reopen(migration);
    const deploys = new Map(apps.map(({ name, lastDeploy }) => [name, lastDeploy]));
    // A lost request stays a finding until the whole app has been synced since.
    const isAnswered = (app = ''): boolean =>
      (deploys.get(app) ?? Infinity) > (checkpoint.metAfter?.[app] ?? -Infinity);
    record.drop('events', ({ code, app }) => code === 'sync-request-met' && isAnswered(app));

    const scan = scanFindings(migration);
    const neighbours = nameClashes(factsOf(migration));
    const findings = isFlipped(checkpoint)
      ? { scan, neighbours, operators: await foresee(migration) }
      : { scan, neighbours, 'first-scan': scan.filter(({ code }) => code === 'scan-gap') };
    const summary = `${pluralise(apps.length, 'app')} and ${pluralise(trackedItems(found).length, 'tracked object')} on ${pluralise(clusters.length, 'cluster')}`;
    return { summary, findings, made: migration };
  },
};

/** The first scan of an invocation, with all that goes with it. */
export async function takeStock({ listed, ...run }: Run, reader?: Pick<SelectorIndex, 'add'>): Promise<Migration> {
  const { installation, record } = run;
  const list = listed ?? (await listApps(installation));
  const found = await takeInventory(installation, record.checkpoint.goal, list, reader);
  const marker = new Marker(installation, found, record, {
    isDue: (facts, item) => isDue(record, facts, item),
    contest: (item) => contestFinding(found, item),
  });
  return { ...run, inventory: found, marker, routes: new Map(), judged: new Map(), readings: new Map() };
}

/** Whether the object can get its mark on the present rung without Argo CD seeing a difference. */
function isDue({ checkpoint, progress }: RunRecord, facts: Facts, item: LiveObject): boolean {
  const { method, rule } = facts.settings;
  // An app that an approved plan lacks stops the run before the method changes, and is not written to.
  if (item.app && method === checkpoint.origin.method && !progress.isPlanned(item.app)) return false;
  if (missingMark(facts, item) === 'id') return !(hasIdFromGit(facts, item) && mayWaitForFlip(facts, item));
  return method !== 'annotation' || (rule.ignored === 'label' && checkpoint.rung?.settled === true);
}

/** What the latest scan shows. Of the earlier events, it drops those that the scan shows to be over. */
export function scanFindings(migration: Migration): Finding[] {
  const { record } = migration;
  const facts = factsOf(migration);
  const apps = byName(facts.apps);
  record.drop('events', (found) => {
    const app = apps.get(found.app ?? '');
    if (found.code === 'sync-deployed-part') return (app?.syncStatus ?? 'Synced') === 'Synced';
    return ['flip-out-of-sync', 'local-sync-differs'].includes(found.code) && !isStillOutOfSync(app, found);
  });
  // The repair removes the evidence of a partial deployment, so that is kept as an event.
  for (const app of facts.apps) if (app.leftover === 'narrowed') record.note('events', deployedInPart(app));
  return [...gapFindings(facts), ...objectFindings(facts), ...facts.apps.flatMap(leftoverFindings)];
}

/**
 * Takes a run through the gate again for an object that has lost its mark, or an orphan that is now accepted. While the
 * ignore rule is in, the migration is under way, and marks such an object as it does any other. Its app then gets another
 * turn, since the sync that took the id off has also written the label.
 */
function reopen(migration: Migration): void {
  const { installation, record } = migration;
  const lacking = isFlipped(record.checkpoint) ? unmarked(factsOf(migration)) : [];
  if (lacking.length === 0) return;
  if (hasRule(installation.settings)) return record.progress.reopen([...itemsByApp(lacking).keys()]);
  Object.assign(record.checkpoint, {
    stage: 'before-flip',
    origin: originOf(installation.settings),
    unreviewed: undefined,
  });
}

/** A context that leads to the wrong cluster shows nothing to stamp, which must not pass for nothing to do. */
function requireRightClusters({ apps, clusters, items, gaps }: Inventory): void {
  for (const { name, context } of clusters.slice(1)) {
    if (context === undefined || gaps.some((gap) => gap.cluster === name)) continue;
    const expected = apps.some(
      (app) => app.cluster === name && app.resources.some(({ status }) => status === 'Synced'),
    );
    if (expected && !items.some((item) => item.ref.cluster === name && item.resource)) {
      throw new RetrackError(
        `Context ${context} has none of the objects that Argo CD sees on cluster ${name}.`,
        `Name the right context with --cluster-context ${name}=CONTEXT.`,
      );
    }
  }
}
