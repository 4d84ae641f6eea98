import { Interrupted } from '../src/common/errors.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import { keepUp } from '../src/marks/keep-up.ts';
import { commitText } from '../src/setting/commit-advice.ts';
import { describeRung, isSameRung, movesLeft, rungOf, type Move } from '../src/tracking/ladder.ts';
import { nextMove, noteRung } from './ladder.ts';
import { hasRenderBlocker, probeNewcomers } from './probe.ts';
import { stop, type Migration, type Step } from './step.ts';

/** The pause does not grow as the wait goes on, since deploys are marked at the same pace. */
const PAUSE_MS = 500;

export const handover: Step<'stop'> = {
  about:
    'Where argocd-cm has an owner, print the commit for the next rung, and keep up with deploys until it has arrived.',
  writes: ['marks', 'refresh', 'probe'],
  outcomes: { stop: 'The commit has not arrived, or an app has appeared meanwhile that it would harm.' },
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
    const commit = move && (await awaitCommit(migration, move));
    if (commit === 'unsafe') return stop(migration, 'there is a new blocker. Do not merge the commit now');
    if (move && commit === 'missing') {
      const summary = `the commit of ${describeRung(move)} has not arrived`;
      return { summary, outcome: 'stop', reason: 'handover', halted: 'waiting' };
    }
    noteRung(migration, move);
    return { summary: `argocd-cm has ${describeRung(rungOf(migration.installation.settings))}` };
  },
};

/** Any move of argocd-cm counts as an arrival, be it to this rung or another. Ctrl-C is the usual way to end the wait. */
async function awaitCommit(migration: Migration, move: Move): Promise<'arrived' | 'missing' | 'unsafe'> {
  const { installation } = migration;
  const { session } = installation;
  const from = rungOf(installation.settings);
  const rendersAnew = move.method !== from.method;
  const deadline = session.ui.canAsk ? Infinity : session.now() + session.timeoutMs;
  try {
    for (;;) {
      const settings = await refreshSettings(installation);
      if (!isSameRung(from, rungOf(settings)) || !nextMove(migration)) return 'arrived';
      if (rendersAnew && hasRenderBlocker(migration)) return 'unsafe';
      if (session.now() >= deadline) return 'missing';
      await keepUp(migration.marker);
      if (rendersAnew) await probeNewcomers(migration, 'at-rest');
      session.progress.begin('waiting for the commit above');
      await session.sleep(PAUSE_MS);
    }
  } catch (error) {
    if (!(error instanceof Interrupted)) throw error;
    session.windUp();
    return 'missing';
  }
}
