import { RUNBOOK, type StepName } from '../common/runbook.ts';

/** The two marks by which Argo CD can track an object: the annotation with its id, and the label. */
export const MARKS = ['id', 'label'] as const;
export type Mark = (typeof MARKS)[number];

/**
 * All that sets a rollback apart from a migration. Both mark every object, change the method and tidy up. Other code
 * reads what it needs from this value. eslint.config.js lists the few files that may ask which of the two it is.
 */
export interface Direction {
  /** Every tracked object gets this mark before the method changes. */
  comes: Mark;
  /** It loses this one afterwards, unless the goal is to have both. */
  goes: Mark;
  /** The commands that begin such a run and that go on with it. */
  command: 'run' | 'rollback';
  resumedBy: 'resume' | 'rollback';
  /** The command that rehearses it, where it has one of its own. Otherwise that takes `--dry-run`. */
  rehearsedBy?: 'rehearse';
  /** The command that can tell afterwards whether it has gone well. `verify` takes label tracking for a fault. */
  checkedBy?: 'verify';
  /** The steps that its result lists. */
  steps: readonly StepName[];
  /** The codes of the findings that do not matter in this direction, because their mark is on its way out. */
  moot: string[];
  words: Record<'question' | 'given' | 'done' | Mark, string>;
}

const FORWARD: Direction = {
  comes: 'id',
  goes: 'label',
  command: 'run',
  resumedBy: 'resume',
  rehearsedBy: 'rehearse',
  checkedBy: 'verify',
  steps: RUNBOOK,
  moot: [],
  words: {
    question: 'Migrate?',
    given: 'stamped',
    done: 'migrated',
    id: 'is stamped',
    label: 'has its label removed or changed',
  },
};

const IN_A_ROLLBACK: Partial<Record<StepName, StepName[]>> = {
  'selector-audit': ['rollback-scan'],
  'sync-scan': [],
  stamp: ['restore-labels'],
  review: [],
  sync: ['unstamp'],
};

const BACK: Direction = {
  comes: 'label',
  goes: 'id',
  command: 'rollback',
  resumedBy: 'rollback',
  steps: RUNBOOK.flatMap((name) => IN_A_ROLLBACK[name] ?? name),
  moot: ['leftover-id', 'wrong-id', 'id-contested'],
  words: {
    question: 'Roll back?',
    given: 'labelled',
    done: 'back under the label',
    id: 'loses its tracking id',
    label: 'gets its label back',
  },
};

export const directionTo = ({ method }: { method: string }): Direction => (method === 'label' ? BACK : FORWARD);
