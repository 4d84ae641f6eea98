import { blocker, info, warning, type Entry } from './entry.ts';

/** The releases of Argo CD on which the soak is run. CI runs the other real suites on 3.4.3, and some on 2.12.3. */
export const TESTED_VERSIONS = ['2.12.3', '3.1.9', '3.3.6', '3.4.3', '3.5.1'];

export const RESTORE_ACCESS = 'Restore the API or grant the permission, then `audit` or `verify` again.';

/** Findings about the installation, its settings and its clusters. */
export const INSTALLATION = {
  'unreadable-objects': blocker({
    title: "Some of an app's objects could not be read",
    reason: 'What cannot be read cannot be stamped, and would be untracked after the flip.',
    fix: 'Restore access to that kind and run again. If you accept this, a later `run` stamps them.',
    outcome: 'incomplete',
  }),
  'cluster-unreachable': blocker({
    title: 'Neither kubectl nor Argo CD reaches a cluster',
    reason: "The app's objects there cannot be stamped.",
    fix: "Restore the connection, Argo CD's credentials for that cluster, or your right to `get clusters` in Argo CD. If you accept this, the app is held, and a later `run` finishes it.",
    outcome: 'incomplete',
  }),
  'instance-name-clash': blocker({
    title: 'Another Argo CD has an app of the same name',
    reason:
      'Label keys tell two installations apart. Tracking ids do not, so each could prune the objects of the other.',
    fix: 'Give this installation an id of its own with `--installation-id ID`, which needs Argo CD 2.12.7 or later.',
  }),
  'settings-owned-by-helm': blocker({
    title: 'Helm owns argocd-cm',
    reason: 'The next `helm upgrade` writes argocd-cm from the values of the release, and can undo the flip.',
    fix: 'Accept this, and let nobody upgrade the release during the run. Put the setting in its values once the run has flipped it, not before.',
  }),
  'settings-owned-elsewhere': blocker({
    title: 'Another tool writes argocd-cm',
    reason: 'Flux, Terraform or another Argo CD can undo the flip at any time, even after the labels are gone.',
    fix: 'Suspend it, accept this and `run --until thaw`. Then put the setting in its source, let it go on, and `resume`.',
  }),
  'windows-owned-elsewhere': blocker({
    title: 'Another tool writes a project that has sync windows',
    reason:
      'Flux, or the Kubernetes provider of Terraform, can put its own list of windows back at any time, which ends the freeze and every hold.',
    fix: 'Suspend it for that project, and accept this. Let it go on once `status` shows no freeze and no hold.',
  }),
  'flip-refused': blocker({
    title: 'The cluster refuses to let the tracking method change',
    reason: 'An admission policy turned down a dry run of the patch to argocd-cm, or to the ArgoCD resource behind it.',
    fix: 'Exempt your user from that policy for the migration. If you accept this, the run stops at the flip.',
  }),
  'freeze-refused': blocker({
    title: 'The cluster refuses to let a project be frozen',
    reason: "An admission policy turned down a dry run of the patch to an AppProject's sync windows.",
    fix: 'Exempt your user from that policy for the migration. If you accept this, the run stops at the freeze.',
  }),
  'argocd-not-ready': blocker({
    title: 'Argo CD has not come to rest after the commit to its settings',
    reason: 'A sync that is started while Argo CD restarts can fail, so no more apps are synced. There is no freeze.',
    fix: 'Look at that app and at the pods of Argo CD, and `resume` once they are ready, or with a longer --timeout. If what is awaited does not matter to syncs, `resume --accept argocd-not-ready` goes on without waiting.',
  }),
  'still-label-tracking': warning({
    title: 'Argo CD still tracks by label',
    reason: 'The setting in argocd-cm has not been changed, whatever the objects carry.',
    fix: 'Run `argocd-retrack run`.',
    outcome: 'attention',
  }),
  'settings-owned-by-app': warning({
    title: 'An Application manages argocd-cm',
    reason: 'If Git declares another method, that app undoes the flip. It is then held until Git agrees.',
    fix: 'Commit the setting to Git once the run has flipped it, not before, then `resume`.',
  }),
  'commit-restarts-argocd': warning({
    title: 'The commit of the new setting restarts Argo CD',
    reason:
      "The argo-cd chart gives its pods a hash of argocd-cm, so any change to it replaces them. No other app's pods restart.",
    fix: "Expect a short break in Argo CD's UI and in its syncs. `resume` waits for the rollout before it syncs any app.",
  }),
  'commit-syncs-apps': warning({
    title: 'The commit of the new setting may sync other apps',
    reason:
      'Any commit is a new revision for every app that follows that repository. Auto-sync then reverts drift, tries a failed sync again, and deploys what a chart renders at random.',
    fix: 'Check before you commit that these apps are Synced, and that no chart among them makes up a password or a certificate.',
  }),
  'commit-assumed': warning({
    title: 'This rehearsal assumes a commit',
    reason:
      'An Application would put the old method back, so the real run stops at the handover with exit code 2, with no freeze and that app held. The rehearsal went on as if the setting had been committed and Argo CD had come back from any restart.',
    fix: 'When the run stops there, make the commit that it names, then `resume`.',
  }),
  'commit-not-applied': warning({
    title: 'The commit of the new setting is not applied yet',
    reason:
      'The app that manages argocd-cm also manages a project that has holds, and its sync would remove those. The setting is in force already.',
    fix: 'Deal with those holds. Releasing the last of them opens this app again.',
  }),
  'argocd-restart-pending': warning({
    title: 'Argo CD restarts at the next sync of its own app',
    reason:
      'Git has the new setting, but that app has no auto-sync, or something keeps it from syncing. A migration deploys no commit, so it went on without that sync. The setting is in force already.',
    fix: 'Sync that app yourself once the run has ended.',
  }),
  'settings-owned-by-operator': warning({
    title: 'An operator owns argocd-cm',
    reason: 'It rewrites argocd-cm from its ArgoCD resource, so the flip changes that resource too.',
    fix: 'If that resource is kept in Git or in Helm values, make the same change there once the run has flipped it, not before.',
  }),
  'settings-reverted': warning({
    title: 'The tracking method was changed back',
    reason: 'Something rewrote argocd-cm after the flip. No more apps are synced.',
    fix: 'Suspend what rewrote it, and `resume --until thaw`, which marks what was deployed meanwhile and flips again. Only then make the change where argocd-cm is kept, and `resume`.',
    outcome: 'attention',
  }),
  'method-misspelled': warning({
    title: 'The tracking method is misspelt',
    reason: 'Argo CD does not check the value. 2.x falls back to label; 3.x to annotation, with copies prunable.',
    fix: 'Do not correct it by hand, which can flip the method with nothing stamped. `argocd-retrack run` writes a correct value.',
  }),
  'upgrade-will-flip': warning({
    title: 'An upgrade would flip the method',
    reason:
      'An unset method means label on 2.x and annotation on 3.x. In an ArgoCD resource it means label up to argocd-operator 0.16, and annotation from 0.17. Nothing would be stamped first.',
    fix: 'Migrate now, or pin the method before you upgrade.',
  }),
  'untested-version': warning({
    title: 'This Argo CD version is not one that we test',
    reason: `The tests run on ${TESTED_VERSIONS.join(', ')}. The rules for other versions come from reading their source.`,
    fix: 'Rehearse first, and stop with `--until thaw` to look around.',
  }),
  'reconcile-paused': warning({
    title: 'Argo CD is told not to reconcile an app',
    reason:
      "The annotation argocd.argoproj.io/skip-reconcile is on the Application or, from 3.4, on its cluster's Secret. The app is stamped, but not waited for, checked or synced. If it has auto-sync it is held, since nothing shows what the flip does to it.",
    fix: 'Leave the pause for as long as you need it. Once it has ended, `argocd-retrack run` finishes the app, and `argocd-retrack status` shows whether it is still held.',
  }),
  'scan-gap': warning({
    title: 'Part of a cluster could not be read',
    reason:
      'Marked objects and selectors there were not seen, so the result is incomplete. A run removes the label even if such a selector needs it.',
    fix: `${RESTORE_ACCESS} If you cannot, \`--to annotation+label\` keeps the label.`,
    outcome: 'incomplete',
  }),
  'spoke-through-argocd': warning({
    title: 'A cluster is reached only through Argo CD',
    reason:
      "That shows the apps' own objects, but no hooks, strangers, orphans or outside selectors, and has no dry run.",
    fix: 'Add the cluster to your kubeconfig, or name its context with --cluster-context CLUSTER=CONTEXT.',
    outcome: 'incomplete',
  }),
  'rehearsal-limit': info({
    title: 'What this rehearsal cannot know',
    reason: 'A rehearsal runs on a copy, with a model of Argo CD that renders nothing and runs no webhook.',
    fix: 'Nothing. The run itself checks these, and holds an app or undoes the flip where it must.',
  }),
} satisfies Record<string, Entry>;

/** Findings about an approved plan. */
export const CHANGE_CONTROL = {
  'plan-differs': blocker({
    title: 'The installation is not as in the approved plan',
    reason:
      'It is another installation, or has other tracking settings, or an app, cluster, blocker or sort of write that the plan lacks. No approval covers that, so it cannot be accepted. Ordinary commits, deleted apps and apps that were made after the flip make no difference.',
    fix: 'Remove the difference. Or rehearse again, save the output of `-o json`, and have that approved as the new plan. With `rehearse --allow-new-apps` it admits new apps.',
  }),
} satisfies Record<string, Entry>;
