import { blocker, info, KEEP_LABEL, warning } from '../../findings/finding.ts';

/** Findings about single objects, their marks and their operators. */
export const OBJECT_CODES = {
  'leftover-id': blocker({
    title: 'A leftover tracking id would get an object pruned',
    reason: 'The object is not in Git and no app tracks it today, but its annotation hands it to an app at the flip.',
    fix: 'Remove the annotation. The object then stays as it is, outside any app.',
  }),
  'wipe-not-defused': blocker({
    title: 'A label wipe cannot be defused',
    reason:
      'Without the tracking label, a sync can remove all labels of this object, also those that others give it later. A run prevents that wherever it can, and the finding says why it cannot here. With server-side apply, `labels: null` also keeps a custom resource OutOfSync for good.',
    curedByLabel: true,
    fix: `${KEEP_LABEL}, or declare any label for it in Git, see that its app renders, and sync first.`,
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
  'label-wipe': info({
    title: "A plain migration would wipe other writers' labels",
    reason:
      'Git declares no label for the object, so the next apply would delete its whole map. `stamp` prevents that.',
    fix: 'Nothing.',
  }),
  'labels-maybe-lost': warning({
    title: 'Objects may have lost their labels at a sync',
    reason:
      'Where a manifest has no labels, the first apply without the tracking label deletes all that the object has, such as `istio-injection`. Nothing in the cluster shows what they were.',
    fix: 'Compare their labels with a backup, and put back any that is missing. No later sync removes them again.',
  }),
  'label-wipe-pending': warning({
    title: "The next sync will wipe an object's labels",
    reason:
      'Git declares no label for the object, so the first apply without the tracking label deletes its whole map.',
    fix: 'Use `argocd-retrack run` before its app next syncs. That prevents it.',
    outcome: 'attention',
  }),
  'past-unknown': info({
    title: 'Something looks like damage, and need not be',
    reason:
      'An object that was made under annotation tracking looks just like one that has been synced since an upgrade. Nothing shows that an upgrade has left this installation unmigrated.',
    fix: 'If it has ever tracked by label, compare what is named with a backup. Then give this code to `--accept`, which ends the doubt.',
  }),
  'operator-loses-data': blocker({
    title: 'An operator would replace generated secrets',
    reason:
      'It generates new values at any change of a label or annotation on this object. Whatever still has the old password, such as a database, would no longer agree with them.',
    fix: 'Tell the operator to keep the values, as the finding says. If they may change, pass `--accept operator-loses-data=OBJECT`.',
  }),
  'operator-restarts-pods': blocker({
    title: 'An operator would restart pods',
    reason:
      'It copies the tracking id or the tracking label of this object into its pods, as its source or the copies in a pod template show. One that copies labels is presumed to copy annotations. Once accepted, such objects are written one at a time, and are not synced.',
    fix: 'Stop the copying, where the finding says how. If the pods may restart, pass `--accept operator-restarts-pods=OBJECT`.',
  }),
  'id-contested': blocker({
    title: "An operator overwrites an object's tracking id",
    reason:
      'It erases the id, or copies that of another object onto this one, and will do so again after each correction. Without its own id, a prune or a deletion of the app leaves the object behind.',
    fix: 'Stop the operator from copying the annotation, as the finding says. `--accept id-contested=OBJECT` lets a run write the right id, which lasts only if the copying has stopped.',
    outcome: 'attention',
  }),
  'operator-untried': info({
    title: 'Only a run can show how an operator reacts',
    reason:
      'Objects of this custom kind own others. A run writes one of them first and compares all that it owns. An audit or a rehearsal cannot, since it writes nothing.',
    fix: 'Nothing. For an operator that is slow to act, give the run a longer `--settle`.',
  }),
  'expected-changes': info({
    title: 'Some harmless changes are to be expected',
    reason:
      'Kubernetes counts a change of annotations as a new generation of a Deployment, and copies them to its ReplicaSet. It also lists in managedFields whoever wrote a field.',
    fix: 'Nothing.',
  }),
  cured: info({
    title: 'The migration cures a fault of label tracking',
    reason:
      "Label tracking can prune someone else's copy of the label, cannot deploy an app whose name is over 63 bytes, and overwrites the value that a chart gives the label. Annotation tracking does none of that.",
    fix: 'Nothing.',
  }),
};
