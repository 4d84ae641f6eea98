import { warning, type Entry } from './entry.ts';

/** Findings about what Argo CD shows after the flip. */
export const REVIEW = {
  'id-corrected': warning({
    title: "A tracking id was corrected to Argo CD's own",
    reason:
      'The id that Argo CD renders for an object was not the one that was stamped. The object now has the id of Argo CD.',
    fix: 'Please report this, with your Argo CD version and both ids.',
    outcome: 'attention',
  }),
  'manifests-unreadable': warning({
    title: "The argocd CLI cannot show an app's manifests",
    reason:
      'Its objects are stamped, but not synced, their ids cannot be checked against Argo CD, and they keep the label.',
    fix: 'Run again with an Argo CD login that may get this app. `--core` sees no app in another namespace. The ignore rule stays in until then. `--accept manifests-unreadable=APP` takes it out all the same, and auto-sync may then sync that app.',
    outcome: 'incomplete',
  }),
  'app-unreviewed': warning({
    title: 'Argo CD did not compare an app after the flip',
    reason:
      'Its objects are stamped and tracked, but what its Git declares is unknown. They keep the label, and the ignore rule stays in.',
    fix: 'See `argocd app get APP`. Once Argo CD compares it again, `resume` finishes it. If it never will, `--accept app-unreviewed=APP` lets the rule go out, and auto-sync may then sync that app.',
    outcome: 'incomplete',
  }),
  'flip-out-of-sync': warning({
    title: 'The flip turned an app OutOfSync',
    reason:
      'The flip renders every app anew, and this one came out differently, as a chart with a random password does. Nothing has been applied, but its next sync will apply that.',
    fix: 'See `argocd app diff APP`. Pin the value in Git, or list it under ignoreDifferences with RespectIgnoreDifferences=true, before the app next syncs.',
  }),
} satisfies Record<string, Entry>;
