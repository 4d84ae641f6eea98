import { probeFindings, removeProbes } from '../src/apps/probe/lifetime.ts';
import { ruleFindings } from '../src/audit/installation.ts';
import { stampsLeft } from '../src/audit/objects.ts';
import { refreshSettings, type Installation } from '../src/installation/installation.ts';
import type { Inventory } from '../src/installation/inventory/inventory.ts';
import type { LiveObject } from '../src/installation/inventory/items.ts';
import { giveUpLease } from '../src/installation/lease.ts';
import { reactionFindings } from '../src/marks/reactions/verdicts.ts';
import { hasBegun, type Checkpoint } from '../src/state/checkpoint.ts';
import type { RunRecord } from '../src/state/record.ts';
import { TOOL } from '../src/tracking/id.ts';
import type { Ending, Migration, Run, Step } from './step.ts';

/** How every command ends, after an error and Ctrl-C too. */
export const windDown: Step<never, Run & Partial<Migration> & { ending: Ending }> = {
  about:
    'Remove any probe that is left, report an ignore rule that stays in, save the checkpoint and release the Lease.',
  writes: ['probe'],
  outcomes: {},
  // After a kill: It is as if the step before had been killed.
  async perform({ installation, record, listed, inventory, marker, ending }) {
    const { session } = installation;
    const { rung } = record.checkpoint;
    let probes = [...((inventory ?? listed)?.probes ?? []), ...installation.probesOut];
    session.windUp();
    try {
      // Ctrl-C has come between a write of argocd-cm and its answer.
      if (ending === 'interrupted' && rung?.next) await refreshSettings(installation);
      if (session.lease && !session.lease.isLost) {
        await removeProbes(installation, probes);
        probes = [];
      }
    } finally {
      try {
        const stamps = leavesStamps(installation, record.checkpoint, inventory) ? [stampsLeft()] : [];
        record.report({ left: [...probeFindings(probes), ...stamps, ...ruleFindings(installation.settings)] });
        if (marker) record.report({ reactions: reactionFindings(marker) });
        if (session.lease ? session.lease.isOurs() : savesWithoutLease(record, ending)) {
          record.saveNow(session.lease !== undefined);
        }
      } finally {
        await giveUpLease(session);
      }
    }
    return { summary: ending };
  },
};

/**
 * A run that never passed its gate has written nothing, and `resume` should go on meaning what it meant before. So it
 * replaces a checkpoint only if the operator asked it to pause or it got to its end, and never an unfinished run's.
 */
function savesWithoutLease(
  { declined, beginning: { supersedes, store, session } }: RunRecord,
  ending: Ending,
): boolean {
  if (declined || supersedes) return false;
  return ending === 'paused' || ending === 'done' || (session.options.intent === 'run' && store?.load() === undefined);
}

/** A run that was broken off in `stamp` has written ids that no scan has seen. */
function leavesStamps({ session, settings }: Installation, checkpoint: Checkpoint, inventory?: Inventory): boolean {
  const isOurStamp = ({ id, idWriter }: LiveObject): boolean =>
    id !== undefined && (idWriter === TOOL || idWriter === 'argocd-server');
  const hasStamps = hasBegun(checkpoint, 'stamp') || Boolean(inventory?.items.some(isOurStamp));
  return settings.method === 'label' && !session.options.rehearsing && hasStamps;
}
