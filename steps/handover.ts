import { Interrupted } from '../src/common/errors.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import { keepUp } from '../src/marks/keep-up.ts';
import { commitText } from '../src/setting/commit-advice.ts';
import { describeRung, isSameRung, movesLeft, rungOf } from '../src/tracking/ladder.ts';
import { nextMove, noteRung } from './ladder.ts';
import type { Migration, Step } from './step.ts';

/** The pause does not grow as the wait goes on, since deploys are marked at the same pace. */
const PAUSE_MS = 500;

export const handover: Step<'stop'> = {
  about:
    'Where argocd-cm has an owner, print the commit for the next rung, and keep up with deploys until it has arrived.',
  writes: ['marks', 'refresh'],
  outcomes: { stop: 'The commit has not arrived.' },
  announce(migration) {
    const { installation, owner, record } = migration;
    const [move, ...later] = movesLeft(installation.settings, record.checkpoint.goal);
    if (!move || !owner) return [];
    const toFollow = later.length > 0 ? `${later.length} more will follow` : 'It is the last';
    const lead = `Merge now. Deploy this change, and no other, while the run waits. ${toFollow}.`;
    return ['', lead, '', ...commitText(installation, owner, move).split('\n'), ''];
  },
  // After a kill: Nobody keeps up with deploys, so the commit should wait for `resume`. If it is merged all the same,
  // `resume` marks what was deployed, and says so.
  async perform(migration) {
    // A policy may refuse one rung and allow the next, which a resumed run would then write behind the owner's back.
    if (migration.owner?.refusal) migration.record.checkpoint.choices.handover = true;
    const move = nextMove(migration);
    if (move && !(await awaitCommit(migration))) {
      const summary = `the commit of ${describeRung(move)} has not arrived`;
      return { summary, outcome: 'stop', reason: 'handover', halted: 'waiting' };
    }
    noteRung(migration, move);
    return { summary: `argocd-cm has ${describeRung(rungOf(migration.installation.settings))}` };
  },
};

/** Resolves with whether argocd-cm has moved, be it to this rung or another. Ctrl-C is the usual way to end the wait. */
async function awaitCommit(migration: Migration): Promise<boolean> {
  const { installation } = migration;
  const { session } = installation;
  const from = rungOf(installation.settings);
  const deadline = session.ui.canAsk ? Infinity : session.now() + session.timeoutMs;
  try {
    for (;;) {
      const settings = await refreshSettings(installation);
      if (!isSameRung(from, rungOf(settings)) || !nextMove(migration)) return true;
      if (session.now() >= deadline) return false;
      await keepUp(migration.marker);
      session.progress.begin('waiting for the commit above');
      await session.sleep(PAUSE_MS);
    }
  } catch (error) {
    if (!(error instanceof Interrupted)) throw error;
    session.windUp();
    return false;
  }
}
