import { Interrupted } from '../src/common/errors.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import { keepUp } from '../src/marks/keep-up.ts';
import { nextMove, noteRung } from '../src/setting/climb.ts';
import { commitText } from '../src/setting/commit-advice.ts';
import { describeRung, isSameRung, rungOf, type Move } from '../src/tracking/ladder.ts';
import type { Step } from './step.ts';

/** The pause does not grow as the wait goes on, since deploys are marked at the same pace. */
const PAUSE_MS = 500;

export const handover: Step<Migration, 'stop'> = {
  about:
    'Where argocd-cm has an owner, print the commit for the next rung, and wait until it has arrived. Meanwhile mark what is deployed. At a terminal the wait lasts until Ctrl-C, and otherwise for --timeout.',
  writes: ['marks', 'refresh'],
  outcomes: { stop: 'The commit has not arrived.' },
  announce(migration) {
    const move = nextMove(migration);
    if (!move) return [];
    return ['', 'Merge now. The run waits for this change:', '', ...commitText(migration, move).split('\n'), ''];
  },
  // After a kill: Nobody keeps up with deploys, so the commit should wait for `resume`. If it is merged all the same,
  // `resume` marks what was deployed, and says so.
  async perform(migration) {
    // A policy may refuse one rung and allow the next, which a resumed run would then write behind the owner's back.
    if (migration.installation.owner?.is === 'policy') migration.record.checkpoint.choices.handover = true;
    const move = nextMove(migration);
    if (move && !(await awaitCommit(migration, move))) {
      const summary = `the commit of ${describeRung(move)} has not arrived`;
      return { summary, outcome: 'stop', reason: 'handover', halted: 'waiting' };
    }
    noteRung(migration, move);
    return { summary: `argocd-cm has ${describeRung(rungOf(migration.installation.settings))}` };
  },
};

/** Resolves with whether argocd-cm has moved, be it to this rung or another. Ctrl-C is the usual way to end the wait. */
async function awaitCommit(migration: Migration, move: Move): Promise<boolean> {
  const { installation } = migration;
  const { session } = installation;
  const { clock } = session.ports;
  const from = rungOf(installation.settings);
  const deadline = session.ui.canAsk ? Infinity : clock.now() + session.timeoutMs;
  try {
    for (;;) {
      const settings = await refreshSettings(installation);
      if (!isSameRung(from, rungOf(settings)) || !nextMove(migration)) return true;
      if (clock.now() >= deadline) return false;
      await keepUp(migration);
      session.progress.begin(`waiting for the commit of ${describeRung(move)}`);
      await clock.sleep(PAUSE_MS, session.signal);
    }
  } catch (error) {
    if (!(error instanceof Interrupted)) throw error;
    session.windUp();
    return false;
  }
}
