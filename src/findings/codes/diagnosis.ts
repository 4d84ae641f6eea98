import { info, warning, type Entry } from './entry.ts';

/** Findings about an installation that already tracks by annotation, and was never migrated. */
export const DIAGNOSIS = {
  'selector-broken': warning({
    title: 'A selector has stopped matching',
    reason:
      'It selects on the tracking label, which Argo CD no longer writes, and a sync has taken that label off the objects that it is meant for.',
    curedByLabel: true,
    fix: 'Have the label put back with `argocd-retrack run --to annotation+label`, or declare it in Git and sync. If the selector is of no use, pass `--accept selector-broken=OBJECT`.',
    outcome: 'attention',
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
  }),
  'past-unknown': info({
    title: 'Something looks like damage, and need not be',
    reason:
      'An object that was made under annotation tracking looks just like one that has been synced since an upgrade. Nothing shows that an upgrade has left this installation unmigrated.',
    fix: 'Nothing, if it has always tracked by annotation, or was migrated with this tool. Otherwise check what is named.',
  }),
} satisfies Record<string, Entry>;
