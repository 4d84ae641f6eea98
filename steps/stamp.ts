import { flipEffectFindings } from '../src/audit/manifests.ts';
import { pluralise } from '../src/common/text.ts';
import { serverTime } from '../src/installation/installation.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { toUnstamp, unmarked } from '../src/installation/inventory/work.ts';
import { stampCrdsWithNamespace } from '../src/marks/ids.ts';
import { inheritedBaseline } from '../src/state/reconcile.ts';
import { takeBaseline } from '../src/tracking/auto-sync.ts';
import { climb, CLIMBING, outwait } from './ladder.ts';
import { stop, type Migration, type Step, type StepOutput } from './step.ts';

const HELD_UP =
  'An operator reacted or could not be observed, or an object stayed unhealthy, refused its mark or did not keep it.';

export const stamp: Step<'stop'> = {
  about:
    'Add the tracking id to each tracked object, one of each custom kind first, and keep the next sync from wiping its labels.',
  writes: ['marks', 'refresh'],
  outcomes: { stop: HELD_UP },
  prepares: true,
  // After a kill: The ids do no harm under label tracking, but resume or roll back before an upgrade to 3.x. `resume`
  // goes through the gate again, looks at the objects that were being watched, and stamps the rest.
  async perform(migration) {
    const { installation, record, marker } = migration;
    const { checkpoint } = record;
    const { flips, settings, apps } = factsOf(migration);
    if (flips) {
      // No probe settles a manual app that may render at random or is compared with local manifests, so the review
      // compares how it stood with how it stands.
      const doubted = apps.filter((app) => !app.automated && (app.renderDoubt || app.lastOperation?.local));
      if (settings.method === checkpoint.origin.method) {
        const earlier = inheritedBaseline(checkpoint);
        for (const found of doubted.flatMap((app) => flipEffectFindings(app, earlier))) record.note('events', found);
        checkpoint.baseline = { ...checkpoint.baseline, ...takeBaseline(doubted) };
      }
      checkpoint.stampedAt ??= serverTime(installation);
      if (checkpoint.goal.method === 'annotation') checkpoint.remembered ??= {};
      await stampCrdsWithNamespace(marker);
    }
    return markAll(migration);
  },
};

export const restoreLabels: Step<'stop' | 'handover'> = {
  about: 'Have Argo CD ignore the label, and put it back on each tracked object, one of each custom kind first.',
  writes: ['marks', 'settings', 'refresh'],
  outcomes: { ...CLIMBING, stop: HELD_UP },
  prepares: true,
  // After a kill: The ignore rule may be in, and the labels do no harm. `resume` goes through the gate again, looks at
  // the objects that were being watched, and labels the rest.
  perform: async (migration) => (await climb(migration, ({ method }) => method === 'annotation')) ?? markAll(migration),
};

async function markAll(migration: Migration): Promise<StepOutput<'stop'>> {
  const { record, marker } = migration;
  await marker.observer.begin();
  const written = marker.observer.halted ? 0 : await marker.markScanned();
  if (unmarked(factsOf(migration)).length === 0) await marker.observer.end();

  const [summary, [blocker]] = [`${pluralise(written, 'object')} ${record.direction.words.given}`, marker.blockers];
  return blocker ? stop(migration, `${summary}; ${blocker.code}`) : { summary: `${summary} and read back` };
}

export const unstamp: Step = {
  about: 'Take the tracking id off every object that has its label back, one of each custom kind first.',
  writes: ['marks', 'refresh'],
  outcomes: {},
  // After a kill: Argo CD tracks by label, and ignores the ids that are left. `resume` removes them.
  async perform(migration) {
    await outwait(migration);
    const { count, withheld } = await migration.marker.unstamp(toUnstamp(factsOf(migration)));
    const left = withheld.length > 0 ? `, ${withheld.length} left because of an operator` : '';
    return { summary: `${pluralise(count, 'id')} removed${left}` };
  },
};
