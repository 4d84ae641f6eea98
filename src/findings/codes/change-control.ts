import { blocker, type Entry } from './entry.ts';

/** Findings about an approved plan. */
export const CHANGE_CONTROL = {
  'plan-differs': blocker({
    title: 'The installation is not as in the approved plan',
    reason:
      'It is another installation, or has other tracking settings, or an app, cluster, blocker or sort of write that the plan lacks. No approval covers that, so it cannot be accepted. Ordinary commits and deleted apps make no difference.',
    fix: 'Remove the difference. Or rehearse again, save the output of `-o json`, and have that approved as the new plan.',
  }),
} satisfies Record<string, Entry>;
