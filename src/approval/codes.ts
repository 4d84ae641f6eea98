import { blocker, findingsOf, info } from '../findings/finding.ts';

/** Findings about a rehearsal and the plan that is made from it. */
export const APPROVAL_CODES = {
  'plan-differs': blocker({
    title: 'The installation is not as in the approved plan',
    reason:
      'It is another installation, or has other tracking settings, or an app, cluster, blocker or sort of write that the plan lacks. No approval covers that, so it cannot be accepted. Ordinary commits, deleted apps and apps that were made after the flip make no difference.',
    fix: 'Remove the difference. Or rehearse again, save the output of `-o json`, and have that approved as the new plan. With `rehearse --allow-new-apps` it admits new apps.',
  }),
  'rehearsal-limit': info({
    title: 'What this rehearsal cannot know',
    reason: 'A rehearsal runs on a copy, with a model of Argo CD that renders nothing and runs no webhook.',
    fix: 'Nothing. The run itself checks these, and stops before the flip or keeps the label where it must.',
  }),
};

export const finding = findingsOf(APPROVAL_CODES);
