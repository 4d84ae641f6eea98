import { blocker, info, KEEP_LABEL, warning } from '../../findings/finding.ts';

const keepOr = (remedy: string): string => `${KEEP_LABEL}. Or: ${remedy}`;

/** Findings about what reads the tracking label. */
export const SELECTOR_CODES = {
  'selector-breaks': blocker({
    title: 'A selector will match differently',
    reason: 'It selects on the tracking label, and the migration removes that label or changes its value.',
    curedByLabel: true,
    fix: keepOr('Give the objects a label of your own in Git, sync them, and make the selector use that instead.'),
  }),
  'selector-may-break': blocker({
    title: 'A selector may match differently',
    reason:
      'Its kind, one of its keys or what Git declares is not known, and it may choose objects whose label changes.',
    curedByLabel: true,
    fix: keepOr(
      'Make the selector use a label of your own instead. If it can choose none of those objects, accept it.',
    ),
  }),
  'legacy-label-key': blocker({
    title: 'The legacy label key is in pod templates',
    reason:
      'Argo CD writes this one key into pod templates too, so the next sync would roll every pod and fail on Jobs.',
    curedByLabel: true,
    fix: keepOr('Accept it once every pod may restart, and delete each tracked Job before its app next syncs.'),
  }),
  'selector-unsettled': warning({
    title: 'A selector depends on whether Git declares the label',
    reason: 'Most charts declare app.kubernetes.io/instance themselves, but Argo CD hides that until the flip.',
    fix: 'See that Git declares the label, with its present value, on the objects named. If it does not, add it. `review` settles it before any label is touched, and keeps the label if the selector would break.',
  }),
  'selector-starts-matching': warning({
    title: 'A selector will start to match',
    reason: 'It asks for a value that the label does not have now and will have afterwards, such as a release name.',
    fix: 'Nothing, if it was written for those objects. Otherwise make it use a label that only its own objects have.',
  }),
  'rollback-changes-selector': warning({
    title: 'A selector will match differently with the label back',
    reason: 'The rollback sets the tracking label on every tracked object.',
    fix: 'Nothing, if it matched that way before the migration. Otherwise make it use a label of your own first.',
  }),
  'label-changes-value': warning({
    title: 'The label will take the value that Git gives it',
    reason: 'Argo CD overwrites the label with the name of the app. Afterwards the value in Git applies.',
    curedByLabel: true,
    fix: keepOr('Change queries and scripts that use the present value to use the new one.'),
  }),
  'key-mentioned': warning({
    title: 'The label key appears in text',
    reason: 'Rules, dashboards, policies and scripts that read the label find nothing once it is gone.',
    curedByLabel: true,
    fix: keepOr('If it reads the label of anything but a pod, make it read a label of your own.'),
  }),
  'script-selects-apps': blocker({
    title: 'A script selects apps or their objects by the tracking label',
    reason:
      'Under annotation tracking, objects lack the label, and so do child Applications. `kubectl … -l KEY=app` and `argocd app … -l KEY=parent` then find none.',
    curedByLabel: true,
    fix: keepOr('Give what it selects a label of your own in Git, sync that, and make the script use that.'),
  }),
  'annotations-copied': warning({
    title: 'Stamping may restart pods',
    reason:
      "An operator copies this resource's annotations into a pod template. The version whose source was read leaves ours out, but yours may differ.",
    fix: 'Migrate when those pods may restart. Or tell the operator not to copy argocd.argoproj.io annotations; this warning stays while it copies others.',
  }),
  'label-copied': warning({
    title: 'Removing the label may restart pods, or unmatch a Service',
    reason: "An operator seems to copy this resource's labels to a pod template or a Service, and may drop them too.",
    curedByLabel: true,
    fix: keepOr(
      "Declare the label with its present value in the owner's manifest, so that the copy stays too. Argo CD shows that only after the flip, so this warning stays until then.",
    ),
  }),
  'cilium-identities-change': warning({
    title: 'Relabelling a Namespace gives its pods new Cilium identities',
    reason:
      "Cilium makes a Namespace's labels part of each pod's identity. Traffic that a policy allows may be dropped until every node knows the new ones.",
    curedByLabel: true,
    fix: keepOr("Declare the label with its present value in the Namespace's manifest, or migrate at a quiet time."),
  }),
  'selector-safe': info({
    title: 'A selector names the label key and is safe',
    reason: 'It matches the same objects before and after. Argo CD does not write the label on pods.',
    fix: 'Nothing.',
  }),
  'selectors-inferred': info({
    title: 'Some selectors are safe by inference',
    reason:
      'The objects that they match are labelled as charts do it, so Git most likely declares app.kubernetes.io/instance too. Argo CD hides that until the flip.',
    fix: 'Nothing. `review` reads those manifests before any label is touched, and keeps the label if a selector would break.',
  }),
  'selector-broken': warning({
    title: 'A selector does not match the objects that it is meant for',
    reason:
      'It selects on the tracking label, which Argo CD does not write under annotation tracking, and those objects lack that label.',
    curedByLabel: true,
    fix: 'Have the label put back with `argocd-retrack run --to annotation+label`, or declare it in Git and sync. If the selector is of no use, pass `--accept selector-broken=OBJECT`.',
    outcome: 'attention',
  }),
};
