import { expectedChanges, worthAsking } from '../src/audit/label-changes.ts';
import { flipEffectFindings } from '../src/audit/manifests.ts';
import { reviewedSelectors, valueFindings } from '../src/audit/selectors/findings.ts';
import { grepPaths, type GrepHit } from '../src/audit/selectors/grep.ts';
import { RetrackError } from '../src/common/errors.ts';
import { keyOf } from '../src/common/kube-object.ts';
import { pluralise } from '../src/common/text.ts';
import type { Finding } from '../src/findings/finding.ts';
import { byName } from '../src/installation/apps.ts';
import { readAsCompared, refreshInBatches } from '../src/installation/compared.ts';
import { factsOf, rescanWithSelectors, type Facts } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../src/installation/inventory/items.ts';
import { labelsAtRisk } from '../src/installation/inventory/work.ts';
import { GONE } from '../src/installation/manifests.ts';
import { controllerSilent, isWorkedOn } from '../src/installation/refresh.ts';
import { relabelRefused } from '../src/marks/dry-run.ts';
import { keepUp } from '../src/marks/keep-up.ts';
import type { App } from '../src/tracking/app.ts';
import { SHARED_KEY } from '../src/tracking/id.ts';
import { hasRule } from '../src/tracking/settings.ts';
import { finding } from './catalogue.ts';
import { outwait } from './ladder.ts';
import { noteUnread, takeIn } from './manifests.ts';
import { stop, type Migration, type Step, type StepOutput } from './step.ts';

export const review: Step<'label-needed' | 'stop'> = {
  about: "Read every app's manifests as Argo CD now renders them, correct any id, and decide whether the label may go.",
  writes: ['marks', 'refresh'],
  outcomes: {
    'label-needed': 'A selector or a policy needs the label, or a sync would wipe other labels without it.',
    stop: 'The label is needed in a repair, which has no rung to go back to. Or something that was deployed meanwhile cannot be marked.',
  },
  // After a kill: The ignore rule stays in, and we have removed no label. `resume` reads the apps that are left.
  async perform(migration) {
    const { record, inventory, marker } = migration;
    const { checkpoint, progress } = record;
    const todo = progress.todo(inventory.apps);
    if (todo.length === 0 && !checkpoint.remembered) return { summary: 'no app is left to read' };
    checkpoint.unreviewed ??= todo.map(({ name }) => name);

    const [known, deciding] = [byName(inventory.apps), decidingApps(reviewFacts(migration))];
    for (const { app = '', severity } of record.under('manifests')) if (severity === 'blocker') deciding.add(app);
    const unseen = new Set<string>();
    let read = await readApps(migration, unseen, ({ name }) => deciding.has(name));
    const inFiles = await grepPaths(checkpoint.choices.grep, migration.installation.settings.labelKey);
    const needed = labelBlockers(migration, unseen, inFiles);
    if (needed.length > 0) return keepLabel(migration, needed);

    read += await readApps(migration, unseen, ({ name }) => !deciding.has(name) && progress.isUncompared(name));
    const haveEnded = await outwait(migration);
    // Only a whole scan finds an object of a kind that its app had for a moment. A handover can take days.
    if (checkpoint.remembered) await rescanWithSelectors(migration, migration.owner !== undefined);
    await marker.markScanned();
    read += await readApps(migration, unseen, ({ name }) => !known.has(name));
    const neededLater = labelBlockers(migration, unseen, inFiles);
    if (neededLater.length > 0) return keepLabel(migration, neededLater);
    if (haveEnded) checkpoint.remembered = undefined;

    const left = inventory.apps.filter(({ name }) => progress.isUncompared(name)).map(({ name }) => name);
    checkpoint.unreviewed = left;
    if (left.length === 0) checkpoint.baseline = undefined;
    const unreviewed = left.map((app) =>
      finding('app-unreviewed', `Argo CD has not compared ${app} since the flip.`, { app }),
    );
    const unread = left.length + record.under('manifests').filter(({ code }) => code === 'manifests-unreadable').length;
    const summary = `${pluralise(read, 'app')} read${unread > 0 ? `, and ${unread} could not be` : ''}`;
    const [blocker] = marker.blockers;
    return blocker
      ? stop(migration, `${summary}; ${blocker.code}`, { unreviewed })
      : { summary, findings: { unreviewed } };
  },
};

function reviewFacts(migration: Migration): Facts {
  const { installation, record } = migration;
  return {
    ...factsOf(migration),
    mayBeUnlabelled: ({ name }) => hasRule(installation.settings) && !record.progress.resultOf(name),
  };
}

/**
 * The names of the apps whose manifests are likeliest to show that the label is needed: a selector or a policy depends
 * on it, or an object has only labels from elsewhere, which `labels: null` in its manifest would wipe.
 */
