import { decidingApps, reviewLabels } from '../src/audit/review.ts';
import type { Finding } from '../src/common/result.ts';
import { pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import { rescanWithSelectors, type Migration } from '../src/installation/inventory/inventory.ts';
import { markScanned, outwaitOperations } from '../src/marks/keep-up.ts';
import { markingBlockers } from '../src/marks/marks.ts';
import { readApps } from '../src/setting/read-apps.ts';
import { hasRule } from '../src/tracking/settings.ts';
import { stop, type Step, type StepOutput } from './step.ts';

export const review: Step<Migration, 'label-needed' | 'stop'> = {
  about:
    "Read every app's manifests as Argo CD now renders them, and go on marking what is deployed. Correct any id that differs from Argo CD's, and decide from the labels that Git declares whether the label may go.",
  writes: ['marks', 'refresh'],
  outcomes: {
    'label-needed': 'A selector or a policy needs the label, or a sync would wipe other labels without it.',
    stop: 'The label is needed in a repair, which has no rung to go back to. Or something that was deployed meanwhile cannot be marked.',
  },
  // After a kill: The ignore rule stays in, and we have removed no label. `resume` reads the apps that are left.
  async perform(migration) {
    const { record, inventory } = migration;
    const { checkpoint, progress } = record;
    const todo = progress.todo(inventory.apps);
    if (todo.length === 0 && !checkpoint.remembered) return { summary: 'no app is left to read' };
    checkpoint.unreviewed ??= todo.map(({ name }) => name);
    record.clear('ids');

    const [known, deciding] = [new Set(inventory.apps.map(({ name }) => name)), decidingApps(migration)];
    let read = await readApps(migration, ({ name }) => deciding.has(name));
    const needed = labelBlockers(migration);
    if (needed.length > 0) return keepLabel(migration, needed);

    read += await readApps(migration, ({ name }) => !deciding.has(name) && progress.isUncompared(name));
    const haveEnded = await outwaitOperations(migration);
    // Only a whole scan finds an object of a kind that its app had for a moment.
    if (checkpoint.remembered) await rescanWithSelectors(migration);
    await markScanned(migration);
    read += await readApps(migration, ({ name }) => !known.has(name));
    const neededLater = labelBlockers(migration);
    if (neededLater.length > 0) return keepLabel(migration, neededLater);
    if (haveEnded) checkpoint.remembered = undefined;

    const left = inventory.apps.filter(({ name }) => progress.isUncompared(name)).map(({ name }) => name);
    checkpoint.unreviewed = left;
    if (left.length === 0) checkpoint.baseline = undefined;
    record.report(
      'unreviewed',
      left.map((app) => finding('app-unreviewed', `Argo CD has not compared ${app} since the flip.`, { app })),
    );
    const unread = left.length + progress.unread.size;
    const summary = `${pluralise(read, 'app')} read${unread > 0 ? `, and ${unread} could not be` : ''}`;
    const [blocker] = markingBlockers(record);
    return blocker ? stop(record, `${summary}; ${blocker.code}`) : { summary };
  },
};

function labelBlockers(migration: Migration): Finding[] {
  const { record } = migration;
  return record.blockers([...reviewLabels(migration), ...record.under('ids')]);
}

/** Changes the goal to annotation+label. Later steps find nothing against that, so the reasons get a topic of their own. */
function keepLabel({ installation, record }: Migration, blockers: Finding[]): StepOutput<'label-needed' | 'stop'> {
  const { checkpoint } = record;
  const summary = `the label is still needed: ${pluralise(blockers.length, 'blocker')}`;
  if (checkpoint.goal.method !== 'annotation' || !hasRule(installation.settings)) return stop(record, summary);

  checkpoint.goal.method = 'annotation+label';
  checkpoint.labelKept = true;
  record.clear('selectors', 'policies', 'ids', 'mentions', 'unreviewed');
  record.report('label-kept', blockers);
  return { summary, outcome: 'label-needed', halted: 'stopped' };
}
