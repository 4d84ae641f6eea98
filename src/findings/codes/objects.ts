import { blocker, info, KEEP_LABEL, warning, type Entry } from './entry.ts';

/** Findings about single objects and their marks. In a finding, `about` puts the object's name in place of OBJECT. */
export const OBJECTS = {
  'leftover-id': blocker({
    title: 'A leftover tracking id would get an object pruned',
    reason: 'The object is not in Git and no app tracks it today, but its annotation hands it to an app at the flip.',
    fix: 'Remove the annotation. The object then stays as it is, outside any app.',
  }),
  'stamp-refused': blocker({
    title: 'The cluster refuses to let an object be stamped',
    reason: 'A dry run of the patch was turned down, usually by an admission policy that is newer than the object.',
    fix: 'Correct the object or exempt it from the policy. With `--accept stamp-refused=OBJECT` it stays unmigrated.',
  }),
  'stamp-mutated': blocker({
    title: 'Stamping would change more than the annotation',
    reason: 'In a dry run, a mutating webhook or policy changed other fields. That can roll pods.',
    fix: 'Exempt the object from the webhook for the migration, or allow the change with `--accept stamp-mutated=OBJECT`.',
  }),
  'wipe-not-defused': blocker({
    title: 'A label wipe cannot be defused',
    reason: 'The next sync would remove all its labels: its manifest has `labels: null`, or only Argo CD reaches it.',
    curedByLabel: true,
    fix: `${KEEP_LABEL}, or declare any label for it in Git and sync first.`,
  }),
  'relabel-refused': blocker({
    title: 'The cluster refuses to let the label go',
    reason: 'An admission policy requires the tracking label. After the flip it would refuse the syncs of Argo CD too.',
    curedByLabel: true,
    fix: 'Change the policy, or use `--to annotation+label`. With `--accept relabel-refused=OBJECT` it keeps its label.',
  }),
  'rollback-prunes': blocker({
    title: 'Label tracking would make an object prunable',
    reason:
      'It carries the label of an app that does not have it in Git. Annotation tracking ignores it; labels do not.',
    fix: 'Remove the label to keep the object, or let its app prune it with `--accept rollback-prunes=OBJECT`.',
  }),
  stranger: warning({
    title: "An object carries an app's mark but is not Argo CD's",
    reason:
      'Someone copied the mark. Stamping it would make it prunable, so it is left alone and drops out of the app.',
    fix: 'Nothing. If it should be managed, add it to Git.',
  }),
  orphan: warning({
    title: 'Argo CD wrote an object that no app sees any more',
    reason:
      'Its app rendered without it, or no longer exists. It has no id of a present app, so no prune or deletion removes it.',
    fix: 'Delete it if nothing uses it, or give it back to its app with `run --accept orphan=OBJECT`, after which auto-sync may prune it.',
    outcome: 'attention',
  }),
  'owner-unknown': warning({
    title: 'Nothing shows whose an object is',
    reason:
      'An Argo CD wrote it and no app here tracks it, but it may still be in Git. It is neither stamped nor called an orphan.',
    fix: 'Settle the doubt that the finding names. `run --accept owner-unknown=OBJECT` leaves the object as it is.',
    outcome: 'attention',
  }),
  unmigrated: warning({
    title: 'An app is not yet safe to delete or prune',
    reason: 'Under annotation tracking, deleting or pruning the app would leave behind the objects that lack its id.',
    fix: 'Run `argocd-retrack run`.',
    outcome: 'attention',
  }),
  'wrong-id': warning({
    title: 'An object has the wrong tracking id',
    reason: 'The id or the installation id does not name the app that has the object in Git.',
    fix: 'Run `argocd-retrack run`, which corrects it unless Argo CD itself wrote it for another app.',
    outcome: 'attention',
  }),
  'stamps-left': warning({
    title: 'Tracking ids are left under label tracking',
    reason:
      'Argo CD ignores them now, so they go stale when an object moves to another app. An upgrade to 3.x can switch the method, and the app that a stale id names would then prune the object.',
    fix: 'Before you upgrade Argo CD, finish the migration or remove the ids with `rollback`. Otherwise the app that a stale id names could prune the object.',
  }),
  'rollback-unfinished': warning({
    title: 'An object is not back under label tracking',
    reason: 'It lacks the label of its app, or still has a tracking id.',
    fix: 'Run `argocd-retrack rollback` again.',
    outcome: 'attention',
  }),
  'id-overwritten': warning({
    title: 'Something keeps overwriting the tracking id',
    reason: 'The id was gone or different again each time that it was read back.',
    fix: 'Stop that field manager from writing the annotation. With `--accept id-overwritten=OBJECT` it stays unmigrated.',
    outcome: 'attention',
  }),
  'shared-object': warning({
    title: 'Two apps claim one object',
    reason: 'The app that owns it today keeps it.',
    fix: 'Remove it from the Git of the app that does not own it. Its owner would prune it.',
  }),
  'render-failed': warning({
    title: 'Argo CD cannot render or compare an app',
    reason: 'Its objects are stamped but not synced, and keep the label, because what Git declares is unknown.',
    fix: 'See `argocd app get APP`. Once it is repaired, `run` removes the labels.',
  }),
  'wipe-unchecked': warning({
    title: 'A label wipe cannot be ruled out',
    reason:
      'Its app does not render, so Argo CD does not show what Git declares. If that is `labels: null`, the next sync from Git removes all its labels.',
    fix: 'Look for `labels: null` in its manifest, and remove that before its app next syncs.',
  }),
  'label-wipe': info({
    title: "A plain migration would wipe other writers' labels",
    reason:
      'Git declares no label for the object, so the next apply would delete its whole map. `stamp` prevents that.',
    fix: 'Nothing.',
  }),
  'cures-prunable-copy': info({
    title: 'Cured: a copy of the label can be pruned today',
    reason: "Label tracking takes someone else's object for the app's own. Annotation tracking does not.",
    fix: 'Nothing.',
  }),
} satisfies Record<string, Entry>;
