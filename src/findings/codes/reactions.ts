import { blocker, info, warning, type Entry } from './entry.ts';

/** Findings about what operators were seen to do in answer to our writes. */
export const REACTIONS = {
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
} satisfies Record<string, Entry>;

/** Findings about what operators will do in answer to our writes. */
export const OPERATORS = {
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
} satisfies Record<string, Entry>;
