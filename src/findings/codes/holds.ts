import { blocker, type Entry, info, warning } from './entry.ts';

/** Findings about the freeze, and apps that are or will be held. */
export const HOLDS = {
  'rollback-name-too-long': blocker({
    title: 'An app cannot deploy under label tracking',
    reason: 'Its name does not fit in a label, which holds 63 bytes.',
    fix: 'Rename the app first. If you accept this, its objects are left as they are and its syncs fail.',
  }),
  'freeze-too-long': blocker({
    title: 'The freeze is expected to last longer than --max-freeze',
    reason:
      'A run that reaches the limit gives up before the flip, or holds the apps that are not yet compared after it.',
    fix: 'Ask for a longer window and raise `--max-freeze`, or run closer to the clusters. If you accept this, the limit still holds.',
  }),
  'freeze-limit-reached': warning({
    title: 'The freeze reached --max-freeze',
    reason:
      'Before the flip, the freeze is lifted and the run stops. After it, the freeze is lifted and each auto-sync app is held until Argo CD has compared it.',
    fix: 'If the run has stopped, use `resume` with a longer `--max-freeze`. If it went on, `status` shows any hold that is left.',
  }),
  'freeze-ignored': warning({
    title: 'An app synced during the freeze',
    reason:
      'A writer of the project had removed our window, or the controller had not seen it, as in the minutes after its API server was away. The sync may have run hooks, or replaced values that a chart generates at random, such as a password.',
    fix: 'Look at what that sync changed with `argocd app get APP --show-operation`, and restore what it should not have. Then accept this to clear it.',
    outcome: 'attention',
  }),
  'hold-expected': warning({
    title: 'An app will be held',
    reason: 'Its name is too long for a label, which is all that stops auto-sync from deploying it.',
    fix: 'Nothing yet. After the migration, `release APP` shows what it will deploy, and asks.',
  }),
  'app-held': warning({
    title: 'An app is held',
    reason: 'A deny window of ours stops its auto-sync, which would otherwise act only because of the migration.',
    fix: 'It depends on the reason, and `argocd-retrack status` gives it for each hold. `release APP` shows what auto-sync will do and asks. It refuses an app that would undo the flip, would remove another hold, or is not migrated.',
    outcome: 'attention',
  }),
  'hold-at-risk': warning({
    title: 'Something else writes the project that has a hold',
    reason:
      "A hold is one entry in the project's list of sync windows. Any writer can replace that list, and a held app with auto-sync is then deployed within minutes.",
    fix: 'Keep that writer from the project until the hold is released. `argocd-retrack status` reports a hold that has gone.',
  }),
  'hold-vanished': warning({
    title: 'A hold has vanished',
    reason:
      'The checkpoint lists a hold that the project no longer has. If the app has synced since, what the hold kept back has been applied, such as a new generated password.',
    fix: 'If it has synced, check that the app still works. If not, `argocd-retrack resume` puts the hold back where it is still needed. This is reported until you `release` the app.',
    outcome: 'attention',
  }),
  'hold-stalls-rollout': warning({
    title: 'A hold keeps a RollingSync from its later steps',
    reason:
      'The ApplicationSet waits for the held app, so a commit does not reach the apps that come after it. Its controller may also rewrite the status of the set many times a second meanwhile.',
    fix: 'Release the held app before the next deploy of that set.',
  }),
  'windows-still-ours': warning({
    title: "A project's sync windows are still in our name",
    reason:
      'Version 0.2.0 stayed their field manager, as does a run that is killed while it lifts its last window. A server-side apply then conflicts, or leaves in force a window that was taken out of Git.',
    fix: 'Use `argocd-retrack run`, or `rollback` if you have gone back to label tracking. Either gives them back, with no freeze.',
    outcome: 'attention',
  }),
  'windows-unowned': warning({
    title: "It is not known who had a project's sync windows",
    reason:
      'They are no longer in our name. An applier that was given them in error would delete them, so nobody was. An apply that has windows takes them over, but one that has none leaves them in force.',
    fix: 'Compare the windows with their source, and remove by hand any that it no longer has. If it has them, apply it once.',
  }),
  'hold-ambiguous': warning({
    title: 'A hold also stops another app',
    reason: 'Sync windows match the bare name, and these apps of one project cannot be told apart by destination.',
    fix: 'Sync the other app by hand until the hold is released.',
  }),
  'freeze-left': warning({
    title: 'Deployments are frozen',
    reason: 'A deny window of ours stops every sync in these projects.',
    fix: 'Go on with `argocd-retrack resume`. If that cannot be done, `argocd-retrack release --all` shows what auto-sync would deploy, and asks before it lifts the freeze.',
    outcome: 'attention',
  }),
  'cures-long-name': info({
    title: 'Cured: an app name does not fit in a label',
    reason: 'Label tracking cannot deploy an app whose name is over 63 bytes. Annotation tracking can.',
    fix: 'Nothing.',
  }),
} satisfies Record<string, Entry>;
