import { info, warning, type Entry } from './entry.ts';

/** Findings about our syncs. */
export const SYNC = {
  'sync-failed': warning({
    title: 'An app could not be synced or relabelled',
    reason: 'Its objects are stamped and tracked, so it is safe. The state of its previous operation was put back.',
    fix: 'Remove the cause and `resume`, or pass over its sync with `resume --exclude APP`.',
    outcome: 'attention',
  }),
  'sync-changed-object': warning({
    title: 'A sync changed more than tracking metadata',
    reason: 'The object differs from how it was just before. The step stopped, so that no other app is affected.',
    fix: 'Restore the fields, and please report this. `resume --sync none` finishes with no more syncs; accept this to clear it.',
    outcome: 'attention',
  }),
  'sync-request-met': warning({
    title: "Someone's request to sync an app met our sync",
    reason:
      "It was written to the Application directly, as kubectl and an ApplicationSet do, during or just after our operation, or under the freeze of an earlier release. Argo CD then drops it, takes it as done or limits it to our one object, and still shows Succeeded. A request through Argo CD's API or CLI is refused instead.",
    fix: 'Have whoever asked sync the app. A later `resume` or `run` drops this finding once the whole app has been synced.',
    outcome: 'attention',
  }),
  'last-applied-in-git': warning({
    title: 'A manifest in Git has the last-applied annotation',
    reason:
      'It was exported from a cluster. The object is Synced only while its own annotation is the same text, and Argo CD now writes the tracking id there. Self-heal would then sync it without end. The object has its id, and is neither synced nor relabelled.',
    fix: 'Remove the annotation `kubectl.kubernetes.io/last-applied-configuration` from the manifest, then `run` again.',
    outcome: 'attention',
  }),
  'sync-record-left': warning({
    title: "A partial sync's record is left on an app",
    reason:
      "Version 0.1.0 left the record of its sync in `status.operationState`, as does a run that is killed during one. A later sync by kubectl or by an ApplicationSet inherits its list of objects, and after the app's first wave or hook deploys only those.",
    fix: 'Use `run`, or `rollback` if you have gone back to label tracking. Either removes the record and deploys nothing. An operation that is running on the app has to end first.',
    outcome: 'attention',
  }),
  'sync-deployed-part': warning({
    title: 'An app has been deploying only part of each commit',
    reason:
      'Its last sync inherited the list of objects of a partial sync, and after its first wave or hook skipped every other. Removing the record makes later syncs whole, but does not deploy what was skipped.',
    fix: 'See what is missing with `argocd app diff APP`, and deploy it with `argocd app sync APP`.',
  }),
  'sync-record-repaired': info({
    title: "A partial sync's record was removed from an app",
    reason: 'Its next sync has nothing of ours to inherit. Only `status.operationState` was written.',
    fix: 'Nothing.',
  }),
  'apply-out-of-sync-only': info({
    title: 'An app has ApplyOutOfSyncOnly',
    reason: 'A plain sync of it succeeds and marks nothing. It is synced without that option; its spec is not edited.',
    fix: 'Nothing.',
  }),
  'sync-passed-over': info({
    title: 'An app is patched instead of synced',
    reason:
      'An app is synced only if all of it is known to be harmless, and it has a harmless object. Any other is stamped and relabelled, which migrates it just as fully.',
    fix: 'Nothing.',
  }),
  'notifications-fire': info({
    title: 'Notifications will fire',
    reason:
      'The syncs are real operations, so triggers such as on-sync-succeeded send their messages, and may do so again when the previous state is put back.',
    fix: 'Tell the recipients, or start no sync with `--sync none`.',
  }),
} satisfies Record<string, Entry>;
