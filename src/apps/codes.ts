import { blocker, findingsOf, info, warning } from '../findings/finding.ts';

const PIN =
  "Pin the value in Git, as with an existing Secret. Or add an entry such as `{kind: Secret, name: NAME, jsonPointers: [/data]}` to the Application's `spec.ignoreDifferences`, with the sync option `RespectIgnoreDifferences=true`. Keep that after the migration.";

/** Findings about the probes and the syncs. */
export const APP_CODES = {
  'may-render-at-random': warning({
    title: 'An app with auto-sync may render differently each time',
    reason:
      'Each change of the tracking method renders every app anew, and auto-sync applies what comes out, such as a new random password. The status of this app does not show that it renders the same each time.',
    fix: '`argocd-retrack audit --probe` settles it with a short-lived copy of the Application, and so does `run` before it stamps anything.',
  }),
  'renders-at-random': blocker({
    title: 'An app with auto-sync renders differently each time',
    reason:
      'A copy of the Application, rendered at the same revision, differs from objects that the app itself shows as Synced. Auto-sync can apply such values after a change of the tracking method, as it can after an unrelated commit or when the manifest cache expires. The copy has another name, so it cannot see a file `.argocd-source-APP.yaml`, such as the Image Updater writes, and a plugin is told that other name.',
    fix: `${PIN} To let auto-sync apply the new values, or if the only cause is a file that the probe cannot see, use \`--accept renders-at-random=APP\`.`,
  }),
  'probe-failed': blocker({
    title: 'An app with auto-sync could not be probed',
    reason:
      'Each change of the tracking method renders every app anew, and auto-sync applies what comes out. Neither its status nor a copy of the Application could show that this app renders the same each time.',
    fix: 'Remove the cause and run again. If you know that the app renders nothing at random, use `--accept probe-failed=APP`.',
  }),
  'probe-left': warning({
    title: 'A probe is in the cluster',
    reason:
      'A run is probing now, or was killed while it did. A probe is a copy of an Application that is paused or is being deleted, so it syncs nothing. Its finalizer keeps it until that is taken off.',
    fix: '`argocd-retrack run`, `resume` or `audit --probe` removes it. To do that by hand, take off its finalizers and then delete it. Do not lift its pause or sync it.',
  }),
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
    title: 'An app is stamped and not synced',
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
};

export const finding = findingsOf(APP_CODES);
