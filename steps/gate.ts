import { tracesToRemove } from '../src/approval/briefing.ts';
import { listSome, pluralise } from '../src/common/text.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../src/installation/inventory/items.ts';
import { needsRelabel, relabellable, toUnstamp, unmarked } from '../src/installation/inventory/work.ts';
import { dryRun } from '../src/marks/dry-run.ts';
import type { App } from '../src/tracking/app.ts';
import { truncateLabel } from '../src/tracking/id.ts';
import { hasRule } from '../src/tracking/settings.ts';
import { learnOf } from './manifests.ts';
import type { Migration, Step } from './step.ts';

export const gate: Step<'nothing-to-do'> = {
  about: 'Try the patch of each object as a dry run, to learn what admission will say.',
  writes: [],
  outcomes: { 'nothing-to-do': 'The installation is already flipped, and no object or record is left to work on.' },
  prepares: true,
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { checkpoint } = record;
    // The writing begins anew, and finds again whatever still stands against it.
    record.report({ marks: [], policies: [], unreviewed: [], operations: [] });
    record.drop('manifests', ({ severity }) => severity === 'blocker');
    Object.assign(checkpoint, { exemptions: { marks: [], relabel: [] }, labelsNeeded: undefined });

    const { items, unread, isIdle } = await workLeft(migration);
    if (isIdle) {
      const traces = tracesToRemove(inventory);
      if (traces) checkpoint.stage = 'finished';
      const idle =
        unread.length > 0
          ? `nothing can be done until the manifests of ${listSome(unread)} can be read`
          : 'nothing is left to do';
      return traces ? { summary: `to be removed: ${traces}` } : { summary: idle, outcome: 'nothing-to-do' };
    }

    const { findings: marks, ...decided } = await dryRun(installation, factsOf(migration), items);
    Object.assign(checkpoint, decided);
    const blockers = record.blockers([...record.findings, ...marks]).length;
    const tried = `${pluralise(items.length, 'object')} patched in a dry run, ${pluralise(marks.length, 'problem')}`;
    const summary = blockers > 0 ? `${tried}; ${pluralise(blockers, 'blocker')} in all` : tried;
    return { summary, findings: { marks }, halted: blockers > 0 ? 'stopped' : undefined };
  },
};

/**
 * The objects that may be patched, and the apps of which that cannot be told at present. On an installation that is
 * already flipped, it narrows the run to the apps that have work left.
 */
async function workLeft(migration: Migration): Promise<{ items: LiveObject[]; unread: string[]; isIdle: boolean }> {
  const { progress } = migration.record;
  const facts = factsOf(migration);
  const lacking = unmarked(facts);
  const isUnderWay = facts.flips || hasRule(facts.settings);
  // A stage that has no checkpoint of the earlier ones tells their apps by their objects, so the last one ends the run.
  const narrows = !isUnderWay || (!facts.flips && progress.later(facts.apps).length > 0);
  const { stale, unread } = narrows ? await unfinished(migration) : { stale: [], unread: [] };
  const chosen = isUnderWay ? progress.due(facts.apps).map(({ name }) => name) : [];
  if (narrows) {
    progress.narrow();
    progress.reopen([...chosen, ...itemsByApp([...lacking, ...stale]).keys()]);
  }
  const hasFreeze = migration.record.under('windows').some(({ code }) => code === 'freeze-left');
  const isIdle = !isUnderWay && progress.narrow().length === 0 && !hasFreeze;
  // A `resume` takes up an app that cannot be read, unless that would get round a blocker.
  if (!isIdle || migration.record.blockers().length === 0) progress.reopen(unread);
  const relabelled = !isUnderWay ? stale : facts.direction.goes === 'label' ? trackedItems(facts) : [];
  return { items: [...new Set([...lacking, ...relabelled])], unread, isIdle };
}

/** After the flip, the objects that may still carry a mark which they should not, and the apps that cannot be read. */
async function unfinished(migration: Migration): Promise<{ stale: LiveObject[]; unread: string[] }> {
  const facts = factsOf(migration);
  const keeps = facts.goal.method === 'annotation+label';
  const doubtful = relabellable(facts).filter(
    ({ app, labels }) => labels[facts.labelKey] !== (keeps && app ? truncateLabel(app.instance) : undefined),
  );
  const [inDoubt, all] = [itemsByApp(doubtful), itemsByApp(facts.items)];
  const apps = facts.apps.filter((app) => inDoubt.get(app.name)?.some(({ inGit }) => inGit || !app.compared));
  const learn = async (app: App) => [app.name, (await learnOf(migration, app, all.get(app.name))).is] as const;
  const answers = new Map<string | undefined, string>(
    await migration.installation.session.map(apps, learn, 'apps rendered'),
  );
  // Past the gate the run may refresh an app, which brings back manifests that Argo CD's cache has lost.
  const comesBack = ({ app, inGit }: LiveObject): boolean => inGit && answers.get(app?.name) === 'not-yet';
  return {
    stale: [...toUnstamp(facts), ...doubtful.filter((item) => needsRelabel(facts, item) || comesBack(item))],
    unread: apps.map(({ name }) => name).filter((name) => answers.get(name) === 'unknown'),
  };
}
