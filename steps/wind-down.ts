import { stampsLeft } from '../src/checks/objects.ts';
import { messageOf } from '../src/common/errors.ts';
import { finding } from '../src/findings/catalogue.ts';
import { noteFreeze } from '../src/freeze/freeze.ts';
import { freezeFindings, liftFreeze } from '../src/freeze/projects.ts';
import { refreshSettings, type Run } from '../src/installation/installation.ts';
import { giveUpLease } from '../src/installation/lease.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Inventory } from '../src/inventory/inventory.ts';
import type { LiveObject } from '../src/inventory/items.ts';
import { hasStamped, isBetweenFlipAndThaw, outcomeOfAttempt } from '../src/state/phases.ts';
import type { RunRecord } from '../src/state/record.ts';
import { reportParked } from '../src/sync/requests.ts';
import { TOOL } from '../src/tracking/id.ts';
import type { Ending, Step } from './step.ts';

const NOT_OURS = 'Another run may need this freeze. See `argocd-retrack status`, and ask its operator first.';

interface Input extends Run {
  inventory?: Inventory;
  ending: Ending;
  /** The operator has paused right after `freeze`, as `--until freeze` does. */
  keepsFreeze: boolean;
}

/** How every command ends, after an error and Ctrl-C too. */
export const windDown: Step<Input> = {
  about:
    'Lift the freeze unless the flip has been made or --until freeze asked for it, report one that stays, save the checkpoint and release the Lease.',
  writes: ['windows', 'refresh'],
  outcomes: {},
  // After a kill: It is as if the step before had been killed.
  async perform(input) {
    const { installation, record, ending } = input;
    const { session } = installation;
    session.windUp();
    try {
      if (session.lease) await settleFreeze(input);
    } finally {
      try {
        record.report('stamps', leavesStamps(input) ? [stampsLeft()] : []);
        if (!session.lease) saveWithoutLease(record, ending);
        else if (session.lease.isOurs()) record.save(true);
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
function saveWithoutLease(record: RunRecord, ending: Ending): void {
  if (record.declined || record.supersedes) return;
  const isFirst = (): boolean => !record.isRollback && record.store?.load() === undefined;
  if (ending === 'paused' || ending === 'done' || isFirst()) record.save(false);
}

async function settleFreeze({ installation, record, inventory, keepsFreeze }: Input): Promise<void> {
  const { session, controlPlane } = installation;
  const { checkpoint } = record;
  try {
    if (checkpoint.stage === 'flipping') {
      record.advance(outcomeOfAttempt(await refreshSettings(installation), checkpoint.goal));
    }
    const lifts = !isBetweenFlipAndThaw(checkpoint) && !keepsFreeze && !session.lease?.isLost;
    if (lifts) await reportParked({ installation, record }, await liftFreeze(controlPlane, inventory?.apps ?? []));
    const left = freezeFindings(await listProjects(controlPlane));
    if (left.length === 0) noteFreeze({ installation, record }, 'nothing');
    record.report('freeze', session.lease?.isLost ? left.map((found) => ({ ...found, fix: NOT_OURS })) : left);
  } catch (error) {
    const message = `A freeze may be left in place, because the cluster could not be asked: ${messageOf(error)}`;
    record.report('freeze', [finding('freeze-left', message)]);
    throw error;
  }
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
