import type { StepName } from '../src/common/runbook.ts';
import { confirm } from './confirm.ts';
import { flip } from './flip.ts';
import { gate } from './gate.ts';
import { handover } from './handover.ts';
import { inventory } from './inventory.ts';
import { preflight } from './preflight.ts';
import { probe } from './probe.ts';
import { review } from './review.ts';
import { selectorAudit } from './selector-audit.ts';
import { restoreLabels, stamp, unstamp } from './stamp.ts';
import { rollbackScan, syncScan } from './sync-scan.ts';
import { sync } from './sync.ts';
import { verify } from './verify.ts';
import { windDown } from './wind-down.ts';

/** Every step, in the order of the runbook. The statechart in src/machine/machine.ts says when each one runs. */
export const STEPS = {
  preflight,
  inventory,
  'selector-audit': selectorAudit,
  'sync-scan': syncScan,
  'rollback-scan': rollbackScan,
  gate,
  confirm,
  probe,
  stamp,
  'restore-labels': restoreLabels,
  flip,
  handover,
  review,
  unstamp,
  sync,
  verify,
  'wind-down': windDown,
} satisfies Record<StepName, unknown>;
