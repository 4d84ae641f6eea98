import { removeProbes } from '../src/apps/probe/leftovers.ts';
import { ruleFindings } from '../src/audit/installation.ts';
import { stampsLeft } from '../src/audit/objects.ts';
import { listApps } from '../src/installation/apps.ts';
import { refreshSettings, type Run } from '../src/installation/installation.ts';
import type { Inventory } from '../src/installation/inventory/inventory.ts';
import type { LiveObject } from '../src/installation/inventory/items.ts';
import { giveUpLease } from '../src/installation/lease.ts';
import { hasStamped } from '../src/state/phases.ts';
import type { RunRecord } from '../src/state/record.ts';
import { TOOL } from '../src/tracking/id.ts';
import type { Ending, Step } from './step.ts';

interface Input extends Run {
  inventory?: Inventory;
  ending: Ending;
}

/** How every command ends, after an error and Ctrl-C too. */
export const windDown: Step<Input> = {
  about:
    'Remove any probe that is left, report an ignore rule that stays in, save the checkpoint and release the Lease.',
  writes: ['probe'],
  outcomes: {},
  // After a kill: It is as if the step before had been killed.
  async perform(input) {
    const { installation, record, ending } = input;
    const { session, controlPlane } = installation;
    session.windUp();
    try {
      // Ctrl-C has come between a write of argocd-cm and its answer.
      if (ending === 'interrupted' && record.checkpoint.rung?.next) await refreshSettings(installation);
      if (session.lease && !session.lease.isLost && mayLeaveProbes(input)) {
        await removeProbes(controlPlane, (await listApps(controlPlane)).probes);
        record.clear('probes');
      }
    } finally {
      try {
        record.report('stamps', leavesStamps(input) ? [stampsLeft()] : []);
        record.report('rule', ruleFindings(installation.settings));
        if (!session.lease) saveWithoutLease(record, ending);
        else if (session.lease.isOurs()) record.save(true);
      } finally {
        await giveUpLease(session);
      }
    }
    return { summary: ending };
  },
};

function mayLeaveProbes({ record }: Input): boolean {
  const probing = record.checkpoint.steps.find(({ name }) => name === 'probe');
  return record.under('probes').length > 0 || (probing !== undefined && probing.status !== 'done');
}

/**
 * A run that never passed its gate has written nothing, and `resume` should go on meaning what it meant before. So it
 * replaces a checkpoint only if the operator asked it to pause or it got to its end, and never an unfinished run's.
 */
function saveWithoutLease(record: RunRecord, ending: Ending): void {
  if (record.declined || record.supersedes) return;
  const isFirst = (): boolean => !record.isRollback && record.store?.load() === undefined;
  if (ending === 'paused' || ending === 'done' || isFirst()) record.save(false);
}

/** A run that was broken off in `stamp` has written ids that no scan has seen. */
function leavesStamps({ installation: { session, settings }, record, inventory }: Input): boolean {
  const isOurStamp = ({ id, idWriter }: LiveObject): boolean =>
    id !== undefined && (idWriter === TOOL || idWriter === 'argocd-server');
  return (
    settings.method === 'label' &&
    !session.options.rehearsing &&
    (hasStamped(record.checkpoint) || Boolean(inventory?.items.some(isOurStamp)))
  );
}
