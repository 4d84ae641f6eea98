import { blocker, warning, type Entry } from './entry.ts';

/** Findings about the steps of argocd-cm from one method to the other, and the deploys around them. */
export const LADDER = {
  'flip-starts-sync': blocker({
    title: 'The migration would make an app sync itself',
    reason:
      'The app has auto-sync, and something that the ignore rule cannot hide would start it. That sync would run hooks, and deploy what nobody has asked for today.',
    fix: 'The finding names the cause and its remedy. You can also turn auto-sync off for the migration, or let the app sync with `--accept flip-starts-sync=APP`.',
  }),
  'ignore-rule-in': warning({
    title: 'The temporary ignore rule is still in argocd-cm',
    reason:
      'It keeps a tracking mark out of the diff until every object is finished. Everyone can deploy meanwhile, but a commit that changes nothing except the value of the tracking label is not deployed.',
    fix: 'Finish the migration or the rollback, which takes the rule out. Do not remove it by hand: apps with auto-sync could then sync themselves.',
  }),
  'rung-skipped': warning({
    title: 'argocd-cm was changed out of turn',
    reason:
      'The change came while no run was marking what was deployed, or it left out a step. The run marks those objects now, and goes on from where argocd-cm stands. Apps with auto-sync may have synced themselves in between.',
    fix: 'Look at the history of the apps that have synced since that change. Merge each further commit only when a run asks for it.',
  }),
  'operation-outlasts': warning({
    title: 'A sync that began under the old method has not ended',
    reason:
      'It can still write objects with the old mark alone. The run has marked all that it has written so far, and leaves the ignore rule in.',
    fix: 'Let it finish, or end it with `argocd app terminate-op`. Then `resume`.',
    outcome: 'incomplete',
  }),
  'labels-put-back': warning({
    title: 'A sync around the flip wiped labels, and they were put back',
    reason:
      'Git gives the object no label, so the first sync without the tracking label deleted them all before the run could prevent that.',
    fix: 'The labels were absent for some seconds. Check whatever reads them, such as sidecar injection for pods that started then.',
  }),
} satisfies Record<string, Entry>;
