import { blocker, findingsOf, info, warning } from '../findings/finding.ts';

/** Findings about the writes of marks, and about what answers them. */
export const MARK_CODES = {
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
  'relabel-refused': blocker({
    title: 'The cluster refuses to let the label go',
    reason: 'An admission policy requires the tracking label. After the flip it would refuse the syncs of Argo CD too.',
    curedByLabel: true,
    fix: 'Change the policy, or use `--to annotation+label`. With `--accept relabel-refused=OBJECT` it keeps its label.',
  }),
  'id-overwritten': warning({
    title: 'Something keeps overwriting the tracking id',
    reason: 'The id was gone or different again each time that it was read back.',
    fix: 'Stop that field manager from writing the annotation. With `--accept id-overwritten=OBJECT` it stays unmigrated.',
    outcome: 'attention',
  }),
  'id-corrected': warning({
    title: "A tracking id was corrected to Argo CD's own",
    reason:
      'The id that Argo CD renders for an object was not the one that was stamped. The object now has the id of Argo CD.',
    fix: 'Please report this, with your Argo CD version and both ids.',
    outcome: 'attention',
  }),
  'operation-outlasts': warning({
    title: 'A sync that began under the old method has not ended',
    reason:
      'It can still write objects with the old mark alone. The run has marked all that it has written so far, and leaves the ignore rule in.',
    fix: 'Let it finish, or end it with `argocd app terminate-op`. Then `resume`.',
    outcome: 'incomplete',
  }),
  'labels-put-back': warning({
    title: 'A sync around the flip wiped labels, and they were put back',
    reason:
      'Git gives the object no label, so the first sync without the tracking label deleted them all before the run could prevent that.',
    fix: 'The labels were absent for some seconds. Check whatever reads them, such as sidecar injection for pods that started then.',
  }),
  'operator-reacted': blocker({
    title: 'An operator changed what an object owns when that object was marked',
    reason:
      'One object of each custom kind is written first, and all that it owns is compared after `--settle`. The others of its kind have not been written, since the same would most likely happen to them.',
    fix: 'Check what the change did to this object. If the others can bear it twice, once for the id and once for the label, add `--accept operator-reacted=OBJECT`. They are then written one at a time, each after the last is as healthy as it was.',
  }),
  'reacted-to-removal': warning({
    title: 'An operator changed what an object owns when its old mark was removed',
    reason:
      'The others of its kind keep the old mark, which does no harm, and are not synced. Their next sync will remove it, and the operator will most likely do the same to them then.',
    fix: 'Check what the change did to this object. Leave the others to their next sync, or have them written one at a time with `resume --accept reacted-to-removal=OBJECT`. If their app heals itself, the ignore rule stays in until then.',
    outcome: 'attention',
  }),
  'reaction-unobserved': blocker({
    title: 'What the objects of a custom kind own cannot be seen',
    reason:
      'An operator may answer a change of metadata by restarting pods or replacing a Secret. No object of this kind can be tried first, so these have not been written.',
    fix: 'Give a context for the cluster with `--cluster-context`, and the right to list what is named. If you know that the operator ignores labels and annotations, `--accept reaction-unobserved=OBJECT` has all of the kind written at once.',
  }),
  'stayed-unhealthy': blocker({
    title: 'An object has not recovered from a write that its operator reacts to',
    reason: 'It was less healthy than before for all of `--timeout`, so no other object that reacts has been written.',
    fix: 'Repair it or give it time, then `resume`. To go on although it is unhealthy, add `--accept stayed-unhealthy=OBJECT`.',
  }),
  'written-twice': info({
    title: 'An object that reacts keeps its old mark',
    reason:
      'It has been written twice already, because its id had to be corrected or written again, and a third write would disturb it once more. The old mark does no harm.',
    fix: 'Nothing. Its next sync removes the mark.',
  }),
  'side-effect': warning({
    title: 'Something that a migrated object owns has changed',
    reason:
      'The owner has the same spec as before, so its operator may have answered our write, later than `--settle` or unlike for the object that was tried. It may also be routine, as when a certificate is renewed.',
    fix: 'Check that what uses these objects still works. Then `resume --accept side-effect` clears this.',
    outcome: 'attention',
  }),
  'changed-meanwhile': info({
    title: 'Something that a tracked object owns has changed since the run began',
    reason:
      'The change was accepted, or has another likely cause, or cannot be told from copied metadata. Contents are compared only within one invocation, since nothing of them is stored.',
    fix: 'Nothing, if you expected it.',
  }),
};

export const finding = findingsOf(MARK_CODES);
