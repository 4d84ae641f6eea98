import { markUntilSeen, unmarked } from '../src/runbook/marking.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';

export const stamp: Step = {
  about: 'Write the tracking id on every tracked object, defuse the label wipe, and read everything back.',
  async perform(run) {
    const written = await markUntilSeen(run, 'objects stamped');
    const left = unmarked(run).length;
    if (left > 0) return { summary: `${count(left, 'object')} did not keep the stamp`, verdict: 'stop' };
    return { summary: `${count(written, 'object')} stamped and read back` };
  },
};
