import type { Finding } from '../report/result.ts';

interface Entry {
  severity: Finding['severity'];
  title: string;
  reason: string;
  fix: string;
  /** What it makes of the outcome, beyond what its severity does. */
  outcome?: 'attention' | 'incomplete';
}

type Text = Omit<Entry, 'severity'>;
const blocker = (text: Text): Entry => ({ severity: 'blocker', ...text });
const warning = (text: Text): Entry => ({ severity: 'warning', ...text });
const info = (text: Text): Entry => ({ severity: 'info', ...text });

const KEEP_LABEL = 'Keep the label with `--to annotation+label`';

/** Every finding. A code, once released, keeps its name. `npm run docs` writes docs/findings.md from this. */
export const CATALOGUE = {
  'selector-breaks': blocker({
    title: 'A selector will match differently',
    reason: 'It selects on the tracking label, and the migration removes that label or changes its value.',
    fix: `${KEEP_LABEL}, or make the selector use a label that Git declares.`,
  }),
  'selector-may-break': blocker({
    title: 'A selector of an unknown kind may match differently',
    reason: 'What this kind selects is not known, so it was tried on every object, and some would match differently.',
    fix: `If it selects pods, it is safe: accept it. Otherwise change it, or use \`--to annotation+label\`.`,
  }),
  'legacy-label-key': blocker({
    title: 'The legacy label key is in pod templates',
    reason:
      'Argo CD writes this one key into pod templates too, so the next sync would roll every pod and fail on Jobs.',
    fix: `${KEEP_LABEL}.`,
  }),
  'leftover-id': blocker({
    title: 'A leftover tracking id would get an object pruned',
    reason: 'The object is not in Git and no app tracks it today, but its annotation hands it to an app at the flip.',
    fix: 'Remove the annotation to keep the object, or delete the object.',
  }),
  'stamp-refused': blocker({
    title: 'The cluster refuses to let an object be stamped',
    reason: 'A dry run of the patch was turned down, usually by an admission policy that is newer than the object.',
    fix: 'Correct the object or exempt it from the policy. If you accept this, the object stays unmigrated.',
  }),
  'stamp-mutated': blocker({
    title: 'Stamping would change more than the annotation',
    reason: 'In a dry run, a mutating webhook or policy changed other fields. That can roll pods.',
    fix: 'Exempt the object from the webhook for the migration, or accept the change.',
  }),
  'wipe-not-defused': blocker({
    title: 'A label wipe cannot be defused',
    reason: 'The next sync would remove all its labels: its manifest has `labels: null`, or only Argo CD reaches it.',
    fix: `${KEEP_LABEL}, or declare any label for it in Git and sync first.`,
  }),
  'unreadable-objects': blocker({
    title: "Some of an app's objects could not be read",
    reason: 'What cannot be read cannot be stamped, and would be untracked after the flip.',
    fix: 'Restore access to that kind and run again. If you accept this, a later `run` stamps them.',
    outcome: 'incomplete',
  }),
  'cluster-unreachable': blocker({
    title: 'Neither kubectl nor Argo CD reaches a cluster',
    reason: "The app's objects there cannot be stamped.",
    fix: 'Restore the connection, or your right to `get clusters` in Argo CD. If you accept this, the app is held, and a later `run` finishes it.',
    outcome: 'incomplete',
  }),
  'instance-name-clash': blocker({
    title: 'Another Argo CD has an app of the same name',
    reason:
      'Label keys tell two installations apart. Tracking ids do not, so each could prune the objects of the other.',
    fix: 'Give this installation an id of its own with `--installation-id ID`.',
  }),
  'settings-owned-by-helm': blocker({
    title: 'Helm owns argocd-cm',
    reason: 'The next `helm upgrade` writes argocd-cm from the values of the release, and can undo the flip.',
    fix: 'Put the setting in your values, then accept this.',
  }),
  'settings-owned-elsewhere': blocker({
    title: 'Another tool writes argocd-cm',
    reason: 'Flux, Terraform or another Argo CD can undo the flip at any time, even after the labels are gone.',
    fix: 'Suspend it, accept this and `run --until thaw`. Then put the setting in its source, let it go on, and `resume`.',
  }),
  'windows-owned-elsewhere': blocker({
    title: 'Another tool writes a project that has sync windows',
    reason: 'Flux or Terraform can put its own list of windows back at any time, which ends the freeze and every hold.',
    fix: 'Suspend it for that project, and accept this. Let it go on once `status` shows no freeze and no hold.',
  }),
  'relabel-refused': blocker({
    title: 'The cluster refuses to let the label go',
    reason: 'An admission policy requires the tracking label. After the flip it would refuse the syncs of Argo CD too.',
    fix: `Change the policy, or use \`--to annotation+label\`. If you accept this, the object keeps its label.`,
  }),
  'flip-refused': blocker({
    title: 'The cluster refuses to let the tracking method change',
    reason: 'An admission policy turned down a dry run of the patch to argocd-cm.',
    fix: 'Exempt your user from that policy for the migration. If you accept this, the run stops at the flip.',
  }),
  'freeze-refused': blocker({
    title: 'The cluster refuses to let a project be frozen',
    reason: "An admission policy turned down a dry run of the patch to an AppProject's sync windows.",
    fix: 'Exempt your user from that policy for the migration. If you accept this, the run stops at the freeze.',
  }),
  'id-mismatch': blocker({
    title: "Argo CD's tracking id differs from ours",
    reason: 'The id that Argo CD renders for an object is not the one that was stamped. The flip is undone.',
    fix: 'Please report this, with your Argo CD version and both ids.',
  }),
  'rollback-prunes': blocker({
    title: 'Label tracking would make an object prunable',
    reason:
      'It carries the label of an app that does not have it in Git. Annotation tracking ignores it; labels do not.',
    fix: 'Remove the label to keep the object, or accept that its app may prune it.',
  }),
  'rollback-name-too-long': blocker({
    title: 'An app cannot deploy under label tracking',
    reason: 'Its name does not fit in a label, which holds 63 bytes.',
    fix: 'Rename the app first. If you accept this, its objects are left as they are and its syncs fail.',
  }),

  'selector-unsettled': warning({
    title: 'A selector depends on whether Git declares the label',
    reason: 'Most charts declare app.kubernetes.io/instance themselves, but Argo CD hides that until the flip.',
    fix: 'Nothing. `review` settles it before any label is touched, and undoes the flip if the selector would break.',
  }),
  'selector-starts-matching': warning({
    title: 'A selector will start to match',
    reason: 'It asks for a value that the label does not have now and will have afterwards, such as a release name.',
    fix: 'Check that you want it to.',
  }),
  'rollback-changes-selector': warning({
    title: 'A selector will match differently with the label back',
    reason: 'The rollback sets the tracking label on every tracked object.',
    fix: 'Check that you want it to.',
  }),
  'label-changes-value': warning({
    title: 'The label will take the value that Git gives it',
    reason: 'Argo CD overwrites the label with the name of the app. Afterwards the value in Git applies.',
    fix: `Check queries that use the present value, or use \`--to annotation+label\`.`,
  }),
  'key-mentioned': warning({
    title: 'The label key appears in text',
    reason: 'Rules, dashboards, policies and scripts that read the label find nothing once it is gone.',
    fix: `Judge each one, or use \`--to annotation+label\`.`,
  }),
  'script-selects-apps': blocker({
    title: 'A script selects apps by the tracking label',
    reason: 'Child Applications lose the label like any object, so `argocd app … -l KEY=parent` will find none.',
    fix: `${KEEP_LABEL}, or give the children a label of your own in Git and select on that.`,
  }),
  'annotations-copied': warning({
    title: 'Stamping may restart pods',
    reason: "An operator copies this resource's annotations into a pod template.",
    fix: 'Migrate when a restart is acceptable, or tell the operator not to copy argocd.argoproj.io annotations.',
  }),
  'label-copied': warning({
    title: 'Removing the label may restart pods, or unmatch a Service',
    reason: "An operator seems to copy this resource's labels to a pod template or a Service, and may drop them too.",
    fix: 'Keep the label with `--to annotation+label`, or tell the operator not to copy it. Check what selects by it.',
  }),
  stranger: warning({
    title: "An object carries an app's mark but is not Argo CD's",
    reason:
      'Someone copied the mark. Stamping it would make it prunable, so it is left alone and drops out of the app.',
    fix: 'Nothing, or remove the mark. If it should be managed, add it to Git.',
  }),
  orphan: warning({
    title: 'Argo CD wrote an object that no app sees any more',
    reason: 'It is not in Git and has no id of a present app, so neither a prune nor deleting an app removes it.',
    fix: 'Delete it, or give it back to its app with `run --accept orphan`, after which auto-sync may prune it.',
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
    fix: '`run` corrects it. Where Argo CD itself wrote it for another app, sync the app that should own it.',
    outcome: 'attention',
  }),
  'still-label-tracking': warning({
    title: 'Argo CD still tracks by label',
    reason: 'The setting in argocd-cm has not been changed, whatever the objects carry.',
    fix: 'Run `argocd-retrack run`.',
    outcome: 'attention',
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
    fix: 'Stop that field manager from writing the annotation. If you accept this, the object stays unmigrated.',
    outcome: 'attention',
  }),
  'shared-object': warning({
    title: 'Two apps claim one object',
    reason: 'The app that owns it today keeps it.',
    fix: 'Remove it from one of the apps in Git.',
  }),
  'render-failed': warning({
    title: 'Argo CD cannot render or compare an app',
    reason: 'Its objects are stamped but not synced, and keep the label, because what Git declares is unknown.',
    fix: 'See `argocd app get APP`. Once it is repaired, `run` removes the labels.',
  }),
  'manifests-unreadable': warning({
    title: "The argocd CLI cannot show an app's manifests",
    reason:
      'Its objects are stamped, but not synced, their ids cannot be checked against Argo CD, and they keep the label.',
    fix: 'Run again with an Argo CD login that may get this app. `--core` sees no app in another namespace.',
  }),
  'app-unreviewed': warning({
    title: 'Argo CD did not compare an app after the flip',
    reason: 'Its objects are stamped and tracked, but what the flip does to it is unknown. With auto-sync it is held.',
    fix: 'See `argocd app get APP`. Once Argo CD compares it again, `run` finishes it.',
  }),
  'hold-expected': warning({
    title: 'An app will be held',
    reason: 'Its name is too long for a label, which is all that stops auto-sync from deploying it.',
    fix: 'After the migration, `argocd-retrack release APP` lets it deploy.',
  }),
  'app-held': warning({
    title: 'An app is held',
    reason: 'A deny window of ours stops its auto-sync, which would otherwise act only because of the migration.',
    fix: '`argocd-retrack release APP` shows what auto-sync will do, and lifts the hold.',
    outcome: 'attention',
  }),
  'hold-ambiguous': warning({
    title: 'A hold also stops another app',
    reason: 'Sync windows match the bare name, and these apps of one project cannot be told apart by destination.',
    fix: 'Sync the other app by hand until the hold is released.',
  }),
  'freeze-left': warning({
    title: 'Deployments are frozen',
    reason: 'A deny window of ours stops every sync in these projects.',
    fix: 'Go on with `argocd-retrack resume`, or lift it with `argocd-retrack release --all`.',
    outcome: 'attention',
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
    fix: 'Restore the fields, and please report this. `resume --sync canary` finishes with no more syncs; accept this to clear it.',
    outcome: 'attention',
  }),
  'settings-owned-by-app': warning({
    title: 'An Application manages argocd-cm',
    reason: 'If Git declares another method, that app undoes the flip. It is then held until Git agrees.',
    fix: 'Commit the setting to Git once the run has flipped it, not before, then `resume`.',
  }),
  'settings-owned-by-operator': warning({
    title: 'An operator owns argocd-cm',
    reason: 'It rewrites argocd-cm from its ArgoCD resource, so the flip changes that resource too.',
    fix: 'If that resource is kept in Git or in Helm values, make the same change there.',
  }),
  'settings-reverted': warning({
    title: 'The tracking method was changed back',
    reason: 'Something rewrote argocd-cm after the flip. No more apps are synced.',
    fix: 'Make the change where argocd-cm is kept, then `resume`.',
    outcome: 'attention',
  }),
  'method-misspelled': warning({
    title: 'The tracking method is misspelt',
    reason: 'Argo CD does not check the value. 2.x falls back to label; 3.x to annotation, with copies prunable.',
    fix: '`run` writes a correct value.',
  }),
  'upgrade-will-flip': warning({
    title: 'An upgrade to 3.x would flip the method',
    reason: 'The method is unset, which means label on 2.x and annotation on 3.x. Nothing would be stamped first.',
    fix: 'Migrate now, or pin the method before you upgrade.',
  }),
  'untested-version': warning({
    title: 'This Argo CD version is not one that we test',
    reason: 'The tests run on 2.14 and 3.5. The rules for other versions come from reading their source.',
    fix: 'Rehearse first, and stop with `--until thaw` to look around.',
  }),
  'scan-gap': warning({
    title: 'Part of a cluster could not be read',
    reason:
      'Marked objects and selectors there were not seen, so the result is incomplete. A run removes the label even if such a selector needs it.',
    fix: 'Restore the API or grant the permission, then `audit` or `verify` again. If you cannot, `--to annotation+label` keeps the label.',
    outcome: 'incomplete',
  }),
  'spoke-through-argocd': warning({
    title: 'A cluster is reached only through Argo CD',
    reason:
      "That shows the apps' own objects, but no hooks, strangers, orphans or outside selectors, and has no dry run.",
    fix: 'Add the cluster to your kubeconfig, or name its context with --cluster-context CLUSTER=CONTEXT.',
    outcome: 'incomplete',
  }),

  'selector-safe': info({
    title: 'A selector names the label key and is safe',
    reason: 'It matches the same objects before and after. Argo CD does not write the label on pods.',
    fix: 'Nothing.',
  }),
  'apply-out-of-sync-only': info({
    title: 'An app has ApplyOutOfSyncOnly',
    reason: 'A plain sync of it succeeds and marks nothing. It is synced without that option; its spec is not edited.',
    fix: 'Nothing.',
  }),
  'sync-passed-over': info({
    title: 'A plain sync of an app would fail or do harm',
    reason: 'What a sync cannot safely apply is stamped and relabelled instead, which migrates it just as fully.',
    fix: 'Nothing.',
  }),
  'label-wipe': info({
    title: "A plain migration would wipe other writers' labels",
    reason:
      'Git declares no label for the object, so the next apply would delete its whole map. `stamp` prevents that.',
    fix: 'Nothing.',
  }),
  'notifications-fire': info({
    title: 'Notifications will fire',
    reason: 'The syncs are real operations, so triggers such as on-sync-succeeded send their messages.',
    fix: 'Tell the recipients, or sync one app only with `--sync canary`.',
  }),
  'cures-prunable-copy': info({
    title: 'Cured: a copy of the label can be pruned today',
    reason: "Label tracking takes someone else's object for the app's own. Annotation tracking does not.",
    fix: 'Nothing.',
  }),
  'cures-long-name': info({
    title: 'Cured: an app name does not fit in a label',
    reason: 'Label tracking cannot deploy an app whose name is over 63 bytes. Annotation tracking can.',
    fix: 'Nothing.',
  }),
  'cures-overwritten-label': info({
    title: "Cured: Argo CD overwrites a chart's own label",
    reason: 'Afterwards the label has the value that the chart gives it.',
    fix: 'Nothing.',
  }),
  'rehearsal-limit': info({
    title: 'What this rehearsal cannot know',
    reason: 'A rehearsal runs on a copy, with a model of Argo CD that renders nothing and runs no webhook.',
    fix: 'Nothing. The run itself checks these, and holds an app or undoes the flip where it must.',
  }),
} satisfies Record<string, Entry>;

export type Code = keyof typeof CATALOGUE;

export function isCode(text: string): text is Code {
  return Object.hasOwn(CATALOGUE, text);
}

export function finding(
  code: Code,
  message: string,
  details: Partial<Omit<Finding, 'code' | 'message'>> = {},
): Finding {
  const { severity, fix } = CATALOGUE[code];
  return { code, severity, message, fix, ...details };
}

export function entryOf(code: string): Entry | undefined {
  return isCode(code) ? CATALOGUE[code] : undefined;
}

export function needsAttention({ code }: Finding): boolean {
  return entryOf(code)?.outcome !== undefined;
}
