import { hasFault } from '../common/errors.ts';
import { finding } from '../findings/catalogue.ts';
import { refreshSettings, type Run } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { catchUpAndMark, keepUp, outwaitOperations } from '../marks/keep-up.ts';
import { markingBlockers, overwritten } from '../marks/marks.ts';
import { describeRung, isSameRung, movesLeft, moveTo, rungOf, type Move, type Rung } from '../tracking/ladder.ts';
import { awaitSwitched } from './switched.ts';
import { writeSettings } from './tracking-method.ts';

/** How a climb has ended. With `held-up`, the findings say why the next rung is not safe. */
export type Climbed = 'arrived' | 'handover' | 'held-up';

export interface Climb {
  /** Whether the next move is still part of this step. */
  takes: (move: Move) => boolean;
  /** A last look before each move, once the objects are ready for it. It says whether to go on. */
  mayMove?: () => boolean;
}

/**
 * Moves argocd-cm towards the goal, one rung at a time, up or down. Before each move the controller has switched to the
 * present rung and every object has the marks for the next. Where argocd-cm has an owner, it ends before each move.
 */
export async function climb(migration: Migration, { takes, mayMove }: Climb): Promise<Climbed> {
  const { installation, record } = migration;
  for (;;) {
    await refreshSettings(installation);
    noteRung(migration);
    const from = rungOf(installation.settings);
    const hasMoved = (): boolean => !isSameRung(from, rungOf(installation.settings));
    await awaitSwitched(migration);
    if (hasMoved()) continue;
    const move = nextMove(migration);
    if (!move || !takes(move)) return 'arrived';

    if (move.method === from.method) await keepUp(migration, 'now');
    else await catchUpAndMark(migration);
    // Such an operation can still write the marks of the method before, which only the present rule hides.
    const dropsRule = from.ignored !== 'nothing' && move.ignored !== from.ignored;
    if (dropsRule && !(await outwaitOperations(migration))) return 'held-up';
    if (markingBlockers(record).length > 0 || overwritten(migration).length > 0 || mayMove?.() === false) {
      return 'held-up';
    }
    if (hasMoved()) continue;

    if (installation.owner) return 'handover';
    try {
      await write(migration, move);
    } catch (error) {
      if (!hasFault(error, 'refused')) throw error;
      installation.owner = { is: 'policy', refusal: error.message };
      return 'handover';
    }
  }
}

/** Writes one rung, whoever owns argocd-cm, and waits for the controller. */
export async function climbTo(migration: Migration, rung: Rung): Promise<void> {
  const { installation, record } = migration;
  noteRung(migration);
  await write(migration, moveTo(installation.settings, rung, record.checkpoint.goal));
  await awaitSwitched(migration);
}

export const nextMove = ({ installation, record }: Run): Move | undefined =>
  movesLeft(installation.settings, record.checkpoint.goal)[0];

async function write(migration: Run, move: Move): Promise<void> {
  const { installation, record } = migration;
  if (record.checkpoint.rung) record.checkpoint.rung.next = { method: move.method, ignored: move.ignored };
  await installation.session.save(record);
  await writeSettings(installation, move);
  noteRung(migration);
  record.clear('settings');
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
    const message = `argocd-cm went from ${describeRung(before)} to ${describeRung(now)}${
      expected ? `, where ${describeRung(expected)} was to come next` : ' while no run was waiting for that'
    }.`;
    record.add('rungs', finding('rung-skipped', message));
  }
  // A new run that finds no rule in has come upon no migration, so the controller has long had this method.
  const settled = !before && now.ignored === 'nothing';
  checkpoint.rung = { ...now, settled, switchedAt: before?.method === now.method ? before.switchedAt : undefined };
}
