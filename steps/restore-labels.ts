import { markUntilSeen, unmarked } from '../src/runbook/marking.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';

export const restoreLabels: Step = {
  about: 'Put the label back on every tracked object, and read everything back.',
  async perform(run) {
    const written = await markUntilSeen(run, 'objects labelled');
    const left = unmarked(run).length;
    if (left > 0) return { summary: `${count(left, 'object')} did not keep the label`, verdict: 'stop' };
    return { summary: `${count(written, 'object')} labelled and read back` };
  },
};
