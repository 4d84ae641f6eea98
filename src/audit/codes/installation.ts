import { blocker, warning } from '../../findings/finding.ts';

/** The releases of Argo CD on which the ladder is tested. CI runs the real suites on 3.4.3, and some on 2.12.3. */
export const TESTED_VERSIONS = ['2.12.3', '3.1.9', '3.3.6', '3.4.3'];

export const RESTORE_ACCESS = 'Restore the API or grant the permission, then `audit` or `verify` again.';

export const UNLESS_KEPT_APART =
  "If their projects keep the two out of each other's namespaces, use `--accept instance-name-clash`.";

/** Findings about the installation, its clusters and its apps. */
export const INSTALLATION_CODES = {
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
  'local-sync-differs': warning({
    title: 'The flip turned an app OutOfSync that was synced from local files',
    reason:
      'After `argocd app sync --local`, Argo CD compares with the manifests that it was sent, which have no tracking id. A server-side diff counts the id as a difference. Nothing has been applied, and the objects are tracked.',
    fix: 'Nothing is needed. The next sync of the app ends it.',
  }),
  'flip-starts-sync': blocker({
    title: 'The migration would make an app sync itself',
    reason:
      'The app has auto-sync, and something that the ignore rule cannot hide would start it. That sync would run hooks, and deploy what nobody has asked for today.',
    fix: 'The finding names the cause and its remedy. You can also turn auto-sync off for the migration, or let the app sync with `--accept flip-starts-sync=APP`.',
  }),
  'deploys-would-fail': blocker({
    title: 'Syncs of an app would fail during the migration',
    reason:
      'A run adds a temporary ignoreDifferences rule to argocd-cm. From Argo CD 3.6, while that rule is in, every sync with RespectIgnoreDifferences ends in "Failed to normalize target resources" if the app has a custom resource whose CRD sets `x-kubernetes-preserve-unknown-fields: true` at the root of its schema.',
    fix: 'Take RespectIgnoreDifferences off the app for the migration, or give the CRD a schema that lists its fields. If the app will not sync until the rule is out, not by auto-sync either, use `--accept deploys-would-fail=APP`. With a handover, that lasts until you merge the last commit.',
  }),
  'ignore-rule-in': warning({
    title: 'The temporary ignore rule is still in argocd-cm',
    reason:
      'It keeps a tracking mark out of the diff until every object is finished. Everyone can deploy meanwhile, but a commit that changes nothing except the value of the tracking label is not deployed.',
    fix: 'Finish the migration or the rollback, which takes the rule out. Do not remove it by hand: apps with auto-sync could then sync themselves.',
  }),
  'last-applied-in-git': warning({
    title: 'A manifest in Git has the last-applied annotation',
    reason:
      'It was exported from a cluster. The object is Synced only while its own annotation is the same text, and Argo CD now writes the tracking id there. Self-heal would then sync it without end. The object has its id and is not synced, and its own last-applied annotation is left as it is.',
    fix: 'Remove the annotation `kubectl.kubernetes.io/last-applied-configuration` from the manifest, then `run` again.',
    outcome: 'attention',
  }),
  'exported-manifest': blocker({
    title: 'An app with auto-sync has the last-applied annotation in Git',
    reason:
      'The manifest was exported from a cluster. The object is Synced only while its own annotation is the same text, and the tracking label and id are part of that text. Once they change, the app syncs itself, and with self-heal it does so without end.',
    fix: 'Remove the annotation kubectl.kubernetes.io/last-applied-configuration from the manifest in Git.',
  }),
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
      'Label keys tell two installations apart. Tracking ids do not, so each could prune the objects of the other. An installation id protects only against an Argo CD that honours it: not one before 2.12.7, and not one from 3.6 that has none of its own.',
    fix: `Give this installation an id of its own with \`--installation-id ID\`, which needs Argo CD 2.12.7 or later. ${UNLESS_KEPT_APART}`,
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
      "The annotation argocd.argoproj.io/skip-reconcile is on the Application or, from 3.4, on its cluster's Secret. The app is stamped, but not waited for or synced. It is relabelled from its Git if Argo CD's cache still has the app, which by default drops it within an hour. The tool does not ask after that hour. If it asks sooner and the app has been dropped, Argo CD's server annotates the app for a refresh, also in a rehearsal, and the call times out.",
    fix: 'Lift the pause before the run, unless that would set off a deploy that you do not want. If it stays, expect `manifests-unreadable`: the app keeps its labels, and the ignore rule stays in until you accept that finding.',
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
  'manifests-unchecked': warning({
    title: "An app's manifests could not be checked before the flip",
    reason:
      'Argo CD does not show them. With the last-applied annotation in Git, an app with auto-sync syncs itself once its tracking metadata changes.',
    fix: 'Search its manifests for kubectl.kubernetes.io/last-applied-configuration, and remove it in Git.',
  }),
};
