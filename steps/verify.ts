import { listRepaired } from '../src/apps/sync/leftovers.ts';
import { gapFindings, hidesObjects } from '../src/audit/installation.ts';
import { labelsToSettle } from '../src/audit/label-changes.ts';
import { UNFINISHED } from '../src/audit/objects.ts';
import { tolerate } from '../src/common/errors.ts';
import { known } from '../src/common/reading.ts';
import { pluralise } from '../src/common/text.ts';
import { groupBy } from '../src/common/values.ts';
import type { Finding } from '../src/findings/finding.ts';
import { factsOf, rescan, type Facts } from '../src/installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../src/installation/inventory/items.ts';
import { reachOf } from '../src/installation/inventory/objects.ts';
import { needsRelabel, relabellable, toUnstamp, unfinishedItems } from '../src/installation/inventory/work.ts';
import { sideEffectFindings } from '../src/marks/reactions/side-effects.ts';
import { settleMsOf } from '../src/marks/reactions/verdicts.ts';
import type { Checkpoint, Found } from '../src/state/checkpoint.ts';
import { readLastRun } from '../src/state/reconcile.ts';
import { hasRule } from '../src/tracking/settings.ts';
import { mendCarriedLabels } from './carried-labels.ts';
import { finding } from './catalogue.ts';
import { scanFindings, takeStock } from './inventory.ts';
import { climb, CLIMBING, stillFlipped } from './ladder.ts';
import { learnOfAppsWith } from './manifests.ts';
import { dependants } from './selector-audit.ts';
import { isDiagnosing, type Migration, type Run, type Step } from './step.ts';

export const verify: Step<'stop' | 'handover', Run | Migration> = {
  about: 'Scan afresh and give every object a state. Once every app is finished, a run takes the ignore rule out.',
  writes: ['operation', 'marks', 'settings', 'refresh'],
  outcomes: {
    handover: CLIMBING.handover,
    stop: 'The label was kept, and the migration has ended under annotation+label.',
  },
  // After a kill: The ignore rule may still be in. `resume` takes up
  // only the apps that failed or could not be read, and comes here again.
  async perform(run) {
    const { installation, record } = run;
    const { session } = installation;
    const { checkpoint, direction } = record;
    const began = session.now();
    const migration = 'inventory' in run ? await scanAfresh(run) : await takeStock(run);
    const { marker } = migration;
    if (session.lease) await mendCarriedLabels(migration);
    const holds = session.options.intent !== 'verify' && (await stillFlipped(migration));
    if (session.lease && holds && hasRule(installation.settings)) {
      await marker.markScanned();
      const heldUp = isFinished(migration) ? await climb(migration, () => true) : undefined;
      if (heldUp?.outcome === 'handover') return heldUp;
    }

    const facts = factsOf(migration);
    const unfinished = unfinishedItems(facts);
    const findings: Found = { scan: [...scanFindings(migration), ...UNFINISHED[direction.comes](facts, unfinished)] };
    if (isDiagnosing(installation)) {
      await learnOfAppsWith(migration, labelsToSettle(facts));
      const { selectors, ...others } = await dependants(migration);
      Object.assign(findings, { selectors: selectors.filter(({ code }) => code !== 'selector-safe'), ...others });
    }
    if (session.lease) await marker.observer.end();
    if (marker.observer.families?.size) await session.sleep(Math.max(0, began + settleMsOf(record) - session.now()));
    findings['side-effects'] = await sideEffects(migration);
    if (session.options.intent === 'verify' && facts.settings.method === 'label') {
      findings.settings = [finding('still-label-tracking', 'The method is label.')];
    }
    if (holds && !hasRule(installation.settings) && isFinished(migration)) checkpoint.stage = 'finished';

    const tracked = trackedItems(facts).length;
    const summary = `${(tracked - unfinished.length).toLocaleString('en-US')} of ${pluralise(tracked, 'tracked object')} ${direction.words.done}`;
    return {
      summary,
      findings,
      made: migration,
      ...(checkpoint.labelKept && { outcome: 'stop', reason: 'label-kept' }),
    };
  },
};

async function scanAfresh(migration: Migration): Promise<Migration> {
  const { installation } = migration;
  // A rollback has no sync step, and an operation that had inherited from ours may have ended since that step.
  const list = installation.session.lease ? await listRepaired(migration) : undefined;
  // Asking each server again what it serves shows a CRD that no app names.
  for (const { name } of installation.clusters) reachOf(installation, name).api?.served.forget();
  await rescan(migration, list);
  if (list && hasRule(installation.settings)) await lookAgainThroughArgoCd(migration);
  return migration;
}

/**
 * Argo CD's copy of an object can be behind our last write, and a change of an ignored mark prompts no new comparison.
 * So a mark that would keep the rule in counts only once its app has been compared again.
 */
async function lookAgainThroughArgoCd(migration: Migration): Promise<void> {
  const { installation, record } = migration;
  const doubted = hiddenDrift(factsOf(migration), record.checkpoint).filter(
    ({ ref, app }) => !reachOf(installation, ref.cluster).api && record.progress.resultOf(app?.name ?? ''),
  );
  if (doubted.length === 0) return;
  const clusters = [...groupBy(doubted, ({ ref }) => ref.cluster)];
  await installation.session.map(clusters, ([cluster, items]) =>
    reachOf(installation, cluster)
      .read(items)
      .catch(tolerate('forbidden', 'missing', 'refused')),
  );
  await rescan(migration);
}

/** Whether nothing is left that needs the ignore rule, or another turn of this run. */
function isFinished(migration: Migration): boolean {
  const { record } = migration;
  const { checkpoint, progress } = record;
  const facts = factsOf(migration);
  if (record.under('operations').length > 0 || (hasRule(facts.settings) && needsRule(facts, checkpoint))) return false;
  if (checkpoint.labelKept) return true;
  const unread = [
    ...record.under('manifests').filter(({ code }) => code === 'manifests-unreadable'),
    ...facts.apps.flatMap(({ name: app }) => (progress.isUncompared(app) ? { code: 'app-unreviewed', app } : [])),
  ];
  const awaitsReading = checkpoint.stage === 'flipped' && !unread.every(record.accepts);
  return progress.count('failed') === 0 && !awaitsReading && progress.later(facts.apps).length === 0;
}

/** What could not be read may have a mark that needs the rule. */
function needsRule(facts: Facts, checkpoint: Checkpoint): boolean {
  return gapFindings(facts).some(hidesObjects) || hiddenDrift(facts, checkpoint).length > 0;
}

/** The objects with a mark that only the rule hides, and over which their app would heal itself. */
function hiddenDrift(facts: Facts, { labelKept }: Checkpoint): LiveObject[] {
  const stale = labelKept ? [] : relabellable(facts).filter((item) => needsRelabel(facts, item));
  const applied = toUnstamp(facts).filter((item) => item.appliedWithId);
  return [...stale, ...applied].filter(({ app }) => app?.automated?.selfHeal);
}

/** The `verify` command has no run of its own, and looks back to the last one that was saved on this machine. */
async function sideEffects({ installation: { session, identity }, record, marker }: Migration): Promise<Finding[]> {
  const last =
    session.options.intent === 'verify' ? readLastRun(session.openStore(identity), identity) : known(record.checkpoint);
  if (last.is === 'known') return last.value ? sideEffectFindings(marker, last.value, marker.observer.families) : [];
  return [finding('changed-meanwhile', `What has changed since the last run is not known. ${last.because}`)];
}
