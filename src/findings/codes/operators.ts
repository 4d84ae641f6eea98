import { blocker, type Entry, info } from './entry.ts';

/** Findings about what known operators will do in answer to our writes. */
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
      'It copies the tracking id or the tracking label of this object into its pods. Once accepted, such objects are written one at a time, and are not synced.',
    fix: 'Stop the copying, where the finding says how. If the pods may restart, pass `--accept operator-restarts-pods=OBJECT`.',
  }),
  'id-contested': blocker({
    title: "An operator overwrites an object's tracking id",
    reason:
      'It copies the id of another object onto this one, and will do so again after each correction. With that id, a prune or a deletion of the app leaves the object behind.',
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
