import { hasFault } from '../src/common/errors.ts';
import { pluralise } from '../src/common/text.ts';
import { refreshSettings, serverTime } from '../src/installation/installation.ts';
import { mayDiffOnServer } from '../src/installation/workloads.ts';
import { awaitLull, keepUp, outwaitOperations } from '../src/marks/keep-up.ts';
import { reactionFindings } from '../src/marks/reactions/verdicts.ts';
import { policyOwner } from '../src/setting/owner.ts';
import { awaitSwitched } from '../src/setting/switched.ts';
import { revertFindings, rungSkipped, writeSettings } from '../src/setting/tracking-method.ts';
import type { App } from '../src/tracking/app.ts';
import { mayHaveServerSideDiff } from '../src/tracking/apply.ts';
import { describeRung, isSameRung, movesLeft, rungOf, type Move } from '../src/tracking/ladder.ts';
import { probeNewcomers } from './probe.ts';
import { stop, type Migration, type Run, type StepOutput } from './step.ts';

/** The outcomes of a step that moves argocd-cm. */
export const CLIMBING = {
  handover: 'argocd-cm has an owner, who has to commit the next rung.',
  stop: 'The next rung is not safe yet: there is a new blocker, an object does not keep its mark, or a sync does not end.',
};
const HANDOVER = { summary: 'ready for the next commit', outcome: 'handover', halted: 'waiting' } as const;

/** For how long the run leaves the servers alone after the change to `annotation`. */
const STAND_BACK = { msPerApp: 7, mostMs: 5000 };

export const nextMove = ({ installation, record }: Run): Move | undefined =>
  movesLeft(installation.settings, record.checkpoint.goal)[0];

/**
 * Moves argocd-cm towards the goal for as long as the step `takes` the next move: one rung at a time, up or down. Before
 * each move the controller has switched to the present rung, every object has the marks for the next, and `mayMove` has
 * a last look. If it cannot go on, it resolves with the output of the step.
 */
export async function climb(
  migration: Migration,
  takes: (move: Move) => boolean,
  mayMove = (): boolean => true,
): Promise<StepOutput<keyof typeof CLIMBING> | undefined> {
  const { installation, record, marker } = migration;
  for (;;) {
    const from = rungOf(await refreshSettings(installation));
    const hasMoved = (): boolean => !isSameRung(from, rungOf(installation.settings));
    noteRung(migration);
    await settle(migration);
    if (hasMoved()) continue;
    const move = nextMove(migration);
    if (!move || !takes(move)) return undefined;

    if (move.method !== from.method) {
      await marker.catchUpAndMark();
      if (await probeNewcomers(migration)) await marker.catchUpAndMark();
      if (from.method === 'label' && !migration.owner) await awaitLull(marker, await healsMissingId(migration));
    }
    // An operation from before the last switch can still write the marks of that time, which only the present rule hides.
    const dropsRule = from.ignored !== 'nothing' && move.ignored !== from.ignored;
    if (!dropsRule && move.method === from.method) await keepUp(marker, 'now');
    const hasEnded = !dropsRule || (await outwait(migration));
    const unkept = marker.overwritten.length;
    if (!hasEnded || marker.blockers.length > 0 || unkept > 0 || !mayMove()) {
      record.report({ reactions: reactionFindings(marker) });
      const blockers = record.blockers().length;
      const cause = unkept > 0 ? `${pluralise(unkept, 'object')} did not keep the mark` : 'a sync has not ended';
      const why = blockers > 0 ? pluralise(blockers, 'new blocker') : cause;
      return stop(migration, `argocd-cm stays at ${describeRung(from)}: ${why}`);
    }
    if (hasMoved()) continue;

    if (migration.owner) return HANDOVER;
    try {
      await write(migration, move);
    } catch (error) {
      if (!hasFault(error, 'refused')) throw error;
      migration.owner = policyOwner(installation, error.message);
      return HANDOVER;
    }
  }
}

/**
 * A deploy under label tracking can leave an object with no id. Most apps stay Synced until we have marked it, but with a
 * server-side diff or an installation id, one that heals itself would sync again as soon as the method has changed.
 */
async function healsMissingId({ installation, record }: Run): Promise<(app: App) => boolean> {
  const [hasId, diffsOnServer] = [record.aim.goal.installationId !== undefined, await mayDiffOnServer(installation)];
  return (app) =>
    Boolean(app.automated?.selfHeal && (hasId || (mayHaveServerSideDiff(app, installation) ?? diffsOnServer)));
}

export async function write(migration: Migration, move: Move): Promise<void> {
  const { installation, record, inventory } = migration;
  const { rung } = record.checkpoint;
  if (rung) rung.next = { method: move.method, ignored: move.ignored };
  await record.save();
  await writeSettings(installation, move);
  noteRung(migration);
  record.report({ settings: [] });
  // The controller now reads every cluster anew, which any deploy has to wait for, and our own reads would slow it. There
  // is nothing to keep up with, since a deploy on the rung before wrote the id too.
  if (rung?.method === 'annotation+label' && move.method === 'annotation') {
    await installation.session.sleep(Math.min(inventory.apps.length * STAND_BACK.msPerApp, STAND_BACK.mostMs));
  }
}

/** Keeps up until the controller works on the present rung. Nothing depends on when it sees the rule go. */
export async function settle(migration: Migration): Promise<void> {
  const { rung } = migration.record.checkpoint;
  if (!rung || rung.settled) return;
  const isNewMethod = rung.switchedAt === undefined;
  if (isNewMethod || rung.ignored !== 'nothing') {
    await awaitSwitched(migration, isNewMethod, () => keepUp(migration.marker));
  }
  rung.switchedAt ??= serverTime(migration.installation);
  rung.settled = true;
}

/** Waits for the operations that began before the last change of method, and resolves with whether all have ended. */
export async function outwait({ marker, record }: Migration): Promise<boolean> {
  const operations = await outwaitOperations(marker, record.checkpoint.rung?.switchedAt);
  record.report({ operations });
  return operations.length === 0;
}

/**
 * Notes the rung that argocd-cm was last read on. Any change but the `expected` one was made while no run kept up, or has
 * left out a rung, and is reported. The run goes on from wherever argocd-cm stands.
 */
export function noteRung({ installation, record }: Run, expected = record.checkpoint.rung?.next): void {
  const { checkpoint } = record;
  const [before, now] = [checkpoint.rung, rungOf(installation.settings)];
  if (before && isSameRung(before, now)) return;
  if (before && !(expected && isSameRung(expected, now))) {
    record.note('events', rungSkipped(before, now, expected));
  }
  // A new run that finds no rule in has come upon no migration, so the controller has long had this method.
  const settled = !before && now.ignored === 'nothing';
  checkpoint.rung = { ...now, settled, switchedAt: before?.method === now.method ? before.switchedAt : undefined };
}

/** Reads argocd-cm again, and reports it if someone has changed the method back. */
export async function stillFlipped({ installation, record }: Run): Promise<boolean> {
  const settings = await revertFindings(installation, record.checkpoint.goal);
  if (settings.length > 0) record.report({ settings });
  return settings.length === 0;
}
