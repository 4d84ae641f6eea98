import { findingsOf, warning } from '../findings/finding.ts';

/** Findings about argocd-cm and its owner. */
export const SETTING_CODES = {
  'settings-owned': warning({
    title: 'argocd-cm is changed by its owner',
    reason:
      'An Application, Helm, Flux, Terraform or another Argo CD would undo a write of ours, or a policy refuses it, or --handover was given. So the run waits for a commit at each change of the settings. A rehearsal goes on as if each had been merged at once.',
    fix: 'Have the commits ready that `audit` prints. Merge each one when the run asks for it, and not before. Where that does not deploy it, sync the app or upgrade the release.',
  }),
  'settings-owned-by-operator': warning({
    title: 'An operator owns argocd-cm',
    reason:
      'It rewrites argocd-cm from its ArgoCD resource, so the settings are changed there. The ignore rule goes into spec.extraConfig, which overrules spec.resourceIgnoreDifferences.all and has a copy of it.',
    fix: 'Leave spec.resourceIgnoreDifferences.all as it is until the migration has ended. If that resource is applied from somewhere that the run has not named, use --handover.',
  }),
  'commit-restarts-argocd': warning({
    title: 'Each commit to the settings restarts Argo CD',
    reason:
      "The argo-cd chart gives its pods a hash of argocd-cm, so any change to it replaces them. No other app's pods restart.",
    fix: "Expect a short break in Argo CD's UI and in its syncs. The run waits for Argo CD to come back.",
  }),
  'commit-syncs-apps': warning({
    title: 'A commit to the settings may sync other apps',
    reason:
      'Any commit is a new revision for every app that follows that repository. Auto-sync then reverts drift, tries a failed sync again, and deploys what a chart renders at random.',
    fix: 'Check before you commit that these apps are Synced, and that no chart among them makes up a password or a certificate.',
  }),
  'settings-reverted': warning({
    title: 'The tracking method was changed back',
    reason: 'Something rewrote argocd-cm after the flip. No more apps are synced.',
    fix: 'Find what rewrote it, and use `resume --handover`. That marks what was deployed meanwhile, and prints each change for you to make where argocd-cm is kept.',
    outcome: 'attention',
  }),
  'rung-skipped': warning({
    title: 'argocd-cm was changed out of turn',
    reason:
      'The change came while no run was marking what was deployed, or it left out a step. The run marks those objects now, and goes on from where argocd-cm stands. Apps with auto-sync may have synced themselves in between.',
    fix: 'Look at the history of the apps that have synced since that change. Merge each further commit only when a run asks for it.',
  }),
};

export const finding = findingsOf(SETTING_CODES);
