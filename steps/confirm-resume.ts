import { askAndTakeLease } from '../src/changes/consent.ts';
import { resumeBriefing } from '../src/checks/briefing.ts';
import { departsFromPlan, foundAgain } from '../src/checks/plan.ts';
import type { GateQuestion } from './step.ts';

export const confirmResume: GateQuestion<'stop'> = {
  about: 'Ask whether to go on with a run that has already flipped, then take the Lease.',
  writes: [],
  outcomes: {
    stop: 'There is a blocker that has appeared since the thaw, or a difference from the plan, or the answer is not yes.',
  },
  ifKilled: 'At most the Lease is left, which expires in a minute. `resume` asks again.',
  async ask(migration) {
    const { record } = migration;
    const { checkpoint } = record;
    if (departsFromPlan(migration) || record.blockers(foundAgain(record)).length > 0) return { outcome: 'stop' };
    const agreed = await askAndTakeLease(migration, `Resume the run that began at ${checkpoint.startedAt}?`, {
      briefing: await resumeBriefing(migration),
    });
    return agreed ? {} : { outcome: 'stop' };
  },
};