function decidingApps(facts: Facts): Set<string> {
  const bare = facts.goal.method === 'annotation' ? trackedItems(facts).filter(({ appliedBare }) => appliedBare) : [];
  return new Set(
    itemsByApp([...worthAsking(facts), ...bare.filter((item) => labelsAtRisk(facts, item).length > 0)]).keys(),
  );
}

/** Judges the selectors and the admission policies by the labels that Argo CD has shown since the flip. */
function labelBlockers(migration: Migration, unseen: Set<string>, inFiles: GrepHit[]): Finding[] {
  const { installation, record } = migration;
  noteUnread(migration, unseen);
  const facts = reviewFacts(migration);
  const { labelsNeeded = {}, exemptions } = facts;
  const [expected, selectors] = [expectedChanges(facts), reviewedSelectors(facts, inFiles)];
  const refused = expected.filter(({ ref, after }) => after === undefined && keyOf(ref) in labelsNeeded);
  exemptions.relabel = [...new Set([...exemptions.relabel, ...refused.map(({ ref }) => keyOf(ref))])];
  record.report({ policies: refused.map(({ item, ref }) => relabelRefused(item, labelsNeeded[keyOf(ref)] ?? '')) });
  // A rehearsal's Git is made from the same guess as the gate's verdicts, so its review settles none of them.
  const isGuess = installation.session.options.rehearsing && facts.labelKey === SHARED_KEY;
  if (!isGuess) record.report({ selectors: [...selectors, ...valueFindings(facts, expected)] });
  return record.blockers([...selectors, ...record.under('policies', 'manifests')]);
}

/** Changes the goal to annotation+label. Later steps find nothing against that, so the reasons get a topic of their own. */
function keepLabel(migration: Migration, blockers: Finding[]): StepOutput<'label-needed' | 'stop'> {
  const { installation, record } = migration;
  const { checkpoint } = record;
  const summary = `the label is still needed: ${pluralise(blockers.length, 'blocker')}`;
  if (checkpoint.goal.method !== 'annotation' || !hasRule(installation.settings)) return stop(migration, summary);

  checkpoint.goal.method = 'annotation+label';
  checkpoint.labelKept = true;
  const manifests = record.under('manifests').filter(({ severity }) => severity !== 'blocker');
  const findings = { selectors: [], policies: [], mentions: [], unreviewed: [], manifests, 'label-kept': blockers };
  return { summary, findings, outcome: 'label-needed', halted: 'stopped' };
}

/**
 * Has the controller compare the chosen apps, takes in their manifests, and resolves with the number that were read. An
 * app for which the controller does not answer stays unreviewed. So does one with auto-sync whose Git is out of reach:
 * that comes back with no commit, and only the ignore rule then keeps the app from syncing over its label. The
 * apps whose manifests it does not get to see are added to `unseen`.
 */
async function readApps(migration: Migration, unseen: Set<string>, isChosen: (app: App) => boolean): Promise<number> {
  const { installation, record, inventory, marker } = migration;
  const { progress, checkpoint } = record;
  const chosen = inventory.apps.filter(isChosen);
  const isReadable = (app: App): boolean => isWorkedOn(installation, { ...app, paused: false });
  // An app that went unanswered before, and is accepted as such, would only cost another timeout.
  const givenUp = new Set(record.under('unreviewed').flatMap((found) => (record.accepts(found) ? found.app : [])));
  progress.noteCompared(chosen.filter((app) => !isReadable(app)));

  for (const { name } of progress.todo(chosen)) unseen.add(name);
  let read = 0;
  const take = async (batch: App[]): Promise<void> => {
    const names = byName(batch);
    const items = itemsByApp(inventory.items.filter(({ app }) => app && names.has(app.name)));
    const done = await installation.session.map(batch, async (listed) => {
      const seen = await readAsCompared(migration, listed);
      if (seen === 'moved') {
        throw new RetrackError(
          'The method in argocd-cm was changed while the run waited for the controller.',
          'Find what writes argocd-cm. If it has to own the setting, resume with --handover.',
        );
      }
      if (seen === 'deleted') unseen.delete(listed.name);
      if (typeof seen === 'string') return seen === 'out-of-reach' && listed.automated ? [] : listed;
      const { app, rendered } = seen;
      if (rendered.is === 'known') read++;
      if (rendered.is === 'known' || rendered === GONE) unseen.delete(app.name);
      for (const found of flipEffectFindings(app, checkpoint.baseline)) record.note('events', found);
      const isProved = checkpoint.choices.sync === 'all' && progress.isChosen(app);
      await takeIn(migration, app, items.get(app.name) ?? [], rendered, isProved);
      return listed;
    });
    progress.noteCompared(done.flat());
  };
  const apps = chosen.filter((app) => isReadable(app) && !givenUp.has(app.name));
  const answered = await refreshInBatches(installation, apps, take, () => keepUp(marker));
  const isAway = ({ cluster }: App): boolean => installation.silentClusters.has(cluster);
  if (apps.length > 1 && answered === 0 && inventory.apps.every(isAway)) throw controllerSilent(apps);
  return read;
}
