import { info, warning, type Entry } from './entry.ts';

const MERGE_WHEN_ASKED =
  'Have the commits ready that `audit` prints. Merge each one when the run asks for it, and not before.';

/** Findings about an argocd-cm that somebody else changes, and about what a rehearsal assumes. */
export const HANDOVER = {
  'settings-owned-by-app': warning({
    title: 'An Application manages argocd-cm',
    reason: 'Its next sync would undo a write of ours, so the run waits for a commit at each change of the settings.',
    fix: `${MERGE_WHEN_ASKED} If that app has no auto-sync, sync it after each.`,
  }),
  'settings-owned-by-helm': warning({
    title: 'Helm owns argocd-cm',
    reason:
      'The next `helm upgrade` would undo a write of ours, so the run waits for an upgrade at each change of the settings.',
    fix: `${MERGE_WHEN_ASKED} Upgrade the release after each.`,
  }),
  'settings-owned-elsewhere': warning({
    title: 'argocd-cm is changed by another route',
    reason:
      'Flux, Terraform or another Argo CD writes it, an admission policy refuses our write, or --handover was given. The run waits for a commit at each change of the settings.',
    fix: MERGE_WHEN_ASKED,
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
  'commit-assumed': warning({
    title: 'This rehearsal assumes commits',
    reason:
      'The real run waits at each `handover` for a commit to the settings. The rehearsal went on as if each had been merged at once, and Argo CD had come back from any restart.',
    fix: MERGE_WHEN_ASKED,
  }),
  'rehearsal-limit': info({
    title: 'What this rehearsal cannot know',
    reason: 'A rehearsal runs on a copy, with a model of Argo CD that renders nothing and runs no webhook.',
    fix: 'Nothing. The run itself checks these, and stops before the flip or keeps the label where it must.',
  }),
} satisfies Record<string, Entry>;
