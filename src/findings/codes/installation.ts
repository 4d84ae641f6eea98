import { blocker, info, warning, type Entry } from './entry.ts';

/** The releases of Argo CD on which the ladder is tested. CI runs the real suites on 3.4.3, and some on 2.12.3. */
export const TESTED_VERSIONS = ['2.12.3', '3.1.9', '3.3.6', '3.4.3'];

export const RESTORE_ACCESS = 'Restore the API or grant the permission, then `audit` or `verify` again.';

/** Findings about the installation, its settings and its clusters. */
export const INSTALLATION = {
  'unreadable-objects': blocker({
    title: "Some of an app's objects could not be read",
    reason: 'What cannot be read cannot be stamped, and would be untracked after the flip.',
    fix: 'Restore access to that kind and run again. If you accept this, the ignore rule stays in until a later `resume` has stamped them.',
    outcome: 'incomplete',
  }),
  'cluster-unreachable': blocker({
    title: 'Neither kubectl nor Argo CD reaches a cluster',
    reason: "The app's objects there cannot be stamped.",
    fix: "Restore the connection, Argo CD's credentials for that cluster, or your right to `get clusters` in Argo CD. If you accept this, the ignore rule stays in until a later `resume` has finished the app.",
    outcome: 'incomplete',
  }),
  'instance-name-clash': blocker({
    title: 'Another Argo CD has an app of the same name',
    reason:
      'Label keys tell two installations apart. Tracking ids do not, so each could prune the objects of the other.',
    fix: 'Give this installation an id of its own with `--installation-id ID`, which needs Argo CD 2.12.7 or later.',
  }),
  'rollback-name-too-long': blocker({
    title: 'An app cannot deploy under label tracking',
    reason: 'Its name does not fit in a label, which holds 63 bytes.',
    fix: 'Rename the app first. If you accept this, its objects are left as they are and its syncs fail.',
  }),
  'still-label-tracking': warning({
    title: 'Argo CD still tracks by label',
    reason: 'The setting in argocd-cm has not been changed, whatever the objects carry.',
    fix: 'Run `argocd-retrack run`.',
    outcome: 'attention',
  }),
  'settings-reverted': warning({
    title: 'The tracking method was changed back',
    reason: 'Something rewrote argocd-cm after the flip. No more apps are synced.',
    fix: 'Find what rewrote it, and use `resume --handover`. That marks what was deployed meanwhile, and prints each change for you to make where argocd-cm is kept.',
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
    fix: 'Rehearse first, and stop with `--until review` to look around.',
  }),
  'reconcile-paused': warning({
    title: 'Argo CD is told not to reconcile an app',
    reason:
      "The annotation argocd.argoproj.io/skip-reconcile is on the Application or, from 3.4, on its cluster's Secret. The app is stamped and relabelled from its Git, but not waited for or synced.",
    fix: 'Nothing. Leave the pause for as long as you need it.',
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
  'cures-long-name': info({
    title: 'Cured: an app name does not fit in a label',
    reason: 'Label tracking cannot deploy an app whose name is over 63 bytes. Annotation tracking can.',
    fix: 'Nothing.',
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
